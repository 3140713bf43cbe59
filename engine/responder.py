"""One loaded model, from text in to text out."""

import time
from collections.abc import Sequence

from ..models.folder import ModelFolder
from ..models.tokenizer import Control, lay_out, polish
from .constraints import Constraints, Vocabulary
from .decoder import CachedStep, Decoder
from .messages import Candidate, Reply, Request
from .options import Options
from .runtimes import Runtime
from .search import Hypothesis, Search, beam_search


class Responder:
    def __init__(self, name: str, folder: ModelFolder, runtime: Runtime) -> None:
        self.name, self.config, self.tokenizer, self.runtime = name, folder.config, folder.tokenizer, runtime
        self.vocabulary = Vocabulary(self.tokenizer.spellings(), Control.END.value, polish)

    def replies(self, requests: Sequence[Request]) -> list[Reply]:
        """Answer the requests as one batch."""
        started = time.perf_counter()
        settled = [request.options.settled(self.name, self.config) for request in requests]
        found = self.search([self.source(request.context) for request in requests], settled)
        ms = round((time.perf_counter() - started) * 1000, 2)
        return [
            Reply(tuple(Candidate(hypothesis.text, hypothesis.score) for hypothesis in hypotheses), ms, options)
            for hypotheses, options in zip(found, settled, strict=True)
        ]

    def log_likelihoods(self, contexts: Sequence[Sequence[str]], replies: Sequence[str], start: Control) -> list[float]:
        """The log probability of each reply, its end token included, after its context."""
        longest = self.config.architecture.target_length
        targets = [[start, *self.tokenizer.encode(reply), Control.END][: longest + 1] for reply in replies]
        return Decoder(self.runtime, [self.source(context) for context in contexts]).log_likelihoods(targets)

    def source(self, context: Sequence[str]) -> list[int]:
        turns = [self.tokenizer.encode(turn) for turn in context[-self.config.context_turns :]]
        return lay_out(turns, self.config.architecture.source_length)

    def search(self, sources: Sequence[Sequence[int]], settled: Sequence[Options]) -> list[list[Hypothesis]]:
        searches = [Search(options, self._constraints(options)) for options in settled]
        starts = [Control.VOICE if self.config.decoding.voice and not o.plain else Control.START for o in settled]
        return beam_search(searches, CachedStep(Decoder(self.runtime, sources), searches, starts))

    def _constraints(self, options: Options) -> Constraints:
        assert options.min_length and options.max_length
        return Constraints(self.vocabulary, options.min_length, options.max_length, options.no_repeat or 0)
