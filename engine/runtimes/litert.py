"""The default runtime: LiteRT's int8 kernels. Processes share the weights, which are mapped from one file."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.environment import Environment
from ai_edge_litert.options import CpuOptions, Options
from ai_edge_litert.tensor_buffer import TensorBuffer

from . import Function, Tensors, allocate

GRAPHS, PACKED_WEIGHTS = "model.tflite", "weights.xnnpack"
STDERR = 2

_silencing = threading.Lock()


class LiteRuntime:
    def __init__(self, folder: Path, threads: int) -> None:
        """The first one to open a folder lays the weights out for this CPU."""
        options = Options(cpu_options=CpuOptions(threads, xnnpack_weight_cache_path=str(folder / PACKED_WEIGHTS)))
        with _silenced():
            self._model = CompiledModel.from_file(
                str(folder / GRAPHS), environment=_Library().environment, options=options
            )
        self._signatures = {
            name: (self._model.get_signature_index(name), ends["inputs"], ends["outputs"])
            for name, ends in self._model.get_signature_list().items()
        }
        self._shapes: dict[int, list[tuple[int, ...]]] = {}  # what each graph is sized for

    def bind(self, function: Function, inputs: Tensors, outputs: Tensors) -> Callable[[], None]:
        """LiteRT works in our memory only where an input is flat. The mask cannot be, so it is copied."""
        graph = f"{function}_{len(inputs['tokens'])}"
        index, input_names, output_names = self._signatures[graph]
        mask, mask_at = inputs["mask"], input_names.index("mask")
        shapes = [mask.shape if name == "mask" else (inputs[name].size,) for name in input_names]
        self._resize(index, shapes)
        taken = [TensorBuffer.create_from_host_memory(inputs[name]) for name in input_names]
        made = [TensorBuffer.create_from_host_memory(outputs[name]) for name in output_names]
        taken[mask_at] = self._model.create_input_buffer_by_name(graph, "mask")

        def run() -> None:
            self._resize(index, shapes)
            taken[mask_at].write(mask)
            self._model.run_by_index(index, taken, made)

        return run

    def _resize(self, index: int, shapes: list[tuple[int, ...]]) -> None:
        if (before := self._shapes.get(index)) is not shapes:
            for position, shape in enumerate(shapes):
                if not before or before[position] != shape:
                    self._model.resize_input_tensor(position, shape, index)
            self._shapes[index] = shapes


@cache
class _Library:
    """LiteRT prints a dozen lines as it starts and stops, and has no setting for that. Its errors are exceptions."""

    def __init__(self) -> None:
        self.environment = Environment.create()
        number = allocate(1, 1)
        TensorBuffer.create_from_host_memory(number).write(number)  # the first write starts another environment
        self._mute = partial(os.dup2, os.open(os.devnull, os.O_WRONLY), STDERR)

    def __del__(self) -> None:
        self._mute()  # the interpreter is being torn down, and has run its exit handlers


@contextmanager
def _silenced() -> Iterator[None]:
    with _silencing, Path(os.devnull).open("wb") as nowhere, os.fdopen(os.dup(STDERR), "wb") as stderr:
        os.dup2(nowhere.fileno(), STDERR)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), STDERR)
