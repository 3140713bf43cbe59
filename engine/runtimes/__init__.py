"""Ways to run a network. Each offers the functions of `models.signatures`, on NumPy arrays."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from ...models.folder import ModelFolder

Tensors = dict[str, NDArray[Any]]
RuntimeName = Literal["litert", "keras"]


class Runtime(NamedTuple):
    encode: Callable[..., Tensors]
    decode: Callable[..., Tensors]


def load_runtime(name: RuntimeName, folder: ModelFolder, cache_dir: Path) -> Runtime:
    # Imported on demand: Keras brings in TensorFlow, which a default worker must never pay for.
    if name == "keras":
        from . import keras

        return keras.load(folder)
    from . import litert

    return litert.load(folder, cache_dir)
