"""Putting messages in channels. Refused requests count towards a ban, so permissions are checked first."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import aiohttp
import discord

from .interactions import NOBODY

log = logging.getLogger(__name__)

Result = TypeVar("Result")

NO_HISTORY_PERMISSION = 160002
FIRST_PAUSE, RETRY_SECONDS = 0.5, 120  # Discord remembers a nonce for "a few minutes"
UNDELIVERED = (discord.HTTPException, aiohttp.ClientError, OSError)


def can_post(channel: Any) -> bool:
    if not getattr(channel, "guild", None):
        return True
    try:
        ours: discord.Permissions = channel.permissions_for(channel.guild.me)
    except discord.ClientException:  # a thread whose channel we cannot see
        return False
    if isinstance(channel, discord.Thread):
        return ours.view_channel and ours.send_messages_in_threads and (ours.manage_threads or not channel.locked)
    return ours.view_channel and ours.send_messages


class Answer:
    """Our one message in reply to a prompt. It is posted the first time, and edited after that."""

    def __init__(self, prompt: discord.Message) -> None:
        self._prompt = prompt
        self.message: discord.Message | None = None
        self._notice: asyncio.Task[int] | None = None
        self._final = False

    @property
    def is_promise(self) -> bool:
        """Whether it still shows the notice of `show_meanwhile`."""
        return self.message is not None and not self._final

    def show_meanwhile(self, content: str) -> None:
        self._notice = asyncio.create_task(self._show(content))

    async def show(self, content: str) -> int:
        """Returns the message's id."""
        await self.settled()
        message_id, self._final = await self._show(content), True
        return message_id

    async def settled(self) -> None:
        if self._notice:
            await asyncio.gather(self._notice, return_exceptions=True)  # where it failed, the next is posted anew

    async def _show(self, content: str) -> int:
        if not self.message:
            self.message = await _persistently(partial(self._post, content))
            if not self._notice or self.message.content == content:  # else the nonce found a notice that did arrive
                return self.message.id
        await _persistently(partial(self.message.edit, content=content, allowed_mentions=NOBODY))
        return self.message.id

    async def _post(self, content: str) -> discord.Message:
        """Reply, or just post where we may not read history. The nonce keeps a retry from doubling it."""
        prompt = self._prompt
        message: dict[str, Any] = {"content": content, "nonce": prompt.id, "allowed_mentions": NOBODY}
        if not prompt.guild or prompt.channel.permissions_for(prompt.guild.me).read_message_history:
            try:
                return await prompt.reply(**message)
            except discord.HTTPException as error:
                if error.code != NO_HISTORY_PERMISSION:  # else our cached permissions were out of date
                    raise
        return await prompt.channel.send(**message)


async def _persistently(request: Callable[[], Awaitable[Result]]) -> Result:
    """discord.py does not retry a 503 or most broken connections, and gives up on a 429 after five tries."""
    give_up_at, pause = time.monotonic() + RETRY_SECONDS, FIRST_PAUSE
    while True:
        try:
            return await request()
        except UNDELIVERED as error:
            refused = isinstance(error, discord.HTTPException) and error.status < 500 and error.status != 429
            if refused or time.monotonic() + pause > give_up_at:
                raise
        await asyncio.sleep(pause)
        pause *= 2


def cause_of(error: Exception) -> str:
    """For the log. The `repr` of an aiohttp error can hold the request's headers, and so the token."""
    return f"Discord's code {error.code}" if isinstance(error, discord.HTTPException) else type(error).__name__


def our_message(client: discord.Client, channel_id: int, message_id: int) -> discord.PartialMessage:
    return client.get_partial_messageable(channel_id).get_partial_message(message_id)


async def delete_reply(client: discord.Client, channel_id: int, message_id: int) -> None:
    try:
        await _persistently(our_message(client, channel_id, message_id).delete)
    except discord.NotFound:
        pass
    except UNDELIVERED as error:
        log.warning("Could not delete our reply in channel %d: %s.", channel_id, cause_of(error))
