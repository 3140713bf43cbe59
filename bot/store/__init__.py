"""All SQL, over one encrypted SQLite file."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from filelock import AsyncFileLock

from ...models.errors import BeamchatError
from ..config import Config
from .database import Database, open_database
from .key import database_key
from .log import Log
from .preferences import Preferences
from .records import NO_GUILD, WHOLE_SERVER, Exchange, Place, Report, Rules
from .remedies import Remedies
from .reports import Reports
from .search import Finder

__all__ = ["NO_GUILD", "WHOLE_SERVER", "Exchange", "Log", "Place", "Report", "Rules", "Store", "open_store"]


class Store:
    def __init__(self, disk: Database, memory: Database) -> None:
        self._disk = disk
        self.log = Log(disk)
        self.unlogged = Log(memory)  # the context of people who opted out
        self.logs = (self.unlogged, self.log)  # memory first, where no full disk can stop a deletion
        self.preferences = Preferences(disk)
        self.finder = Finder(disk)
        self.remedies = Remedies(disk)
        self.reports = Reports(disk)

    async def guilds(self) -> set[int]:
        """Every server that something is stored for."""
        tables = ("exchanges", "settings", "rules", "corrections", "bans")
        rows = await self._disk.run(" UNION ".join(f"SELECT DISTINCT guild_id FROM {table}" for table in tables))
        return {row["guild_id"] for row in rows} - {NO_GUILD}

    async def channels(self, guild_id: int) -> set[int]:
        """A server's channels that are allowed, get reports, or have exchanges or settings, in a thread too."""
        rows = await self._disk.run(
            "SELECT coalesce(parent_channel_id, channel_id) AS id FROM exchanges WHERE guild_id = ?1 "
            "UNION SELECT coalesce(parent_channel_id, channel_id) FROM settings WHERE guild_id = ?1",
            guild_id,
        )
        rules = await self.preferences.rules(guild_id)
        named = {*rules.allowed_channels, rules.report_channel or WHOLE_SERVER}
        return {*named, *(row["id"] for row in rows)} - {WHOLE_SERVER}

    async def commands_digest(self) -> str | None:
        rows = await self._disk.run("SELECT commands_digest FROM application")
        return rows[0]["commands_digest"] if rows else None

    async def set_commands_digest(self, digest: str) -> None:
        await self._disk.run("UPDATE application SET commands_digest = ?", digest)


@asynccontextmanager
async def open_store(config: Config, application_id: int | None = None) -> AsyncIterator[Store]:
    """The first application to open the store owns it. The command line has none, and may open any."""
    async with AsyncExitStack() as stack:
        try:
            opened = open_database(config.database, database_key(config), application_id)
            config.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            async with AsyncFileLock(config.data_dir / "opening.lock", mode=0o600):  # one process migrates at a time
                disk = await stack.enter_async_context(opened)
        except OSError as error:
            raise BeamchatError(f"Cannot use the database or its key: {error}") from error
        yield Store(disk, await stack.enter_async_context(open_database(None)))
