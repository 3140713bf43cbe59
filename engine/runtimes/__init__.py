"""Ways to run a network. Each offers the functions of `models.signatures`, on arrays that the caller owns."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from ...models.catalog import Model

Tensors = Mapping[str, NDArray[Any]]
Function = Literal["read", "decode"]
RuntimeName = Literal["litert", "keras"]

ALIGNMENT = 16  # elements of four bytes


class Runtime(Protocol):
    def bind(self, function: Function, inputs: Tensors, outputs: Tensors) -> Callable[[], None]:
        """A call that fills `outputs` from whatever `inputs` then hold. All must come from `allocate`."""


def allocate(count: int, *shape: int, dtype: type[np.float32 | np.int32] = np.float32) -> NDArray[Any]:
    """Zeros, [count, *shape]. Each of the `count` tensors is aligned and padded, so a runtime can use it in place."""
    size = math.prod(shape)
    stride = round_up(size, ALIGNMENT)
    memory = np.zeros(count * stride + 4 * ALIGNMENT, dtype)
    start = -memory.ctypes.data // 4 % ALIGNMENT
    return memory[start : start + count * stride].reshape(count, stride)[:, :size].reshape(count, *shape)


def numbered(name: str, tensors: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {f"{name}_{n}": tensor for n, tensor in enumerate(tensors)}


def round_up(number: int, multiple: int) -> int:
    return number + -number % multiple


def load_runtime(
    name: RuntimeName,
    model: Model,
    cache_dir: Path,
    threads: int = 1,
    before_compiling: Callable[[], None] = lambda: None,
) -> Runtime:
    # Imported on demand: Keras brings in TensorFlow, which a default worker must never pay for.
    if name == "keras":
        from .keras import KerasRuntime

        return KerasRuntime(model)
    from .compiled import compiled
    from .litert import LiteRuntime

    return LiteRuntime(compiled(model, cache_dir, before_compiling), threads)
