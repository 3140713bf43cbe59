"""The one record of search options. The command line, `/beam` and the store all derive from it."""

from collections.abc import Callable, Mapping
from inspect import Parameter, Signature, signature
from types import UnionType
from typing import Any, Literal, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ..models.catalog import Model
from ..models.config import LONGEST_BLOCKED, LONGEST_REPLY
from ..models.errors import BeamchatError
from ..models.folder import ModelFolder
from ..models.pretrained import Pretrained

Scoring = Literal["gnmt", "stepwise"]
Function = TypeVar("Function", bound=Callable[..., object])

ROOM_TO_END = 16  # tokens past a minimum length, where no maximum was given
LONGEST_PERSONA = 500  # characters


class OptionError(BeamchatError):
    """A value that an option does not take."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


class LengthConflict(BeamchatError):
    pass


class Meaningless(OptionError):
    """An option that the chosen model has no use for."""


# The option that each kind of model has no use for, and why.
UNUSED: dict[type[Model], tuple[str, str]] = {
    ModelFolder: ("persona", "it reads no system prompt"),
    Pretrained: ("coverage", "it has no encoder whose tokens a reply could cover"),
}


class Options(BaseModel):
    """How to search. `None` leaves a value to the model."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    size: int = Field(4, ge=1, le=16, description="How many replies the search keeps in play; 1 is greedy")
    alpha: float = Field(0.6, ge=0, le=2, description="Length penalty; higher favours longer replies")
    scoring: Scoring = Field("gnmt", description="The rule that scores a reply")
    coverage: float = Field(0.0, ge=0, le=1, description="Reward for attending to the whole prompt, under gnmt")
    min_length: int | None = Field(None, ge=1, le=LONGEST_REPLY, description="Fewest tokens in a reply")
    max_length: int | None = Field(None, ge=1, le=LONGEST_REPLY, description="Most tokens in a reply")
    no_repeat: int | None = Field(
        None, ge=0, le=LONGEST_BLOCKED, description="Never repeat this many tokens in a row; 0 allows it"
    )
    plain: bool = Field(False, description="Bare beam search: no control token, no blocking and no trimming")
    model: str | None = Field(None, min_length=1, description="Which model replies")
    persona: str | None = Field(
        None, min_length=1, max_length=LONGEST_PERSONA, description="The system prompt of a pretrained model"
    )

    @field_validator("size", "alpha", "coverage", "min_length", "max_length", "no_repeat", mode="before")
    @classmethod
    def _is_no_boolean(cls, value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("expected a number")
        return value

    def model_post_init(self, _context: object) -> None:
        if self.min_length and self.max_length and self.min_length > self.max_length:
            raise LengthConflict(f"min_length ({self.min_length}) must not exceed max_length ({self.max_length}).")

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Check what a person gave. The error names the option and the values that it takes."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            raise OptionError(name, cls._complaint(name, values.get(name))) from None

    @classmethod
    def bounds(cls, name: str) -> tuple[float, float] | None:
        """The lowest and highest value of a numeric option."""
        limits = cls.model_fields[name].metadata
        return (limits[0].ge, limits[1].le) if cls.kind(name) in (int, float) else None

    @classmethod
    def kind(cls, name: str) -> Any:
        """An option's type, apart from `None`."""
        annotation = cls.model_fields[name].annotation
        return get_args(annotation)[0] if isinstance(annotation, UnionType) else annotation

    @classmethod
    def allowed(cls, name: str) -> str:
        """The values that an option takes, in words."""
        kind = cls.kind(name)
        if bounds := cls.bounds(name):
            return f"a {'whole ' * (kind is int)}number from {bounds[0]} to {bounds[1]}"
        if name == "persona":
            return f"text of up to {LONGEST_PERSONA} characters"
        return "true or false" if kind is bool else " or ".join(get_args(kind)) or "a name"

    @classmethod
    def _complaint(cls, name: str, value: object) -> str:
        if name not in cls.model_fields:
            return f"There is no option {name!r:.40}. The options are {', '.join(cls.model_fields)}."
        return f"{name} must be {cls.allowed(name)}, not {value!r:.40}."

    def require_meaning(self, label: str, model: Model) -> None:
        name, reason = UNUSED[type(model)]
        if getattr(self, name):
            raise Meaningless(name, f"{name} has no meaning for the model {label}: {reason}.")

    def meant_for(self, model: Model) -> Self:
        """Without the option that this kind of model has no use for."""
        name, _ = UNUSED[type(model)]
        return self.model_copy(update={name: type(self).model_fields[name].default}) if getattr(self, name) else self

    def settled(self, name: str, model: Model) -> Self:
        """These options, with what they leave to the model filled in. A given length outranks a default one."""
        defaults = model.decoding
        longest = self.max_length or max(defaults.max_length, self.min_length + ROOM_TO_END if self.min_length else 0)
        longest = min(longest, model.longest_reply, LONGEST_REPLY)
        shortest = min(self.min_length or (1 if self.plain else defaults.min_length), longest)
        no_repeat = 0 if self.plain else defaults.no_repeat if self.no_repeat is None else self.no_repeat
        filled = {"model": name, "min_length": shortest, "max_length": longest, "no_repeat": no_repeat}
        return self.model_copy(update=filled)


def takes_options(annotate: Callable[[str], object]) -> Callable[[Function], Function]:
    """Show a function's `**options` as one keyword for each option, to a library that reads signatures."""

    def decorate(function: Function) -> Function:
        *own, _ = signature(function).parameters.values()
        added = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotate(name))
            for name in Options.model_fields
        ]
        first_keyword = sum(parameter.kind != Parameter.KEYWORD_ONLY for parameter in own)
        vars(function)["__signature__"] = Signature([*own[:first_keyword], *added, *own[first_keyword:]])
        function.__annotations__ |= {parameter.name: parameter.annotation for parameter in added}
        return function

    return decorate


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of a `takes_options` function that its caller did give."""
    return {name: value for name, value in options.items() if value is not None}
