"""Answering messages, and `/reset`."""

import asyncio
import logging
import re
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import discord

from ...engine import BeamchatError, Busy
from ..conversation import Conversation, Prompt
from ..interactions import Call, handler, place_of
from ..locales import Words
from ..posting import UNDELIVERED, Answer, can_post, cause_of, delete_reply
from ..service import Beamchat
from ..store import Rules
from ..text import literal
from .feature import Feature

log = logging.getLogger(__name__)

REMEMBERED_EVENTS = 10_000
SECONDS_BEFORE_TYPING = 1.0  # typing costs a request, and most replies are ready long before
SECONDS_TO_APOLOGISE = 3


class Mentions(Feature):
    seconds_to_finish = 20

    def __init__(self, service: Beamchat) -> None:
        super().__init__(service)
        self._seen: OrderedDict[int, None] = OrderedDict()
        self._saying_busy: set[int] = set()  # channel ids

    async def cog_load(self) -> None:
        self.add_command("reset", self.reset, in_direct_messages=self.service.config.direct_messages)

    @handler
    async def reset(self, interaction: discord.Interaction) -> None:
        call = Call(interaction)
        await call.defer()  # it waits for a reply in flight
        await (await call.conversation()).reset(call.place, call.user_id)
        await call.send(call.say("reset.done"))

    @Feature.listener()
    async def on_message(self, message: discord.Message) -> None:
        if message.author.bot or message.webhook_id or message.is_system():
            return
        if not (message.guild or self.service.config.direct_messages):
            return
        if not (message.content or self._mentions_us(message) or self._mentions_our_role(message)):
            return
        conversation = await self.conversation()
        replied_to = (
            message.reference.message_id if message.type == discord.MessageType.reply and message.reference else None
        )
        place = place_of(message.guild.id if message.guild else None, message.channel)
        prompt = Prompt(place, message.author.id, self._without_mention(message), message.id, replied_to)
        with conversation.attending(prompt):
            rules = await conversation.store.preferences.rules(place.guild_id)
            if not (
                rules.serves(place, prompt.user_id) and await self._is_for_us(message, prompt, rules, conversation)
            ):
                return
            if not can_post(message.channel) or await self._is_hosts_command(message) or self._is_repeat(message):
                return
            try:
                await self._respond(message, prompt, conversation)
            except UNDELIVERED as error:
                self.service.metrics.mentions.labels("undelivered").inc()
                log.warning("Could not reply in channel %d: %s.", place.channel_id, cause_of(error))

    async def _respond(self, message: discord.Message, prompt: Prompt, conversation: Conversation) -> None:
        answer, say = Answer(message), Words.for_prompt(prompt.said, message.guild and message.guild.preferred_locale)
        if excess := self.service.limiter.excess("message", prompt.place.guild_id, prompt.user_id):
            if excess == 1:
                await answer.show(say("common.too_fast"))
        elif message.guild and not message.content and not self._mentions_us(message):
            await answer.show(say("notice.role", mention=message.guild.me.mention))
        elif not prompt.said:
            if not prompt.replied_to or self._names_us(message):  # a reply of just an emoji needs no answer
                await answer.show(say("notice.empty"))
        else:
            with self._typing_if_slow(message):
                outcome = await self._converse(prompt, conversation, answer, say)
            self.service.metrics.note_mention(outcome, time.time() - prompt.created_at)
            await answer.settled()
            if answer.message and prompt.withdrawn:
                await delete_reply(self.bot, prompt.place.channel_id, answer.message.id)

    async def _converse(self, prompt: Prompt, conversation: Conversation, answer: Answer, say: Words) -> str:
        """Returns the outcome's name in the metrics."""
        on_wait = partial(answer.show_meanwhile, say("notice.preparing"))
        try:
            await conversation.answer(prompt, lambda reply: answer.show(literal(reply)), on_wait)
            return "withdrawn" if prompt.withdrawn else "answered"
        except Busy:
            await self._say_busy(prompt.place.channel_id, answer, say)
            return "busy"
        except BeamchatError as error:
            log.error("Could not answer: %s", error)
            await answer.show(say("notice.sorry"))
            return "failed"
        except asyncio.CancelledError:
            if answer.is_promise:  # which we can no longer keep
                with suppress(*UNDELIVERED):
                    await asyncio.wait_for(answer.show(say("notice.sorry")), SECONDS_TO_APOLOGISE)
            raise

    async def _say_busy(self, channel_id: int, answer: Answer, say: Words) -> None:
        """One at a time in a channel, or the notices would pile up behind Discord's rate limit."""
        if answer.message or channel_id not in self._saying_busy:
            self._saying_busy.add(channel_id)
            try:
                await answer.show(say("notice.busy"))
            finally:
                self._saying_busy.discard(channel_id)

    @contextmanager
    def _typing_if_slow(self, message: discord.Message) -> Iterator[None]:
        async def show_typing() -> None:
            await asyncio.sleep(SECONDS_BEFORE_TYPING)
            if not self.service.limiter.excess("typing", message.channel.id):  # or a flood would cost twice as much
                with suppress(*UNDELIVERED):
                    # Cancelled while it waits out a global 429, discord.py would never send another request.
                    await asyncio.shield(message.channel.typing())

        task = asyncio.create_task(show_typing())
        try:
            yield
        finally:
            task.cancel()

    async def _is_for_us(
        self, message: discord.Message, prompt: Prompt, rules: Rules, conversation: Conversation
    ) -> bool:
        if not message.guild or self._mentions_us(message) or self._mentions_our_role(message):
            return True
        if not rules.answer_all_channels.isdisjoint(prompt.place.channels):
            return bool(prompt.said)
        return bool(prompt.replied_to and await conversation.find(prompt.place, prompt.replied_to))

    async def _is_hosts_command(self, message: discord.Message) -> bool:
        return self.service.hosted and (await self.bot.get_context(message)).valid

    def _mentions_us(self, message: discord.Message) -> bool:
        """Not `mentioned_in`, which is true for @everyone. In a host, a reply's ping may be for the host's message."""
        return self.bot.user in message.mentions and (self._names_us(message) or not self.service.hosted)

    def _names_us(self, message: discord.Message) -> bool:
        return self.bot.user is not None and self.bot.user.id in message.raw_mentions

    def _mentions_our_role(self, message: discord.Message) -> bool:
        return bool(message.guild and message.role_mentions and message.guild.self_role in message.role_mentions)

    def _without_mention(self, message: discord.Message) -> str:
        assert self.bot.user
        role = message.guild and message.guild.self_role
        mention = f"<@!?{self.bot.user.id}>" + (f"|<@&{role.id}>" if role else "")
        return re.sub(mention, "", message.content).strip()

    def _is_repeat(self, message: discord.Message) -> bool:
        """A resumed gateway can deliver an event twice."""
        if message.id in self._seen:
            return True
        self._seen[message.id] = None
        if len(self._seen) > REMEMBERED_EVENTS:
            self._seen.popitem(last=False)
        return False
