"""Replies that someone reported."""

import time

from .database import Database, Row
from .records import Place, Report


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

    async def newest(self, count: int) -> list[Report]:
        rows = await self._database.run(
            "SELECT reports.*, reply FROM reports LEFT JOIN log USING (reply_message_id) "
            "ORDER BY reports.id DESC LIMIT ?",
            count,
        )
        return [
            Report(Place(row["guild_id"], row["channel_id"]), row["reply_message_id"], row["created_at"], row["reply"])
            for row in rows
        ]

    async def made_by(self, user_id: int) -> list[Row]:
        return await self._database.run(
            "SELECT guild_id, channel_id, reply_message_id, created_at FROM reports WHERE user_id = ?", user_id
        )

    async def forget_reporter(self, user_id: int) -> None:
        await self._database.erase("UPDATE reports SET user_id = NULL WHERE user_id = ? RETURNING id", user_id)
