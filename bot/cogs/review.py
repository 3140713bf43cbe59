"""`/review`: page through the server's exchanges."""

import discord

from ..interactions import Call, handler
from ..views.review import TurnPage, show_page
from .feature import Feature


class Review(Feature):
    async def cog_load(self) -> None:
        self.add_command("review", self.review, suggested_for=discord.Permissions(manage_guild=True))
        self.add_items(TurnPage)

    @handler
    async def review(self, interaction: discord.Interaction) -> None:
        await show_page(Call(interaction))
