"""A person's data: exporting it, deleting it, and letting it expire."""

import json
import time
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from .conversation import CONVERSATION_SECONDS, Conversation
from .store import NO_GUILD, Exchange, Store

DAY = 24 * 60 * 60


async def export_person(store: Store, user_id: int, guild_id: int) -> bytes:
    """What is stored about a person, as JSON. Asked in a server, it holds that server's part alone."""
    sections = {
        "exchanges": [_fields(exchange) for log in store.logs for exchange in await log.of_person(user_id)],
        "ratings": [rating for log in store.logs for rating in await log.ratings_by(user_id)],
        "reports": await store.reports.made_by(user_id),
    }
    export = {
        name: [_readable(row) for row in rows if guild_id in (NO_GUILD, row["guild_id"])]
        for name, rows in sections.items()
    }
    person = {"user_id": str(user_id), "opted_out": await store.preferences.opted_out(user_id)}
    return json.dumps(person | export, ensure_ascii=False, indent=1).encode()


async def forget_person(conversation: Conversation, user_id: int) -> int:
    """Delete a person's exchanges and ratings in every server. Returns how many exchanges there were."""
    deleted = await conversation.forget("user_id", [user_id])
    await conversation.store.reports.forget_reporter(user_id)
    return len(deleted)


async def expire(store: Store) -> None:
    for guild_id in await store.log.guilds():
        rules = await store.preferences.rules(guild_id)
        await store.log.expire(guild_id, time.time() - rules.keep_days * DAY)
    for guild_id in await store.unlogged.guilds():
        await store.unlogged.expire(guild_id, time.time() - CONVERSATION_SECONDS)


def _fields(exchange: Exchange) -> dict[str, Any]:
    fields = asdict(exchange)
    return {**fields.pop("place"), **fields, "reply": exchange.reply, "options": exchange.options.model_dump()}


def _readable(row: dict[str, Any]) -> dict[str, Any]:
    """Ids as strings, since many JSON readers round them, and the time in ISO 8601."""
    row = {name: str(value) if name.endswith("id") and value is not None else value for name, value in row.items()}
    if "created_at" in row:
        row["created_at"] = datetime.fromtimestamp(row["created_at"], UTC).isoformat(timespec="seconds")
    return row
