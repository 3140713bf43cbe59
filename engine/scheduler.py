"""Several models in one process. They share its time evenly, load in the background, and are dropped when idle."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field

from ..models.catalog import find_model, is_small
from ..models.errors import BeamchatError
from ..models.resources import cores
from .messages import Outcome, Request
from .responder import Responder
from .runtimes import load_runtime
from .settings import EngineSettings

HEAD_START = 0.01  # seconds of work that a model may do first after a rest: enough for a small one's whole reply
MOST_THREADS = 4
IDLE_SECONDS = 15 * 60
FIRST_BACK_OFF, LONGEST_BACK_OFF = 30, 30 * 60


@dataclass
class Slot:
    """A model that is loaded, is loading, or has failed to."""

    loaded: Future[Responder] = field(default_factory=Future)
    waiting: list[tuple[Hashable, Request]] = field(default_factory=list)
    preparing: bool = False  # it had to be fetched or compiled
    spent: float = 0
    used_at: float = field(default_factory=time.monotonic)
    back_off: float = 0
    retry_at: float = 0

    @property
    def responder(self) -> Responder | None:
        return self.loaded.result() if self.loaded.done() and not self.loaded.exception() else None


class Scheduler:
    """`wake` is called from a loading thread when it has news. All else happens on the caller's thread."""

    def __init__(self, settings: EngineSettings, wake: Callable[[], object]) -> None:
        self._settings, self._wake = settings, wake
        self._slots: dict[str, Slot] = {}
        self._busy: dict[Responder, Slot] = {}
        self._loading: list[Slot] = []  # those that requests wait for

    @property
    def busy(self) -> bool:
        """Whether `step` has work that it can do at once."""
        return bool(self._busy) or any(slot.loaded.done() for slot in self._loading)

    @property
    def preparing(self) -> list[str]:
        return [name for name, slot in self._slots.items() if slot.preparing and not slot.loaded.done()]

    def add(self, key: Hashable, request: Request) -> None:
        """Take a request that names its model."""
        assert request.options.model
        slot = self.slot(request.options.model)
        if not slot.waiting:
            self._loading.append(slot)
        slot.waiting.append((key, request))

    def step(self) -> list[tuple[Hashable, Outcome]]:
        """Do a little of the work of the model that has had least time. Returns the requests that are done."""
        done = self._start_waiting() if self._loading else []
        if self._busy:
            responder, slot = min(self._busy.items(), key=lambda pair: pair[1].spent)
            started = time.monotonic()
            done += responder.step()
            slot.used_at = time.monotonic()
            slot.spent += slot.used_at - started
            if not responder.busy:
                del self._busy[responder]
        return done

    def slot(self, name: str) -> Slot:
        """A model whose failure was costly is not tried again for a while."""
        slot = self._slots.get(name)
        if not slot or (slot.loaded.done() and not slot.responder and time.monotonic() >= slot.retry_at):
            slot = self._slots[name] = Slot(back_off=slot.back_off if slot else 0)
            threading.Thread(target=self._load, args=(name, slot), daemon=True).start()
        return slot

    def drop_idle(self) -> None:
        """The first model stays."""
        before = time.monotonic() - IDLE_SECONDS
        for name, slot in list(self._slots.items()):
            idle = slot.loaded.done() and not slot.waiting and max(slot.used_at, slot.retry_at) < before
            if idle and name != self._settings.first_model and slot.responder not in self._busy:
                del self._slots[name]

    def _start_waiting(self) -> list[tuple[Hashable, Outcome]]:
        refused: list[tuple[Hashable, Outcome]] = []
        for slot in [slot for slot in self._loading if slot.loaded.done()]:
            self._loading = [other for other in self._loading if other is not slot]
            waiting, slot.waiting = slot.waiting, []
            for key, request in waiting:
                try:
                    self._start(slot, key, request)
                except BeamchatError as error:
                    refused.append((key, error.with_traceback(None)))  # a kept error would grow with each raise
        return refused

    def _start(self, slot: Slot, key: Hashable, request: Request) -> None:
        responder = slot.loaded.result()
        responder.add(key, request)
        if responder not in self._busy:
            slot.spent = min((other.spent for other in self._busy.values()), default=0) - HEAD_START
            self._busy[responder] = slot

    def _load(self, name: str, slot: Slot) -> None:
        def note_preparing() -> None:
            slot.preparing = True
            self._wake()

        checked = False
        try:
            settings, model = self._settings, find_model(name, note_preparing)
            model.check()
            checked = True
            threads = 1 if is_small(model) else settings.threads or min(cores(), MOST_THREADS)
            runtime = load_runtime(settings.runtime, model, settings.cache_dir, threads, note_preparing)
            slot.loaded.set_result(Responder(name, model, runtime))
        except Exception as error:
            if slot.preparing or checked:  # else a file is missing or damaged, and a repair should count at once
                longest = LONGEST_BACK_OFF if slot.preparing else FIRST_BACK_OFF
                slot.back_off = min(2 * slot.back_off or FIRST_BACK_OFF, longest)
                slot.retry_at = time.monotonic() + slot.back_off
            known = isinstance(error, BeamchatError)
            slot.loaded.set_exception(error if known else BeamchatError(f"Cannot load the model {name}: {error!r}"))
        self._wake()
