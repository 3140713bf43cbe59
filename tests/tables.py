"""Models that are just tables, and slow, obvious searches to check the real one against.

The oracles are written from the definitions of the two rules, and use none of the engine's code.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from beamchat.engine.bans import Bans
from beamchat.engine.constraints import Constraints, Vocabulary
from beamchat.engine.options import Options
from beamchat.engine.search import Prediction, Search, beam_search

PAD, END, FIRST_WORD = 0, 1, 2
SOURCE_TOKENS = 3


@dataclass(frozen=True)
class Table:
    words: tuple  # text or raw bytes; the tokens are PAD, END, then these
    probabilities: Callable  # of each token, after the tokens so far
    attention: Callable = lambda tokens: np.ones(SOURCE_TOKENS, np.float32) / SOURCE_TOKENS

    @property
    def spellings(self):
        return [b"", b"", *(word if isinstance(word, bytes) else word.encode() for word in self.words)]

    def text(self, tokens):
        return b"".join(self.spellings[token] for token in tokens).decode()


def single_bytes(data):
    return [bytes([byte]) for byte in data]


def random_table(seed, words="abc", *, sharpness=2.0, impossible=0.0):
    """Every prefix has its own distribution, so a search that mixes up its beams gets other scores."""

    @cache
    def rows(tokens):
        random = np.random.default_rng([seed, len(tokens), *tokens])
        weights = np.exp(sharpness * random.normal(size=FIRST_WORD + len(words)))
        weights[1:][random.random(len(weights) - 1) < impossible] = 0
        return np.float32(weights / weights.sum()), np.float32(random.dirichlet([0.5] * SOURCE_TOKENS))

    return Table(tuple(words), lambda tokens: rows(tokens)[0], lambda tokens: rows(tokens)[1])


def scripted_table(script, otherwise=None):
    """`script` maps the words so far to the next ones' probabilities. "$" ends, as does any prefix left out."""
    otherwise = otherwise or {"$": 1}
    words = tuple(dict.fromkeys(word for row in [*script.values(), otherwise] for word in row if word != "$"))
    names = [None, "$", *words]
    script = {tuple(prefix): row for prefix, row in script.items()}

    def probabilities(tokens):
        row = script.get(tuple(names[token] for token in tokens), otherwise)
        return np.array([row.get(name, 0) for name in names], np.float32)

    return Table(words, probabilities)


class Rules(NamedTuple):
    size: int = 4
    scoring: str = "gnmt"
    alpha: float = 0.6
    coverage: float = 0.0
    min_length: int = 1  # without the end token
    max_length: int = 8  # with it
    no_repeat: int = 0
    banned: tuple = ()  # the oracles know nothing of these


def searched(jobs):
    """The real search for each (table, rules), run to its end in one batch."""
    tables = {}
    for table, rules in jobs:
        options = Options.model_construct(**rules._asdict())  # unchecked, so that a beam can be as wide as the space
        limits = rules.min_length, rules.max_length, rules.no_repeat
        tables[
            Search(
                options,
                Constraints(Vocabulary(table.spellings.__getitem__, {END}), *limits, Bans(rules.banned)),
                traced=True,
            )
        ] = table

    def predict(search):
        table, prefixes = tables[search], [beam.draft.tokens for beam in search.beams]
        return Prediction(*(np.array([*map(rows, prefixes)]) for rows in (table.probabilities, table.attention)))

    beam_search(list(tables), lambda searches: [predict(search) for search in searches])
    return list(tables)


def search_together(jobs):
    return [search.results() for search in searched(jobs)]


def search(table, **rules):
    return search_together([(table, Rules(**rules))])[0]


class Scored(NamedTuple):
    text: str
    score: float
    finished: bool


def log_probabilities(table, tokens):
    return [math.log(table.probabilities(tokens[:i])[token]) for i, token in enumerate(tokens)]


def score(table, rules, tokens):
    logs = log_probabilities(table, tokens)
    if rules.scoring == "stepwise":
        return sum(log / ((6 + i) / 6) ** rules.alpha for i, log in enumerate(logs))
    attended = sum(table.attention(tokens[:i]).astype(float) for i in range(len(tokens)))
    coverage = sum(math.log(min(share, 1)) for share in attended)
    return sum(logs) / ((5 + len(tokens)) / 6) ** rules.alpha + rules.coverage * coverage


def is_allowed(table, rules, tokens):
    if PAD in tokens or any(table.probabilities(tokens[:i])[token] == 0 for i, token in enumerate(tokens)):
        return False
    if tokens[-1] == END and len(tokens) - 1 < rules.min_length:
        return False
    n = rules.no_repeat
    grams = [tokens[i : i + n] for i in range(len(tokens) - n + 1)] if n else []
    return len(grams) == len(set(grams))


def ranked(table, rules, replies):
    """Finished replies first, then by score, with each text once."""
    scored = [Scored(table.text(tokens), score(table, rules, tokens), tokens[-1] == END) for tokens in replies]
    firsts = {}
    for reply in sorted(scored, key=lambda reply: (not reply.finished, -reply.score)):
        firsts.setdefault(reply.text, reply)
    return list(firsts.values())


def space(table, rules):
    """A beam this wide never has to drop anything."""
    return sum(len(table.words) ** length for length in range(rules.max_length + 1))


def exhaustive(table, rules):
    words = range(FIRST_WORD, len(table.spellings))
    finished = [(*body, END) for n in range(rules.max_length) for body in itertools.product(words, repeat=n)]
    replies = [*finished, *itertools.product(words, repeat=rules.max_length)]
    return ranked(table, rules, [tokens for tokens in replies if is_allowed(table, rules, tokens)])


def continuations(table, rules, prefixes):
    longer = [(*prefix, token) for prefix in prefixes for token in range(len(table.spellings))]
    return [tokens for tokens in longer if is_allowed(table, rules, tokens)]


def greedy(table, rules):
    tokens = ()
    while len(tokens) < rules.max_length and END not in tokens:
        tokens = max(continuations(table, rules, [tokens]), key=lambda longer: log_probabilities(table, longer)[-1])
    return ranked(table, rules, [tokens])


def naive_gnmt(table, rules):
    """Finished replies leave the beam. This never stops early, so it shows what stopping early would miss."""
    live, finished = [()], []
    for _ in range(rules.max_length):
        offers = sorted(continuations(table, rules, live), key=lambda tokens: -sum(log_probabilities(table, tokens)))
        live = []
        for tokens in offers:
            if len(live) < rules.size:
                (finished if tokens[-1] == END else live).append(tokens)
    return ranked(table, rules, finished + live)[: rules.size]


def naive_stepwise(table, rules):
    """Finished replies stay and compete. Those that were pushed out count only if the last beam holds none."""
    beam, ever_finished = [()], set()
    for _ in range(rules.max_length):
        offers = [tokens for tokens in beam if END in tokens]
        offers += continuations(table, rules, [tokens for tokens in beam if END not in tokens])
        beam = sorted(offers, key=lambda tokens: -score(table, rules, tokens))[: rules.size]
        ever_finished |= {tokens for tokens in beam if END in tokens}
    fallback = [] if any(END in tokens for tokens in beam) else sorted(ever_finished)
    return ranked(table, rules, beam + fallback)[: rules.size]
