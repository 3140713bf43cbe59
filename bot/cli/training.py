"""`beamchat train`."""

import math
import os
import shlex
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from ...models.dialogues import ReadOptions, read_dialogues
from ...models.dialogues.text import excerpt
from ...models.errors import BeamchatError
from ...models.folder import BUNDLED, WEIGHTS
from ...models.training.corpora import Corpus, holds_corpora, read_corpora, read_voice
from ...models.training.journal import CHECKPOINT, Journal
from ...models.training.planning import MINUTES, Plan, plan_for
from ...models.training.recipe import Recipe
from .corpus import Files, describe_skipped, describe_sources, with_reading_flags
from .shared import local_engine

if TYPE_CHECKING:
    from ...models.training.trainer import Trainer

SAMPLES = 5
PLOT_WIDTH, PLOT_HEIGHT = 60, 8
INTERRUPTED = 130


@with_reading_flags
def train(
    files: Files,
    out: Annotated[Path, typer.Option(file_okay=False, help="The model folder to write.")],
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="ja|scratch|FOLDER", help="Default: ja for Japanese replies, else scratch."),
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(help=f"The time budget. Default: {MINUTES}, and none for a recipe.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint in --out.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the model in --out.")] = False,
    voice: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="With the public corpora: the bot's own voice.")
    ] = None,
    recipe: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="With the public corpora: another recipe.")
    ] = None,
    *,
    read_options: ReadOptions,
) -> None:
    """Train a bot of your own from dialogue files."""
    if minutes is not None and not 0 < minutes < math.inf:
        raise BeamchatError("--minutes must be more than 0.")
    _require_usable(out, resume=resume, overwrite=overwrite)
    console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
    with console.status("Reading the dialogues"):
        if voice or recipe or (start in (None, "scratch") and len(files) == 1 and holds_corpora(files[0])):
            plan = _recipe_plan(files, voice, recipe, start)
        else:
            reading = read_dialogues(files, read_options)
            console.print(*describe_sources(reading), *describe_skipped(reading, 10), sep="\n")
            plan = plan_for(reading, start)
        console.print(*plan.remarks, sep="\n")
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
        from ...models.training.trainer import Trainer

        try:
            out.mkdir(parents=True, exist_ok=True)
            if overwrite:  # the rest stays until there is a model to replace it
                (out / CHECKPOINT).unlink(missing_ok=True)
        except OSError as error:
            raise BeamchatError(f"Cannot make the model folder: {error}") from error
        trainer = Trainer(plan, out, minutes and 60 * minutes)
    _run(trainer, console)
    if (trainer.journal.step or trainer.steps) < trainer.steps:
        flag = "--resume in place of --overwrite" if overwrite else "--resume"
        console.print(f"Stopped, and saved. Run the same command with {flag} to go on.")
        raise typer.Exit(INTERRUPTED)
    console.print(*_plot(trainer.journal.losses), sep="\n")
    if trainer.journal.budget and len(trainer.journal.losses) < 0.9 * trainer.steps:
        taken = f"{len(trainer.journal.losses):,} of {trainer.steps:,} steps"
        console.print(f"The time allowed for {taken}. For a better model, --overwrite it with more --minutes.")
    engine, exchanges = local_engine(), plan.voice.validation or plan.corpus.validation or plan.corpus.training
    for context, _ in exchanges[:SAMPLES]:
        reply = engine.reply(context, model=str(out.absolute()))
        console.print(f"  > {excerpt(context[-1], 100)}\n    {excerpt(reply.text, 100)}")
    console.print(f"Done. Try it: beamchat chat --model {shlex.quote(str(out.absolute()))}")


def _require_usable(out: Path, *, resume: bool, overwrite: bool) -> None:
    if resume and overwrite:
        raise BeamchatError("Give --resume or --overwrite, not both.")
    if resume and not (out / CHECKPOINT).exists():
        raise BeamchatError(f"There is no checkpoint to resume in {out}. Start afresh, without --resume.")
    if resume or not (out.exists() and any(out.iterdir())):
        return
    if not (out / WEIGHTS).exists():  # its config.json or LICENSE.md would be lost
        raise BeamchatError(f"{out} holds other files than a model's. Choose an empty or new folder for --out.")
    if not overwrite:
        go_on = "--resume to go on, or " * (out / CHECKPOINT).exists()
        raise BeamchatError(f"{out} is not empty. Add {go_on}--overwrite, or choose another --out.")


def _recipe_plan(files: Sequence[Path], voice: Path | None, recipe: Path | None, start: str | None) -> Plan:
    if len(files) > 1 or not files[0].is_dir() or start not in (None, "scratch"):
        raise BeamchatError("--voice and --recipe train from scratch, on one folder of the public corpora.")
    steps = Recipe.read(recipe or BUNDLED / "recipe.toml")
    corpus, written = read_corpora(files[0]), read_voice(voice) if voice else Corpus()
    counts = f"{len(corpus.training):,} corpus exchanges and {len(written.training):,} in the voice"
    return Plan(
        steps if voice else steps.without_voice(),
        corpus,
        written,
        journal=Journal(sources=corpus.sources + written.sources),
        remarks=[f"Training from scratch by a recipe, since these are the public corpora: {counts}."],
    )


def _run(trainer: "Trainer", console: Console) -> None:
    def stop(*_: object) -> None:
        trainer.stopping = True
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second Ctrl-C does not wait

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with Progress(console=console) as bar:
            task = bar.add_task("Starting", total=trainer.steps, completed=trainer.journal.step or 0)
            for progress in trainer.run():
                bar.update(task, completed=progress.step, description=f"Loss {progress.loss:.2f}")
                if (bits := progress.bits_per_character) is not None:
                    figures = "".join(f", {name} {value:.3f} bits a character" for name, value in bits.items())
                    console.print(f"Saved at {progress.step / trainer.steps:.0%}{figures}")
    except OSError as error:
        raise BeamchatError(f"Cannot save the model: {error}. Make room, and --resume.") from error
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _plot(losses: Sequence[float]) -> Iterator[str]:
    if not (width := min(PLOT_WIDTH, len(losses))):
        return
    columns = [fmean(losses[len(losses) * n // width : len(losses) * (n + 1) // width]) for n in range(width)]
    top = max(columns) or 1
    yield f"Training loss over {len(losses):,} steps, ending at {columns[-1]:.2f}"
    for row in reversed(range(PLOT_HEIGHT)):
        eighths = (round(8 * (loss / top * PLOT_HEIGHT - row)) for loss in columns)
        yield f"{top * (row + 1) / PLOT_HEIGHT:6.2f} │" + "".join(" ▁▂▃▄▅▆▇█"[min(max(n, 0), 8)] for n in eighths)
