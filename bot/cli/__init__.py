"""The `beamchat` command. Each subcommand imports what it needs when it runs, so the others stay quick."""

import io
import logging
import sys

import typer

from ...models.errors import BeamchatError
from ..locales import Refusal
from . import corpus, logs, quality, replying, running, training

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.callback(invoke_without_command=True)(running.default)
for command in (running.run, running.chat, replying.reply, quality.compare, training.train, logs.reports, logs.web):
    app.command()(command)
app.command()(corpus.corpus)
app.command("eval")(quality.evaluate)
app.add_typer(logs.logs, name="logs")


def main() -> None:
    # A pipe on Windows is not UTF-8 unless told, and PowerShell starts it with a byte order mark.
    for stream, encoding in ((sys.stdin, "utf-8-sig"), (sys.stdout, "utf-8"), (sys.stderr, "utf-8")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="surrogateescape" if stream is sys.stdin else "replace")
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    logging.getLogger("beamchat").setLevel(logging.INFO)
    try:
        app()
    except (BeamchatError, Refusal) as error:
        sys.exit(f"Error: {error}")
