"""Keeping one worker alive, and its requests answered."""

import asyncio
import json
import logging
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import count

from ..models.errors import BeamchatError
from .links import Link, Report
from .messages import Outcome, Reply, Request, outcome_from_json

log = logging.getLogger(__name__)

HANG_SECONDS, HANG_PARTS = 30.0, 10  # of silence
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 60.0  # seconds, after a worker that could not even start


class WorkerDied(BeamchatError):
    pass


@dataclass(eq=False)
class Job:
    request: Request  # routed, so it names its model
    reply: asyncio.Future[Reply]
    on_wait: Callable[[], object] | None = None
    stale_at: float = math.inf  # on the loop's clock; after that it is not worth starting
    retried: bool = False

    @property
    def model(self) -> str:
        return self.request.options.model or ""

    def must_wait(self) -> None:
        tell, self.on_wait, self.stale_at = self.on_wait, None, math.inf
        if tell and not self.reply.done():
            self.reply.get_loop().call_soon(tell)

    def settle(self, outcome: Outcome) -> None:
        if self.reply.done():  # its caller gave up
            return
        if isinstance(outcome, BeamchatError):
            self.reply.set_exception(outcome)
        else:
            self.reply.set_result(outcome)


class Worker:
    """`changed` is called whenever it may have room for more, or has news of a model."""

    def __init__(self, open_link: Callable[[], Awaitable[Link]], warm_up: Request, changed: Callable[[], None]) -> None:
        self._open_link, self._warm_up, self._changed = open_link, warm_up, changed
        self.link: Link | None = None
        self.jobs: dict[int, Job] = {}
        self.preparing: list[str] = []
        self.ready = False  # to take jobs
        self.failure: BeamchatError | None = None  # why it cannot start
        self.restarts = 0
        self._numbers = count()

    def give(self, jobs: Sequence[Job]) -> None:
        assert self.link
        numbered = {next(self._numbers): job for job in jobs}
        self.jobs |= numbered
        self.link.send(json.dumps([(n, job.request.to_json()) for n, job in numbered.items()]).encode() + b"\n")

    async def start(self) -> None:
        """Returns once it has loaded the default model."""
        try:
            self.link = await self._open_link()
        except Exception as error:
            raise WorkerDied(f"Cannot start the engine's process: {error}.") from error
        warm_up = Job(self._warm_up, asyncio.get_running_loop().create_future())
        self.give([warm_up])
        while self.jobs:
            await self._listen()
        warm_up.reply.result()

    async def supervise(self, hand_back: Callable[[Job], None]) -> None:
        """Serve until cancelled, from a worker that has started."""
        lost: list[Job] = []
        while True:
            try:
                await self._retry(lost)
                self.ready = True
                self._changed()
                while True:
                    await self._listen()
            except WorkerDied as error:
                log.warning("%s Replacing it. Requests that it had: %d.", error, len(self.jobs))
                for job in await self.stop():
                    job.stale_at = math.inf  # its turn had come
                    if job.retried:
                        job.settle(error)
                    else:
                        lost.append(job)
                await self._restart(lost, hand_back)

    async def stop(self) -> list[Job]:
        """Returns the jobs that it leaves unanswered."""
        lost, self.jobs, self.preparing, self.ready = list(self.jobs.values()), {}, [], False
        if self.link:
            await self.link.close()
            self.link = None
        return lost

    async def _retry(self, lost: list[Job]) -> None:
        """One at a time, so that a request that kills workers takes no other with it."""
        while lost:
            if not (job := lost.pop(0)).reply.done():
                job.retried = True
                self.give([job])
                while job in self.jobs.values() and job.model not in self.preparing:  # which could take minutes
                    await self._listen()

    async def _restart(self, lost: list[Job], hand_back: Callable[[Job], None]) -> None:
        self.restarts += 1
        pause = FIRST_PAUSE
        while True:
            try:
                await self.start()
                self.failure = None
                return
            except BeamchatError as error:
                log.error("A worker could not start: %s", error)
                await self.stop()
                if pause > FIRST_PAUSE:  # once may be bad luck, such as a second kill
                    self.failure = error
                while lost:  # another worker may yet serve them
                    hand_back(lost.pop(0))
                self._changed()
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    async def _listen(self) -> None:
        assert self.link
        try:
            report: Report = json.loads(await _unless_silent(self.link.receive()))
        except TimeoutError:
            raise WorkerDied(f"The engine's process said nothing for {HANG_SECONDS:g} seconds.") from None
        except Exception as error:  # whatever went wrong, its next line cannot be trusted
            raise WorkerDied("The engine's process stopped unexpectedly.") from error
        for number, fields in report["done"]:
            self.jobs.pop(number).settle(outcome_from_json(fields))
        self.preparing = report["preparing"]
        self._changed()


async def _unless_silent(line: Awaitable[bytes]) -> bytes:
    """The wait is in parts, so that time in which our own loop stood still counts for one part at most."""
    receiving = asyncio.ensure_future(line)
    try:
        for _ in range(HANG_PARTS):
            if (await asyncio.wait([receiving], timeout=HANG_SECONDS / HANG_PARTS))[0]:
                return receiving.result()
        raise TimeoutError
    finally:
        if receiving.cancel():
            await asyncio.wait([receiving])
