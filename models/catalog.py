"""From a user's name for a model to its files: `ja`, `hf:<owner>/<name>`, or a folder."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from .errors import BeamchatError
from .folder import BUNDLED, CONFIG, ModelFolder
from .pretrained import Pretrained

Model = ModelFolder | Pretrained

ENGLISH = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
PINNED = {ENGLISH: "12fd25f77366fa6b3b4b768ec3050bf629380bac"}

_HUB_NAME = re.compile(r"hf:(\w[\w.-]*/\w[\w.-]*)(?:@([\w.-]+))?", re.ASCII)


def on_hub(name: str) -> tuple[str, str | None] | None:
    """The repository and revision that a name means, if it names one."""
    if not name.startswith("hf:"):
        return None
    if not (parts := _HUB_NAME.fullmatch(name)):
        raise BeamchatError(f"Unknown model {name!r:.200}: write hf:<owner>/<name>, with @<revision> if you like.")
    return parts[1], parts[2] or PINNED.get(name)


def find_model(name: str, before_fetching: Callable[[], None] = lambda: None) -> Model:
    """The model's files, which are downloaded first if need be."""
    if repository := on_hub(name):
        from . import hub  # huggingface_hub is slow to import

        if not (model := hub.downloaded(*repository)):
            before_fetching()
        return model or hub.download(*repository)
    return local_model(name)


def is_small(model: Model) -> bool:
    """Whether a step is too short for threads to share."""
    return model.shape.parameters < 20_000_000


def outline(name: str) -> Model:
    """Enough of a model to tell its kind and its defaults, which needs no download."""
    return Pretrained(Path(name)) if on_hub(name) else local_model(name)


def local_model(name: str) -> Model:
    try:
        model = open_folder(BUNDLED if name == "ja" else Path(name).expanduser().resolve())
        if not model.missing:
            return model
        cause = f"{model.path} has no {model.missing}"
    except (OSError, RuntimeError, ValueError):
        cause = "that is no folder's name"
    raise BeamchatError(f"Unknown model {name!r:.200}: {cause}. Give auto, ja, hf:<owner>/<name>, or a model folder.")


def open_folder(path: Path) -> Model:
    with suppress(FileNotFoundError, NotADirectoryError):
        if b'"model_type"' in (path / CONFIG).read_bytes():
            return Pretrained(path)
    return ModelFolder(path)
