"""The float32 reference. It runs eagerly, on a GPU where the Keras backend finds one."""

from collections.abc import Callable

from keras import ops

from ...models import networks, signatures
from ...models.catalog import Model
from ...models.resources import require_memory
from . import Function, Tensors


class KerasRuntime:
    def __init__(self, model: Model) -> None:
        require_memory(model.shape.parameters, bytes_each=4)
        self._network = networks.load(model)

    def bind(self, function: Function, inputs: Tensors, outputs: Tensors) -> Callable[[], None]:
        def run() -> None:
            tensors = {name: ops.convert_to_tensor(array) for name, array in inputs.items()}
            for name, tensor in getattr(signatures, function)(self._network, **tensors).items():
                outputs[name][...] = ops.convert_to_numpy(tensor)

        return run
