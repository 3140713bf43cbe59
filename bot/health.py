"""The checks behind `beamchat doctor`. Each returns what it found, or raises a problem that says how to fix it."""

import base64
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import StrEnum, auto
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import constants

from ..engine import BeamchatError, Engine
from ..engine.pool import default_workers
from ..engine.runtimes.compiled import CHECKSUM, cache_key, is_whole
from ..models import hub
from ..models.catalog import local_model, on_hub
from ..models.resources import (
    COMPILED_BYTES,
    MB,
    WORKING_MEMORY,
    free_disk,
    free_memory,
    require_compiler_memory,
    require_disk,
    require_memory,
)
from .config import Config, no_token
from .store.database import migration_scripts
from .store.inspection import existing_key, reading, verify
from .store.key import has_key, key_source, stored_key

LEAST_DISK = 100 * MB
PREPARE = "`beamchat doctor --prepare`"

_TOKEN = re.compile(r"([\w-]+)\.[\w-]+\.[\w-]+", re.ASCII)  # the bot's id in base64, a time and a signature


class Level(StrEnum):
    ok = auto()
    note = auto()
    problem = auto()


class Finding(NamedTuple):
    level: Level
    text: str


def examine(prepare: bool = False) -> Iterator[tuple[str, Finding]]:
    """Each subject and its finding, as it is made. `prepare` fetches and compiles each model before its check."""
    try:
        config = Config.load()
        models = [name for name in config.offered_models.values() if name != "auto"]
    except BeamchatError as error:
        yield "Settings", _problem(error)
        return
    checks: dict[str, Callable[[], Finding]] = {
        "Token": partial(_token, config),
        "Data folder": partial(_folder, config.data_dir, "BEAMCHAT_DATA_DIR"),
        "Cache folder": partial(_folder, config.cache_dir, "BEAMCHAT_CACHE_DIR"),
    }
    if any(name.startswith("hf:") for name in models):
        checks["Download folder"] = partial(_folder, Path(constants.HF_HUB_CACHE), "HF_HOME")
    checks |= {"Key": partial(_key, config), "Database": partial(_database, config), "Memory": partial(_memory, config)}
    checks |= {f"Model {name}": partial(_model, config, name, prepare) for name in models}
    if config.ray_address:
        checks["Ray"] = _ray
    for subject, check in checks.items():
        try:
            yield subject, check()
        except (BeamchatError, OSError) as error:
            yield subject, _problem(error)


def _problem(error: BeamchatError | OSError) -> Finding:
    if isinstance(error, BeamchatError):
        return Finding(Level.problem, str(error))
    return Finding(Level.problem, f"{error.filename}: {error.strerror}. Check it, or run this as the bot's user.")


def _token(config: Config) -> Finding:
    if not config.token:
        return Finding(Level.note, f"{no_token()} Only the Discord bot needs one.")
    with suppress(ValueError):
        parts = _TOKEN.fullmatch(config.token.get_secret_value().strip())
        if parts and base64.urlsafe_b64decode(parts[1] + "==").isdigit():
            return Finding(Level.ok, "It has the form of a bot's token. Discord was not asked.")
    raise BeamchatError(
        "DISCORD_TOKEN is not a bot's token, which has three parts joined by dots. In the Developer Portal, open Bot, "
        "press Reset Token, and paste that alone: not the client secret, and with no 'Bot ' before it."
    )


def _folder(folder: Path, variable: str) -> Finding:
    _require_writable(folder, variable)
    room = f"{folder} has {(free := free_disk(folder)) // MB:,} MB free."
    if free < LEAST_DISK:
        raise BeamchatError(f"{room} Make room on that disk, or set {variable}.")
    return Finding(Level.ok, room)


def _require_writable(path: Path, variable: str) -> None:
    """Or else possible to make."""
    nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    if not nearest.is_dir():
        raise BeamchatError(f"{nearest} is not a folder. Move it, or set {variable}.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise BeamchatError(f"This user cannot write to {nearest}. Change its owner, or set {variable}.")


def _key(config: Config) -> Finding:
    if not (has_key(config) or config.database.exists()):
        _require_writable(config.key_file.parent, "BEAMCHAT_KEY_FILE")
        return Finding(Level.note, f"The first start makes {config.key_file}. Keep a copy of it then.")
    stored_key(config)
    if not config.db_key and os.name == "posix" and config.key_file.stat().st_mode & 0o044:
        return Finding(Level.note, f"Other users may be able to read it. Run: chmod 600 {config.key_file}")
    return Finding(Level.ok, f"It is in {key_source(config)}.")


def _database(config: Config) -> Finding:
    if not (path := config.database).exists():
        return Finding(Level.note, f"The first start makes {path}.")
    if not os.access(path, os.R_OK | os.W_OK):
        raise BeamchatError(f"This user cannot read and write {path}. Change its owner, or run this as the bot's user.")
    try:
        key = existing_key(config)
    except BeamchatError:
        return Finding(Level.note, f"{path} cannot be checked without its key.")
    with reading(path, key) as connection:
        version = verify(connection, path)
    found = f"{path} opens and is whole, at schema version {version}."
    if version < (newest := len(migration_scripts())):
        return Finding(Level.note, f"{found} The next start takes it to {newest}: run `beamchat backup` first.")
    return Finding(Level.ok, found)


def _memory(config: Config) -> Finding:
    """Too little is only a note, since a bot that is running has taken its share already."""
    workers = 0 if config.ray_address else config.workers or default_workers()
    needed, free = (1 + workers) * WORKING_MEMORY, free_memory()
    found = f"{free // MB:,} MB is free, and the bot with its workers needs up to {needed // MB:,} MB besides models."
    if free < needed:
        return Finding(Level.note, f"{found} Unless it is running now, add memory or lower BEAMCHAT_WORKERS.")
    return Finding(Level.ok, found)


def _model(config: Config, name: str, prepare: bool) -> Finding:
    if prepare:
        Engine(**config.engine).responder(name)
    if not (model := hub.downloaded(*repository) if (repository := on_hub(name)) else local_model(name)):
        return Finding(Level.note, f"Not downloaded yet. Its first prompt waits for that, unless you run {PREPARE}.")
    model.check()
    require_memory(model.shape.parameters, bytes_each=4 if config.runtime == "keras" else 1)
    if config.runtime == "keras":
        return Finding(Level.ok, "Found. The keras runtime compiles nothing.")
    if is_whole(folder := config.cache_dir / cache_key(model)):
        return Finding(Level.ok, "Compiled, and its cache is whole.")
    if (folder / CHECKSUM).exists():
        raise BeamchatError(f"Its cache in {folder} is damaged. Rebuild it with {PREPARE}.")
    require_disk(folder, COMPILED_BYTES * model.shape.parameters)
    require_compiler_memory()
    return Finding(Level.note, f"Not compiled yet. Its first use waits for that, unless you run {PREPARE}.")


def _ray() -> Finding:
    if not find_spec("ray"):
        raise BeamchatError("BEAMCHAT_RAY_ADDRESS is set, and Ray is missing. Install beamchat's `ray` extra.")
    return Finding(Level.note, f"The cluster was not asked. Run {PREPARE} on each of its nodes too.")
