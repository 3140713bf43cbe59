"""The one record of search options. The command line, `/beam` and the store all derive from it."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ..models.errors import BeamchatError

Scoring = Literal["gnmt", "stepwise"]


class Options(BaseModel):
    """How to search. `None` leaves a value to the model."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    size: int = Field(4, ge=1, le=16, description="How many replies the search keeps in play; 1 is greedy")
    alpha: float = Field(0.6, ge=0, le=2, description="Length penalty; higher favours longer replies")
    scoring: Scoring = Field("gnmt", description="The rule that scores a reply")
    coverage: float = Field(0.0, ge=0, le=1, description="Reward for attending to the whole prompt, under gnmt")
    min_length: int | None = Field(None, ge=1, le=256, description="Fewest tokens in a reply")
    max_length: int | None = Field(None, ge=1, le=256, description="Most tokens in a reply")
    no_repeat: int | None = Field(None, ge=0, le=8, description="Never repeat this many tokens in a row; 0 allows it")
    plain: bool = Field(False, description="Bare beam search: no reranking, control tokens or blocking")
    model: str | None = Field(None, min_length=1, description="Which model replies")

    @field_validator("size", "alpha", "coverage", "min_length", "max_length", "no_repeat", mode="before")
    @classmethod
    def _is_no_boolean(cls, value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("expected a number")
        return value

    def model_post_init(self, _context: object) -> None:
        if self.min_length and self.max_length and self.min_length > self.max_length:
            raise BeamchatError(f"min_length ({self.min_length}) must not exceed max_length ({self.max_length}).")

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Check what a person gave. The error names the option and the values that it takes."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            names = [str(problem["loc"][0]) for problem in error.errors()]
            raise BeamchatError(" ".join(cls._complaint(name, values.get(name)) for name in names)) from None

    @classmethod
    def allowed(cls, name: str) -> str:
        """The values that an option takes, in words."""
        schema = cls.model_json_schema()["properties"][name]
        schema = schema.get("anyOf", [schema])[0]
        if "minimum" in schema:
            kind = "a whole number" if schema["type"] == "integer" else "a number"
            return f"{kind} from {schema['minimum']} to {schema['maximum']}"
        return "true or false" if schema["type"] == "boolean" else " or ".join(schema.get("enum", ["a name"]))

    @classmethod
    def _complaint(cls, name: str, value: object) -> str:
        if name not in cls.model_fields:
            return f"There is no option {name!r:.40}. The options are {', '.join(cls.model_fields)}."
        return f"{name} must be {cls.allowed(name)}, not {value!r:.40}."
