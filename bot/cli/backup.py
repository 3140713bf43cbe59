"""`beamchat backup`."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from ...models.errors import BeamchatError
from ..config import Config
from ..store.backup import back_up
from ..store.key import key_source


def backup(
    destination: Annotated[str, typer.Argument(help="A new file, or a folder for one with a dated name.")] = ".",
) -> None:
    """Make an encrypted copy of the database, even while the bot runs."""
    if destination.endswith(("/", os.sep)) and not os.path.isdir(destination):  # noqa: PTH112, as Path's can raise
        raise BeamchatError(f"There is no folder {destination}. Make it first.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C does, it then removes the draft
    config = Config.load()
    print(back_up(config, Path(destination)))
    print(f"Only the key in {key_source(config)} opens it. Keep a copy of that somewhere else.", file=sys.stderr)
