"""Replies that someone reported."""

import time

from .database import Database, Row
from .records import Place, Report
from .search import NEWEST


class Reports:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, place: Place, reply_message_id: int, user_id: int) -> bool:
        """False where this person has reported that reply before."""
        added = await self._database.run(
            "INSERT OR IGNORE INTO reports (guild_id, channel_id, reply_message_id, user_id, created_at) "
            "VALUES (?, ?, ?, ?, ?) RETURNING id",
            *(place.guild_id, place.channel_id, reply_message_id, user_id, time.time()),
        )
        return bool(added)

    async def concern(self, reply_message_id: int) -> bool:
        return bool(await self._database.run("SELECT 1 FROM reports WHERE reply_message_id = ?", reply_message_id))

    async def newest(self, count: int, before: int = NEWEST) -> list[Report]:
        rows = await self._database.run(
            "SELECT reports.*, exchanges.id AS exchange_id, "
            "(SELECT reply FROM log WHERE log.id = exchanges.id) AS reply "
            "FROM reports LEFT JOIN exchanges USING (reply_message_id) "
            "WHERE reports.id < ? ORDER BY reports.id DESC LIMIT ?",
            *(before, count),
        )
        for row in rows:
            del row["user_id"]
        return [Report(place=Place(row.pop("guild_id"), row.pop("channel_id")), **row) for row in rows]

    async def made_by(self, user_id: int) -> list[Row]:
        return await self._database.run(
            "SELECT guild_id, channel_id, reply_message_id, created_at FROM reports WHERE user_id = ?", user_id
        )

    async def forget_reporter(self, user_id: int) -> None:
        await self._database.erase("UPDATE reports SET user_id = NULL WHERE user_id = ? RETURNING id", user_id)
