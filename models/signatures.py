"""A network as functions of named tensors. The `keras` runtime calls them, and the compiler traces them.

Keys and values travel as `source_N`, `past_N` and `fresh_N`, where N counts keys and values in turn through the blocks.
"""

from collections.abc import Iterator
from itertools import chain

from keras import KerasTensor, ops

from .causal import CausalTransformer
from .config import BATCH_SIZES
from .layers import KeysValues, Tensor
from .transformer import Transformer

Network = Transformer | CausalTransformer
Named = dict[str, Tensor]


def read(network: Network, **inputs: Tensor) -> Named:
    """The keys and values of a prompt's tokens."""
    if isinstance(network, Transformer):
        return _named(network.encode(**inputs))
    return {name: tensor for name, tensor in decode(network, **inputs).items() if name != "probabilities"}


def decode(network: Network, *, tokens: Tensor, positions: Tensor, mask: Tensor, **cache: Tensor) -> Named:
    """Probabilities, and not their logarithms: the search needs those for a handful of tokens, and takes them."""

    def pairs(name: str) -> list[KeysValues]:
        return [(cache[f"{name}_{n}"], cache[f"{name}_{n + 1}"]) for n in range(0, network.shape.cache.tensors, 2)]

    if isinstance(network, CausalTransformer):
        logits, fresh = network.decode(tokens, positions, mask, pairs("past"))
        return {"probabilities": ops.softmax(logits), **_named(fresh)}
    source = pairs("source"), cache["source_mask"]
    logits, fresh, attention = network.decode(tokens, positions, mask, *source, pairs("past"))
    return {"probabilities": ops.softmax(logits), "attention": attention, **_named(fresh)}


def traced(network: Network) -> Iterator[tuple[str, tuple[Named, Named]]]:
    """Each graph's name, inputs and outputs. The number of requests is fixed, and every length is left open."""
    inputs = _inputs(network, 1)
    if isinstance(network, Transformer):
        inputs = {name: inputs[name] for name in ("tokens", "positions", "mask")}
    yield "read_1", (inputs, read(network, **inputs))
    for requests in BATCH_SIZES:
        inputs = _inputs(network, requests)
        yield f"decode_{requests}", (inputs, decode(network, **inputs))


def _inputs(network: Network, requests: int) -> Named:
    tensors, heads, head_width = network.shape.cache
    shapes: dict[str, tuple[int | None, ...]] = {"mask": (1, None, None)}
    shapes |= {f"past_{n}": (heads, None, head_width) for n in range(tensors)}
    if isinstance(network, Transformer):
        shapes |= {"source_mask": (1, 1, None)} | {f"source_{n}": shapes["past_0"] for n in range(tensors)}
    ids = {name: KerasTensor((requests, None), "int32") for name in ("tokens", "positions")}
    return ids | {name: KerasTensor((requests, *shape)) for name, shape in shapes.items()}


def _named(pairs: list[KeysValues]) -> Named:
    return {f"fresh_{n}": tensor for n, tensor in enumerate(chain.from_iterable(pairs))}
