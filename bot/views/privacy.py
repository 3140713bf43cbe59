"""The privacy notice, with the buttons to export, delete and opt out."""

import asyncio
import gzip
from io import BytesIO

import discord

from ..interactions import Call, handler
from ..locales import Refusal
from ..privacy import export_person, forget_person
from ..store import NO_GUILD
from . import Control, view_of

LARGEST_PLAIN_EXPORT = 8 * 2**20  # Discord takes files of up to 10 MiB


class PrivacyButton(Control, template=r"beamchat:privacy:(?P<action>\w+):(?P<person>\d+)"):
    @classmethod
    def to(cls, action: str, call: Call) -> "PrivacyButton":
        style = discord.ButtonStyle.red if action in ("delete", "confirm") else discord.ButtonStyle.grey
        return cls.button(f"beamchat:privacy:{action}:{call.user_id}", call.say(f"privacy.{action}"), style=style)

    @handler
    async def callback(self, interaction: discord.Interaction) -> None:
        call = Call(interaction)
        if call.user_id != int(self.state["person"]):
            raise Refusal("privacy.not_yours")
        await call.defer()
        conversation = await call.conversation()
        match self.state["action"]:
            case "export":
                await _send_export(call)
            case "delete":
                await call.show(call.say("privacy.sure"), embed=None, view=view_of(self.to("confirm", call)))
            case "confirm":
                count = await forget_person(conversation, call.user_id)
                await call.show(call.say("privacy.deleted", count=count), embed=None, view=None)
            case action:
                await conversation.store.preferences.set_opted_out(call.user_id, action == "opt_out")
                await show_privacy(call)


async def show_privacy(call: Call) -> None:
    preferences = (await call.conversation()).store.preferences
    opted_out = await preferences.opted_out(call.user_id)
    state = call.say("privacy.not_logging" if opted_out else "privacy.logging")
    policy = call.say("privacy.policy", days=(await preferences.rules(call.place.guild_id)).keep_days, state=state)
    buttons = [PrivacyButton.to(action, call) for action in ("export", "delete", "opt_in" if opted_out else "opt_out")]
    await call.show(embed=call.embed(call.say("privacy.title"), policy), view=view_of(*buttons))


async def _send_export(call: Call) -> None:
    call.count_use()
    name = "beamchat.json"
    export = await export_person((await call.conversation()).store, call.user_id, call.place.guild_id)
    if len(export) > LARGEST_PLAIN_EXPORT:
        name, export = f"{name}.gz", await asyncio.to_thread(gzip.compress, export, 6)
    note = call.say("privacy.exported" if call.place.guild_id == NO_GUILD else "privacy.exported_here")
    await call.send(note, file=discord.File(BytesIO(export), name))
