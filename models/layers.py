"""What both networks are made of. They also run on Keras's symbolic tensors, which is how the compiler reads them."""

from collections.abc import Callable
from typing import Any, TypeAlias

import keras
from keras import layers, ops

Tensor: TypeAlias = Any
KeysValues: TypeAlias = tuple[Tensor, Tensor]  # each [batch, key heads, entries, head width]


def dense(inputs: int, units: int, activation: str | None = None, *, bias: bool = False) -> layers.Dense:
    layer = layers.Dense(units, activation, use_bias=bias)
    layer.build((None, inputs))
    return layer


def norm(width: int, epsilon: float) -> layers.RMSNormalization:
    layer = layers.RMSNormalization(epsilon=epsilon)
    layer.build((None, width))
    return layer


class Embedding(layers.ReversibleEmbedding):
    """Checkpoints find a layer by the name of its class, so this one's must stay."""

    def __init__(self, rows: int, width: int) -> None:
        super().__init__(rows, width, embeddings_initializer=keras.initializers.RandomNormal(stddev=width**-0.5))
        self.build()


def reshape(x: Tensor, *shape: Any) -> Tensor:
    """LiteRT's fast kernels take a reshape with one open axis, and no more."""
    return ops.reshape(x, [-1 if size is None else size for size in shape])


def split_heads(x: Tensor, heads: int) -> Tensor:
    """From [batch, length, width] to [batch, heads, length, head width]."""
    batch, length, _ = ops.shape(x)
    return ops.swapaxes(reshape(x, batch, length, heads, x.shape[2] // heads), 1, 2)


def joined(past: KeysValues | None, fresh: KeysValues) -> KeysValues:
    """The fresh entries come first, so that unused room in `past` moves no entry and changes no sum."""
    return (ops.concatenate([fresh[0], past[0]], 2), ops.concatenate([fresh[1], past[1]], 2)) if past else fresh


def attend(queries: Tensor, memory: KeysValues, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Scaled dot-product attention, with the heads joined again; and its weights. `mask` is added to the scores.

    Heads that share keys are laid end to end, so `mask` must repeat its queries once for each head of such a group.
    """
    keys, values = memory
    batch, _, length, _ = ops.shape(queries)
    heads, head_width, key_heads = queries.shape[1], queries.shape[3], keys.shape[1]
    regroup: Callable[..., Tensor] = reshape if heads != key_heads else lambda x, *_: x
    queries = regroup(queries, batch, key_heads, None if length is None else length * heads // key_heads, head_width)
    weights = ops.softmax(ops.matmul(queries * head_width**-0.5, ops.swapaxes(keys, 2, 3)) + mask)
    mixed = regroup(ops.matmul(weights, values), batch, heads, length, head_width)
    return reshape(ops.swapaxes(mixed, 1, 2), batch, length, heads * head_width), weights
