"""A reply's candidates, with the controls to swap, rate and report it."""

import logging

import discord

from ...engine.bans import Bans
from ..interactions import NOBODY, Call, handler
from ..locales import Refusal, Words
from ..posting import UNDELIVERED, can_post, cause_of, our_message
from ..store import Exchange, Log
from ..store.search import RATINGS
from ..text import literal
from . import Control, view_of

log = logging.getLogger(__name__)


class SwapReply(Control, template=r"beamchat:swap:(?P<reply>\d+)"):
    @handler
    async def callback(self, interaction: discord.Interaction) -> None:
        call, reply_id = Call(interaction), int(self.state["reply"])
        await call.defer()
        holder, exchange = await _find(call, reply_id)
        if call.user_id != exchange.user_id:
            raise Refusal("beams.asker_only")
        await call.require_served()
        call.count_use()
        chosen = int(self.choice)
        store = (await call.conversation()).store
        if await store.reports.concern(reply_id):  # a report must lead to the text that was reported
            raise Refusal("beams.frozen")
        if Bans(await store.remedies.banned(call.place.guild_id)).found_in(exchange.candidates[chosen].text):
            raise Refusal("review.holds_ban")
        if chosen != exchange.chosen:
            message = our_message(interaction.client, call.place.channel_id, reply_id)
            await message.edit(content=literal(exchange.candidates[chosen].text), allowed_mentions=NOBODY)
            await holder.choose(exchange, chosen)
        await show_beams(call, reply_id)


class RateReply(Control, template=r"beamchat:rate:(?P<reply>\d+):(?P<rating>-?1)"):
    @handler
    async def callback(self, interaction: discord.Interaction) -> None:
        call = Call(interaction)
        await call.defer()
        await call.require_served()
        holder, exchange = await _find(call, int(self.state["reply"]))
        await holder.rate(exchange, call.user_id, int(self.state["rating"]))
        await call.send(call.say("beams.rated"))


class ReportReply(Control, template=r"beamchat:report:(?P<reply>\d+)"):
    """Open to everyone, even a member whom the bot ignores, and even once the exchange has gone."""

    @handler
    async def callback(self, interaction: discord.Interaction) -> None:
        call, reply_id = Call(interaction), int(self.state["reply"])
        call.count_use()
        await call.defer()
        store = (await call.conversation()).store
        if not await store.reports.add(call.place, reply_id, call.user_id):
            raise Refusal("beams.already_reported")
        log.warning("A reply was reported; `beamchat reports` lists it.")
        channel_id = (await store.preferences.rules(call.place.guild_id)).report_channel
        channel = interaction.guild.get_channel(channel_id) if interaction.guild and channel_id else None
        if isinstance(channel, discord.TextChannel) and can_post(channel):
            say = Words.for_locale(channel.guild.preferred_locale)
            try:
                await channel.send(say("beams.report_notice", link=call.place.link(reply_id)), allowed_mentions=NOBODY)
            except UNDELIVERED as error:  # the owner has it all the same
                log.warning("Could not post a report in channel %d: %s.", channel.id, cause_of(error))
        await call.send(call.say("beams.reported"))


async def show_beams(call: Call, reply_id: int) -> None:
    await call.defer()
    report = ReportReply.button(f"beamchat:report:{reply_id}", call.say("beams.report"), style=discord.ButtonStyle.red)
    found = await (await call.conversation()).find(call.place, reply_id)
    if not found:
        await call.show(call.say("beams.gone"), embed=None, view=view_of(report))
        return
    _, exchange = found
    embed = call.embed(call.say("beams.title"), candidate_lines(exchange, 220))
    embed.set_footer(text=call.say("beams.footer", ms=exchange.latency_ms, **dict(exchange.options)))
    controls: list[Control] = [
        RateReply.button(f"beamchat:rate:{reply_id}:{RATINGS[name]}", call.say(f"beams.{name}"), emoji=emoji)
        for name, emoji in (("good", "👍"), ("bad", "👎"))
    ]
    controls.append(report)
    if call.user_id == exchange.user_id and len(exchange.candidates) > 1:
        labels = dict(enumerate(candidate.text for candidate in exchange.candidates))
        controls.append(SwapReply.menu(f"beamchat:swap:{reply_id}", call.say("beams.swap"), labels))
    await call.show(embed=embed, view=view_of(*controls))


def candidate_lines(exchange: Exchange, limit: int) -> str:
    return "\n".join(
        f"`{candidate.score:6.2f}` {literal(candidate.text, limit)}{' ◀' * (index == exchange.chosen)}"
        for index, candidate in enumerate(exchange.candidates)
    )


async def _find(call: Call, reply_id: int) -> tuple[Log, Exchange]:
    if found := await (await call.conversation()).find(call.place, reply_id):
        return found
    raise Refusal("beams.gone")
