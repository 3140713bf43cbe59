"""Searches run with a trace, on one worker that starts when it is first needed."""

import asyncio
from contextlib import AsyncExitStack
from typing import Any

from ...engine import Pool, Reply, Request
from ...models.catalog import outline
from ..choosing import postable
from ..config import CORRECTION, Config
from ..conversation import CONTEXT_EXCHANGES, turns_of
from ..locales import Refusal
from ..store import Exchange, Store
from ..text import for_model
from ..tuning import Tuning


class Replayer(AsyncExitStack):
    def __init__(self, config: Config, store: Store) -> None:
        super().__init__()
        self._config, self._store = config, store
        self._pool: Pool | None = None
        self._starting = asyncio.Lock()

    async def trace(self, context: list[str], **options: Any) -> Reply:
        async with self._starting:
            self._pool = self._pool or await self.enter_async_context(Pool(workers=1, **self._config.engine))
        return await self._pool.reply(context, **options, trace=True)

    async def replay(self, exchange: Exchange) -> Reply:
        """The search behind an exchange, with the context, model, persona and bans as they are now."""
        label = exchange.options.model
        if label == CORRECTION:
            raise Refusal("web.was_correction")
        models = {"ja": "ja"} | self._config.offered_models
        if label not in models:
            raise Refusal("web.model_gone", model=label)
        history = await self._store.log.chain(exchange.parent_id, CONTEXT_EXCHANGES)
        context = [*turns_of(history), for_model(exchange.prompt)]
        tuned = await Tuning(self._config, self._store.preferences).options(exchange.place)
        routed = self._config.routed(Request.of(context, {"model": tuned.get("model")}))
        if routed.options.model == models[label]:  # then it saw only the turns that went to it
            context = list(routed.context)
        options = exchange.options.model_copy(update={"model": models[label], "persona": tuned.get("persona")})
        banned = await self._store.remedies.banned(exchange.place.guild_id)
        reply = await self.trace(context, **dict(options.meant_for(outline(models[label]))), banned=banned)
        return postable(reply, banned, [earlier.reply for earlier in history])
