"""Japanese names for our commands, where the host has no translator of its own."""

import discord
from discord import app_commands

from ..locales import Words
from .feature import Feature


class Translator(app_commands.Translator):
    """Translates the texts that `feature.localized` marked, and leaves a host's alone."""

    async def translate(
        self, string: app_commands.locale_str, locale: discord.Locale, context: app_commands.TranslationContextTypes
    ) -> str | None:
        if locale != discord.Locale.japanese or "beamchat_key" not in string.extras:
            return None
        return str(string.extras["beamchat_prefix"]) + Words("ja")(string.extras["beamchat_key"])


class Translation(Feature):
    async def cog_load(self) -> None:
        if self.bot.tree.translator is None:
            await self.bot.tree.set_translator(Translator())

    async def cog_unload(self) -> None:
        if isinstance(self.bot.tree.translator, Translator):
            await self.bot.tree.set_translator(None)
