"""The engine for asyncio programs: a fair queue for each model, in front of workers that keep batches running."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from ..models.errors import BeamchatError
from ..models.resources import cores
from .fairness import FairQueue, Sender
from .links import Link, ProcessLink
from .messages import MAX_BATCH, Reply, Request
from .settings import EngineSettings
from .supervision import Job, Worker

LONGEST_WAIT = 30.0  # seconds in the queue, for a pool with a backlog
ANYONE: Sender = (None, None)


def default_workers() -> int:
    return min(2, cores())


class Busy(BeamchatError):
    def __init__(self) -> None:
        super().__init__("The engine is busy. Try again in a moment.")


class Pool:
    """Use as `async with Pool() as pool`. It also takes the fields of `EngineSettings`.

    With a `backlog`, only so many requests wait for each model and worker, and not for long; the rest raise `Busy`.
    With the address of a `cluster`, the workers are Ray actors.
    """

    def __init__(
        self,
        model: str | Path = "auto",
        *,
        workers: int | None = None,
        backlog: int | None = None,
        cluster: str | None = None,
        **settings: Any,
    ) -> None:
        self.settings = EngineSettings.of(model, settings)
        if workers is not None and workers < 1:
            raise BeamchatError(f"workers must be at least 1, not {workers}.")
        self._count, self._backlog, self._cluster = workers, backlog, cluster
        self.workers: list[Worker] = []
        self._queues: defaultdict[str, FairQueue[Job]] = defaultdict(FairQueue)
        self._unanswered: set[Job] = set()
        self._tasks: list[asyncio.Task[None]] = []
        self._dispatch_due = False

    @property
    def waiting(self) -> int:
        return sum(map(len, [*self._queues.values()]))  # a copy, since another thread may ask

    async def __aenter__(self) -> Self:
        """Returns once each worker has loaded the default model."""
        open_link, count = await self._links()
        warm_up = Request.of("", {"size": 1, "max_length": 1, "model": self.settings.first_model})
        self.workers = [Worker(open_link, warm_up, self._dispatch_soon) for _ in range(self._count or count)]
        starts = [asyncio.create_task(worker.start()) for worker in self.workers]
        try:
            await asyncio.gather(*starts)
        except BaseException:
            await self._stop(starts)
            raise
        self._tasks = [asyncio.create_task(worker.supervise(self._enqueue)) for worker in self.workers]
        return self

    async def __aexit__(self, *_: object) -> None:
        tasks, self._tasks = self._tasks, []
        await self._stop(tasks)
        self._queues.clear()
        for job in self._unanswered:
            job.settle(BeamchatError("The engine was shut down."))

    async def reply(
        self,
        context: str | Sequence[str],
        *,
        sender: Sender = ANYONE,
        on_wait: Callable[[], object] | None = None,
        **options: Any,
    ) -> Reply:
        """The reply to a prompt, or to a conversation's turns, oldest first.

        Senders take turns. `on_wait` is called once if the model has to be fetched or compiled first.
        """
        if not self._tasks:
            raise BeamchatError("The pool is not running. Use it as `async with Pool() as pool`.")
        request = self.settings.routed(Request.of(context, options))
        job = Job(request, asyncio.get_running_loop().create_future(), on_wait)
        if self._backlog is not None:
            job.stale_at = job.reply.get_loop().time() + LONGEST_WAIT
        self._unanswered.add(job)
        self._enqueue(job, sender)
        try:
            return await job.reply
        finally:
            self._unanswered.discard(job)

    async def _links(self) -> tuple[Callable[[], Awaitable[Link]], int]:
        """How to start a worker, and how many suit the cores that there are."""
        settings = self.settings.model_copy(update={"threads": self.settings.threads or 1})
        if not self._cluster:
            return partial(ProcessLink.open, settings), default_workers()
        try:
            from . import cluster
        except ImportError as error:
            raise BeamchatError(f"A cluster needs beamchat's `ray` extra: {error}.") from error
        return partial(cluster.RayLink.open, settings), await asyncio.to_thread(cluster.connect, self._cluster)

    def _enqueue(self, job: Job, sender: Sender = ANYONE) -> None:
        self._queues[job.model].put(sender, job)
        self._dispatch_soon()

    def _dispatch_soon(self) -> None:
        """Once for a burst, so that its requests travel together."""
        if not self._dispatch_due:
            self._dispatch_due = True
            asyncio.get_running_loop().call_soon(self._dispatch)

    def _dispatch(self) -> None:
        self._dispatch_due = False
        for model, queue in list(self._queues.items()):
            self._share_out(model, queue)
            while self._backlog is not None and len(queue) > self._backlog * len(self.workers):
                queue.shed().settle(Busy())
            while queue and all(worker.failure for worker in self.workers):
                queue.take().settle(BeamchatError(str(self.workers[0].failure)))
            if not queue:
                del self._queues[model]
        for worker in (worker for worker in self.workers if worker.preparing):
            queued = (
                job for model, queue in self._queues.items() if model in worker.preparing for job in queue.items()
            )
            for job in (*queued, *(job for job in worker.jobs.values() if job.model in worker.preparing)):
                job.must_wait()

    def _share_out(self, model: str, queue: FairQueue[Job]) -> None:
        """Each job goes to the least loaded worker that holds under `MAX_BATCH` for its model, running or next."""
        shares: dict[Worker, list[Job]] = {worker: [] for worker in self.workers if worker.ready}
        running = Counter(worker for worker in shares for job in worker.jobs.values() if job.model == model)
        while queue and (free := [w for w, share in shares.items() if running[w] + len(share) < MAX_BATCH]):
            if (job := queue.take()).stale_at < job.reply.get_loop().time():
                job.settle(Busy())
            elif not job.reply.done():
                shares[min(free, key=lambda worker: len(worker.jobs) + len(shares[worker]))].append(job)
        for worker, share in shares.items():
            if share:
                worker.give(share)

    async def _stop(self, tasks: Sequence[asyncio.Task[Any]]) -> None:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.gather(*(worker.stop() for worker in self.workers))
