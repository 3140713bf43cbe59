"""A LiteRT model file under construction: graphs that share weights, which wait on disk."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

ALIGNMENT = 64


@dataclass(frozen=True)
class Stored:
    """A constant that is in the file. An int8 matrix has a scale for each row."""

    buffer: int
    shape: tuple[int, ...]
    dtype: str
    scales: NDArray[np.float32] | None = None


class ModelFile:
    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self._model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
        self._model.signatureDefs = []
        self._operations: dict[str, int] = {}

    def store(self, array: NDArray[Any], scales: NDArray[np.float32] | None = None) -> Stored:
        self._model.buffers.append(schema.BufferT(offset=self._scratch.tell(), size=array.nbytes))
        self._scratch.write(np.ascontiguousarray(array).data)
        self._scratch.write(bytes(ALIGNMENT + -array.nbytes % ALIGNMENT))  # XNNPACK reads a little past the end
        return Stored(len(self._model.buffers) - 1, array.shape, array.dtype.name, scales)

    def code_of(self, operation: str) -> int:
        if operation not in self._operations:
            code = getattr(schema.BuiltinOperator, operation)
            self._operations[operation] = len(self._operations)
            self._model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), builtinCode=code))
        return self._operations[operation]

    def add(self, name: str, graph: "Graph", inputs: Mapping[str, int], outputs: Mapping[str, int]) -> None:
        ends = [[schema.TensorMapT(*pair) for pair in named.items()] for named in (inputs, outputs)]
        self._model.signatureDefs.append(schema.SignatureDefT(*ends, name, len(self._model.subgraphs)))
        subgraph = schema.SubGraphT(graph.tensors, [*inputs.values()], [*outputs.values()], graph.operators, name)
        self._model.subgraphs.append(subgraph)

    def write(self, out: IO[bytes]) -> None:
        """The constants follow the graphs, and are found by their distance from the file's start."""
        start = len(self._packed()) + ALIGNMENT  # the first offset is 0 so far, which takes no room
        start += -start % ALIGNMENT
        for buffer in self._model.buffers[1:]:
            buffer.offset += start
        out.write(self._packed().ljust(start, b"\0"))
        self._scratch.seek(0)
        shutil.copyfileobj(self._scratch, out)

    def _packed(self) -> bytearray:
        builder = flatbuffers.Builder()
        builder.Finish(self._model.Pack(builder), file_identifier=b"TFL3")
        return bytearray(builder.Output())


class Graph:
    """One function's tensors and operations. A tensor goes by its index."""

    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self.tensors: list[schema.TensorT] = []
        self.operators: list[schema.OperatorT] = []

    def tensor(self, shape: Sequence[int | None], dtype: str = "float32", **fields: Any) -> int:
        if None in shape:
            fields["shapeSignature"] = [size or -1 for size in shape]
        kind = getattr(schema.TensorType, dtype.upper())
        self.tensors.append(schema.TensorT([size or 1 for size in shape], kind, **fields))
        return len(self.tensors) - 1

    def constant(self, stored: Stored) -> int:
        quantization = None
        if stored.scales is not None:
            zeros = np.zeros(len(stored.scales), np.int64)
            quantization = schema.QuantizationParametersT(scale=stored.scales, zeroPoint=zeros)
        return self.tensor(stored.shape, stored.dtype, buffer=stored.buffer, quantization=quantization)

    def run(self, operation: str, inputs: Sequence[int], outputs: Sequence[int], options: Any = None) -> None:
        kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T")) if options else 0
        self.operators.append(schema.OperatorT(self.file.code_of(operation), inputs, outputs, kind, options))
