"""The log of exchanges, with their ratings. Context is read by following parents, and is never copied."""

import asyncio
import json
import time
from collections.abc import Collection
from typing import Literal

from ...engine import Candidate, Options
from .database import AMONG, Database, Row, id_list
from .records import Exchange, Place

LARGEST_DELETION = 10  # exchanges at once
DELETION_SECONDS = 0.02  # what a batch should take; in a large log, one exchange takes longer

Column = Literal[
    "id", "guild_id", "channel_id", "parent_channel_id", "user_id", "prompt_message_id", "reply_message_id"
]
_CHAIN = (
    "WHERE id IN (WITH RECURSIVE chain (id) AS "
    "({} UNION ALL SELECT parent_id FROM exchanges JOIN chain USING (id) LIMIT ?) SELECT id FROM chain) ORDER BY id"
)


class Log:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._deletion = 1  # exchanges at once, learned from how long they take

    async def add(self, exchange: Exchange, *, ends_conversation: bool = False) -> None:
        row = vars(exchange) | vars(exchange.place)
        del row["place"]
        row |= {
            "candidates": json.dumps(exchange.candidates, ensure_ascii=False, default=vars),
            "options": exchange.options.model_dump_json(exclude={"model", "persona"}),
            "model": exchange.options.model,
        }
        sql = f"INSERT INTO log ({', '.join(row)}) VALUES (?{', ?' * (len(row) - 1)})"
        await self._database.run(sql, *row.values(), urgent=True)
        if ends_conversation:
            sql = "UPDATE exchanges SET ends_conversation = 1 WHERE reply_message_id = ?"
            await self._database.run(sql, exchange.reply_message_id, urgent=True)

    async def by_reply(self, place: Place, message_id: int) -> Exchange | None:
        found = await self._select("WHERE reply_message_id = ? AND channel_id = ?", message_id, place.channel_id)
        return found[0] if found else None

    async def conversation(self, place: Place, user_id: int, since: float, length: int) -> list[Exchange]:
        """The chain that ends in a person's last exchange here since they started afresh, unless that is too old."""
        last = (
            "SELECT id FROM exchanges WHERE id = (SELECT max(id) FROM exchanges "
            "WHERE user_id = ? AND channel_id = ? AND NOT ends_conversation) AND created_at >= ?"
        )
        return await self._select(_CHAIN.format(last), user_id, place.channel_id, since, length)

    async def chain(self, last_id: int | None, length: int) -> list[Exchange]:
        """Up to `length` exchanges that end in this one, oldest first."""
        return await self._select(_CHAIN.format("SELECT ?"), last_id, length)

    async def end_conversation(self, place: Place, user_id: int) -> None:
        """Marks them all, since a deletion can make any of them the last."""
        await self._database.run(
            "UPDATE exchanges SET ends_conversation = 1 WHERE user_id = ? AND channel_id = ? AND NOT ends_conversation",
            *(user_id, place.channel_id),
        )

    async def choose(self, exchange: Exchange, candidate: int) -> None:
        await self._database.run("DELETE FROM ratings WHERE exchange_id = ?", exchange.id)  # they rated another text
        await self._database.run("UPDATE exchanges SET chosen = ? WHERE id = ?", candidate, exchange.id)

    async def rate(self, exchange: Exchange, user_id: int, rating: int) -> None:
        await self._database.run(
            "INSERT OR REPLACE INTO ratings SELECT id, ?, ? FROM exchanges WHERE id = ?", user_id, rating, exchange.id
        )

    async def tally(self, exchange: Exchange) -> tuple[int, int]:
        """How many people found the reply good, and how many bad."""
        rows = await self._database.run("SELECT rating FROM ratings WHERE exchange_id = ?", exchange.id)
        ratings = [row["rating"] for row in rows]
        return ratings.count(1), ratings.count(-1)

    async def of_person(self, user_id: int) -> list[Exchange]:
        return await self._select("WHERE user_id = ? ORDER BY id", user_id)

    async def ratings_by(self, user_id: int) -> list[Row]:
        return await self._database.run(
            "SELECT guild_id, channel_id, reply_message_id, rating FROM ratings "
            "JOIN exchanges ON id = exchange_id WHERE ratings.user_id = ?",
            user_id,
        )

    async def forget(self, column: Column, ids: Collection[int]) -> list[int]:
        """Delete the exchanges that have one of `ids` in `column`. Returns the ids of their replies."""
        if column == "user_id":
            await self._database.run(f"DELETE FROM ratings WHERE user_id {AMONG}", id_list(ids))
        return await self._delete(f"{column} {AMONG}", id_list(ids))

    async def expire(self, guild_id: int, before: float) -> None:
        await self._delete("guild_id = ? AND created_at < ?", guild_id, before)

    async def guilds(self) -> set[int]:
        return {row["guild_id"] for row in await self._database.run("SELECT DISTINCT guild_id FROM exchanges")}

    async def _delete(self, condition: str, *parameters: object) -> list[int]:
        """A batch at a time, so that replies go on while a large server's log is deleted."""
        replies: list[int] = []
        # Most messages that get deleted are not ours, and a look needs no lock.
        while await self._database.run(f"SELECT 1 FROM exchanges WHERE {condition} LIMIT 1", *parameters):
            began, batch = time.monotonic(), self._deletion
            rows = await self._database.erase(
                f"DELETE FROM exchanges WHERE id IN (SELECT id FROM exchanges WHERE {condition} LIMIT {batch}) "
                "RETURNING reply_message_id",
                *parameters,
            )
            replies += [row["reply_message_id"] for row in rows]
            took = time.monotonic() - began
            self._deletion = min(batch + 1, LARGEST_DELETION) if took < DELETION_SECONDS else max(batch // 2, 1)
            if len(rows) < batch:
                break
            await asyncio.sleep(min(took, DELETION_SECONDS))  # time for the several queries of a reply
        return replies

    async def _select(self, clauses: str, *parameters: object) -> list[Exchange]:
        return [exchange_of(row) for row in await self._database.run(f"SELECT * FROM log {clauses}", *parameters)]


def exchange_of(row: Row) -> Exchange:
    del row["ends_conversation"], row["reply"]
    place = Place(
        row.pop("guild_id"), row.pop("channel_id"), row.pop("parent_channel_id"), bool(row.pop("private_thread"))
    )
    options = Options.model_construct(**json.loads(row.pop("options")), model=row.pop("model"))
    candidates = tuple(Candidate(**candidate) for candidate in json.loads(row.pop("candidates")))
    return Exchange(place=place, options=options, candidates=candidates, **row)
