"""Workers as Ray actors. Only a pool that is given a cluster's address imports this."""

import asyncio
import logging
import os
import threading
from queue import SimpleQueue
from typing import Any, Self

# Ray reads these as it is imported.
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "1")  # or it tries a wrong address for a quarter of an hour
os.environ.setdefault("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", "1")  # which reports SIGTERM as a crash

import ray

from ..models.errors import BeamchatError
from .settings import EngineSettings
from .worker import serve

SECONDS_FOR_CORE = 60  # the actor's start and imports count too


class Actor:
    """It dies with the process that started it."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._inbox: SimpleQueue[bytes] = SimpleQueue()
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=self._serve, args=(settings,), daemon=True).start()

    def send(self, line: bytes) -> None:
        self._inbox.put(line)

    def receive(self) -> bytes:
        return self._outbox.get()

    def _serve(self, settings: dict[str, Any]) -> None:
        try:
            serve(EngineSettings(**settings), self._inbox, self._outbox.put)
        finally:
            os._exit(1)  # as a worker process would, so that the pool learns of it at once


def connect(address: str) -> int:
    """Join the cluster. Returns the number of its cores."""
    try:
        if not ray.is_initialized():
            ray.init(address, logging_level=logging.ERROR)
    except Exception as error:  # Ray raises many kinds
        raise BeamchatError(f"Cannot join the Ray cluster at {address}: {error}") from error
    return int(ray.cluster_resources().get("CPU", 1))


class RayLink:
    def __init__(self, actor: Any) -> None:
        self.actor = actor

    @classmethod
    async def open(cls, settings: EngineSettings) -> Self:
        """Each node keeps its compiled models in its own cache folder, unless the settings name one."""
        own = settings.model_dump(mode="json", exclude_unset=True)
        actors: Any = ray.remote(Actor).options(num_cpus=1, max_concurrency=2, scheduling_strategy="SPREAD")
        link = cls(await asyncio.to_thread(actors.remote, own))
        try:
            await asyncio.wait_for(link.actor.__ray_ready__.remote(), SECONDS_FOR_CORE)
        except BaseException as error:
            await link.close()  # or it would take the next core that comes free
            if isinstance(error, TimeoutError):
                raise OSError("the cluster has no free core for it") from None
            raise
        return link

    def send(self, line: bytes) -> None:
        self.actor.send.remote(line)

    async def receive(self) -> bytes:
        return bytes(await self.actor.receive.remote())

    async def close(self) -> None:
        await asyncio.to_thread(ray.kill, self.actor)
