"""Reading a database file as it is: nothing here creates, migrates or changes one."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlcipher3

from ...models.errors import BeamchatError
from ..config import Config
from .database import damaged, open_unchanged, schema_version, unopenable
from .key import stored_key


def existing_key(config: Config) -> str:
    """The key of a database that must be there already."""
    try:
        if not config.database.exists():
            raise BeamchatError(f"There is no database at {config.database} yet. Is BEAMCHAT_DATA_DIR the bot's?")
        return stored_key(config)
    except OSError as error:
        raise BeamchatError(f"Cannot read {error.filename}: {error.strerror}. Run this as the bot's user.") from None


@contextmanager
def reading(path: Path, key: str) -> Iterator[Any]:
    """A connection to a database that this beamchat could use."""
    try:
        connection = open_unchanged(path, key)
    except sqlcipher3.Error as error:
        raise unopenable(path, str(error)) from None
    with closing(connection):
        yield connection


def verify(connection: Any, path: Path) -> int:
    """Check every table and index of the database from `path`. Returns its schema's version."""
    try:
        (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlcipher3.Error as error:
        verdict = str(error)
    if verdict != "ok":
        raise damaged(path, verdict.splitlines()[-1])
    if not (version := schema_version(connection)):
        raise BeamchatError(f"The database {path} is empty. Restore a backup, or start the bot to begin anew.")
    return version
