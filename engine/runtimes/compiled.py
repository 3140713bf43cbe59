"""The cache of compiled models: one folder each, built once under a lock, and checked before every use."""

import hashlib
import logging
import os
import platform
import shutil
import subprocess
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from filelock import FileLock

from ... import models
from ...models.catalog import Model
from ...models.config import BATCH_SIZES
from ...models.errors import BeamchatError
from ...models.resources import COMPILED_BYTES, require_compiler_memory, require_disk, require_memory
from .litert import GRAPHS, PACKED_WEIGHTS, LiteRuntime

log = logging.getLogger(__name__)

CHECKSUM = "checksum"
KEY_DIGITS = 32
UNUSED_SECONDS = 90 * 24 * 60 * 60
PACKAGES = ("keras", "ai-edge-litert")
SOURCES = ("compiler/*.py", "causal.py", "families.py", "layers.py", "networks.py", "signatures.py", "transformer.py")


def compiled(model: Model, cache_dir: Path, before_compiling: Callable[[], None]) -> Path:
    require_memory(model.shape.parameters)
    folder = cache_dir / cache_key(model)
    if is_whole(folder):
        with suppress(OSError):  # a read-only cache
            (folder / CHECKSUM).touch()
        return folder
    before_compiling()
    try:
        cache_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not is_whole(folder):  # else another worker compiled it while we waited
                _compile(model, folder)
    except OSError as error:
        raise BeamchatError(f"Cannot write to the cache folder: {error}. Set BEAMCHAT_CACHE_DIR.") from error
    return folder


def cache_key(model: Model) -> str:
    """A digest of the weights, the network's shape, and the compiler: its libraries' versions and our own source."""
    sources = [path for pattern in SOURCES for path in sorted(Path(models.__file__).parent.glob(pattern))]
    digest = hashlib.sha256(
        repr((model.shape, BATCH_SIZES, platform.machine(), [*map(metadata.version, PACKAGES)])).encode()
    )
    for path in (*model.weight_files, *sources):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:KEY_DIGITS]


def is_whole(folder: Path) -> bool:
    with suppress(OSError):
        return (folder / CHECKSUM).read_bytes() == _checksum(folder)
    return False


def _checksum(folder: Path) -> bytes:
    checksum = 0
    for name in (GRAPHS, PACKED_WEIGHTS):
        with (folder / name).open("rb") as file:
            while block := file.read(2**18):
                checksum = zlib.crc32(block, checksum)
    return b"%08x" % checksum


def _prune(cache_dir: Path) -> None:
    """Each upgrade and each training run would leave a model behind for good."""
    for folder in cache_dir.glob("[0-9a-f]" * KEY_DIGITS):
        with suppress(OSError):
            ours = [*folder.glob(CHECKSUM), *folder.glob(f"*{GRAPHS}")]  # a killed compiler leaves only a draft
            if ours and max(path.stat().st_mtime for path in ours) < time.time() - UNUSED_SECONDS:
                shutil.rmtree(folder)


def _compile(model: Model, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)  # new files, since a worker may have the old ones mapped
    _prune(folder.parent)
    require_disk(folder, COMPILED_BYTES * model.shape.parameters)
    require_compiler_memory()
    log.info("Compiling the model in %s. This happens once.", model.path)
    with subprocess.Popen(
        [sys.executable, "-P", "-m", f"{models.__name__}.compiler", model.path, folder / GRAPHS],
        env=os.environ | {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "", "PYTHONUTF8": "1"},
        stdin=subprocess.PIPE,  # it exits when this closes
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as compiler:
        assert compiler.stdout
        cause = compiler.stdout.read().strip().rpartition("\n")[2]
        if status := compiler.wait():
            cause = "the compiler was killed, perhaps for lack of memory" if status < 0 else cause
            raise BeamchatError(f"Could not compile the model: {cause}")
    LiteRuntime(folder, threads=1)
    (folder / CHECKSUM).write_bytes(_checksum(folder))
