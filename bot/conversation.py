"""One exchange, from text in to logged reply. It knows nothing of Discord's types, so the terminal uses it too."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any
from weakref import WeakValueDictionary

from ..engine import BeamchatError, Busy, Candidate, Options, Pool, Reply
from ..engine.bans import Bans
from ..models.catalog import outline
from .choosing import RecentReplies, postable
from .config import CORRECTION, Config, model_label
from .store import Exchange, Log, Place, Store, open_store
from .store.log import Column
from .text import for_model
from .tuning import Tuning

logger = logging.getLogger(__name__)

CONVERSATION_SECONDS = 30 * 60
CONTEXT_EXCHANGES = 4
BACKLOG = 500  # prompts that wait for one model and worker
MOST_UNANSWERED = 5000  # this counts the replies that wait for Discord too
SERVER_SHARE = 0.1  # of the room that is left, so that busy servers always leave some for a quiet one

Post = Callable[[str], Awaitable[int | None]]  # shows a reply, and returns its message's id if it has one


@dataclass(eq=False)
class Prompt:
    place: Place
    user_id: int
    text: str
    message_id: int | None = None
    replied_to: int | None = None
    created_at: float = field(default_factory=time.time)
    withdrawn: bool = False  # deleted while we were answering
    was_reset: bool = False  # its conversation ended while it waited for a model

    @cached_property
    def said(self) -> str:
        """The text as a model reads it."""
        return for_model(self.text)

    def id_in(self, column: Column) -> int | None:
        return {**vars(self.place), "user_id": self.user_id, "prompt_message_id": self.message_id}.get(column)


class Conversation:
    def __init__(self, config: Config, store: Store, pool: Pool) -> None:
        self.store, self.pool = store, pool
        self.tuning = Tuning(config, store.preferences)
        self._recent = RecentReplies()
        self._in_flight: set[Prompt] = set()
        self._unanswered: Counter[int] = Counter()  # by server
        self.unstored = 0  # exchanges that the log could not take
        self._locks: WeakValueDictionary[tuple[int, ...], asyncio.Lock] = WeakValueDictionary()

    @contextmanager
    def attending(self, prompt: Prompt) -> Iterator[None]:
        """Within this block, `forget` reaches the prompt although it is not in the log yet."""
        self._in_flight.add(prompt)
        try:
            yield
        finally:
            self._in_flight.discard(prompt)

    async def answer(self, prompt: Prompt, post: Post, on_wait: Callable[[], None] = lambda: None) -> Exchange | None:
        """Decode, post and log a reply. If the prompt is withdrawn meanwhile, nothing of it is kept.

        `on_wait` is called if the model has to be fetched or compiled first.
        """
        with self._admitted(prompt.place.guild_id), ExitStack() as turn:
            lock = self._turn_lock(prompt.place, prompt.user_id)
            await lock.acquire()
            turn.callback(lock.release)

            def stand_aside() -> None:
                turn.close()  # their next prompt may be for a model that is ready
                on_wait()

            return await self._answer(prompt, post, stand_aside)

    async def compare(self, prompt: Prompt) -> tuple[Reply, Reply]:
        """The greedy reply and the beam reply under a place's options, one after the other for fair times."""
        banned = await self.store.remedies.banned(prompt.place.guild_id)
        decode, options = partial(self._decode, prompt, [], banned), await self.tuning.options(prompt.place)
        return await decode(options | {"size": 1}), await decode(options)

    async def find(self, place: Place, reply_message_id: int) -> tuple[Log, Exchange] | None:
        """The exchange behind one of our messages in `place`, and the log that holds it."""
        await self.settled(place.channel_id)
        for log in self.store.logs:
            if exchange := await log.by_reply(place, reply_message_id):
                return log, exchange
        return None

    async def settled(self, channel_id: int) -> None:
        """Wait until each reply that has been posted in a channel is in the log too."""
        async with self._posting_lock(channel_id):
            pass

    async def reset(self, place: Place, user_id: int) -> None:
        asked = [each for each in self._in_flight if (each.place, each.user_id) == (place, user_id)]
        async with self._turn_lock(place, user_id):
            for prompt in asked:  # one that waits for a model has let go of the lock
                prompt.was_reset = True
            for log in self.store.logs:
                await log.end_conversation(place, user_id)

    async def forget(self, column: Column, ids: Collection[int]) -> list[int]:
        """Delete these exchanges, whether logged or still being answered. Returns the ids of their replies."""
        for prompt in self._in_flight:
            prompt.withdrawn |= prompt.id_in(column) in ids
        return [reply for log in self.store.logs for reply in await log.forget(column, ids)]

    @contextmanager
    def _admitted(self, guild_id: int) -> Iterator[None]:
        if self._unanswered[guild_id] >= SERVER_SHARE * (MOST_UNANSWERED - self._unanswered.total()):
            raise Busy
        self._unanswered[guild_id] += 1
        try:
            yield
        finally:
            self._unanswered[guild_id] -= 1
            if not self._unanswered[guild_id]:
                del self._unanswered[guild_id]

    async def _answer(self, prompt: Prompt, post: Post, on_wait: Callable[[], None]) -> Exchange | None:
        place, since = prompt.place, prompt.created_at - CONVERSATION_SECONDS
        (own_log, parent_log, history), banned, correction, options = await asyncio.gather(
            self._history(prompt, since),
            self.store.remedies.banned(place.guild_id),
            self.store.remedies.correction(place.guild_id, prompt.text),
            self.tuning.options(place),
        )
        earlier = turns_of(history)
        if correction and not Bans(banned).found_in(correction):  # a later ban outranks it
            reply = Reply((Candidate(correction, 0.0),), 0.0, Options(size=1, model=CORRECTION))
        else:
            reply = await self._decode(prompt, earlier, banned, options | {"on_wait": on_wait})

        async with self._posting_lock(place.channel_id):
            if prompt.withdrawn:
                return None
            chosen = self._recent.choose(reply.candidates, place.channel_id, since, earlier[1::2])
            exchange = Exchange(
                place=place,
                user_id=prompt.user_id,
                prompt_message_id=prompt.message_id,
                reply_message_id=await post(reply.candidates[chosen].text),
                created_at=prompt.created_at,
                prompt=prompt.text,
                candidates=reply.candidates,
                chosen=chosen,
                options=reply.options.model_copy(update={"model": model_label(reply.options.model or "")}),
                latency_ms=reply.ms,
                parent_id=history[-1].id if history and parent_log is own_log else None,
            )
            if not prompt.withdrawn:
                await self._keep(own_log, exchange, prompt.was_reset)
            return exchange

    async def _keep(self, log: Log, exchange: Exchange, ends_conversation: bool) -> None:
        """The reply is out, so a full disk or a locked database is the owner's problem and not the member's."""
        try:
            await log.add(exchange, ends_conversation=ends_conversation)
        except BeamchatError as error:
            self.unstored += 1
            place, message = exchange.place.channel_id, exchange.prompt_message_id
            logger.error("The exchange of message %s in channel %d was not stored. %s", message, place, error)

    async def _history(self, prompt: Prompt, since: float) -> tuple[Log, Log, list[Exchange]]:
        """The log that this exchange belongs in, the log that holds those before it, and those."""
        store, person = self.store, (prompt.place, prompt.user_id, since, CONTEXT_EXCHANGES)
        opted_out, logged = await asyncio.gather(
            store.preferences.opted_out(prompt.user_id), store.log.conversation(*person)
        )
        own_log = store.unlogged if opted_out else store.log
        if prompt.replied_to and (found := await self.find(prompt.place, prompt.replied_to)):
            log, parent = found
            return own_log, log, await log.chain(parent.id, CONTEXT_EXCHANGES)
        return own_log, own_log, await own_log.conversation(*person) if opted_out else logged

    async def _decode(self, prompt: Prompt, earlier: list[str], banned: list[str], options: dict[str, Any]) -> Reply:
        sender = prompt.place.guild_id, prompt.user_id
        reply = await self.pool.reply([*earlier, prompt.said], **options, banned=banned, sender=sender)
        return postable(reply, banned, earlier[1::2])

    def _turn_lock(self, place: Place, user_id: int) -> asyncio.Lock:
        """So that each of a person's turns sees the last."""
        return self._locks.setdefault((place.channel_id, user_id), asyncio.Lock())

    def _posting_lock(self, channel_id: int) -> asyncio.Lock:
        """Held from choosing a reply until it is in the log."""
        return self._locks.setdefault((channel_id,), asyncio.Lock())


def turns_of(history: list[Exchange]) -> list[str]:
    """As the model reads them."""
    return [turn for earlier in history for turn in (for_model(earlier.prompt), earlier.reply)]


@asynccontextmanager
async def open_conversation(config: Config, application_id: int | None = None) -> AsyncIterator[Conversation]:
    for name in {*config.offered_models.values()} - {"auto"}:
        outline(name)  # a mistake in the list should stop the start, not a member's mention
    pool = Pool(workers=config.workers, backlog=BACKLOG, cluster=config.ray_address, **config.engine)
    async with open_store(config, application_id) as store, pool:
        yield Conversation(config, store, pool)
