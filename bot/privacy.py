"""A person's data: exporting it, deleting it, and letting it expire."""

import asyncio
import json
import time

from .conversation import CONVERSATION_SECONDS, Conversation
from .export import exported, readable
from .store import NO_GUILD, Store
from .store.records import DAY


async def export_person(store: Store, user_id: int, guild_id: int) -> bytes:
    """What is stored about a person, as JSON. Asked in a server, it holds that server's part alone."""
    exchanges = [exchange for log in store.logs for exchange in await log.of_person(user_id)]
    ratings = [rating for log in store.logs for rating in await log.ratings_by(user_id)]
    reports = await store.reports.made_by(user_id)
    ignoring = await store.preferences.guilds_ignoring(user_id)
    ignored_in = [str(each) for each in ignoring if guild_id in (NO_GUILD, each)]
    opted_out = await store.preferences.opted_out(user_id)

    def encode() -> bytes:
        sections = {
            "exchanges": map(exported, exchanges),
            "ratings": map(readable, ratings),
            "reports": map(readable, reports),
        }
        export = {
            name: [row for row in rows if guild_id in (NO_GUILD, int(row["guild_id"]))]
            for name, rows in sections.items()
        }
        person = {"user_id": str(user_id), "opted_out": opted_out, "ignored_in": ignored_in}
        return json.dumps(person | export, ensure_ascii=False, indent=1).encode()

    return await asyncio.to_thread(encode)  # a long history would hold up every reply


async def forget_person(conversation: Conversation, user_id: int) -> int:
    """Delete a person's exchanges and ratings in every server. Returns how many exchanges there were."""
    deleted = await conversation.forget("user_id", [user_id])
    await conversation.store.reports.forget_reporter(user_id)
    return len(deleted)


async def expire(store: Store) -> None:
    for guild_id in await store.log.guilds():
        await expire_guild(store, guild_id)


async def expire_guild(store: Store, guild_id: int) -> None:
    rules = await store.preferences.rules(guild_id)
    await store.log.expire(guild_id, time.time() - rules.keep_days * DAY)


async def expire_unlogged(store: Store) -> None:
    for guild_id in await store.unlogged.guilds():
        await store.unlogged.expire(guild_id, time.time() - CONVERSATION_SECONDS)
