"""The engine for asyncio programs: worker processes that batch whatever is waiting."""

import asyncio
import json
import logging
import os
import sys
from asyncio.subprocess import PIPE
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ..models.errors import BeamchatError
from .messages import MAX_BATCH, Outcome, Reply, Request, outcome_from_json
from .settings import EngineSettings

log = logging.getLogger(__name__)

LONGEST_ANSWER = 2**24  # bytes in a batch's line
WARM_UP = Request.of("", {"size": 1, "max_length": 1})


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(2, cores)


class WorkerDied(BeamchatError):
    pass


class Worker:
    """One process, started on demand. It is a fresh interpreter, so it never imports the host's main module."""

    def __init__(self, settings: EngineSettings) -> None:
        self._settings = settings
        self.process: asyncio.subprocess.Process | None = None

    async def answer(self, requests: Sequence[Request]) -> list[Outcome]:
        process = self.process = self.process or await self._spawn()
        try:
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps([request.to_json() for request in requests]).encode() + b"\n")
            await process.stdin.drain()
            return [outcome_from_json(fields) for fields in json.loads(await process.stdout.readuntil())]
        except Exception as error:  # whatever went wrong, its next line cannot be trusted
            await self.stop()
            raise WorkerDied("The engine's process stopped while it was replying.") from error

    async def stop(self) -> None:
        if process := self.process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()
            self.process = None

    async def _spawn(self) -> asyncio.subprocess.Process:
        command = sys.executable, "-P", "-m", f"{__package__}.worker", self._settings.model_dump_json()
        try:
            return await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, limit=LONGEST_ANSWER)
        except (OSError, NotImplementedError) as error:  # the latter from Windows's selector event loop
            cause = str(error) or "this event loop cannot run subprocesses"
            raise WorkerDied(f"Cannot start the engine's process: {cause}.") from error


@dataclass(frozen=True, eq=False)
class Job:
    request: Request
    reply: asyncio.Future[Reply]

    def settle(self, outcome: Outcome) -> None:
        if self.reply.done():  # its caller gave up
            return
        if isinstance(outcome, BeamchatError):
            self.reply.set_exception(outcome)
        else:
            self.reply.set_result(outcome)


class Pool:
    """Use as `async with Pool() as pool`. Besides `workers`, it takes the fields of `EngineSettings`."""

    def __init__(self, model: str | Path = "auto", *, workers: int | None = None, **settings: Any) -> None:
        self.settings = EngineSettings.of(model, settings)
        if workers is not None and workers < 1:
            raise BeamchatError(f"workers must be at least 1, not {workers}.")
        self.workers = [Worker(self.settings) for _ in range(workers or default_workers())]
        self._waiting: asyncio.Queue[Job] = asyncio.Queue()
        self._unanswered: set[Job] = set()
        self._tasks: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        """Returns once each worker has loaded the default model."""
        warm_ups = [asyncio.create_task(worker.answer([WARM_UP])) for worker in self.workers]
        try:
            for (outcome,) in await asyncio.gather(*warm_ups):
                if isinstance(outcome, BeamchatError):
                    raise outcome
        except BaseException:
            await self._stop(warm_ups)
            raise
        self._tasks = [asyncio.create_task(self._serve(worker)) for worker in self.workers]
        return self

    async def __aexit__(self, *_: object) -> None:
        tasks, self._tasks = self._tasks, []
        await self._stop(tasks)
        for job in self._unanswered:
            job.settle(BeamchatError("The engine was shut down."))

    async def reply(self, context: str | Sequence[str], **options: Any) -> Reply:
        """The reply to a prompt, or to a conversation's turns, oldest first."""
        if not self._tasks:
            raise BeamchatError("The pool is not running. Use it as `async with Pool() as pool`.")
        job = Job(Request.of(context, options), asyncio.get_running_loop().create_future())
        self._unanswered.add(job)
        self._waiting.put_nowait(job)
        try:
            return await job.reply
        finally:
            self._unanswered.discard(job)

    async def _serve(self, worker: Worker) -> None:
        while True:
            jobs = [await self._waiting.get()]
            # Leave the other workers their share of a burst.
            share = min(MAX_BATCH - 1, self._waiting.qsize() // len(self.workers))
            jobs += [self._waiting.get_nowait() for _ in range(share)]
            try:
                await self._run(worker, jobs)
            except WorkerDied:
                log.warning("A worker stopped. Retrying its %d requests on a new one.", len(jobs))
                for job in jobs:  # one at a time, so that a request that kills workers fails alone
                    try:
                        await self._run(worker, [job])
                    except WorkerDied as error:
                        job.settle(error)

    async def _run(self, worker: Worker, jobs: list[Job]) -> None:
        if jobs := [job for job in jobs if not job.reply.done()]:
            for job, outcome in zip(jobs, await worker.answer([job.request for job in jobs]), strict=True):
                job.settle(outcome)

    async def _stop(self, tasks: Sequence[asyncio.Task[Any]]) -> None:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.gather(*(worker.stop() for worker in self.workers))
