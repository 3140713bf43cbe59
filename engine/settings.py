"""What an engine needs to know to start, whether in this process or in a worker."""

from pathlib import Path
from typing import Annotated

import platformdirs
from pydantic import AfterValidator, BaseModel, Field

from .runtimes import RuntimeName

UserPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class EngineSettings(BaseModel):
    model: str = "auto"
    runtime: RuntimeName = "litert"
    cache_dir: UserPath = Field(default_factory=lambda: platformdirs.user_cache_path("beamchat", appauthor=False))
