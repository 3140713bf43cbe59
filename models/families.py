"""The part of a Hugging Face `config.json` that describes a Llama, Qwen2 or Qwen3 network."""

import math
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from .config import CacheShape

Family = Literal["llama", "qwen2", "qwen3"]


class Rope(BaseModel):
    model_config = ConfigDict(frozen=True)

    rope_type: Literal["default", "llama3"] = Field("default", validation_alias=AliasChoices("rope_type", "type"))
    rope_theta: PositiveFloat = 10_000
    factor: PositiveFloat = 1
    low_freq_factor: PositiveFloat = 1
    high_freq_factor: PositiveFloat = 4
    original_max_position_embeddings: PositiveInt = 8192

    def frequencies(self, head_width: int) -> NDArray[np.float32]:
        frequencies = self.rope_theta ** -(np.arange(0, head_width, 2) / head_width)
        if self.rope_type == "llama3":  # slow waves are stretched by `factor`, fast ones not at all
            turns = frequencies * self.original_max_position_embeddings / (2 * math.pi)
            frequencies *= np.interp(turns, (self.low_freq_factor, self.high_freq_factor), (1 / self.factor, 1))
        return frequencies.astype(np.float32)


class CausalShape(BaseModel):
    """A field with one allowed value stands for a variant that we do not run."""

    model_config = ConfigDict(frozen=True)

    model_type: Family
    vocabulary: PositiveInt = Field(validation_alias="vocab_size")
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: int = Field(ge=1, le=256)
    heads: PositiveInt = Field(validation_alias="num_attention_heads")
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    max_position_embeddings: PositiveInt = 2048
    rms_norm_eps: PositiveFloat = 1e-6
    tie_word_embeddings: bool = False
    attention_bias: bool = False
    mlp_bias: bool = False
    rope: Rope
    hidden_act: Literal["silu"] = "silu"
    use_sliding_window: Literal[False] = False
    quantization_config: None = None

    @model_validator(mode="before")
    @classmethod
    def _gather_rope(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """transformers 5 writes `rope_parameters`, and earlier versions `rope_theta` and `rope_scaling`."""
        theta = {"rope_theta": fields["rope_theta"]} if "rope_theta" in fields else {}
        rope = fields.get("rope_scaling") or fields.get("rope_parameters") or {}
        return fields | {"rope": theta | rope if isinstance(rope, dict) else rope}

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.heads % self.key_heads or self.head_width % 2:
            raise ValueError("the numbers and widths of its heads do not fit together")
        return self

    @property
    def key_heads(self) -> int:
        return self.num_key_value_heads or self.heads

    @property
    def head_width(self) -> int:
        return self.head_dim or (128 if self.model_type == "qwen3" else self.hidden_size // self.heads)

    @property
    def parameters(self) -> int:
        block = 2 * (self.heads + self.key_heads) * self.head_width + 3 * self.intermediate_size
        return self.hidden_size * (self.num_hidden_layers * block + self.vocabulary * (2 - self.tie_word_embeddings))

    @property
    def cache(self) -> CacheShape:
        return CacheShape(2 * self.num_hidden_layers, self.key_heads, self.head_width)
