"""The `beamchat` command. Only the chosen subcommand's module is imported, so `--help` imports none."""

import ast
import io
import logging
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from ...models.errors import BeamchatError
from ..locales import Refusal

BARE = ("running", "default")
COMMANDS = {  # the module and function of each
    "run": ("running", "run"),
    "chat": ("running", "chat"),
    "reply": ("replying", "reply"),
    "compare": ("quality", "compare"),
    "eval": ("quality", "evaluate"),
    "corpus": ("corpus", "corpus"),
    "train": ("training", "train"),
    "logs": ("logs", "list_exchanges"),
    "reports": ("logs", "reports"),
    "web": ("logs", "web"),
    "doctor": ("doctor", "doctor"),
    "backup": ("backup", "backup"),
}


def main() -> None:
    # A pipe on Windows is not UTF-8 unless told, and PowerShell starts it with a byte order mark.
    for stream, encoding in ((sys.stdin, "utf-8-sig"), (sys.stdout, "utf-8"), (sys.stderr, "utf-8")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="surrogateescape" if stream is sys.stdin else "replace")
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    logging.getLogger("beamchat").setLevel(logging.INFO)
    try:
        _app(sys.argv[1:])()
    except (BeamchatError, Refusal) as error:
        sys.exit(f"Error: {error}")


def _app(arguments: Sequence[str]) -> typer.Typer:
    first_word = next((word for word in arguments if word != "--"), None)
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True, help=_docstring(*BARE))(_bare)
    if first_word in COMMANDS:
        module, function = COMMANDS[first_word]
        names = _imported(module)
        if isinstance(group := names.get(first_word), typer.Typer):  # it has subcommands of its own
            app.add_typer(group, name=first_word)
        else:
            app.command(first_word)(names[function])
    else:  # these are only listed, or suggested for a typo
        for name, place in COMMANDS.items():
            app.command(name, help=_docstring(*place))(lambda: None)
    return app


def _bare(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        from importlib import metadata

        print("beamchat", metadata.version("beamchat"))
        raise typer.Exit
    if not context.invoked_subcommand:
        module, function = BARE
        _imported(module)[function]()


def _imported(module: str) -> dict[str, Any]:
    from ..env_file import export_hub_variables

    with suppress(BeamchatError):  # a command that needs the file reports it
        export_hub_variables()
    return vars(import_module(f".{module}", __name__))


def _docstring(module: str, function: str) -> str | None:
    """From the source, since importing it would load all that the command needs."""
    tree = ast.parse(Path(__file__).with_name(f"{module}.py").read_bytes())
    (found,) = (node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == function)
    return ast.get_docstring(found)
