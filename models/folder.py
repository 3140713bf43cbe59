"""A model on disk: its configuration, tokenizer and weights."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from .config import ModelConfig
from .errors import BeamchatError
from .files import replacing
from .tokenizer import Tokenizer

BUNDLED = Path(__file__).with_name("ja")
CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.model", "weights.safetensors"


def canonical_name(name: str) -> str:
    return "ja" if name == "auto" else name


@dataclass(frozen=True)
class ModelFolder:
    path: Path

    @classmethod
    def named(cls, name: str) -> Self:
        """The model that a user's name for it means: `auto`, `ja`, or a folder."""
        try:
            path = BUNDLED if canonical_name(name) == "ja" else Path(name).expanduser().resolve()
            missing = [file for file in (CONFIG, TOKENIZER, WEIGHTS) if not (path / file).is_file()]
            if not missing:
                return cls(path)
            cause = f"{path} has no {missing[0]}"
        except (OSError, RuntimeError, ValueError):
            cause = "that is no folder's name"
        raise BeamchatError(
            f"Unknown model {name!r:.200}: {cause}. Give auto, ja, or a folder that `beamchat train` wrote."
        )

    @cached_property
    def config(self) -> ModelConfig:
        try:
            return ModelConfig.model_validate_json((self.path / CONFIG).read_text("utf-8-sig"))
        except ValueError as error:
            raise BeamchatError(f"{self.path / CONFIG} is damaged, or from a newer beamchat: {error}") from error

    @cached_property
    def tokenizer(self) -> Tokenizer:
        try:
            tokenizer = Tokenizer((self.path / TOKENIZER).read_bytes())
            if len(tokenizer) == self.config.architecture.vocabulary:
                return tokenizer
        except RuntimeError:
            pass
        raise BeamchatError(f"{self.path / TOKENIZER} is damaged, or belongs to another model.")

    @property
    def weights(self) -> Path:
        return self.path / WEIGHTS

    def digest(self) -> str:
        """Changes whenever the network that this folder describes does."""
        with self.weights.open("rb") as weights:
            digest = hashlib.file_digest(weights, "sha256")
        digest.update(self.config.architecture.model_dump_json().encode())
        return digest.hexdigest()

    def write(self, config: ModelConfig, tokenizer: Tokenizer, weights: bytes) -> None:
        files = {CONFIG: f"{config.model_dump_json(indent=2)}\n".encode(), TOKENIZER: tokenizer.serialized}
        for name, content in (files | {WEIGHTS: weights}).items():
            with replacing(self.path / name) as draft:
                draft.write_bytes(content)
