"""Finding the database's key, or making the first one."""

import logging
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ...models.errors import BeamchatError
from ..config import Config
from .publishing import publish

log = logging.getLogger(__name__)


def database_key(config: Config) -> str:
    """One is made only while there is no database, which a new key could never open."""
    is_new = not config.database.exists()
    if is_new and not has_key(config):
        _make_key_file(config)
    key = stored_key(config)
    if is_new:
        log.warning("Creating the database %s. Its key is in %s: keep a copy.", config.database, key_source(config))
    return key


def stored_key(config: Config) -> str:
    """The key as 64 hex digits."""
    if not has_key(config):
        raise BeamchatError(
            f"The database {config.database} is encrypted, and its key is not at {config.key_file}. "
            "Put the key file back, or set BEAMCHAT_KEY_FILE or BEAMCHAT_DB_KEY."
        )
    key = config.db_key.get_secret_value() if config.db_key else config.key_file.read_text("utf-8-sig", "replace")
    if not re.fullmatch("[0-9a-fA-F]{64}", key.strip()):
        raise BeamchatError(f"The database key in {key_source(config)} must be 64 hex digits.")
    return key.strip()


def has_key(config: Config) -> bool:
    return bool(config.db_key) or config.key_file.exists()


def key_source(config: Config) -> str:
    return "BEAMCHAT_DB_KEY" if config.db_key else str(config.key_file)


def _make_key_file(config: Config) -> None:
    config.key_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=config.key_file.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(mode=0o600)
        with draft.open("w", encoding="utf-8") as file:
            print(secrets.token_hex(32), file=file, flush=True)
            os.fsync(file.fileno())  # the key must be on disk before anything is encrypted with it
        with suppress(FileExistsError):  # another process made one first
            publish(draft, config.key_file)
