"""What a model folder's `config.json` holds."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt


class Architecture(BaseModel):
    """The shape of an encoder-decoder network."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    vocabulary: PositiveInt = 8000
    width: PositiveInt = 256
    heads: PositiveInt = 4
    feed_forward: PositiveInt = 1024
    encoder_layers: PositiveInt = 3
    decoder_layers: PositiveInt = 3
    source_length: PositiveInt = 80
    target_length: PositiveInt = 256


class Decoding(BaseModel):
    """How a model likes to be decoded. The first three are defaults for the options of the same names."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    min_length: int = 1
    max_length: int = 48
    no_repeat: int = 3
    voice: bool = False


class ModelConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    architecture: Architecture = Architecture()
    context_turns: PositiveInt = 3
    decoding: Decoding = Decoding()
