"""Finding exchanges by any mix of filters, in short queries that never hold up a reply.

Each filter has an index that lists its exchanges in order. The sparsest gives batches of ids, the others narrow them,
and only what is left is read from the table.
"""

import json
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from .database import AMONG, Database, id_list
from .grams import query_grams
from .log import exchange_of
from .records import DAY, NO_GUILD, Exchange

NEWEST = 2**63 - 1
LONGEST_SEARCH = 100
BATCH = 500
_TOP_CHANNEL = "coalesce(parent_channel_id, channel_id)"

Id = Annotated[int, Field(ge=0, le=NEWEST)]
ChannelId = Annotated[int, Field(ge=-NEWEST, le=NEWEST)]  # a terminal chat's is negative
RATINGS = {"good": 1, "bad": -1}


@dataclass(frozen=True)
class Filters:
    """Direct messages match no filter. Dates are inclusive, in UTC."""

    guild: Id | None = None
    channel: ChannelId | None = None  # with its threads
    member: Id | None = None
    text: Annotated[str, Field(max_length=LONGEST_SEARCH, pattern="^[^\\x00]*$")] | None = None
    since: date | None = None
    until: date | None = None
    rating: Literal["good", "bad"] | None = None
    reported: bool = False
    readable_channels: Sequence[int] | None = None
    closed_threads: Sequence[int] = ()


class Sql(NamedTuple):
    text: str
    values: tuple[object, ...] = ()


class Index(NamedTuple):
    """`SELECT id FROM table WHERE condition`, which an index answers in order."""

    id: str
    table: str
    condition: Sql


class Finder:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def page(self, filters: Filters, count: int, past: int = NEWEST, *, newer: bool = False) -> list[Exchange]:
        """The `count` matching exchanges next to id `past`, nearest first."""
        low, high = (past + 1, NEWEST) if newer else (0, past - 1)
        return await self._between(filters, count, low, high, newer=newer)

    async def every(self, filters: Filters) -> AsyncIterator[Exchange]:
        """All matching exchanges, oldest first, in constant memory."""
        past = 0
        while page := await self.page(filters, BATCH, past, newer=True):
            for exchange in page:
                yield exchange
            past = page[-1].id

    async def get(self, filters: Filters, exchange_id: int) -> Exchange | None:
        found = await self._between(filters, 1, exchange_id, exchange_id, newer=False)
        return found[0] if found else None

    async def tallies(self, kind: Literal["day", "latency", "good", "bad"]) -> dict[str | int, int]:
        rows = await self._database.run("SELECT * FROM tallies WHERE kind = ? AND count > 0 ORDER BY label", kind)
        return {row["label"]: row["count"] for row in rows}

    async def _between(self, filters: Filters, count: int, low: int, high: int, *, newer: bool) -> list[Exchange]:
        first, last = await self._id_range(filters)
        low, high = max(low, first), min(high, last)
        if low > high:
            return []
        indexes, checks = await self._plan(filters)
        order, conditions = "ASC" if newer else "DESC", " AND ".join(check.text for check in checks)
        samples = [(await self._ids(index, low, high, order, BATCH), index) for index in indexes]
        samples += await self._few_readable(filters, low, high)
        (ids, leader), *others = sorted(samples, key=lambda sample: _density(sample[0]))
        found: list[Exchange] = []
        size = BATCH
        while True:
            left = ids
            for _, index in others:
                left = left and await self._narrow(left, index)
            rows = await self._database.run(
                f"SELECT * FROM log WHERE id {AMONG} AND {conditions} ORDER BY id {order} LIMIT ?",
                *(id_list(left), *(value for check in checks for value in check.values), count - len(found)),
            )
            found += map(exchange_of, rows)
            if len(found) == count or len(ids) < size:
                return found
            low, high = (ids[-1] + 1, high) if newer else (low, ids[-1] - 1)
            size = min(2 * size, 8 * BATCH)
            ids = await self._ids(leader, low, high, order, size)

    async def _plan(self, filters: Filters) -> tuple[list[Index], list[Sql]]:
        """The indexes, and the conditions that only a row can answer. A `+` keeps one of those from using an index."""
        indexes: list[Index] = []
        checks = [Sql("(guild_id != ? OR channel_id < 0)", (NO_GUILD,))]
        equal = {"guild_id": filters.guild, "user_id": filters.member}
        if filters.channel is not None:
            is_parent = await self._guild_of("parent_channel_id", filters.channel) is not None
            column = _TOP_CHANNEL if is_parent else "channel_id"
            equal[column] = filters.channel
            # A channel is in one server, so that filter passes all of its exchanges or none.
            if equal.pop("guild_id") not in (None, await self._guild_of(column, filters.channel)):
                return [Index("id", "exchanges", Sql("0"))], checks
        indexes += [
            Index("id", "exchanges", Sql(f"{c} = ?", (value,))) for c, value in equal.items() if value is not None
        ]
        if filters.rating:
            indexes.append(Index("exchange_id", "ratings", Sql("rating = ?", (RATINGS[filters.rating],))))
        if filters.reported:
            indexes.append(Index("exchange_id", "reported", Sql("1")))
        for day, comparison, days_on in ((filters.since, ">=", 0), (filters.until, "<", 1)):
            if day:
                midnight = datetime.combine(day, time(), UTC).timestamp() + days_on * DAY
                checks.append(Sql(f"+created_at {comparison} ?", (midnight,)))
        if filters.readable_channels is not None:
            checks.append(Sql(f"+{_TOP_CHANNEL} {AMONG}", (id_list(filters.readable_channels),)))
            checks.append(Sql(f"channel_id NOT {AMONG}", (id_list(filters.closed_threads),)))
        if filters.text:
            indexes.append(Index("rowid", "search", Sql("search MATCH ?", (query_grams(filters.text),))))
            checks.append(Sql("instr(lower(prompt || char(10) || reply), lower(?))", (filters.text,)))
        return indexes or [Index("id", "exchanges", Sql("1"))], checks

    async def _guild_of(self, column: str, channel_id: int) -> int | None:
        rows = await self._database.run(f"SELECT guild_id FROM exchanges WHERE {column} = ? LIMIT 1", channel_id)
        return rows[0]["guild_id"] if rows else None

    async def _id_range(self, filters: Filters) -> tuple[int, int]:
        (row,) = await self._database.run(
            "SELECT coalesce(min(first_id), 1) AS low, coalesce(max(last_id), 0) AS high FROM tallies "
            "WHERE kind = 'day' AND label BETWEEN ? AND ?",
            *(str(filters.since or date.min), str(filters.until or date.max)),
        )
        return row["low"], row["high"]

    async def _few_readable(self, filters: Filters, low: int, high: int) -> list[tuple[list[int], Index]]:
        """Several channels have no one order, so they can lead only where a batch holds all their exchanges."""
        if filters.readable_channels is None:
            return []
        among = Sql(f"{_TOP_CHANNEL} {AMONG}", (id_list(filters.readable_channels),))
        index = Index("id", "exchanges INDEXED BY exchanges_by_top_channel", among)
        ids = await self._ids(index, low, high, None, BATCH)
        return [(ids, index)] if len(ids) < BATCH else []

    async def _narrow(self, ids: list[int], index: Index) -> list[int]:
        # An ordinary index is quickest asked id by id. FTS5 would start its query again for each, so it scans.
        among = f"{index.condition.text} AND {'+' * (index.table == 'search')}{index.id} {AMONG}"
        narrowed = index._replace(condition=Sql(among, (*index.condition.values, id_list(ids))))
        return await self._ids(narrowed, min(ids), max(ids), None, len(ids))

    async def _ids(self, index: Index, low: int, high: int, order: str | None, most: int) -> list[int]:
        (row,) = await self._database.run(
            f"SELECT json_group_array(id) AS ids FROM (SELECT DISTINCT {index.id} AS id FROM {index.table} "
            f"WHERE {index.condition.text} AND {index.id} BETWEEN ? AND ? "
            f"{f'ORDER BY {index.id} {order}' if order else ''} LIMIT ?)",
            *(*index.condition.values, low, high, most),
        )
        return sorted(json.loads(row["ids"]), reverse=order == "DESC")


def _density(batch: list[int]) -> tuple[int, int]:
    """A short batch is an index's last. Of full ones, the sparsest spans the most ids."""
    return len(batch), -abs(batch[-1] - batch[0]) if batch else 0
