"""`beamchat logs`, `beamchat reports` and `beamchat web`: reviewing from the owner's machine."""

import asyncio
import io
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TextIO

import typer

from ...models.dialogues.text import printable
from ...models.errors import BeamchatError
from ..config import Config
from ..export import when, write_csv, write_jsonl
from ..filters import parse_filters
from ..store import Store, open_store
from ..store.inspection import existing_key
from .flags import with_flags

Day = Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Inclusive, in UTC.")]
Count = Annotated[int, typer.Option(min=1, max=100_000, help="How many to list.")]

logs = typer.Typer(rich_markup_mode=None)


@dataclass
class FilterFlags:
    guild: Annotated[str | None, typer.Option(metavar="ID", help="Only this server.")] = None
    channel: Annotated[str | None, typer.Option(metavar="ID", help="Only this channel and its threads.")] = None
    member: Annotated[str | None, typer.Option(metavar="ID", help="Only this member.")] = None
    text: Annotated[str | None, typer.Option(help="Only where the prompt or the reply holds this.")] = None
    since: Day = None
    until: Day = None
    rating: Annotated[str | None, typer.Option(metavar="good|bad", help="Only replies that someone rated so.")] = None
    reported: Annotated[bool, typer.Option("--reported", help="Only replies that were reported.")] = False


class Format(StrEnum):
    csv = "csv"
    jsonl = "jsonl"


class _Screen(io.StringIO):
    """Shows the rows of a CSV, which has no escapes of its own, on a terminal."""

    def write(self, row: str) -> int:
        return sys.stdout.write(printable(row.strip("\ufeff\r\n")) + "\n" * row.endswith("\n"))


@logs.callback(invoke_without_command=True)
@with_flags("flags", FilterFlags)
def list_exchanges(context: typer.Context, count: Count = 20, *, flags: FilterFlags) -> None:
    """List logged exchanges, newest first, or export them. Direct messages are left out."""

    async def show(store: Store) -> None:
        found = await store.finder.page(parse_filters(vars(flags)), count)
        for exchange in found:
            where = f"server {exchange.place.guild_id} channel {exchange.place.channel_id} member {exchange.user_id}"
            print(f"#{exchange.id} {when(exchange.created_at)} UTC {where}")
            print(f"  > {printable(exchange.prompt)}\n  {printable(exchange.reply)}")
        if not found:
            print("No exchanges match.", file=sys.stderr)

    if not context.invoked_subcommand:
        _with_store(show)


@logs.command()
@with_flags("flags", FilterFlags)
def export(
    context: typer.Context,
    form: Annotated[Format | None, typer.Option("--format", help="Default: csv for a .csv file, else jsonl.")] = None,
    out: Annotated[Path | None, typer.Option(dir_okay=False, help="A new file. Default: standard output.")] = None,
    *,
    flags: FilterFlags,
) -> None:
    """Write the exchanges that match, oldest first."""
    assert context.parent
    filters = parse_filters(context.parent.params | {name: value for name, value in vars(flags).items() if value})
    suffix = out.suffix.lower() if out else ""
    if suffix == ".xlsx":
        raise BeamchatError("It does not write xlsx. Name a .csv file, which Excel opens.")
    write = write_csv if form == Format.csv or (not form and suffix == ".csv") else write_jsonl

    def write_to(file: TextIO) -> None:
        _with_store(lambda store: write(store.finder.every(filters), file))

    if not out:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(newline="")
        write_to(_Screen() if write is write_csv and sys.stdout.isatty() else sys.stdout)
        return
    try:
        out.touch(mode=0o600, exist_ok=False)  # it holds people's messages, unencrypted
        try:
            with out.open("w", encoding="utf-8", newline="") as file:
                write_to(file)
        except BaseException:
            out.unlink()
            raise
    except FileExistsError:
        raise BeamchatError(f"{out} exists already. Choose another --out, or delete it.") from None
    except OSError as error:
        raise BeamchatError(f"Cannot write {out}: {error.strerror}.") from error


def reports(count: Count = 50) -> None:
    """List the replies that members reported, newest first."""

    async def show(store: Store) -> None:
        found = await store.reports.newest(count)
        for report in found:
            text = printable(report.reply or "(no longer stored)")
            print(f"{when(report.created_at)} UTC  {report.place.link(report.reply_message_id)}  {text}")
        if not found:
            print("No reports.", file=sys.stderr)

    _with_store(show)


def web(port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8377) -> None:
    """Serve the log, beam trees, a playground and plots to a browser."""
    from ..web import serve

    with suppress(KeyboardInterrupt):
        asyncio.run(serve(Config.load(), port))


def _with_store(work: Callable[[Store], Awaitable[None]]) -> None:
    async def run() -> None:
        async with open_store(config) as store:
            await work(store)

    config = Config.load()
    existing_key(config)  # reading the log must not make a database
    asyncio.run(run())
    sys.stdout.flush()  # now, while Typer can still deal with a closed pipe
