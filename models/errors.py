"""The error that every layer raises for a problem that a person can fix."""


class BeamchatError(Exception):
    """Its message names the cause and is fit to show without a traceback."""


def first_problem(error: Exception) -> str:
    """One line, where pydantic would give several for each field."""
    from pydantic import ValidationError  # `beamchat --help` imports this module

    if not isinstance(error, ValidationError):
        return str(error)
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".lstrip(": ")
