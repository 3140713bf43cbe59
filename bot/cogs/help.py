"""`/help`: everything, on one screen."""

import discord

from ..interactions import Call, handler
from .feature import Feature


class Help(Feature):
    async def cog_load(self) -> None:
        self.add_command("help", self.help, in_direct_messages=True)

    @handler
    async def help(self, interaction: discord.Interaction) -> None:
        call = Call(interaction)
        assert self.bot.user
        facts = {"mention": self.bot.user.mention, "rate_limit": self.service.config.rate_limit}
        text = call.say("help.text", **facts, **self.service.command_names)
        await call.send(embed=call.embed(call.say("help.title"), text))
