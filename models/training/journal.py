"""`training.json`: where a model's data came from, and how far its training has got."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from ..errors import BeamchatError
from ..files import replacing

JOURNAL, CHECKPOINT = "training.json", "checkpoint.weights.h5"


class Journal(BaseModel):
    format: Literal[1] = 1
    started_from: str = "scratch"
    sources: list[dict[str, str | int]] = []
    step: int | None = None  # in the recipe; a time budget can skip some
    seconds: float = 0
    budget: float | None = None  # seconds
    best: float | None = None  # bits a character, of the weights that the folder holds
    losses: list[float] = []  # nats a token, for each step that was taken

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        try:
            return cls.model_validate_json((folder / JOURNAL).read_bytes())
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise BeamchatError(f"{folder / JOURNAL} is damaged, or from a newer beamchat.") from error

    def write(self, folder: Path) -> None:
        with replacing(folder / JOURNAL) as draft:
            draft.write_text(self.model_dump_json() + "\n", "utf-8")
