"""What an engine needs to know to start, whether in this process or in a worker."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

import platformdirs
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from ..models.catalog import ENGLISH, outline
from ..models.errors import BeamchatError, first_problem
from .messages import Request
from .options import UNUSED
from .routing import route
from .runtimes import RuntimeName


def _absolute(path: Path) -> Path:
    if any(character < " " for character in str(path)):
        raise ValueError("it holds a control character; in .env, write a Windows path without double quotes")
    return path.expanduser().absolute()


UserPath = Annotated[Path, AfterValidator(_absolute)]


class EngineSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str = "auto"
    model_ja: str = "ja"
    model_other: str = ENGLISH
    runtime: RuntimeName = "litert"
    threads: PositiveInt | None = None
    cache_dir: UserPath = Field(default_factory=lambda: platformdirs.user_cache_path("beamchat", appauthor=False))

    @classmethod
    def of(cls, model: str | Path, settings: dict[str, Any]) -> Self:
        try:
            return cls(model=str(model), **settings)
        except ValidationError as error:
            raise BeamchatError(f"{first_problem(error)}.") from None

    @property
    def first_model(self) -> str:
        """The one that is loaded from the start, and stays."""
        return self.halves()[0]

    def halves(self, model: str | None = None) -> list[str]:
        """The models that may answer under a name: for `auto`, the Japanese one and then the other."""
        return [self.model_ja, self.model_other] if (model or self.model) == "auto" else [model or self.model]

    def routed(self, request: Request) -> Request:
        """The request as one model takes it. Under `auto`, each half ignores the options that only the other uses."""
        context, options, model = request.context, request.options, request.options.model or self.model
        if model == "auto":
            half, context = route(context)
            model = self.model_ja if half == "ja" else self.model_other
            if any(getattr(options, name) for name, _ in UNUSED.values()):
                with suppress(BeamchatError):  # loading the model will say what is wrong with it
                    options = options.meant_for(outline(model))
        return replace(request, context=context, options=options.model_copy(update={"model": model}))
