"""`/compare`: the greedy and the beam reply, side by side."""

import discord
from discord import app_commands

from ..conversation import Prompt
from ..interactions import Call, handler
from ..locales import Refusal
from ..text import literal
from .feature import Feature


class Compare(Feature):
    seconds_to_finish = 5

    async def cog_load(self) -> None:
        self.add_command("compare", self.compare, in_direct_messages=self.service.config.direct_messages)

    @handler
    async def compare(self, interaction: discord.Interaction, prompt: app_commands.Range[str, 1, 2000]) -> None:
        call = Call(interaction)
        await call.require_served()
        call.count_use()
        asked = Prompt(call.place, call.user_id, prompt)
        if not asked.said:
            raise Refusal("compare.empty")
        await call.defer()
        greedy, beam = await (await self.conversation()).compare(asked)
        embed = call.embed(None, literal(prompt, 1000))
        for name, reply in (("compare.greedy", greedy), ("compare.beam", beam)):
            result = call.say(
                "compare.result", reply=literal(reply.text, 900), score=reply.candidates[0].score, ms=reply.ms
            )
            embed.add_field(name=call.say(name, size=reply.options.size), value=result)
        await call.send(embed=embed)
