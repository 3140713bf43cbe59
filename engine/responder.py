"""One loaded model, from text in to text out."""

import time
from collections.abc import Sequence

from ..models.errors import BeamchatError
from ..models.folder import ModelFolder
from ..models.tokenizer import Control, lay_out, polish
from .bans import Bans
from .constraints import Constraints, Vocabulary
from .decoder import CachedStep, Decoder
from .messages import Candidate, Outcome, Reply, Request
from .options import Options
from .runtimes import Runtime
from .search import Search, beam_search
from .trace import beam_tree


class Responder:
    def __init__(self, name: str, folder: ModelFolder, runtime: Runtime) -> None:
        self.name, self.config, self.tokenizer, self.runtime = name, folder.config, folder.tokenizer, runtime
        self.vocabulary = Vocabulary(self.tokenizer.spellings(), Control.END.value, polish)

    def replies(self, requests: Sequence[Request]) -> list[Outcome]:
        """Answer the requests as one batch."""
        started = time.perf_counter()
        settled = [request.options.settled(self.name, self.config) for request in requests]
        searches = [self._search(options, request.banned) for options, request in zip(settled, requests, strict=True)]
        starts = [Control.VOICE if self.config.decoding.voice and not o.plain else Control.START for o in settled]
        decoder = Decoder(self.runtime, [self.source(request.context) for request in requests])
        found = beam_search(searches, CachedStep(decoder, searches, starts))
        ms = round((time.perf_counter() - started) * 1000, 2)
        outcomes: list[Outcome] = []
        for request, options, search, hypotheses in zip(requests, settled, searches, found, strict=True):
            candidates = tuple(Candidate(hypothesis.text, hypothesis.score) for hypothesis in hypotheses)
            reply = Reply(candidates, ms, options, beam_tree(search) if request.trace else ())
            outcomes.append(reply if candidates else BeamchatError("The banned phrases leave nothing to say."))
        return outcomes

    def log_likelihoods(self, contexts: Sequence[Sequence[str]], replies: Sequence[str], start: Control) -> list[float]:
        """The log probability of each reply, its end token included, after its context."""
        longest = self.config.architecture.target_length
        targets = [[start, *self.tokenizer.encode(reply), Control.END][: longest + 1] for reply in replies]
        return Decoder(self.runtime, [self.source(context) for context in contexts]).log_likelihoods(targets)

    def source(self, context: Sequence[str]) -> list[int]:
        turns = [self.tokenizer.encode(turn) for turn in context[-self.config.context_turns :]]
        return lay_out(turns, self.config.architecture.source_length)

    def _search(self, settled: Options, banned: Sequence[str]) -> Search:
        assert settled.min_length and settled.max_length
        limits = settled.min_length, settled.max_length, settled.no_repeat or 0
        return Search(settled, Constraints(self.vocabulary, *limits, Bans(banned)))
