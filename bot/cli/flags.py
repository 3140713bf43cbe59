"""Flags that several commands take, declared once."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Command = Callable[..., None]


def with_flags(name: str, gather: Callable[..., object]) -> Callable[[Command], Command]:
    """Give a command the parameters of `gather` as flags, and what it makes of them as the keyword `name`."""
    flags = inspect.signature(gather).parameters

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**values: Any) -> None:
            gathered = gather(**{flag: values.pop(flag) for flag in flags})
            command(**values, **{name: gathered})

        parameters = [own for own in inspect.signature(command).parameters.values() if own.name != name]
        parameters += [flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags.values()]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
