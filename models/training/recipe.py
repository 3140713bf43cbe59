"""Everything that decides what a training run makes, apart from its data."""

import tomllib
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveInt

from ..config import ModelConfig
from ..errors import BeamchatError, first_problem


class Stage(BaseModel):
    """A stretch of training. Its learning rate moves in a straight line between two values."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    steps: PositiveInt
    learning_rate: tuple[NonNegativeFloat, NonNegativeFloat]
    voice_share: float = Field(0, ge=0, le=1)
    dropout: float = Field(0, ge=0, lt=1)

    def rate_at(self, step: int) -> float:
        first, last = self.learning_rate
        return first + (last - first) * (step + 0.5) / self.steps


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: ModelConfig = ModelConfig()
    stages: list[Stage] = Field(min_length=1)
    batch: PositiveInt = 256
    weight_decay: NonNegativeFloat = 0.1
    precision: str = Field("mixed_bfloat16", pattern="^(mixed_bfloat16|float32)$")
    checkpoint_every: PositiveInt = 250
    seed: int = 0

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
        except (OSError, ValueError) as error:
            raise BeamchatError(f"Cannot use the recipe {path}: {first_problem(error)}") from error

    def without_voice(self) -> Self:
        """The same run on the corpora alone."""
        model = self.model.model_copy(update={"decoding": self.model.decoding.model_copy(update={"voice": False})})
        stages = [stage.model_copy(update={"voice_share": 0}) for stage in self.stages]
        return self.model_copy(update={"model": model, "stages": stages})
