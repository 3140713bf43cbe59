"""What a model folder's `config.json` holds."""

from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

LONGEST_REPLY = 256  # tokens
LONGEST_BLOCKED = 8  # the n of n-gram blocking
BATCH_SIZES = (1, 2, 3, 4, 6, 8, 12, 16)  # requests; each has a graph, and other numbers are padded to the next
MASKED = -1e9


class CacheShape(NamedTuple):
    """What a network keeps of each token that it has read."""

    tensors: int  # keys and values, for each block
    heads: int
    head_width: int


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
    target_length: PositiveInt = LONGEST_REPLY

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self

    @property
    def parameters(self) -> int:
        attentions, blocks = self.encoder_layers + 2 * self.decoder_layers, self.encoder_layers + self.decoder_layers
        return self.width * (self.vocabulary + 4 * self.width * attentions + 2 * self.feed_forward * blocks)

    @property
    def cache(self) -> CacheShape:
        return CacheShape(2 * self.decoder_layers, self.heads, self.width // self.heads)


class Decoding(BaseModel):
    """How a model likes to be decoded. The first three are defaults for the options of the same names."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    min_length: int = Field(1, ge=1, le=LONGEST_REPLY)
    max_length: int = Field(48, ge=1, le=LONGEST_REPLY)
    no_repeat: int = Field(3, ge=0, le=LONGEST_BLOCKED)
    voice: bool = False
    least_confidence: float = Field(0, ge=0, le=1)  # of a reply's last sentence, or it is dropped
    always_keep: tuple[str, ...] = ()  # but never one that holds any of these words

    def must_keep(self, text: str) -> bool:
        return any(word in text for word in self.always_keep)


class ModelConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    architecture: Architecture = Architecture()
    context_turns: PositiveInt = 3
    decoding: Decoding = Decoding()
