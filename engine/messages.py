"""What goes into the engine and what comes out, in Python and as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from ..models.config import BATCH_SIZES
from ..models.errors import BeamchatError
from .options import Options
from .trace import Node

MAX_TURN_CHARACTERS = 100_000
MAX_TURNS = 1000
MAX_BATCH = BATCH_SIZES[-1]
MAX_BANS = 200
MAX_BAN_CHARACTERS = 100


@dataclass(frozen=True)
class Request:
    context: Sequence[str]  # oldest first; the last is the prompt
    options: Options = field(default_factory=Options)
    banned: Sequence[str] = ()  # phrases that the reply must not hold
    trace: bool = False  # whether the reply brings its beam tree

    def __post_init__(self) -> None:
        context = self.context
        if not (_are_strings(context) and context):
            raise BeamchatError("context must be a list of one or more strings, oldest first.")
        if len(context) > MAX_TURNS or max(map(len, context)) > MAX_TURN_CHARACTERS:
            raise BeamchatError(f"context takes at most {MAX_TURNS:,} turns of {MAX_TURN_CHARACTERS:,} characters.")
        if (
            not _are_strings(self.banned)
            or len(self.banned) > MAX_BANS
            or any(len(p) > MAX_BAN_CHARACTERS for p in self.banned)
        ):
            raise BeamchatError(
                f"banned must be a list of at most {MAX_BANS} strings of {MAX_BAN_CHARACTERS} characters."
            )

    @classmethod
    def of(cls, context: str | Sequence[str], options: Mapping[str, Any]) -> Self:
        return cls.from_json({**options, "context": [context] if isinstance(context, str) else context})

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        options = dict(fields)
        context, banned, trace = options.pop("context", None), options.pop("banned", ()), options.pop("trace", False)
        return cls(context, Options.parse(options), banned, trace is True)

    def to_json(self) -> dict[str, Any]:
        options = self.options.model_dump(exclude_defaults=True)
        extras = {name: value for name in ("banned", "trace") if (value := getattr(self, name))}
        return {"context": self.context, **extras, **options}


def _are_strings(values: object) -> bool:
    return isinstance(values, list | tuple) and all(isinstance(value, str) for value in values)


@dataclass(frozen=True)
class Candidate:
    text: str
    score: float


@dataclass(frozen=True)
class Reply:
    candidates: tuple[Candidate, ...]  # best first
    ms: float  # from when the engine began on this request to when it was done
    options: Options  # as used, with the model and its defaults filled in
    tree: tuple[Node, ...] = ()  # where the request asked for a trace

    @property
    def text(self) -> str:
        return self.candidates[0].text

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        candidates = tuple(Candidate(**candidate) for candidate in fields["candidates"])
        tree = tuple(Node(**node) for node in fields.get("tree", ()))
        return cls(candidates, fields["ms"], Options.parse(fields["options"]), tree)

    def to_json(self) -> dict[str, Any]:
        candidates = [vars(candidate).copy() for candidate in self.candidates]  # `asdict` is ten times slower
        tree = {"tree": [vars(node).copy() for node in self.tree]} if self.tree else {}
        return {
            "reply": self.text,
            "candidates": candidates,
            "ms": self.ms,
            "options": self.options.model_dump(),
        } | tree


Outcome = Reply | BeamchatError


def outcome_to_json(outcome: Outcome) -> dict[str, Any]:
    return {"error": str(outcome)} if isinstance(outcome, BeamchatError) else outcome.to_json()


def outcome_from_json(fields: Mapping[str, Any]) -> Outcome:
    return BeamchatError(fields["error"]) if "error" in fields else Reply.from_json(fields)
