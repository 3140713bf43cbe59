"""The engine in the calling process."""

import threading
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

from ..models.errors import BeamchatError
from .messages import Outcome, Reply, Request
from .responder import Responder
from .scheduler import Scheduler
from .settings import EngineSettings


class Engine:
    """Replies synchronously, loading each model on first use. It takes the fields of `EngineSettings`."""

    def __init__(self, model: str | Path = "auto", **settings: Any) -> None:
        self.settings = EngineSettings.of(model, settings)
        self._news = threading.Semaphore(0)
        self._scheduler = Scheduler(self.settings, self._news.release)
        self._lock = threading.Lock()  # a runtime serves one thread at a time

    def reply(self, context: str | Sequence[str], **options: Any) -> Reply:
        """The reply to a prompt, or to a conversation's turns, oldest first."""
        (outcome,) = self.answer([Request.of(context, options)])
        if isinstance(outcome, BeamchatError):
            raise outcome
        return outcome

    def answer(self, requests: Sequence[Request]) -> list[Outcome]:
        """Each request's reply or error, in order. Requests for one model share batches."""
        keys = [object() for _ in requests]
        outcomes: dict[Hashable, Outcome] = {}
        with self._lock:
            try:
                for key, request in zip(keys, requests, strict=True):
                    self._scheduler.add(key, self.settings.routed(request))
                while len(outcomes) < len(keys):
                    if not self._scheduler.busy:
                        self._news.acquire()
                    outcomes.update(self._scheduler.step())
            except BaseException:  # such as Ctrl-C, which can leave a step half done
                self._scheduler = Scheduler(self.settings, self._news.release)
                raise
        return [outcomes[key] for key in keys]

    def responder(self, model: str | None = None) -> Responder:
        """A model, once it has loaded. `auto` stands for its Japanese half."""
        with self._lock:
            return self._scheduler.slot(self.settings.halves(model)[0]).loaded.result()
