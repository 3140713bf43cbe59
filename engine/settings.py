"""What an engine needs to know to start, whether in this process or in a worker."""

from pathlib import Path

import platformdirs
from pydantic import BaseModel, Field

from .runtimes import RuntimeName


class EngineSettings(BaseModel):
    model: str = "auto"
    runtime: RuntimeName = "litert"
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("beamchat", appauthor=False))
