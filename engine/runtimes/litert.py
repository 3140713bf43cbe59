"""The default runtime: the Keras network compiled once to LiteRT int8, and kept in the cache folder."""

import hashlib
import logging
import os
import subprocess
import sys
from importlib import metadata, resources
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter
from filelock import FileLock

from ... import models
from ...models.errors import BeamchatError
from ...models.folder import ModelFolder
from . import Runtime

log = logging.getLogger(__name__)

COMPILER_PACKAGES = ("keras", "tensorflow", "tensorflow-cpu")
COMPILER_SOURCES = ("compiler.py", "signatures.py", "transformer.py")


def load(folder: ModelFolder, cache_dir: Path) -> Runtime:
    path = cache_dir / f"{cache_key(folder)}.tflite"
    try:
        return _open(path)
    except ValueError:  # not compiled yet, or damaged
        pass
    try:
        cache_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            try:
                return _open(path)  # another worker compiled it while we waited
            except ValueError:
                _compile(folder, path)
    except OSError as error:
        raise BeamchatError(f"Cannot write to the cache folder: {error}. Set BEAMCHAT_CACHE_DIR.") from error
    return _open(path)


def cache_key(folder: ModelFolder) -> str:
    """A digest of the weights, the configuration, and the compiler: its libraries' versions and our own source."""
    versions = [found.version for name in COMPILER_PACKAGES for found in metadata.distributions(name=name)]
    sources = [resources.files(models).joinpath(name).read_bytes() for name in COMPILER_SOURCES]
    return hashlib.sha256(repr((folder.digest(), versions, sources)).encode()).hexdigest()[:32]


def _open(path: Path) -> Runtime:
    interpreter = Interpreter(str(path), num_threads=1)
    return Runtime(interpreter.get_signature_runner("encode"), interpreter.get_signature_runner("decode"))


def _compile(folder: ModelFolder, path: Path) -> None:
    log.info("Compiling the model in %s. This happens once.", folder.path)
    result = subprocess.run(
        [sys.executable, "-P", "-m", f"{models.__name__}.compiler", folder.path, path],
        env=os.environ | {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "", "PYTHONUTF8": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise BeamchatError(f"Could not compile the model (exit status {result.returncode}): {cause}")
