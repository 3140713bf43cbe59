"""One of our own models on disk: its configuration, tokenizer and weights."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .config import Architecture, Decoding, ModelConfig
from .errors import BeamchatError, first_problem
from .files import replacing
from .tokenizer import Tokenizer

BUNDLED = Path(__file__).with_name("ja")
CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.model", "weights.safetensors"


@dataclass(frozen=True)
class ModelFolder:
    path: Path

    @property
    def missing(self) -> str | None:
        """The first file that the folder lacks."""
        return next((name for name in (CONFIG, TOKENIZER, WEIGHTS) if not (self.path / name).is_file()), None)

    @cached_property
    def config(self) -> ModelConfig:
        try:
            return ModelConfig.model_validate_json((self.path / CONFIG).read_text("utf-8-sig"))
        except ValueError as error:
            cause = first_problem(error)
            raise BeamchatError(f"{self.path / CONFIG} is damaged, or from a newer beamchat: {cause}") from error

    @property
    def shape(self) -> Architecture:
        return self.config.architecture

    @property
    def decoding(self) -> Decoding:
        return self.config.decoding

    @property
    def longest_reply(self) -> int:
        return self.shape.target_length

    def check(self) -> None:
        """Refuse a damaged configuration or tokenizer, before time is spent on the weights."""
        _ = self.tokenizer

    @cached_property
    def tokenizer(self) -> Tokenizer:
        try:
            tokenizer = Tokenizer((self.path / TOKENIZER).read_bytes())
            if len(tokenizer) == self.shape.vocabulary:
                return tokenizer
        except RuntimeError:
            pass
        raise BeamchatError(f"{self.path / TOKENIZER} is damaged, or belongs to another model.")

    @property
    def weight_files(self) -> list[Path]:
        return [self.path / WEIGHTS]

    def write(self, config: ModelConfig, tokenizer: Tokenizer, weights: bytes) -> None:
        files = {CONFIG: f"{config.model_dump_json(indent=2)}\n".encode(), TOKENIZER: tokenizer.serialized}
        for name, content in (files | {WEIGHTS: weights}).items():
            with replacing(self.path / name) as draft:
                draft.write_bytes(content)
