"""What an engine needs to know to start, whether in this process or in a worker."""

from pathlib import Path
from typing import Annotated, Any, Self

import platformdirs
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from ..models.errors import BeamchatError
from .runtimes import RuntimeName


def _absolute(path: Path) -> Path:
    if any(character < " " for character in str(path)):
        raise ValueError("it holds a control character; in .env, write a Windows path without double quotes")
    return path.expanduser().absolute()


UserPath = Annotated[Path, AfterValidator(_absolute)]


class EngineSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str = "auto"
    runtime: RuntimeName = "litert"
    cache_dir: UserPath = Field(default_factory=lambda: platformdirs.user_cache_path("beamchat", appauthor=False))

    @classmethod
    def of(cls, model: str | Path, settings: dict[str, Any]) -> Self:
        try:
            return cls(model=str(model), **settings)
        except ValidationError as error:
            raise BeamchatError(" ".join(f"{each['loc'][0]}: {each['msg']}." for each in error.errors())) from None
