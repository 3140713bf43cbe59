"""What goes into the engine and what comes out, in Python and as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from ..models.errors import BeamchatError
from .options import Options

MAX_TURN_CHARACTERS = 100_000
MAX_TURNS = 1000
MAX_BATCH = 16


@dataclass(frozen=True)
class Request:
    context: Sequence[str]  # oldest first; the last is the prompt
    options: Options = field(default_factory=Options)

    def __post_init__(self) -> None:
        context: object = self.context
        if not (isinstance(context, list | tuple) and context and all(isinstance(turn, str) for turn in context)):
            raise BeamchatError("context must be a list of one or more strings, oldest first.")
        if len(context) > MAX_TURNS or max(map(len, context)) > MAX_TURN_CHARACTERS:
            raise BeamchatError(f"context takes at most {MAX_TURNS:,} turns of {MAX_TURN_CHARACTERS:,} characters.")

    @classmethod
    def of(cls, context: str | Sequence[str], options: Mapping[str, Any]) -> Self:
        return cls([context] if isinstance(context, str) else context, Options.parse(options))

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        options = dict(fields)
        return cls(options.pop("context", None), Options.parse(options))

    def to_json(self) -> dict[str, Any]:
        return {"context": self.context, **self.options.model_dump(exclude_defaults=True)}


@dataclass(frozen=True)
class Candidate:
    text: str
    score: float


@dataclass(frozen=True)
class Reply:
    candidates: tuple[Candidate, ...]  # best first
    ms: float  # the engine's time for the batch that held this request
    options: Options  # as used, with the model and its defaults filled in

    @property
    def text(self) -> str:
        return self.candidates[0].text

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        candidates = tuple(Candidate(**candidate) for candidate in fields["candidates"])
        return cls(candidates, fields["ms"], Options.parse(fields["options"]))

    def to_json(self) -> dict[str, Any]:
        candidates = [asdict(candidate) for candidate in self.candidates]
        return {"reply": self.text, "candidates": candidates, "ms": self.ms, "options": self.options.model_dump()}


Outcome = Reply | BeamchatError


def outcome_to_json(outcome: Outcome) -> dict[str, Any]:
    return {"error": str(outcome)} if isinstance(outcome, BeamchatError) else outcome.to_json()


def outcome_from_json(fields: Mapping[str, Any]) -> Outcome:
    return BeamchatError(fields["error"]) if "error" in fields else Reply.from_json(fields)
