"""The cog that owns what all features share: the store, the workers, the metrics and the members' rate limit."""

import asyncio
import time
from contextlib import AsyncExitStack

import discord
from discord.ext import commands

from .config import Config
from .conversation import Conversation, open_conversation
from .limiter import Limiter
from .metrics import Metrics

SECONDS_BEFORE_REOPENING = 60

Bot = commands.Bot | commands.AutoShardedBot


class Beamchat(commands.Cog):
    def __init__(self, bot: Bot, config: Config, *, hosted: bool) -> None:
        self.bot, self.config, self.hosted = bot, config, hosted
        self.limiter = Limiter(config.rate_limit)
        self.metrics = Metrics()
        self.command_names: dict[str, str] = {}  # as registered, which a clash with the host's can change
        self._resources = AsyncExitStack()
        self._opening: asyncio.Task[Conversation] | None = None
        self._opened_at = 0.0

    @classmethod
    def of(cls, client: discord.Client) -> "Beamchat":
        """By way of a feature: while the last replies finish, discord.py has already dropped this cog."""
        assert isinstance(client, Bot)
        services = (getattr(cog, "service", None) for cog in client.cogs.values())
        return next(service for service in services if isinstance(service, cls))

    async def conversation(self) -> Conversation:
        """Opened on first use: a host may load us before it logs in, and the store must know whose bot this is."""
        failed = self._opening and self._opening.done() and not self._opening.cancelled() and self._opening.exception()
        if self._opening is None or (failed and time.monotonic() > self._opened_at + SECONDS_BEFORE_REOPENING):
            self._opened_at = time.monotonic()
            self._opening = asyncio.create_task(self._open())
        return await asyncio.shield(self._opening)

    async def _open(self) -> Conversation:
        async with AsyncExitStack() as stack:  # a cog that fails to load is never unloaded
            conversation = await stack.enter_async_context(open_conversation(self.config, self.bot.application_id))
            if self.config.metrics_port:
                stack.enter_context(self.metrics.served(self.config.metrics_port, conversation))
            self._resources = stack.pop_all()
        return conversation

    @property
    def is_starting(self) -> bool:
        return self._opening is None or not self._opening.done()

    async def cog_load(self) -> None:
        if self.bot.application_id is not None:
            await self.conversation()

    async def cog_unload(self) -> None:
        # discord.py removes cogs oldest first, and the features must stop before what they use does.
        for name, cog in list(self.bot.cogs.items()):
            if getattr(cog, "service", None) is self:
                await self.bot.remove_cog(name)
        if self._opening:
            self._opening.cancel()
            await asyncio.gather(self._opening, return_exceptions=True)
        await self._resources.aclose()
