"""`beamchat corpus`, and the flags of every command that reads dialogue files."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median_low
from typing import Annotated

import typer

from ...models.dialogues import Reading, ReadOptions, read_dialogues
from ...models.dialogues.text import excerpt, printable
from .flags import with_flags

Files = Annotated[list[Path], typer.Argument(metavar="FILE", help="Dialogue files, or folders of them.")]


def _options(
    encoding: Annotated[str, typer.Option(metavar="NAME", help="Such as cp932, for Japanese Excel's CSV.")] = "utf-8",
    form: Annotated[
        str | None, typer.Option("--format", metavar="ENDING", help="Such as csv. Default: the file name's.")
    ] = None,
    prompt_column: Annotated[str | None, typer.Option(metavar="NAME|N", help="A table's column of prompts.")] = None,
    reply_column: Annotated[str | None, typer.Option(metavar="NAME|N", help="A table's column of replies.")] = None,
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether a table has a header, where that is unclear.")
    ] = None,
    separator: Annotated[
        str | None, typer.Option(metavar="CHAR|tab", help="Default: whichever of comma, semicolon and tab fits.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME|N", help="A workbook's sheet.")] = None,
) -> ReadOptions:
    return ReadOptions(
        encoding=encoding,
        format=form and form.lower().lstrip("."),
        prompt_column=prompt_column,
        reply_column=reply_column,
        header=header,
        separator="\t" if separator in ("tab", r"\t") else separator,
        sheet=sheet,
    )


with_reading_flags = with_flags("read_options", _options)


@with_reading_flags
def corpus(
    files: Files,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Write each dialogue as a JSON array of its turns.")] = False,
    samples: Annotated[int, typer.Option(min=0, help="How many exchanges to show.")] = 3,
    skipped: Annotated[int, typer.Option(min=0, help="How many skipped rows to list.")] = 50,
    *,
    read_options: ReadOptions,
) -> None:
    """Show what dialogue files hold, as training would read them."""
    from ...models.dialogues.chat_json import to_line

    reading = read_dialogues(files, read_options)
    if jsonl:
        sys.stdout.writelines(to_line(dialogue) + "\n" for dialogue in reading.dialogues)
    for line in (*describe_sources(reading), *_contents(reading, samples), *describe_skipped(reading, skipped)):
        print(line, file=sys.stderr if jsonl else sys.stdout)
    sys.stdout.flush()  # now, while Typer can still deal with a closed pipe


def describe_sources(reading: Reading) -> Iterator[str]:
    """What each file gave, and what was assumed about it. Like the other lines here, safe to print."""
    for source in reading.sources:
        counts = f"{_count(len(source.dialogues), 'dialogue')}, {_count(source.exchange_count, 'exchange')}"
        yield printable(f"{source.path}: {'; '.join([source.format, counts, *source.notes])}")


def describe_skipped(reading: Reading, limit: int = 50) -> Iterator[str]:
    if skipped := reading.skipped:
        yield f"\nSkipped {len(skipped):,}:"
        yield from (f"  {row}" for row in skipped[:limit])
        if len(skipped) > limit:
            yield f"  and {len(skipped) - limit:,} more, which `beamchat corpus --skipped {len(skipped)}` lists"


def _contents(reading: Reading, samples: int) -> Iterator[str]:
    dialogues = reading.dialogues
    prompts = [dialogue.turns[index - 1] for dialogue in dialogues for index in dialogue.replies]
    replies = [dialogue.turns[index] for dialogue in dialogues for index in dialogue.replies]
    yield f"\nRead {_count(len(dialogues), 'dialogue')}, with {_count(len(replies), 'exchange')} to learn."
    yield _spread("Turns in a dialogue", [len(dialogue.turns) for dialogue in dialogues])
    yield _spread("Characters in a prompt", list(map(len, prompts)))
    yield _spread("Characters in a reply", list(map(len, replies)))
    if samples := min(samples, len(replies)):
        yield "\nSamples:"
        for index in (number * len(replies) // samples for number in range(samples)):
            yield f"  > {excerpt(prompts[index], 100)}\n    {excerpt(replies[index], 100)}"


def _spread(label: str, values: Sequence[int]) -> str:
    return f"  {label}: {min(values):,} to {max(values):,}, median {median_low(values):,}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
