"""The decoder-only Transformer of the Llama, Qwen2 and Qwen3 families. Weights go by their Hugging Face names."""

from collections.abc import Callable

import keras
import numpy as np
from keras import layers, ops

from .families import CausalShape
from .layers import Embedding, KeysValues, Tensor, attend, dense, joined, norm, split_heads

Rotate = Callable[[Tensor], Tensor]


class Block(layers.Layer):
    def __init__(self, shape: CausalShape) -> None:
        super().__init__()
        self.shape = shape
        width, inner, epsilon = shape.hidden_size, shape.intermediate_size, shape.rms_norm_eps
        queries, keys = shape.heads * shape.head_width, shape.key_heads * shape.head_width
        biased = shape.attention_bias or shape.model_type == "qwen2"
        self.parts = {
            "input_layernorm": norm(width, epsilon),
            "self_attn.q_proj": dense(width, queries, bias=biased),
            "self_attn.k_proj": dense(width, keys, bias=biased),
            "self_attn.v_proj": dense(width, keys, bias=biased),
            "self_attn.o_proj": dense(queries, width, bias=biased and shape.model_type != "qwen2"),
            "post_attention_layernorm": norm(width, epsilon),
            "mlp.gate_proj": dense(width, inner, bias=shape.mlp_bias),
            "mlp.up_proj": dense(width, inner, bias=shape.mlp_bias),
            "mlp.down_proj": dense(inner, width, bias=shape.mlp_bias),
        }
        if shape.model_type == "qwen3":
            self.parts |= {f"self_attn.{name}_norm": norm(shape.head_width, epsilon) for name in "qk"}

    def read(self, x: Tensor, rotate: Rotate, mask: Tensor, past: KeysValues) -> tuple[Tensor, KeysValues]:
        normed = self.parts["input_layernorm"](x)
        queries = rotate(self._heads("q", normed, self.shape.heads))
        fresh = rotate(self._heads("k", normed, self.shape.key_heads)), self._heads("v", normed, self.shape.key_heads)
        mixed, _ = attend(queries, joined(past, fresh), mask)
        return x + self.parts["self_attn.o_proj"](mixed), fresh

    def feed(self, x: Tensor) -> Tensor:
        normed = self.parts["post_attention_layernorm"](x)
        gated = ops.silu(self.parts["mlp.gate_proj"](normed)) * self.parts["mlp.up_proj"](normed)
        return x + self.parts["mlp.down_proj"](gated)

    def _heads(self, name: str, x: Tensor, count: int) -> Tensor:
        heads = split_heads(self.parts[f"self_attn.{name}_proj"](x), count)
        head_norm = self.parts.get(f"self_attn.{name}_norm")
        return head_norm(heads) if head_norm else heads


class CausalTransformer(layers.Layer):
    def __init__(self, shape: CausalShape) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = Embedding(shape.vocabulary, shape.hidden_size)
        self.blocks = [Block(shape) for _ in range(shape.num_hidden_layers)]
        self.norm = norm(shape.hidden_size, shape.rms_norm_eps)
        self.head = None if shape.tie_word_embeddings else dense(shape.hidden_size, shape.vocabulary)

    def decode(
        self,
        tokens: Tensor,  # [batch, queries]
        positions: Tensor,  # [batch, queries]
        mask: Tensor,  # [batch, 1, queries, queries + past entries]
        past: list[KeysValues],
    ) -> tuple[Tensor, list[KeysValues]]:
        """The logits, and these tokens' keys and values."""
        x, rotate = self.embedding(tokens), self._rotation(positions)
        mask = ops.concatenate([mask] * (self.shape.heads // self.shape.key_heads), 2)
        fresh = []
        for block, earlier in zip(self.blocks, past, strict=True):
            x, keys_values = block.read(x, rotate, mask, earlier)
            x = block.feed(x)
            fresh.append(keys_values)
        x = self.norm(x)
        return self.head(x) if self.head else self.embedding(x, reverse=True), fresh

    def _rotation(self, positions: Tensor) -> Rotate:
        """Rotary positions. Negative frequencies give the sines of a head's first half their sign."""
        frequencies = self.shape.rope.frequencies(self.shape.head_width)
        places = ops.expand_dims(ops.expand_dims(ops.cast(positions, "float32"), 1), 3)
        angles = places * np.concatenate([-frequencies, frequencies])
        cosines, sines = ops.cos(angles), ops.sin(angles)
        return lambda x: x * cosines + ops.concatenate(ops.split(x, 2, 3)[::-1], 3) * sines

    def named_weights(self) -> dict[str, keras.Variable]:
        found = {"model.embed_tokens": self.embedding, "model.norm": self.norm, "lm_head": self.head}
        for index, block in enumerate(self.blocks):
            found |= {f"model.layers.{index}.{name}": part for name, part in block.parts.items()}
        return {
            f"{name}.{kind}": weight
            for name, layer in found.items()
            if layer
            for kind, weight in zip(("weight", "bias"), layer.weights, strict=False)
        }
