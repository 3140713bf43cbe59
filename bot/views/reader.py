"""The log as one admin may see it."""

from dataclasses import replace

import discord

from ..interactions import Call
from ..locales import Refusal
from ..store import Exchange, Place, Store
from ..store.search import Filters


class Reader:
    """Make one for each interaction: an admin's rights can change between two clicks."""

    def __init__(self, member: discord.Member, store: Store) -> None:
        self._member, self.store = member, store
        self._channels = {channel.id: channel for channel in member.guild.channels if self._can_read(channel)}
        self._private_threads: dict[int, bool] = {}

    @classmethod
    async def of(cls, call: Call) -> "Reader":
        call.require("manage_guild")
        assert isinstance(call.interaction.user, discord.Member)
        return cls(call.interaction.user, (await call.conversation()).store)

    async def next_to(self, filters: Filters, past: int, *, newer: bool, count: int) -> list[Exchange]:
        """Only Discord knows who is in a private thread, so ask as those turn up, and read again without the rest."""
        while True:
            found = await self.store.finder.page(self._confined(filters), count, past, newer=newer)
            if all([await self._can_enter(exchange.place) for exchange in found]):
                return found

    async def get(self, exchange_id: int) -> Exchange:
        exchange = await self.store.finder.get(self._confined(Filters()), exchange_id)
        if not (exchange and await self._can_enter(exchange.place)):
            raise Refusal("review.gone")
        return exchange

    def _confined(self, filters: Filters) -> Filters:
        closed = [thread for thread, readable in self._private_threads.items() if not readable]
        return replace(filters, guild=self._member.guild.id, readable_channels=[*self._channels], closed_threads=closed)

    def _can_read(self, channel: discord.abc.GuildChannel) -> bool:
        allowed = channel.permissions_for(self._member)
        is_voice = isinstance(channel, discord.VoiceChannel | discord.StageChannel)
        return allowed.view_channel and allowed.read_message_history and (allowed.connect or not is_voice)

    async def _can_enter(self, place: Place) -> bool:
        if not (place.private_thread and place.parent_channel_id):
            return True
        if place.channel_id not in self._private_threads:
            manages = self._channels[place.parent_channel_id].permissions_for(self._member).manage_threads
            self._private_threads[place.channel_id] = manages or await self._is_in_thread(place.channel_id)
        return self._private_threads[place.channel_id]

    async def _is_in_thread(self, thread_id: int) -> bool:
        guild = self._member.guild
        try:
            thread = guild.get_thread(thread_id) or await guild.fetch_channel(thread_id)  # archived ones are not cached
            return isinstance(thread, discord.Thread) and bool(await thread.fetch_member(self._member.id))
        except (discord.NotFound, discord.Forbidden):
            return False
