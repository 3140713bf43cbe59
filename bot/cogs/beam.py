"""`/beam`: show and change the search's options."""

from typing import Any, Literal, get_args

import discord
from discord import app_commands

from ...engine import Options
from ...engine.options import LONGEST_PERSONA, LengthConflict, Meaningless, OptionError, given, takes_options
from ..interactions import Call, handler
from ..locales import Refusal
from ..store import WHOLE_SERVER, Place
from ..text import literal
from ..tuning import RESETS, Setting, with_reset
from .feature import Feature

MOST_CHOICES = 25


def _annotation(name: str) -> object:
    kind, bounds = Options.kind(name), (1, LONGEST_PERSONA) if name == "persona" else Options.bounds(name)
    return app_commands.Range.__class_getitem__((kind, *bounds)) if bounds else kind  # type: ignore[attr-defined]


class Beam(Feature):
    async def cog_load(self) -> None:
        descriptions = {name: field.description for name, field in Options.model_fields.items()}
        command = self.add_command("beam", self.beam, descriptions=descriptions)
        app_commands.choices(reset=[app_commands.Choice(name=name, value=name) for name in RESETS])(command)
        command.autocomplete("model")(self.offer_models)

    @handler
    @takes_options(_annotation)
    async def beam(
        self,
        interaction: discord.Interaction,
        *,
        scope: Literal["channel", "server"] = "channel",
        reset: str | None = None,
        **options: Any,
    ) -> None:
        call = Call(interaction)
        call.require_server()
        place = call.place.server() if scope == "server" else call.place
        changes = with_reset(given(options), reset)
        tuning = (await call.conversation()).tuning
        if changes:
            call.require("manage_guild" if scope == "server" else "manage_channels")
            await call.defer()  # the database may be locked
            try:
                await tuning.change(place, changes)
            except Meaningless as error:
                raise Refusal(f"beam.no_{error.name}") from None
            except OptionError as error:
                raise self._refusal(error.name) from None
            except LengthConflict:
                raise Refusal("beam.lengths") from None
        title = call.say("beam.server_title") if scope == "server" else call.say("beam.title")
        lines = [_line(call, place, name, setting) for name, setting in (await tuning.describe(place)).items()]
        await call.send(embed=call.embed(title, "\n".join(lines)))

    async def offer_models(self, interaction: discord.Interaction, typed: str) -> list[app_commands.Choice[str]]:
        labels = [label for label in self.service.config.offered_models if typed.casefold() in label.casefold()]
        return [app_commands.Choice(name=label, value=label) for label in labels[:MOST_CHOICES]]

    def _refusal(self, name: str) -> Refusal:
        if name == "persona":
            return Refusal("review.length", most=LONGEST_PERSONA)
        if bounds := Options.bounds(name):
            key = "beam.whole_range" if Options.kind(name) is int else "beam.range"
            return Refusal(key, name=name, low=bounds[0], high=bounds[1])
        choices = self.service.config.offered_models if name == "model" else get_args(Options.kind(name))
        return Refusal("beam.choices", name=name, choices=literal(", ".join(choices), 1500))


def _line(call: Call, place: Place, name: str, setting: Setting) -> str:
    sources = {None: "default", WHOLE_SERVER: "server"}
    in_thread = place.parent_channel_id and setting.source == place.channel_id
    source = sources.get(setting.source, "thread" if in_thread else "channel")
    value = call.say("common.nowhere") if setting.value is None else str(setting.value)
    value = literal(" ".join(value.split())) if name in ("model", "persona") else value.lower()
    return f"`{name}` **{value}** · {call.say(f'beam.{source}')}"
