"""`beamchat train`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ...models.errors import BeamchatError
from ...models.folder import BUNDLED


def train(
    corpora: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The folder of public corpora.")],
    out: Annotated[Path, typer.Option(file_okay=False, help="The model folder to write.")],
    voice: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="JSON Lines dialogues in the bot's own voice.")
    ] = None,
    recipe: Annotated[
        Path, typer.Option(exists=True, dir_okay=False, show_default=False, help="Default: the bundled model's.")
    ] = BUNDLED / "recipe.toml",
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint in --out.")] = False,
) -> None:
    """Train a Japanese chat model from scratch."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from ...models.training.corpora import Corpus, read_corpora, read_voice
    from ...models.training.recipe import Recipe
    from ...models.training.trainer import CHECKPOINT, Trainer

    if resume and not (out / CHECKPOINT).exists():
        raise BeamchatError(f"There is no checkpoint to resume in {out}.")
    if not resume and out.exists() and any(out.iterdir()):
        raise BeamchatError(f"{out} is not empty. Add --resume to go on from its checkpoint, or choose another --out.")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BeamchatError(f"Cannot make the model folder: {error}") from error
    plan, console = Recipe.read(recipe), Console(stderr=True, highlight=False, markup=False)
    with console.status("Reading the dialogues and learning the tokens"):
        corpus, written = read_corpora(corpora), read_voice(voice) if voice else Corpus()
        trainer = Trainer(plan if voice else plan.without_voice(), corpus, written, out)
    console.print(f"Training on {len(corpus.training):,} corpus exchanges and {len(written.training):,} in the voice.")
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console) as bar:
        task = bar.add_task("Starting", total=sum(stage.steps for stage in plan.stages))
        for progress in trainer.run():
            bar.update(task, completed=progress.step, description=f"Loss {progress.loss:.2f}")
            if progress.bits_per_character is not None:
                figures = "".join(
                    f", {name} {bits:.3f} bits a character" for name, bits in progress.bits_per_character.items()
                )
                console.print(f"Saved step {progress.step:,}{figures}")
    console.print(f"Done. Try it: beamchat chat --model {out}")
