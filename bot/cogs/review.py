"""`/review`: find a server's exchanges and act on them, or list what was done."""

from typing import Any, Literal

import discord

from ..filters import parse_filters
from ..interactions import Call, handler
from ..views.exchange import FORM, ExchangeButton, submit_form
from ..views.remedies import RemedyControl, show_remedies
from ..views.review import OpenExchange, TurnPage, show_page
from .feature import Feature
from .pickers import ChatOrThread


class Review(Feature):
    async def cog_load(self) -> None:
        self.add_command("review", self.review, suggested_for=discord.Permissions(manage_guild=True))
        self.add_items(TurnPage, OpenExchange, ExchangeButton, RemedyControl)

    @handler
    async def review(
        self,
        interaction: discord.Interaction,
        channel: ChatOrThread | None = None,
        member: discord.User | None = None,
        text: str | None = None,
        since: str | None = None,
        until: str | None = None,
        rating: Literal["good", "bad"] | None = None,
        reported: bool = False,
        show: Literal["exchanges", "corrections", "bans"] = "exchanges",
    ) -> None:
        if show != "exchanges":
            await show_remedies(Call(interaction), show)
            return
        typed = {"text": text, "since": since, "until": until, "rating": rating, "reported": reported}
        ids = {"channel": channel and channel.id, "member": member and member.id}
        await show_page(Call(interaction), parse_filters({**typed, **ids}))

    @Feature.listener()
    async def on_interaction(self, interaction: discord.Interaction) -> None:
        data: Any = interaction.data
        if interaction.type == discord.InteractionType.modal_submit and (form := FORM.fullmatch(data["custom_id"])):
            await submit_form(interaction, form)
