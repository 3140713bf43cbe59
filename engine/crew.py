"""An `Engine` that calls in workers for a burst.

Threads cannot share a small model's step, and LiteRT holds Python's lock. So only processes put the other cores to use.
"""

import asyncio
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Self, cast

from ..models.catalog import is_small
from ..models.resources import cores
from .local import Engine
from .messages import Outcome, Request
from .pool import Pool

BURST = 4  # requests
MOST_WORKERS = 4


class Crew:
    """The workers start at the first burst. Until they are ready, the engine answers alone."""

    def __init__(self, engine: Engine, model: str | None) -> None:
        responder, self._engine = engine.responder(model), engine
        self._model = responder.name if is_small(responder.model) and cores() > 1 else None
        settings = engine.settings.model_copy(update={"model": responder.name}).model_dump()
        self._pool = Pool(workers=min(cores(), MOST_WORKERS), **settings)
        self._started: Future[asyncio.AbstractEventLoop] = Future()
        self._leaving: Future[None] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._keep_pool()), daemon=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set_result(None)
        if self._thread.is_alive():
            self._thread.join()

    def answer(self, requests: Sequence[Request]) -> list[Outcome]:
        if self._model and len(requests) >= BURST:
            routed = [self._engine.settings.routed(request) for request in requests]
            if all(request.options.model == self._model for request in routed):
                if self._started.done():
                    return asyncio.run_coroutine_threadsafe(self._spread(routed), self._started.result()).result()
                if self._thread.ident is None:
                    self._thread.start()
        return self._engine.answer(requests)

    async def _spread(self, requests: Sequence[Request]) -> list[Outcome]:
        replies = (self._pool.reply(**request.to_json()) for request in requests)
        return cast(list[Outcome], await asyncio.gather(*replies, return_exceptions=True))

    async def _keep_pool(self) -> None:
        async def keep() -> None:
            async with self._pool:
                self._started.set_result(asyncio.get_running_loop())
                await asyncio.Future()

        keeping = asyncio.create_task(keep())
        await asyncio.wrap_future(self._leaving)
        keeping.cancel()
        await asyncio.gather(keeping, return_exceptions=True)  # a pool that could not start is only not used
