"""A copy of the database at one moment, under the same key, made while others write to it."""

import os
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlcipher3

from ...models.errors import BeamchatError
from ..config import Config
from .database import unlock
from .inspection import existing_key, reading, verify
from .publishing import publish


def back_up(config: Config, destination: Path) -> Path:
    """Returns the new file, which has a dated name if `destination` is a folder."""
    key = existing_key(config)
    try:
        if destination.is_dir():
            destination /= f"beamchat-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.db"
        if os.path.lexists(destination):  # before the long copy
            raise FileExistsError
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
            publish(draft, destination)
    except FileExistsError:
        raise BeamchatError(f"{destination} exists already. Choose another name, or delete it.") from None
    except (OSError, sqlcipher3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise BeamchatError(f"Cannot back up to {destination}: {cause}.") from error
    return destination
