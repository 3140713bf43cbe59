"""Opening an encrypted database, and bringing its schema up to date."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import ExitStack, asynccontextmanager
from importlib import resources
from pathlib import Path
from typing import Any

import aiosqlite
import sqlcipher3

from ... import migrations
from ...models.errors import BeamchatError
from .grams import all_grams

SECONDS_FOR_LOCK = 30  # how long to wait for another process's write
URGENT_SECONDS_FOR_LOCK = 2
RETRY_SECONDS = 0.02

AMONG = "IN (SELECT value FROM json_each(?))"

Row = dict[str, Any]


class Database:
    """One connection in autocommit mode. No transaction outlasts a statement, so tasks can share it freely."""

    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection
        self._locked_since: float | None = None  # as urgent statements have found it

    async def run(self, sql: str, *parameters: object, urgent: bool = False) -> list[Row]:
        """Waits for another process's lock here and not in SQLite, where every read would queue behind it.

        Urgent statements share one short wait, so that a lasting lock does not slow each of them.
        """
        started = time.monotonic()
        while True:
            try:
                rows = await self._connection.execute_fetchall(sql, parameters)
                self._locked_since = None if urgent else self._locked_since
                return [dict(row) for row in rows]
            except sqlcipher3.DatabaseError as error:
                deadline = started + SECONDS_FOR_LOCK
                if urgent:
                    self._locked_since = self._locked_since or started
                    deadline = self._locked_since + URGENT_SECONDS_FOR_LOCK
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise BeamchatError(f"The database could not be used: {error}.") from error
            await asyncio.sleep(RETRY_SECONDS)

    async def erase(self, sql: str, *parameters: object) -> list[Row]:
        """Run a statement that returns the rows that it removed, and leave no copy in the write-ahead log."""
        if rows := await self.run(sql, *parameters):
            deadline = time.monotonic() + SECONDS_FOR_LOCK
            while (await self.run("PRAGMA wal_checkpoint(TRUNCATE)"))[0]["busy"] and time.monotonic() < deadline:  # noqa: ASYNC110
                await asyncio.sleep(RETRY_SECONDS)
        return rows


def id_list(ids: Iterable[int]) -> str:
    """Ids as one parameter, for `AMONG`."""
    return json.dumps(list(ids))


def migration_scripts() -> list[str]:
    """Script N takes a database from version N - 1 to version N."""
    files = [file for file in resources.files(migrations).iterdir() if file.name.endswith(".sql")]
    return [file.read_text("utf-8") for file in sorted(files, key=lambda file: file.name)]


@asynccontextmanager
async def open_database(path: Path | None, key: str = "", application_id: int | None = None) -> AsyncIterator[Database]:
    """The database at `path`, or one in memory. A file that we must not use is refused before any write."""

    def connect() -> Any:
        scripts = migration_scripts()
        if path is None:
            return _prepared(_connect(":memory:"), scripts)
        try:
            if path.exists():
                open_unchanged(path, key, application_id).close()
            else:
                path.touch(mode=0o600)
            return _prepared(unlock(path, key, "rw"), scripts)
        except sqlcipher3.Error as error:
            raise unopenable(path, str(error)) from None

    # When its own connecting fails, aiosqlite does not wait for its thread, which then trips over the closed loop.
    opened = await asyncio.to_thread(connect)
    async with aiosqlite.Connection(lambda: opened, iter_chunk_size=64) as connection:
        database = Database(connection)
        if application_id is not None:
            await database.run("INSERT OR IGNORE INTO application (singleton, id) VALUES (1, ?)", application_id)
        yield database


def unopenable(path: Path, cause: str) -> BeamchatError:
    """SQLCipher's complaint, with what to do about it."""
    if "not a database" in cause:
        return BeamchatError(
            f"The key does not open {path}. Use the key that it was made with. If this is that key, restore a backup."
        )
    return damaged(path, cause) if "malformed" in cause else BeamchatError(f"Cannot open the database {path}: {cause}.")


def damaged(path: Path, cause: str) -> BeamchatError:
    return BeamchatError(f"The database {path} is damaged: {cause}. Restore a backup, as docs/operations.md says.")


def _connect(uri: str) -> Any:
    return sqlcipher3.connect(uri, uri=True, isolation_level=None, check_same_thread=False, timeout=SECONDS_FOR_LOCK)


def unlock(path: Path, key: str, mode: str) -> Any:
    connection = _connect(f"{path.absolute().as_uri()}?mode={mode}")
    connection.execute(f"PRAGMA key = \"x'{bytes.fromhex(key).hex()}'\"")
    connection.execute("PRAGMA cipher_log_level = NONE")
    return connection


def open_unchanged(path: Path, key: str, application_id: int | None = None) -> Any:
    """A connection for reading, to a database that we may use."""
    # A writer would fold a crash's log into the file as it closed. A reader would leave an empty log behind.
    connection = unlock(path, key, "ro" if path.with_name(f"{path.name}-wal").exists() else "rw")
    with ExitStack() as on_failure:
        on_failure.callback(connection.close)
        version = schema_version(connection)
        if version > (newest_version := len(migration_scripts())):
            raise BeamchatError(
                f"The database {path} has schema version {version}, and this beamchat knows up to {newest_version}. "
                "Upgrade beamchat."
            )
        owner = connection.execute("SELECT id FROM application").fetchone() if version else None
        if owner and application_id not in (None, owner[0]):
            raise BeamchatError(
                f"The database {path} belongs to Discord application {owner[0]}, and this token to {application_id}. "
                "Use that application's token, or give this bot its own BEAMCHAT_DATA_DIR."
            )
        on_failure.pop_all()
    return connection


def _prepared(connection: Any, scripts: Sequence[str]) -> Any:
    try:
        connection.create_function("all_grams", 1, all_grams, deterministic=True)
        for pragma in ("journal_mode = WAL", "secure_delete = ON", "temp_store = MEMORY", "recursive_triggers = ON"):
            connection.execute(f"PRAGMA {pragma}")
        while (version := schema_version(connection)) < len(scripts):
            connection.executescript(
                f"BEGIN IMMEDIATE; {scripts[version]}; PRAGMA user_version = {version + 1}; COMMIT"
            )
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA busy_timeout = 0")
    except BaseException:
        connection.close()  # which rolls a failed migration back
        raise
    connection.row_factory = sqlcipher3.Row
    return connection


def schema_version(connection: Any) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])
