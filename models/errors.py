"""The error that every layer raises for a problem that a person can fix."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `beamchat --help` imports this module
    from pydantic import ValidationError


class BeamchatError(Exception):
    """Its message names the cause and is fit to show without a traceback."""


def first_problem(error: "ValidationError") -> str:
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".lstrip(": ")
