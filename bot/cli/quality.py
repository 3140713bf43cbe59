"""`beamchat compare` and `beamchat eval`: looking at a model's replies, and measuring them."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import median
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Column, Table

from ...engine import BeamchatError, Engine, Options
from ...engine.evaluation import Variety, held_out_bits, variety
from ...engine.options import given
from ...models.training.corpora import read_corpora
from .shared import local_engine, parse_settings, require_utf8, with_search_flags

ARTICLE_PROMPTS = (
    "おはよう！",
    "今何してる？",
    "ご飯食べた？",
    "こんにちは。",
    "それでは御免蒙りまするでござります。",
    "吾輩は猫である。",
    "国境の長いトンネルを抜けると雪国だった。",
)
USUAL_SETTINGS = ("size:1 plain:true", "plain:true", "")


@with_search_flags
def compare(
    prompts: Annotated[list[str] | None, typer.Argument(help="Default: the article's seven.")] = None, **flags: Any
) -> None:
    """Show greedy and beam replies side by side."""
    options, engine = given(flags), local_engine()
    headings = ("Prompt", "Greedy", f"Beam, size {Options.parse(options).size}")
    table = Table(*(Column(heading, overflow="fold") for heading in headings))
    for prompt in map(require_utf8, prompts or ARTICLE_PROMPTS):
        table.add_row(prompt, engine.reply(prompt, **options | {"size": 1}).text, engine.reply(prompt, **options).text)
    _console().print(table)


def evaluate(
    corpora: Annotated[
        Path | None, typer.Argument(exists=True, file_okay=False, help="The public corpora, for their held-out part.")
    ] = None,
    prompts: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A UTF-8 file of prompts, one a line.")
    ] = None,
    setting: Annotated[
        list[str] | None, typer.Option(help='Options for one row, such as "size:8 alpha:1". Repeat it for more rows.')
    ] = None,
    contexts: Annotated[int, typer.Option(min=1, help="How many held-out contexts to answer.")] = 300,
    model: Annotated[str | None, typer.Option(help="Which model to measure.")] = None,
) -> None:
    """Measure a model's loss, and its replies under each setting."""
    if not (corpora or prompts):
        raise BeamchatError("Give the folder of corpora, --prompts FILE, or both.")
    settings = {text or "default": {"model": model} | parse_settings(text) for text in setting or USUAL_SETTINGS}
    for options in settings.values():
        Options.parse(options)
    engine, console = local_engine(), _console()
    responder = engine.responder(model)
    if prompts:
        own = [[prompt] for prompt in _read_prompts(prompts)]
        console.print(_table(f"{len(own)} prompts", own, settings, engine))
    if corpora:
        if not (held_out := read_corpora(corpora).validation):
            raise BeamchatError(f"{corpora} has no held-out dialogues. They come from real-persona-chat.tar.xz.")
        sample = Random(0).sample(held_out, min(contexts, len(held_out)))
        table = _table(f"{len(sample)} held-out contexts", [context for context, _ in sample], settings, engine)
        table.add_row(
            "people", *_cells(variety([context[-1] for context, _ in sample], [reply for _, reply in sample]))
        )
        console.print(table)
        console.print(f"{held_out_bits(responder, held_out):.3f} bits per character on {len(held_out):,} replies")


def _table(title: str, contexts: Sequence[Sequence[str]], settings: dict[str, dict[str, Any]], engine: Engine) -> Table:
    table = Table("setting", *Variety._fields, "ms", title=title, box=None, pad_edge=False)
    for label, options in settings.items():
        replies = [engine.reply(context, **options) for context in contexts]
        measured = variety([context[-1] for context in contexts], [reply.text for reply in replies])
        table.add_row(label, *_cells(measured), f"{median(reply.ms for reply in replies):.1f}")
    return table


def _cells(measured: Variety) -> list[str]:
    length, *shares = measured
    return [f"{length:.1f}", *(f"{share:.1%}" for share in shares)]


def _read_prompts(path: Path) -> list[str]:
    try:
        prompts = [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    except UnicodeDecodeError:
        raise BeamchatError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    if not prompts:
        raise BeamchatError(f"{path} holds no prompts.")
    return prompts


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)  # people's text stays text
