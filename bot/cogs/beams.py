"""The "Show beams" menu on a reply."""

import discord

from ..interactions import Call, handler
from ..locales import Refusal
from ..views.beams import RateReply, ReportReply, SwapReply, show_beams
from .feature import Feature


class Beams(Feature):
    async def cog_load(self) -> None:
        self.add_message_menu("beams", self.beams)
        self.add_items(SwapReply, RateReply, ReportReply)

    @handler
    async def beams(self, interaction: discord.Interaction, message: discord.Message) -> None:
        if message.author != self.bot.user:
            raise Refusal("beams.not_ours")
        await show_beams(Call(interaction), message.id)
