"""The float32 reference. It runs eagerly, on a GPU where the Keras backend finds one."""

from collections.abc import Callable
from functools import partial

import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from ...models import signatures
from ...models.folder import ModelFolder
from ...models.transformer import Tensor, Transformer
from . import Runtime, Tensors


def load(folder: ModelFolder) -> Runtime:
    network = Transformer.load(folder)

    def run(function: Callable[..., dict[str, Tensor]], **inputs: ArrayLike) -> Tensors:
        outputs = function(network, **{name: ops.convert_to_tensor(value) for name, value in inputs.items()})
        return {name: np.array(ops.convert_to_numpy(value)) for name, value in outputs.items()}

    return Runtime(partial(run, signatures.encode), partial(run, signatures.decode))
