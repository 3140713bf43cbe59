"""Writing a file so that no reader, and no crash, sees half of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"draft-{path.name}")  # Keras reads the format from the name's ending
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
