"""Deleting what was stored when its message, channel or server goes, and when it grows old."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import partial

import discord
from discord.ext import tasks

from ...engine import BeamchatError
from ..posting import delete_reply
from ..privacy import expire, expire_unlogged
from ..service import Beamchat
from .feature import Feature

log = logging.getLogger(__name__)

Deletion = Callable[[], Awaitable[None]]


class Deletions(Feature):
    def __init__(self, service: Beamchat) -> None:
        super().__init__(service)
        self._postponed: list[tuple[str, Deletion]] = []

    async def cog_load(self) -> None:
        if self.bot.is_ready():
            await asyncio.create_task(self._catch_up())  # a task of its own, since unloading cancels it
            self._start_expiring()  # last, since a cog that fails to load is never unloaded

    async def cog_unload(self) -> None:
        self.expire_old.cancel()
        self.expire_context.cancel()
        await super().cog_unload()

    @Feature.listener()
    async def on_ready(self) -> None:
        if not self.expire_old.is_running():
            self._start_expiring()  # first, since the store may fail to open now and succeed later
        await self._catch_up()

    def _start_expiring(self) -> None:
        self.expire_old.start()
        self.expire_context.start()

    async def _catch_up(self) -> None:
        store = (await self.conversation()).store
        # Discord sends no event for a removal while we were offline. Unavailable servers are among `guilds`.
        for guild_id in filter(self._is_on_our_shards, await store.guilds()):
            channel_ids = await store.channels(guild_id)
            if self.bot.is_ready():
                await self._insist(f"server {guild_id}", partial(self._forget_removed, guild_id, channel_ids))

    @tasks.loop(minutes=15)
    async def expire_old(self) -> None:
        try:
            for _ in range(len(self._postponed)):
                await self._insist(*self._postponed.pop(0))
            await expire((await self.conversation()).store)
        except Exception:  # an error would end the loop for good
            log.exception("Could not delete expired exchanges; will try again.")

    @tasks.loop(minutes=15)
    async def expire_context(self) -> None:
        """Apart from the log's, which a full disk can stop and a large log can drag out."""
        with suppress(BeamchatError):  # the store would not open, which `expire_old` reports
            await expire_unlogged((await self.conversation()).store)

    @Feature.listener()
    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await self._insist(
            f"message {event.message_id}", partial(self._forget_messages, event.channel_id, {event.message_id})
        )

    @Feature.listener()
    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        await self._insist(
            f"messages {event.message_ids}", partial(self._forget_messages, event.channel_id, event.message_ids)
        )

    @Feature.listener()
    async def on_guild_channel_delete(self, channel: discord.abc.GuildChannel) -> None:
        await self._insist(f"channel {channel.id}", partial(self._forget_channel, channel.guild.id, channel.id))

    @Feature.listener()
    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        await self._insist(f"thread {event.thread_id}", partial(self._forget_channel, event.guild_id, event.thread_id))

    @Feature.listener()
    async def on_guild_remove(self, guild: discord.Guild) -> None:
        await self._insist(f"server {guild.id}", partial(self._forget_guild, guild.id))

    async def _insist(self, what: str, deletion: Deletion) -> None:
        try:
            await deletion()
        except BeamchatError as error:  # a full disk or a locked database
            log.error("What is stored for %s was not deleted, and will be tried again. %s", what, error)
            self._postponed.append((what, deletion))

    async def _forget_removed(self, guild_id: int, channel_ids: set[int]) -> None:
        guild = self.bot.get_guild(guild_id)
        if not guild:
            await self._forget_guild(guild_id)
        elif not guild.unavailable:
            for channel_id in channel_ids - {channel.id for channel in guild.channels}:
                await self._forget_channel(guild_id, channel_id)

    async def _forget_messages(self, channel_id: int, message_ids: Collection[int]) -> None:
        conversation = await self.conversation()
        orphans = await conversation.forget("prompt_message_id", message_ids)
        await conversation.settled(channel_id)
        await conversation.forget("reply_message_id", message_ids)
        for reply_id in set(orphans).difference(message_ids):
            await delete_reply(self.bot, channel_id, reply_id)

    async def _forget_channel(self, guild_id: int, channel_id: int) -> None:
        conversation = await self.conversation()
        await conversation.forget("channel_id", [channel_id])
        await conversation.forget("parent_channel_id", [channel_id])
        await conversation.store.preferences.forget_channel(guild_id, channel_id)

    async def _forget_guild(self, guild_id: int) -> None:
        conversation = await self.conversation()
        await conversation.forget("guild_id", [guild_id])
        await conversation.store.preferences.forget_guild(guild_id)
        await conversation.store.remedies.forget_guild(guild_id)

    def _is_on_our_shards(self, guild_id: int) -> bool:
        ours = self.bot.shards if isinstance(self.bot, discord.AutoShardedClient) else [self.bot.shard_id or 0]
        return (guild_id >> 22) % (self.bot.shard_count or 1) in ours
