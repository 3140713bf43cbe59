"""A server's corrections or banned phrases, with a menu to undo one."""

from typing import cast

import discord

from ..interactions import Call, handler
from ..store.remedies import Kind
from ..store.search import NEWEST
from ..text import literal
from . import Control, view_of

PAGE = 20


class RemedyControl(Control, template=r"beamchat:(?P<kind>corrections|bans):(?P<action>undo|older):(?P<before>\d+)"):
    @handler
    async def callback(self, interaction: discord.Interaction) -> None:
        call, kind = Call(interaction), cast(Kind, self.state["kind"])
        call.require("manage_guild")
        if self.state["action"] == "undo":
            await call.defer()
            await (await call.conversation()).store.remedies.undo(kind, call.place.guild_id, int(self.choice))
        await show_remedies(call, kind, int(self.state["before"]))


async def show_remedies(call: Call, kind: Kind, before: int = NEWEST) -> None:
    call.require("manage_guild")
    found = await (await call.conversation()).store.remedies.newest(kind, call.place.guild_id, before, PAGE + 1)
    if not found and before != NEWEST:  # the last on an older page was undone
        await show_remedies(call, kind)
        return
    page = found[:PAGE]
    lines = [f"`{remedy.id}` {literal(' '.join(remedy.text.split()), 180)}" for remedy in page]
    controls = []
    if page:
        labels = {remedy.id: f"{remedy.id}: {remedy.text}" for remedy in page}
        controls.append(RemedyControl.menu(f"beamchat:{kind}:undo:{before}", call.say("review.undo"), labels))
    if len(found) > PAGE:
        controls.append(RemedyControl.button(f"beamchat:{kind}:older:{page[-1].id}", call.say("review.older")))
    embed = call.embed(call.say(f"review.{kind}"), "\n".join(lines) or call.say("review.empty"))
    await call.show(embed=embed, view=view_of(*controls))
