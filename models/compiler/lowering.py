"""Rewrites the operations that Keras recorded on symbolic tensors as LiteRT's."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import keras
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from keras import KerasTensor
from numpy.typing import NDArray

from .flatbuffer import Graph, ModelFile, Stored

Read = Callable[[keras.Variable], NDArray[np.float32]]
Shape = Sequence[int | None]

NO_TENSOR = -1
LARGE_TABLE = 2**22  # numbers; such a table is worth halving, though LiteRT is slow to widen float16
SAME_IN_BOTH = {"Add": "ADD", "Multiply": "MUL", "Sin": "SIN", "Cos": "COS"}


class Constants:
    """Stores each constant once, whichever graphs use it."""

    def __init__(self, file: ModelFile, read: Read) -> None:
        self._file, self._read = file, read
        self._weights: dict[tuple[int, str], Stored] = {}
        self._literal = cache(lambda data, dtype, shape: file.store(np.frombuffer(data, dtype).reshape(shape)))

    def literal(self, value: Any, dtype: str) -> Stored:
        array = np.asarray(value, dtype)
        return self._literal(array.tobytes(), dtype, array.shape)

    def weight(self, variable: keras.Variable, dtype: str, *, transposed: bool = False) -> Stored:
        if (key := (id(variable), dtype)) not in self._weights:
            values = self._read(variable).T if transposed else self._read(variable)
            self._weights[key] = self._file.store(*quantize(values) if dtype == "int8" else (values.astype(dtype),))
        return self._weights[key]


def quantize(matrix: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Whole numbers, and a scale for each row. It works in `matrix`, which can be most of the memory in use."""
    scales = np.maximum(matrix.max(axis=1), -matrix.min(axis=1)).clip(1e-12) / np.float32(127)
    matrix /= scales[:, None]
    return np.rint(matrix, out=matrix).astype(np.int8), scales


class Lowering:
    def __init__(self, file: ModelFile, constants: Constants) -> None:
        self._file, self._constants, self._graph = file, constants, Graph(file)
        self._indices: dict[int, int] = {}  # by the id of a Keras tensor
        self._flat: dict[int, int] = {}  # likewise, for inputs that are yet to get their shape

    def add(self, name: str, inputs: Mapping[str, KerasTensor], outputs: Mapping[str, KerasTensor]) -> None:
        """Add the function from `inputs` to `outputs` to the file, without whatever they do not need."""
        entrances = {key: self._enter(x) for key, x in inputs.items()}
        for node in _in_order(list(outputs.values())):
            made = self._lower(node.operation, node.outputs, *node.arguments.args, **node.arguments.kwargs)
            self._indices.update(zip(map(id, node.outputs), made if isinstance(made, list) else [made], strict=True))
        self._file.add(name, self._graph, entrances, {key: self._of(x) for key, x in outputs.items()})

    def _enter(self, x: KerasTensor) -> int:
        """An input arrives flat where its shape follows from its size: only then can it stay in the caller's memory."""
        flat = x.shape.count(None) == 1
        entrance = self._graph.tensor([None] if flat else x.shape, x.dtype)
        (self._flat if flat else self._indices)[id(x)] = entrance
        return entrance

    def _reshape(self, x: Any, shape: Shape, dtype: str = "float32") -> int:
        return self._emit("RESHAPE", [x, self._ints([size or -1 for size in shape])], shape, dtype=dtype)

    def _lower(self, op: Any, outputs: list[KerasTensor], x: Any, *rest: Any, **keywords: Any) -> int | list[int]:
        shape, emit, ints = outputs[0].shape, self._emit, self._ints
        match type(op).__name__:
            case kind if kind in SAME_IN_BOTH:
                return emit(SAME_IN_BOTH[kind], [x, *rest], shape)
            case "Dense":
                kernel = self._constants.weight(op.kernel, "int8", transposed=True)
                bias = self._constants.weight(op.bias, "float32") if op.use_bias else None
                return self._project(x, kernel, bias, shape, op.activation.__name__)
            case "Embedding" if keywords.get("reverse"):
                return self._project(x, self._constants.weight(op.embeddings, "int8"), None, shape)
            case "Embedding" if math.prod(op.embeddings.shape) > LARGE_TABLE:
                table = self._constants.weight(op.embeddings, "float16")
                return emit("CAST", [emit("GATHER", [table, x], shape, schema.GatherOptionsT(), "float16")], shape)
            case "Embedding":
                table = self._constants.weight(op.embeddings, "float32")
                return emit("GATHER", [table, x], shape, schema.GatherOptionsT())
            case "RMSNormalization":
                return self._normalize(x, op.epsilon, self._constants.weight(op.scale, "float32"))
            case "Matmul":
                return emit("BATCH_MATMUL", [x, *rest], shape, schema.BatchMatMulOptionsT())
            case "Softmax":
                return emit("SOFTMAX", [x], shape, schema.SoftmaxOptionsT(beta=1))
            case "Silu":
                return emit("MUL", [x, emit("LOGISTIC", [x], shape)], shape)
            case "Mean":
                return emit("MEAN", [x, ints(op.axis)], shape, schema.ReducerOptionsT(op.keepdims))
            case "Reshape" | "ExpandDims" if shape.count(None) < 2:
                return self._reshape(x, shape)
            case "Swapaxes":
                order = list(range(len(shape)))
                order[op.axis1], order[op.axis2] = op.axis2, op.axis1
                return emit("TRANSPOSE", [x, ints(order)], shape)
            case "Concatenate" if len(x) == 1:
                return self._of(x[0])
            case "Concatenate":
                return emit("CONCATENATION", x, shape, schema.ConcatenationOptionsT(op.axis))
            case "Split":
                parts = [self._graph.tensor(part.shape) for part in outputs]
                self._graph.run("SPLIT", [ints(op.axis), self._of(x)], parts, schema.SplitOptionsT(len(parts)))
                return parts
            case "Cast" if x.dtype != op.dtype:
                return emit("CAST", [x], shape, dtype=op.dtype)
            case "Cast" | "Dropout":
                return self._of(x)
        raise NotImplementedError(f"The compiler has no rule for {op}, with the shape {shape}.")

    def _project(self, x: Any, kernel: Stored, bias: Stored | None, shape: Shape, activation: str = "linear") -> int:
        """int8 weights. The runtime quantises each token's input as it comes."""
        fused = {"linear": schema.ActivationFunctionType.NONE, "relu": schema.ActivationFunctionType.RELU}[activation]
        options = schema.FullyConnectedOptionsT(fused, keepNumDims=True, asymmetricQuantizeInputs=True)
        return self._emit("FULLY_CONNECTED", [x, kernel, bias or NO_TENSOR], shape, options)

    def _normalize(self, x: KerasTensor, epsilon: float, scale: Stored) -> int:
        emit, column = self._emit, (*x.shape[:-1], 1)
        squares = emit("SQUARE", [x], x.shape)
        mean = emit("MEAN", [squares, self._ints([x.ndim - 1])], column, schema.ReducerOptionsT(keepDims=True))
        factor = emit("RSQRT", [emit("ADD", [mean, epsilon], column)], column)
        return emit("MUL", [emit("MUL", [x, factor], x.shape), scale], x.shape)

    def _emit(self, name: str, inputs: Sequence[Any], shape: Shape, options: Any = None, dtype: str = "float32") -> int:
        output = self._graph.tensor(shape, dtype)
        options = options or {"ADD": schema.AddOptionsT(), "MUL": schema.MulOptionsT()}.get(name)
        self._graph.run(name, [self._of(value) for value in inputs], [output], options)
        return output

    def _ints(self, values: int | Sequence[int]) -> int:
        return self._of(self._constants.literal(values, "int32"))

    def _of(self, value: Any) -> int:
        """The index of an operand: a Keras tensor, a constant, or an index already."""
        if isinstance(value, KerasTensor):
            if id(value) in self._flat:  # only now, since that is a copy, which should still be in the CPU's cache
                self._indices[id(value)] = self._reshape(self._flat.pop(id(value)), value.shape, value.dtype)
            return self._indices[id(value)]
        if isinstance(value, int):
            return value
        return self._graph.constant(value if isinstance(value, Stored) else self._constants.literal(value, "float32"))


def _in_order(outputs: list[KerasTensor]) -> Iterator[Any]:
    """The recorded calls that lead to `outputs`, each after those that it needs."""
    seen: set[int] = set()
    stack = [(_maker(x), False) for x in outputs]
    while stack:
        node, ready = stack.pop()
        if ready:
            yield node
        elif node and id(node) not in seen:
            seen.add(id(node))
            stack += [(node, True), *((_maker(x), False) for x in reversed(node.input_tensors))]


def _maker(x: KerasTensor) -> Any:
    operation, call, _ = getattr(x, "_keras_history", (None, 0, 0))
    return operation and operation._inbound_nodes[call]
