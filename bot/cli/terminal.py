"""The terminal chat: the bot's own conversation, with the keyboard for a channel."""

import asyncio
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack
from typing import Any

from ...engine import BeamchatError
from ..config import Config
from ..conversation import Conversation, Prompt, open_conversation
from ..privacy import expire
from ..store import NO_GUILD, Exchange, Place
from ..text import for_model
from ..tuning import with_reset
from .shared import parse_settings, require_utf8

USER = 0
LONGEST_PROMPT = 4000  # as on Discord
HELP = "/beam size:4 alpha:0.6 tunes the search, /beams lists the last candidates, /reset starts afresh, /quit leaves."


def talk(config: Config, options: Mapping[str, Any]) -> None:
    # The loop runs only between lines, so waiting for the keyboard is an ordinary, interruptible `input`.
    with asyncio.Runner() as runner:
        resources = AsyncExitStack()
        try:
            chat = TerminalChat(runner.run(resources.enter_async_context(open_conversation(config))))
            resources.push_async_callback(chat.end)
            runner.run(chat.begin(options))
            for line in _lines():
                try:
                    runner.run(chat.take(require_utf8(line)))
                except BeamchatError as error:
                    print(f"Error: {error}", file=sys.stderr)
        finally:
            runner.run(resources.aclose())


class TerminalChat:
    """Each run is a channel of its own, so two at once share neither options nor context."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._place = Place(NO_GUILD, channel_id=-time.time_ns() // 1000)
        self._last: Exchange | None = None

    async def begin(self, options: Mapping[str, Any]) -> None:
        await expire(self._conversation.store)
        await self._conversation.tuning.change(self._place, options)

    async def end(self) -> None:
        await self._conversation.store.preferences.forget_channel(NO_GUILD, self._place.channel_id)

    async def take(self, line: str) -> None:
        if len(line) > LONGEST_PROMPT:
            raise BeamchatError(f"A message holds at most {LONGEST_PROMPT:,} characters.")
        if line.startswith("／"):  # as a Japanese keyboard types it
            line = f"/{line[1:]}"
        match line.split(maxsplit=1):
            case ["/beam", *settings]:
                changes = parse_settings("".join(settings))
                reset = changes.pop("reset", None)
                await self._conversation.tuning.change(self._place, with_reset(changes, reset))
                described = await self._conversation.tuning.describe(self._place)
                print(*(f"{name}:{setting.value}" for name, setting in described.items() if setting.value is not None))
            case ["/beams"] if self._last:
                for candidate in self._last.candidates:
                    print(f"{candidate.score:7.2f}  {candidate.text}")
            case ["/reset"]:
                await self._conversation.reset(self._place, USER)
                self._last = None
            case _ if line.startswith("/") or not for_model(line):
                print(HELP, file=sys.stderr)
            case _:
                self._last = await self._conversation.answer(Prompt(self._place, USER, line), _show)


async def _show(reply: str) -> None:
    print(reply, flush=True)


def _lines() -> Iterator[str]:
    interactive = sys.stdin.isatty()
    if interactive:
        print(f"Say something. {HELP}")
    while True:
        try:
            line = input("> " if interactive else "").strip()
        except EOFError:
            return
        if line in ("/quit", "/exit"):
            return
        if line:
            yield line
