"""The network as two functions of named tensors. The `keras` runtime calls them, and the compiler exports them.

Keys and values travel as `source_N` and `past_N`, where N counts keys and values in turn through the decoder's blocks.
"""

from itertools import chain

from keras import ops

from .transformer import KeysValues, Tensor, Transformer


def encode(network: Transformer, *, tokens: Tensor, mask: Tensor) -> dict[str, Tensor]:
    return _named("source", network.encode(tokens, ops.arange(ops.shape(tokens)[1]), mask))


def decode(
    network: Transformer, *, tokens: Tensor, positions: Tensor, mask: Tensor, source_mask: Tensor, **cache: Tensor
) -> dict[str, Tensor]:
    def pairs(name: str) -> list[KeysValues]:
        return [(cache[f"{name}_{2 * n}"], cache[f"{name}_{2 * n + 1}"]) for n in range(len(network.decoder))]

    logits, fresh, attention = network.decode(tokens, positions, mask, pairs("source"), source_mask, pairs("past"))
    # Not their logarithms: the search needs those for a handful of tokens, and takes them itself.
    return {"probabilities": ops.softmax(logits), "attention": attention, **_named("past", fresh)}


def _named(name: str, pairs: list[KeysValues]) -> dict[str, Tensor]:
    return {f"{name}_{n}": tensor for n, tensor in enumerate(chain.from_iterable(pairs))}
