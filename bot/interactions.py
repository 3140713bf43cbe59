"""What every command and button shares: who is asking, whether they may, and how they are answered."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import wraps
from typing import Any, Literal, ParamSpec

import discord

from ..engine import BeamchatError, Busy
from .conversation import Conversation
from .locales import Refusal, Words
from .service import Beamchat
from .store import NO_GUILD, Place

log = logging.getLogger(__name__)

P = ParamSpec("P")
NOBODY = discord.AllowedMentions.none()
COLOUR = discord.Colour.teal()
UNKNOWN_INTERACTION = 10062


def place_of(guild_id: int | None, channel: Any) -> Place:
    if isinstance(channel, discord.Thread):
        return Place(guild_id or NO_GUILD, channel.id, channel.parent_id, channel.is_private())
    return Place(guild_id or NO_GUILD, channel.id)


class Call:
    """One interaction. Every answer is ephemeral, and pings nobody."""

    def __init__(self, interaction: discord.Interaction) -> None:
        self.interaction = interaction
        self.say = Words.for_locale(interaction.locale)
        self.place = place_of(interaction.guild_id, interaction.channel)
        self.user_id = interaction.user.id
        self.service = Beamchat.of(interaction.client)

    async def conversation(self) -> Conversation:
        if self.service.is_starting:
            await self.defer()
        return await self.service.conversation()

    def require_server(self) -> None:
        if self.place.guild_id == NO_GUILD:
            raise Refusal("common.servers_only")

    def require(self, permission: Literal["manage_channels", "manage_guild"]) -> None:
        """A server can override a command's default permissions, so each handler checks for itself."""
        self.require_server()
        permissions = self.interaction.permissions
        if not (permissions.administrator or getattr(permissions, permission)):
            raise Refusal(f"common.needs_{permission}")

    async def require_served(self) -> None:
        if not self.service.config.direct_messages:
            self.require_server()
        rules = await (await self.conversation()).store.preferences.rules(self.place.guild_id)
        if not rules.serves(self.place, self.user_id):
            raise Refusal("common.not_served")

    def count_use(self) -> None:
        if self.service.limiter.excess("interaction", self.place.guild_id, self.user_id):
            raise Refusal("common.too_fast")

    async def defer(self) -> None:
        """Discord allows three seconds for a first answer."""
        if not self.interaction.response.is_done():
            await self.interaction.response.defer(ephemeral=True)

    async def send(self, content: str | None = None, **message: Any) -> None:
        response = self.interaction.response
        send = self.interaction.followup.send if response.is_done() else response.send_message
        await send(content or discord.utils.MISSING, ephemeral=True, allowed_mentions=NOBODY, **message)

    async def show(self, content: str | None = None, **message: Any) -> None:
        """Answer a command, or replace the message that a pressed button is on."""
        if self.interaction.type != discord.InteractionType.component:
            await self.send(content, **{name: part for name, part in message.items() if part is not None})
        elif self.interaction.response.is_done():
            await self.interaction.edit_original_response(content=content, allowed_mentions=NOBODY, **message)
        else:
            await self.interaction.response.edit_message(content=content, allowed_mentions=NOBODY, **message)

    def embed(self, title: str | None, description: str | None = None) -> discord.Embed:
        return discord.Embed(title=title, description=description, colour=COLOUR)


def handler(callback: Callable[P, Awaitable[None]]) -> Callable[P, Any]:
    """Turn a failure into a message that says what to do. The tree's own error handler is the host's."""

    @wraps(callback)
    async def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            await callback(*args, **kwargs)
        except Exception as error:
            call = Call(next(arg for arg in args if isinstance(arg, discord.Interaction)))
            refusal = _explain(error)
            if isinstance(error, discord.NotFound) and error.code == UNKNOWN_INTERACTION:
                return  # too late for any answer
            with suppress(discord.HTTPException):
                await call.send(refusal.explain(call.say))

    return guarded


def _explain(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, Busy):
        return Refusal("notice.busy")
    log.error("An interaction failed: %s", error, exc_info=not isinstance(error, BeamchatError | discord.HTTPException))
    if isinstance(error, discord.HTTPException):
        return Refusal("common.discord_refused", code=error.code)
    return Refusal("common.failed")
