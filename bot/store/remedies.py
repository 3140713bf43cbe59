"""What admins did about bad replies: corrections, and banned phrases."""

import hmac
from collections.abc import Callable
from typing import Literal, NamedTuple

from ...engine.bans import fold
from ...models.tokenizer import normalize
from ..text import for_model, without_dotted_names
from .database import Database

Kind = Literal["corrections", "bans"]
_TEXT_COLUMNS: dict[Kind, str] = {"corrections": "reply", "bans": "phrase"}


class Remedy(NamedTuple):
    id: int
    guild_id: int
    text: str  # the right reply, or the banned phrase


class Remedies:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._secret = b""

    async def correction(self, guild_id: int, prompt: str) -> str | None:
        """Failing one for the prompt itself, one for it without names such as socket.io: some stored keys lack them."""
        rows = await self._database.run(
            "SELECT reply FROM corrections WHERE guild_id = ?1 AND prompt_key IN (?2, ?3) ORDER BY prompt_key != ?2",
            *(guild_id, await self._key(guild_id, prompt), await self._key(guild_id, prompt, without_dotted_names)),
        )
        return rows[0]["reply"] if rows else None

    async def correct(self, guild_id: int, prompt: str, reply: str) -> None:
        await self._database.run(
            "INSERT OR REPLACE INTO corrections (guild_id, prompt_key, reply) VALUES (?, ?, ?)",
            *(guild_id, await self._key(guild_id, prompt), reply),
        )

    async def banned(self, guild_id: int) -> list[str]:
        return [
            row["phrase"] for row in await self._database.run("SELECT phrase FROM bans WHERE guild_id = ?", guild_id)
        ]

    async def ban(self, guild_id: int, phrase: str, most: int) -> bool:
        """False where the server has `most` other bans already."""
        return bool(
            await self._database.run(
                "INSERT OR REPLACE INTO bans (guild_id, phrase) SELECT ?1, ?2 "
                "WHERE (SELECT count(*) FROM bans WHERE guild_id = ?1 AND phrase != ?2) < ?3 RETURNING id",
                *(guild_id, phrase, most),
            )
        )

    async def newest(self, kind: Kind, guild_id: int | None, before: int, count: int) -> list[Remedy]:
        """Those of one server, or of all."""
        rows = await self._database.run(
            f"SELECT id, guild_id, {_TEXT_COLUMNS[kind]} AS text FROM {kind} "
            "WHERE guild_id = coalesce(?, guild_id) AND id < ? ORDER BY id DESC LIMIT ?",
            *(guild_id, before, count),
        )
        return [Remedy(**row) for row in rows]

    async def undo(self, kind: Kind, guild_id: int, remedy_id: int) -> None:
        await self._database.erase(
            f"DELETE FROM {kind} WHERE guild_id = ? AND id = ? RETURNING id", guild_id, remedy_id
        )

    async def forget_guild(self, guild_id: int) -> None:
        for kind in _TEXT_COLUMNS:
            await self._database.erase(f"DELETE FROM {kind} WHERE guild_id = ? RETURNING id", guild_id)

    async def _key(self, guild_id: int, prompt: str, cut: Callable[[str], str] = str) -> bytes:
        """Prompts that differ only in markup, width, case or closing `.`, `!` or `~` marks share a key."""
        self._secret = self._secret or (await self._database.run("SELECT secret FROM correction_secret"))[0]["secret"]
        folded = fold(normalize(cut(for_model(prompt))) or prompt.strip())
        return hmac.digest(self._secret, f"{guild_id} {folded.rstrip('。.!~ ') or folded}".encode(), "sha256")
