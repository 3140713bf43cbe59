"""What several subcommands share."""

import re
from typing import Annotated, Any, get_args

import typer

from ...engine import BeamchatError, Engine, Options
from ...engine.options import takes_options
from ...models.tokenizer import normalize
from ..config import Config


def _flag(name: str) -> object:
    """Values are checked by `Options`, so that each interface words a mistake alike."""
    field, kind = Options.model_fields[name], Options.kind(name)
    values = "" if kind in (bool, str) else f" ({Options.allowed(name)})"
    option = typer.Option(f"--{name.replace('_', '-')}", help=f"{field.description}{values}.")
    return Annotated[(str if get_args(kind) else kind) | None, option]


with_search_flags = takes_options(_flag)


def local_engine() -> Engine:
    return Engine(**Config.load().engine)


def parse_settings(text: str) -> dict[str, Any]:
    """Options as people type them after `/beam`: `size:4 alpha:0.6`. `size=4,alpha=0.6` works too.

    `persona:` takes the rest of the line.
    """
    text, *persona = re.split(r"\bpersona[:=：]", text, maxsplit=1)
    pairs = [re.split("[:=：]", word, maxsplit=1) for word in text.replace(",", " ").split()]
    pairs += [["persona", rest.strip()] for rest in persona]
    if loose := [pair[0] for pair in pairs if len(pair) != 2]:
        raise BeamchatError(f"Write each option as name:value, such as size:4, not {loose[0]!r}.")
    return {name: value if name in ("model", "persona") else normalize(value) for name, value in pairs}


def require_utf8(text: str) -> str:
    """Python hands us bytes that were not UTF-8 as lone surrogates."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise BeamchatError("The input is not UTF-8.") from None
    return text
