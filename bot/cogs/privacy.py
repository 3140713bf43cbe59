"""`/privacy`: what is kept, and a person's say over it."""

import discord

from ..interactions import Call, handler
from ..views.privacy import PrivacyButton, show_privacy
from .feature import Feature


class Privacy(Feature):
    async def cog_load(self) -> None:
        self.add_command("privacy", self.privacy, in_direct_messages=True)
        self.add_items(PrivacyButton)

    @handler
    async def privacy(self, interaction: discord.Interaction) -> None:
        await show_privacy(Call(interaction))
