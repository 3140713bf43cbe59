"""The one beam search. It knows a model only as a step function.

Each request has its own `Search`, with its own options. A batch is just the searches that are stepped together:
by `Batch` for a loaded model, or by `beam_search` for any other step function.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from math import log
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from .constraints import Constraints, Draft
from .options import Options
from .scoring import TINY, Floats, scoring_rule


class Prediction(NamedTuple):
    """What a model expects after each of one request's beams. The search may write to these arrays."""

    probabilities: Floats  # [beams, vocabulary]
    attention: Floats | None = None  # [beams, source tokens]; the coverage term needs it


@dataclass(slots=True)
class Beam:
    draft: Draft
    total: float = 0.0  # the scoring rule's running sum
    parent: int = 0  # which of the previous step's beams this one extends
    attended: Floats | None = None  # attention so far, [source tokens]
    before: "Beam | None" = None


@dataclass(frozen=True)
class Hypothesis:
    text: str
    score: float
    tokens: tuple[int, ...]
    finished: bool
    beam: Beam = field(compare=False, repr=False)


class Search:
    """One request's search. It is over when `beams` is empty."""

    def __init__(self, options: Options, constraints: Constraints, *, traced: bool = False) -> None:
        self.size, self.rule, self.constraints = options.size, scoring_rule(options), constraints
        self.beams = [Beam(Draft())]
        self.length = 0  # the tokens in each live beam
        self.kept: deque[Beam] = deque(maxlen=None if traced else 0)  # every continuation that was ever chosen
        self._finished: list[Hypothesis] = []
        self._displaced: list[Hypothesis] = []  # finished, then pushed out of a stepwise beam
        self._unfinished: list[Hypothesis] = []

    def advance(self, prediction: Prediction) -> None:
        self.length += 1
        live = self._select(prediction)
        if not (live or self._finished or self._presentable()):
            # Every token is banned or impossible. An unlikely reply is better than none.
            live = self._select(prediction._replace(probabilities=prediction.probabilities.clip(TINY)))
        if not live and not self._finished:
            live, self.length = self._presentable(), self.constraints.max_length  # a dead end: settle for what there is
        if self.length == self.constraints.max_length:
            self._unfinished, live = [self.hypothesis(beam) for beam in live], []
        self.beams = live if live and self._can_improve(live[0]) else []

    def results(self) -> list[Hypothesis]:
        """Up to `size` different replies, best first. Any finished reply beats any unfinished one."""
        ranked = [*_best(self._finished or self._displaced), *_best(self._unfinished)]
        return _distinct(ranked)[: self.size]

    def _select(self, prediction: Prediction) -> list[Beam]:
        """Take the best continuations until the beam is full. Keep those that end, and return the rest."""
        live: dict[object, Beam] = {}
        last_step, ends = self.length == self.constraints.max_length, self.constraints.vocabulary.ends
        for beam in self._continuations(prediction):
            if self._finished and len(live) + self._places_held(beam.total) >= self.size:
                break
            if beam.draft.tokens[-1] in ends:
                self.kept.append(beam)
                self._finished = _best([*self._finished, self.hypothesis(beam)])
            elif not last_step:
                live[len(live)] = beam
            elif (text := self.hypothesis(beam).text) not in [done.text for done in self._finished]:
                live.setdefault(text, beam)
            if len(live) == self.size:
                break
        if self.rule.finished_stay_in_beam:
            places = self.size - len(live)
            self._finished, self._displaced = self._finished[:places], self._displaced + self._finished[places:]
        self.kept += live.values()
        return list(live.values())

    def _presentable(self) -> list[Beam]:
        return [beam for beam in self.beams if self.constraints.may_stop(beam.draft)]

    def _places_held(self, total: float) -> int:
        """How many finished replies take a place in the beam ahead of a continuation with this total."""
        if self.rule.finished_stay_in_beam:
            return sum(done.score >= total for done in self._finished)
        return len(self._finished) if self.size == 1 else 0  # greedy decoding stops at its first end token

    def _continuations(self, prediction: Prediction) -> Iterator[Beam]:
        """Each allowed continuation, best first. Few are ever wanted, so a row is scanned again, not sorted."""
        probabilities, attention = prediction
        beams, weight, extend = self.beams, self.rule.weight(self.length), self.constraints.extend
        heap: list[tuple[float, int, int]] = []
        offers: Iterable[tuple[int, int]] = enumerate(probabilities[: len(beams)].argmax(axis=1).tolist())
        while True:
            for parent, token in offers:
                if (probability := probabilities.item(parent, token)) > 0:
                    heappush(heap, (-beams[parent].total - weight * log(probability), parent, token))
            if not heap:
                return
            cost, parent, token = heappop(heap)
            beam = beams[parent]
            if draft := extend(beam.draft, token):
                attended = None
                if attention is not None and self.rule.coverage:
                    attended = np.add(attention[parent], 0 if beam.attended is None else beam.attended)
                yield Beam(draft, -cost, parent, attended, beam)
            row = probabilities[parent]
            row[token] = 0
            offers = ((parent, int(row.argmax())),)

    def _can_improve(self, best_live: Beam) -> bool:
        if len(self._finished) < self.size:
            return True
        # A total can only fall, but the length penalty keeps dividing it by more, up to the limit.
        return self.rule.score(best_live.total, self.constraints.max_length) > self._finished[self.size - 1].score

    def hypothesis(self, beam: Beam) -> Hypothesis:
        tokens, vocabulary = beam.draft.tokens, self.constraints.vocabulary
        score = self.rule.score(beam.total, len(tokens), beam.attended)
        finished = bool(tokens) and tokens[-1] in vocabulary.ends
        return Hypothesis(vocabulary.polish(beam.draft.text), score, tokens, finished, beam)

    def steps_back(self, found: Hypothesis) -> Iterator[tuple[str, float]]:
        """The text up to each of a reply's tokens, and that token's log probability, from the last to the first."""
        beam = found.beam
        while before := beam.before:
            yield beam.draft.text, (beam.total - before.total) / self.rule.weight(len(beam.draft.tokens))
            beam = before


Step = Callable[[Sequence[Search]], Sequence[Prediction]]


def beam_search(searches: Sequence[Search], step: Step) -> list[list[Hypothesis]]:
    """Run the searches as one batch. Each leaves it as soon as it is over."""
    while running := [search for search in searches if search.beams]:
        for search, prediction in zip(running, step(running), strict=True):
            search.advance(prediction)
    return [search.results() for search in searches]


def _best(hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    return _distinct(sorted(hypotheses, key=attrgetter("score"), reverse=True))


def _distinct(hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """Different tokens can spell the same text. Keep the first of each."""
    firsts: dict[str, Hypothesis] = {}
    for hypothesis in hypotheses:
        firsts.setdefault(hypothesis.text, hypothesis)
    return list(firsts.values())
