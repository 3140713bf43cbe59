"""What people chose: search options for a place, a server's rules, and who is not to be logged."""

import asyncio
import json
from collections.abc import Callable, Mapping
from typing import Any

from .database import AMONG, Database, id_list
from .records import WHOLE_SERVER, Place, Rules


class Preferences:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._changing_rules = asyncio.Lock()

    async def options(self, place: Place) -> dict[int, dict[str, Any]]:
        """The options set on a place and on each that holds it, by channel id, nearest first."""
        scopes = [*place.channels, WHOLE_SERVER]
        rows = await self._database.run(
            f"SELECT channel_id, options FROM settings WHERE guild_id = ? AND channel_id {AMONG}",
            *(place.guild_id, id_list(scopes)),
        )
        return {scope: {} for scope in scopes} | {row["channel_id"]: json.loads(row["options"]) for row in rows}

    async def change_options(self, place: Place, changes: Mapping[str, Any]) -> None:
        """Set these options on `place`. `None` unsets one."""
        await self._database.run(
            "INSERT INTO settings VALUES (?1, ?2, ?3, json_patch('{}', ?4)) "
            "ON CONFLICT DO UPDATE SET options = json_patch(options, ?4)",
            *(place.guild_id, place.channel_id, place.parent_channel_id, json.dumps(changes)),
        )

    async def rules(self, guild_id: int) -> Rules:
        rows = await self._database.run("SELECT rules FROM rules WHERE guild_id = ?", guild_id)
        return Rules.model_validate_json(rows[0]["rules"]) if rows else Rules()

    async def change_rules(self, guild_id: int, change: Callable[[Rules], Rules]) -> Rules:
        async with self._changing_rules:
            before = await self.rules(guild_id)
            if (rules := change(before)) != before:
                stored = rules.model_dump_json(exclude_defaults=True)
                await self._database.run("INSERT OR REPLACE INTO rules VALUES (?, ?)", guild_id, stored)
        return rules

    async def guilds_ignoring(self, user_id: int) -> list[int]:
        rows = await self._database.run(
            "SELECT guild_id FROM rules, json_each(rules.rules, '$.ignored_members') WHERE value = ? ORDER BY guild_id",
            user_id,
        )
        return [row["guild_id"] for row in rows]

    async def opted_out(self, user_id: int) -> bool:
        return bool(await self._database.run("SELECT 1 FROM opt_outs WHERE user_id = ?", user_id))

    async def set_opted_out(self, user_id: int, opted_out: bool) -> None:
        sql = "INSERT OR IGNORE INTO opt_outs VALUES (?)" if opted_out else "DELETE FROM opt_outs WHERE user_id = ?"
        await self._database.run(sql, user_id)

    async def forget_channel(self, guild_id: int, channel_id: int) -> None:
        await self._database.run(
            "DELETE FROM settings WHERE guild_id = ? AND ? IN (channel_id, parent_channel_id)", guild_id, channel_id
        )
        await self.change_rules(guild_id, lambda rules: rules.without_channel(channel_id))

    async def forget_guild(self, guild_id: int) -> None:
        await self._database.run("DELETE FROM settings WHERE guild_id = ?", guild_id)
        await self._database.run("DELETE FROM rules WHERE guild_id = ?", guild_id)
