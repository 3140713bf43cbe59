"""Giving a finished file its name, without ever replacing another."""

import os
from contextlib import suppress
from pathlib import Path


def publish(draft: Path, destination: Path) -> None:
    """Raises `FileExistsError` if the name is taken. The caller removes the draft, if it is still there."""
    try:
        destination.hardlink_to(draft)  # unlike a rename, it never replaces a file
    except OSError:  # the name is taken, or the file system has no links
        destination.touch(mode=0o600, exist_ok=False)  # only one process can claim it
        draft.replace(destination)
    with suppress(OSError):  # Windows cannot open a folder
        folder = os.open(destination.parent, os.O_RDONLY)
        try:
            os.fsync(folder)  # so that the name outlasts a power cut
        finally:
            os.close(folder)
