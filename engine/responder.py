"""One loaded model, from text in to text out, a step at a time."""

import time
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass

from ..models.catalog import Model
from ..models.errors import BeamchatError
from .bans import Bans
from .batch import Batch, Opening
from .constraints import Constraints
from .messages import Candidate, Outcome, Reply, Request
from .options import Options
from .readers import Reading, reader_for
from .runtimes import Runtime
from .search import Search
from .trace import beam_tree
from .trimming import trimmed


@dataclass
class Task:
    key: Hashable
    request: Request
    options: Options  # settled
    reading: Reading
    started: float = 0
    opening: Opening | None = None


class Responder:
    def __init__(self, name: str, model: Model, runtime: Runtime) -> None:
        self.name, self.model, self.reader = name, model, reader_for(model, runtime)
        self._waiting: deque[Task] = deque()
        self._running: dict[Search, Task] = {}
        self._batch = Batch(runtime, model)
        self._full = False  # until a request leaves

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._running)

    def add(self, key: Hashable, request: Request) -> None:
        request.options.require_meaning(self.name, self.model)
        options = request.options.settled(self.name, self.model)
        self._waiting.append(Task(key, request, options, self.reader.read(request.context, options)))

    def step(self) -> list[tuple[Hashable, Outcome]]:
        """Read some of a waiting prompt, or else advance each search. Returns the requests that are done."""
        if self._waiting and not self._full:
            try:
                self._admit(self._waiting[0])
            except BeamchatError as error:
                return [(self._waiting.popleft().key, error)]
            return []
        done = [self._finish(search) for search in self._batch.step()]
        self._full = self._full and not done
        return done

    def _admit(self, task: Task) -> None:
        task.started = task.started or time.perf_counter()
        task.opening = task.opening or next(task.reading)
        if task.opening:
            options = task.options
            assert options.min_length and options.max_length
            limits = options.min_length, options.max_length, options.no_repeat or 0
            constraints = Constraints(self.reader.vocabulary, *limits, Bans(task.request.banned))
            search = Search(options, constraints, traced=task.request.trace)
            self._full = not self._batch.join(search, task.opening)
            if not self._full:
                task.opening, self._running[search] = None, self._waiting.popleft()
                task.reading.close()  # which holds the prompt's keys and values

    def _finish(self, search: Search) -> tuple[Hashable, Outcome]:
        task = self._running.pop(search)
        if task.options.plain:
            scores = {found.text: found.score for found in search.results()}
        else:
            scores = trimmed(search, task.request.context[-1], self.model.decoding)
        if not scores:
            return task.key, BeamchatError("The banned phrases leave nothing to say.")
        ms = round((time.perf_counter() - task.started) * 1000, 2)
        candidates = tuple(map(Candidate, scores, scores.values()))
        return task.key, Reply(candidates, ms, task.options, beam_tree(search) if task.request.trace else ())
