"""What pydantic-settings passes over in `.env`: mistakes, and Hugging Face's variables."""

import os
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from ..models.errors import BeamchatError

ENV_FILE, ENV_ENCODING = Path(".env"), "utf-8-sig"


def export_hub_variables() -> None:
    """Call it before huggingface_hub is imported, which is when that reads them."""
    for name, value, *_ in _statements():
        if name and name.startswith("HF_") and value:
            os.environ.setdefault(name, value)


def refuse_typos(known: Collection[str]) -> None:
    """Only of our own variables, since a host bot shares the file. A value may be a secret, so none is shown."""
    for name, value, (text, first_line), _ in _statements():
        if not text.strip().removeprefix("export ").upper().startswith(("BEAMCHAT_", "DISCORD_TOKEN")):
            continue
        blank_lines = text.removesuffix(text.lstrip()).count("\n")
        where = f"{ENV_FILE.absolute()}, line {first_line + blank_lines}"
        if name is None or value is None:
            raise BeamchatError(f"{where}: write it as NAME=value, and close any quotes.")
        if name.upper().startswith("BEAMCHAT_") and name.upper() not in known:
            (meant,) = get_close_matches(name.upper(), known, n=1, cutoff=0)
            raise BeamchatError(f"{where}: there is no setting {name}. Did you mean {meant}?")


def _statements() -> list[Binding]:
    try:
        if not ENV_FILE.is_file():  # a virtual environment is often called .env
            return []
        with ENV_FILE.open(encoding=ENV_ENCODING) as file:
            return [*parse_stream(file)]
    except UnicodeDecodeError:
        raise BeamchatError(f"{ENV_FILE.absolute()} is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise BeamchatError(f"Cannot read {ENV_FILE.absolute()}: {error.strerror}. Run this as its owner.") from None
