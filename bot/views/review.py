"""A page of exchanges, from the channels that the admin can read."""

import discord

from ..interactions import Call, handler
from ..store import Exchange, Log, Place
from ..text import literal
from . import Control, view_of

PAGE = 5
NEWEST = 2**63 - 1


class TurnPage(Control, template=r"beamchat:review:(?P<towards>newer|older):(?P<past>\d+)"):
    @handler
    async def callback(self, interaction: discord.Interaction) -> None:
        await show_page(Call(interaction), int(self.state["past"]), newer=self.state["towards"] == "newer")


class Reader:
    """The log as one member may see it."""

    def __init__(self, member: discord.Member, log: Log) -> None:
        self._member, self._log = member, log
        self._channels = {channel.id: channel for channel in member.guild.channels if self._can_read(channel)}
        self._private_threads: dict[int, bool] = {}

    async def next_to(self, past: int, *, newer: bool, count: int) -> list[Exchange]:
        """Only Discord knows who is in a private thread, so ask as those turn up, and read again without the rest."""
        while True:
            closed = [thread for thread, readable in self._private_threads.items() if not readable]
            found = await self._log.page(
                self._member.guild.id,
                channels=self._channels,
                except_threads=closed,
                past=past,
                newer=newer,
                count=count,
            )
            if all([await self._can_enter(exchange.place) for exchange in found]):
                return found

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


async def show_page(call: Call, past: int = NEWEST, *, newer: bool = False) -> None:
    call.require("manage_guild")
    await call.defer()
    assert isinstance(call.interaction.user, discord.Member)
    conversation = await call.conversation()
    await conversation.settled(call.place.channel_id)
    log = conversation.store.log
    reader = Reader(call.interaction.user, log)
    page = sorted(await reader.next_to(past, newer=newer, count=PAGE), key=lambda exchange: -exchange.id)
    embed = call.embed(call.say("review.title"), None if page else call.say("review.none"))
    for exchange in page:
        heading = call.say("review.heading", id=exchange.id, ms=exchange.latency_ms, **dict(exchange.options))
        embed.add_field(name=literal(heading, 120), value=_entry(exchange, *await log.tally(exchange)), inline=False)
    # A page that deletions have emptied still leads back to the one that the admin came from.
    gap = {"newer": past, "older": past + 1} if newer else {"newer": past - 1, "older": past}
    edges = {"newer": page[0].id, "older": page[-1].id} if page else gap
    buttons = [
        TurnPage.button(
            f"beamchat:review:{towards}:{edge}",
            call.say(f"review.{towards}"),
            disabled=not await reader.next_to(edge, newer=towards == "newer", count=1),
        )
        for towards, edge in edges.items()
    ]
    await call.show(embed=embed, view=view_of(*buttons))


def _entry(exchange: Exchange, good: int, bad: int) -> str:
    where = f"<@{exchange.user_id}> <t:{exchange.created_at:.0f}:f> {exchange.place.link(exchange.reply_message_id)}"
    ratings = f" 👍 {good} 👎 {bad}" if good or bad else ""
    prompt, reply = (literal(" ".join(text.split()), 400) for text in (exchange.prompt, exchange.reply))
    return f"{where}{ratings}\n> {prompt}\n{reply}"
