"""The encoder-decoder Transformer: pre-norm, no biases, learned positions, one embedding for input and output.

Training, scoring and cached decoding all go through `decode`. Its second axis holds a reply's positions in training
and a request's beams in the search; only the mask differs.
"""

from operator import attrgetter

import keras
import numpy as np
from keras import layers, ops
from safetensors.numpy import save

from .config import MASKED, Architecture
from .layers import Embedding, KeysValues, Tensor, attend, dense, joined, norm, split_heads

NORM_EPSILON = 1e-6


class Attention(layers.Layer):
    """Multi-head attention. Keys and values are made apart from their use, so that they can be cached."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query, self.key, self.value, self.out = (dense(shape.width, shape.width) for _ in range(4))

    def remember(self, x: Tensor) -> KeysValues:
        return split_heads(self.key(x), self.heads), split_heads(self.value(x), self.heads)

    def attend(self, x: Tensor, memory: KeysValues, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and the weights as [batch, heads, queries, entries]."""
        mixed, weights = attend(split_heads(self.query(x), self.heads), memory, ops.cast(mask, self.compute_dtype))
        return self.out(mixed), weights


class Block(layers.Layer):
    """Self-attention, then attention to the source where there is one, then a feed-forward step."""

    def __init__(self, shape: Architecture, dropout: float, *, reads_source: bool) -> None:
        super().__init__()
        self.self_norm, self.self_attention = norm(shape.width, NORM_EPSILON), Attention(shape)
        if reads_source:
            self.source_norm, self.source_attention = norm(shape.width, NORM_EPSILON), Attention(shape)
        self.feed_norm = norm(shape.width, NORM_EPSILON)
        self.up = dense(shape.width, shape.feed_forward, "relu")
        self.down = dense(shape.feed_forward, shape.width)
        self.dropout = layers.Dropout(dropout)
        self.parts = ["feed_norm", "up", "down"] + [
            f"{kind}_{part}"
            for kind in (("self", "source") if reads_source else ("self",))
            for part in ("norm", "attention.query", "attention.key", "attention.value", "attention.out")
        ]

    def read_self(self, x: Tensor, mask: Tensor, past: KeysValues | None = None) -> tuple[Tensor, KeysValues]:
        normed = self.self_norm(x)
        fresh = self.self_attention.remember(normed)
        update, _ = self.self_attention.attend(normed, joined(past, fresh), mask)
        return x + self.dropout(update), fresh

    def read_source(self, x: Tensor, source: KeysValues, mask: Tensor) -> tuple[Tensor, Tensor]:
        update, weights = self.source_attention.attend(self.source_norm(x), source, mask)
        return x + self.dropout(update), weights

    def feed(self, x: Tensor) -> Tensor:
        return x + self.dropout(self.down(self.up(self.feed_norm(x))))


class Transformer(keras.Model):
    def __init__(self, shape: Architecture, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = Embedding(shape.vocabulary, shape.width)
        self.source_positions = Embedding(shape.source_length, shape.width)
        self.target_positions = Embedding(shape.target_length, shape.width)
        self.encoder = [Block(shape, dropout, reads_source=False) for _ in range(shape.encoder_layers)]
        self.decoder = [Block(shape, dropout, reads_source=True) for _ in range(shape.decoder_layers)]
        self.encoder_norm, self.decoder_norm = norm(shape.width, NORM_EPSILON), norm(shape.width, NORM_EPSILON)
        self.built = True

    def encode(self, tokens: Tensor, positions: Tensor, mask: Tensor) -> list[KeysValues]:
        """Each decoder block's keys and values for `tokens`, [batch, length]."""
        x = self._embed(tokens, self.source_positions(positions))
        for block in self.encoder:
            x = block.feed(block.read_self(x, mask)[0])
        x = self.encoder_norm(x)
        return [block.source_attention.remember(x) for block in self.decoder]

    def decode(
        self,
        tokens: Tensor,  # [batch, queries]
        positions: Tensor,  # [batch, queries]
        mask: Tensor,  # [batch, 1, queries, queries + past entries]
        source: list[KeysValues],
        source_mask: Tensor,  # [batch, 1, queries or 1, source length]
        past: list[KeysValues] | None = None,
    ) -> tuple[Tensor, list[KeysValues], Tensor]:
        """The logits, these tokens' keys and values, and the last block's attention to the source."""
        x = self._embed(tokens, self.target_positions(positions))
        fresh = []
        for index, block in enumerate(self.decoder):
            x, keys_values = block.read_self(x, mask, past[index] if past else None)
            x, attention = block.read_source(x, source[index], source_mask)
            x = block.feed(x)
            fresh.append(keys_values)
        return self.embedding(self.decoder_norm(x), reverse=True), fresh, ops.mean(attention, axis=1)

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        """The plain forward pass over the rows that `packing.pack` makes: logits for each target's next token.

        Keras hands `training` on to the dropout layers, but only if this signature names it.
        """
        source, source_positions, source_owners = ops.unstack(inputs[0], 3, axis=1)
        target, positions, owners = ops.unstack(inputs[1], 3, axis=1)
        memory = self.encode(source, source_positions, _same_example(source_owners, source_owners))
        causal = ops.where(positions[:, None, :, None] < positions[:, None, None, :], MASKED, 0.0)
        mask = ops.minimum(causal, _same_example(owners, owners))
        return self.decode(target, positions, mask, memory, _same_example(owners, source_owners))[0]

    def _embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return (self.embedding(tokens) + positions) * self.shape.width**0.5

    def seed_dropout(self, seed: int) -> None:
        for index, block in enumerate([*self.encoder, *self.decoder]):
            if block.dropout.rate:
                block.dropout.seed_generator.state.assign([seed, index * 16])  # each use adds one to the second

    def named_weights(self) -> dict[str, keras.Variable]:
        """The weights under their attributes' names, such as `encoder.0.up`. Model folders store these names."""
        names = ["embedding", "source_positions", "target_positions", "encoder_norm", "decoder_norm"]
        found = {name: getattr(self, name) for name in names}
        for side, blocks in (("encoder", self.encoder), ("decoder", self.decoder)):
            for index, block in enumerate(blocks):
                found |= {f"{side}.{index}.{name}": attrgetter(name)(block) for name in block.parts}
        return {name: layer.weights[0] for name, layer in found.items()}

    def serialize(self) -> bytes:
        return save({name: weight.numpy().astype(np.float16) for name, weight in self.named_weights().items()})


def _same_example(queries: Tensor, entries: Tensor) -> Tensor:
    return ops.where(queries[:, None, :, None] == entries[:, None, None, :], 0.0, MASKED)
