"""The engine in the calling process."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..models.errors import BeamchatError
from ..models.folder import ModelFolder, canonical_name
from .messages import MAX_BATCH, Outcome, Reply, Request
from .responder import Responder
from .runtimes import load_runtime
from .settings import EngineSettings


class Engine:
    """Replies synchronously, loading each model on first use. It takes the fields of `EngineSettings`."""

    def __init__(self, model: str | Path = "auto", **settings: Any) -> None:
        self.settings = EngineSettings.of(model, settings)
        self._responders: dict[str, Responder] = {}
        self._lock = threading.RLock()  # an interpreter serves one thread at a time

    def reply(self, context: str | Sequence[str], **options: Any) -> Reply:
        """The reply to a prompt, or to a conversation's turns, oldest first."""
        (outcome,) = self.answer([Request.of(context, options)])
        if isinstance(outcome, BeamchatError):
            raise outcome
        return outcome

    def answer(self, requests: Sequence[Request]) -> list[Outcome]:
        """Each request's reply or error, in order. Requests for one model share batches."""
        by_model: dict[str | None, list[int]] = defaultdict(list)
        for index, request in enumerate(requests):
            by_model[request.options.model].append(index)
        outcomes: dict[int, Outcome] = {}
        with self._lock:
            for model, indices in by_model.items():
                try:
                    responder = self.responder(model)
                except BeamchatError as error:
                    outcomes |= dict.fromkeys(indices, error)
                    continue
                for start in range(0, len(indices), MAX_BATCH):
                    batch = indices[start : start + MAX_BATCH]
                    outcomes.update(zip(batch, responder.replies([requests[i] for i in batch]), strict=True))
        return [outcomes[index] for index in range(len(requests))]

    def responder(self, model: str | None = None) -> Responder:
        name = canonical_name(model or self.settings.model)
        with self._lock:
            if name not in self._responders:
                folder = ModelFolder.named(name)
                runtime = load_runtime(self.settings.runtime, folder, self.settings.cache_dir)
                self._responders[name] = Responder(name, folder, runtime)
            return self._responders[name]
