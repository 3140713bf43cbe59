"""A copy of the database at one moment, under the same key, made while others write to it."""

import os
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlcipher3

from ...models.errors import BeamchatError
from ..config import Config
from .database import unlock
from .inspection import existing_key, reading, verify


def back_up(config: Config, destination: Path) -> Path:
    """Returns the new file, which has a dated name if `destination` is a folder."""
    key = existing_key(config)
    try:
        if destination.is_dir():
            destination /= f"beamchat-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.db"
        _require_free(destination)
        # A folder, so that SQLite's side files go with it.
        with TemporaryDirectory(prefix=".beamchat-draft-", dir=destination.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)
            with reading(config.database, key) as source, closing(unlock(draft, key, "rw")) as copy:
                try:
                    source.backup(copy)  # in one step, so that it reads one snapshot and no write restarts it
                except sqlcipher3.Error:
                    verify(source, config.database)  # damage there is the better explanation
                    raise
            with reading(draft, key) as copy:  # anew, so that it is read from the file
                verify(copy, config.database)
            _name(draft, destination)
    except (OSError, sqlcipher3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise BeamchatError(f"Cannot back up to {destination}: {cause}.") from error
    return destination


def _require_free(destination: Path) -> None:
    if os.path.lexists(destination):
        raise BeamchatError(f"{destination} exists already. Choose another name, or delete it.")


def _name(draft: Path, destination: Path) -> None:
    try:
        destination.hardlink_to(draft)  # unlike a rename, it never replaces a file
    except OSError:  # the name was taken meanwhile, or the file system has no links
        _require_free(destination)
        draft.rename(destination)
    with suppress(OSError):  # Windows cannot open a folder
        folder = os.open(destination.parent, os.O_RDONLY)
        try:
            os.fsync(folder)  # so that the name outlasts a power cut
        finally:
            os.close(folder)
