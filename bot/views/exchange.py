"""One exchange under review: mark it, delete it, correct it, or ban a phrase."""

import re
from typing import Any

import discord
from discord import ui

from ...engine.messages import MAX_BAN_CHARACTERS
from .. import moderation
from ..interactions import Call, handler
from ..locales import Refusal, Words
from ..store import Exchange, Log
from ..store.search import RATINGS
from ..text import literal
from . import Control, view_of
from .beams import candidate_lines
from .reader import Reader

FORM = re.compile(r"beamchat:form:(?P<action>correct|ban):(?P<id>\d+)")
LONGEST = {"correct": moderation.LONGEST_CORRECTION, "ban": MAX_BAN_CHARACTERS}


class ExchangeButton(Control, template=rf"beamchat:exchange:(?P<action>{moderation.ANY_ACTION}):(?P<id>\d+)"):
    @handler
    async def callback(self, interaction: discord.Interaction) -> None:
        call, action = Call(interaction), self.state["action"]
        reader = await Reader.of(call)
        exchange = await reader.get(int(self.state["id"]))
        if action in LONGEST:
            if interaction.response.is_done():  # deferred while we were starting, and a form must be the first answer
                raise Refusal("review.press_again")
            await interaction.response.send_modal(_form(call.say, action, exchange))
            return
        await call.defer()
        if action == "delete":
            await reader.store.log.forget("id", [exchange.id])
            await call.show(call.say("review.deleted"), embed=None, view=None)
        else:
            await reader.store.log.rate(exchange, call.user_id, RATINGS[action])
            await call.show(embed=await _embed(call, exchange, reader.store.log))


async def show_exchange(call: Call, exchange_id: int) -> None:
    reader = await Reader.of(call)
    await call.defer()
    exchange = await reader.get(exchange_id)
    buttons = [
        ExchangeButton.button(
            f"beamchat:exchange:{action}:{exchange.id}",
            call.say(f"review.{action}"),
            style=discord.ButtonStyle.red if action == "delete" else discord.ButtonStyle.grey,
        )
        for action in moderation.ACTIONS
    ]
    await call.send(embed=await _embed(call, exchange, reader.store.log), view=view_of(*buttons))


@handler
async def submit_form(interaction: discord.Interaction, form: re.Match[str]) -> None:
    call = Call(interaction)
    reader = await Reader.of(call)
    await call.defer()
    exchange = await reader.get(int(form["id"]))
    data: Any = interaction.data
    typed = data["components"][0]["component"]["value"]
    if form["action"] == "correct":
        await moderation.correct(reader.store, exchange, typed)
    else:
        await moderation.ban(reader.store, exchange.place.guild_id, typed)
    await call.send(call.say(f"review.{form['action']}_done"))


def heading(say: Words, exchange: Exchange) -> str:
    return say("review.heading", id=exchange.id, ms=exchange.latency_ms, **dict(exchange.options))


async def describe(exchange: Exchange, log: Log, limit: int) -> str:
    """Who, when, the ratings, and up to `limit` characters each of the prompt and the reply."""
    where = f"<@{exchange.user_id}> <t:{exchange.created_at:.0f}:f> {exchange.place.link(exchange.reply_message_id)}"
    good, bad = await log.tally(exchange)
    ratings = f" 👍 {good} 👎 {bad}" if good or bad else ""
    prompt, reply = (literal(" ".join(text.split()), limit) for text in (exchange.prompt, exchange.reply))
    return f"{where}{ratings}\n> {prompt}\n{reply}"


async def _embed(call: Call, exchange: Exchange, log: Log) -> discord.Embed:
    text = f"{await describe(exchange, log, 900)}\n\n{candidate_lines(exchange, 110)}"
    return call.embed(literal(heading(call.say, exchange), 200), text)


def _form(say: Words, action: str, exchange: Exchange) -> ui.Modal:
    form = ui.Modal(title=say(f"review.{action}"), custom_id=f"beamchat:form:{action}:{exchange.id}")
    field = ui.TextInput[ui.Modal](custom_id="text", max_length=LONGEST[action])
    if action == "correct":
        field.default, field.style = exchange.reply[: LONGEST[action]], discord.TextStyle.paragraph
    form.add_item(ui.Label(text=say(f"review.{action}_field"), component=field))
    form.stop()  # the cog listens for its id, so that it outlives a restart and holds no memory
    return form
