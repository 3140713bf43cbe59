"""A page of exchanges. Its filters stand in its footer, which is where its buttons read them back from."""

import re

import discord

from ..filters import TYPED, parse_filters
from ..interactions import Call, handler
from ..store.search import NEWEST, Filters
from ..text import literal
from . import Control, view_of
from .exchange import describe, heading, show_exchange
from .reader import Reader

PAGE = 5
_FILTER = re.compile(r"(text):(.*)|(\w+):(\S+)", re.DOTALL)  # the text comes last, and may hold anything


class TurnPage(Control, template=r"beamchat:review:(?P<towards>newer|older):(?P<past>\d+)"):
    @handler
    async def callback(self, interaction: discord.Interaction) -> None:
        assert interaction.message
        footer = interaction.message.embeds[0].footer.text or ""
        filters = parse_filters({found[1] or found[3]: found[2] or found[4] for found in _FILTER.finditer(footer)})
        await show_page(Call(interaction), filters, int(self.state["past"]), newer=self.state["towards"] == "newer")


class OpenExchange(Control, template="beamchat:review:open"):
    @handler
    async def callback(self, interaction: discord.Interaction) -> None:
        await show_exchange(Call(interaction), int(self.choice))


async def show_page(call: Call, filters: Filters, past: int = NEWEST, *, newer: bool = False) -> None:
    reader = await Reader.of(call)
    await call.defer()
    await (await call.conversation()).settled(call.place.channel_id)
    page = sorted(await reader.next_to(filters, past, newer=newer, count=PAGE), key=lambda exchange: -exchange.id)
    embed = call.embed(call.say("review.title"), None if page else call.say("review.none"))
    for exchange in page:
        value = await describe(exchange, reader.store.log, 360)
        embed.add_field(name=literal(heading(call.say, exchange), 120), value=value, inline=False)
    if typed := [f"{name}:{getattr(filters, name)}" for name in TYPED if getattr(filters, name)]:
        embed.set_footer(text=" ".join(typed))
    # A page that deletions have emptied still leads back to the one that the admin came from.
    gap = {"newer": past, "older": past + 1} if newer else {"newer": past - 1, "older": past}
    edges = {"newer": page[0].id, "older": page[-1].id} if page else gap
    controls: list[Control] = [
        TurnPage.button(
            f"beamchat:review:{towards}:{edge}",
            call.say(f"review.{towards}"),
            disabled=not await reader.next_to(filters, edge, newer=towards == "newer", count=1),
        )
        for towards, edge in edges.items()
    ]
    if page:
        labels = {exchange.id: f"{exchange.id}: {exchange.reply}" for exchange in page}
        controls.append(OpenExchange.menu("beamchat:review:open", call.say("review.open"), labels))
    await call.show(embed=embed, view=view_of(*controls))
