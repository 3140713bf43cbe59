"""`beamchat doctor`."""

from typing import Annotated

import typer

from ..health import Level, examine

COLOURS = {Level.ok: "green", Level.note: "yellow", Level.problem: "red"}


def doctor(
    prepare: Annotated[bool, typer.Option("--prepare", help="Fetch and compile every model on offer.")] = False,
) -> None:
    """Check the set-up, and say how to fix each problem.

    It never contacts Discord, and without --prepare it changes nothing. The exit status is 1 if there is a problem.
    """
    problems = 0
    for subject, (level, text) in examine(prepare):
        problems += level is Level.problem
        typer.echo(f"{typer.style(f'{level:7}', COLOURS[level])}  {subject}: {text}")
    typer.echo(f"\nProblems: {problems or 'none'}.")
    raise typer.Exit(1 if problems else 0)
