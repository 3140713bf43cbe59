"""The least time that a cell's int8 matrix products could take in LiteRT's kernels, with all else for free."""

import io
import time
from functools import cache

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from beamchat.models.catalog import Model
from beamchat.models.compiler.flatbuffer import Graph, ModelFile
from beamchat.models.folder import ModelFolder

WIDTH = 1024


@cache
def best_rate(rows: int, weights: int, threads: int) -> float:
    """Weights a second that one bare product gets through, at its best in two seconds."""
    file, shape = ModelFile(io.BytesIO()), (weights // WIDTH, WIDTH)
    graph = Graph(file)
    kernel = graph.constant(file.store(np.ones(shape, np.int8), np.ones(shape[0], np.float32)))
    x, y = graph.tensor((rows, WIDTH)), graph.tensor((rows, shape[0]))
    graph.run("FULLY_CONNECTED", [x, kernel, -1], [y], schema.FullyConnectedOptionsT(asymmetricQuantizeInputs=True))
    file.add("product", graph, {"x": x}, {"y": y})
    file.write(content := io.BytesIO())
    interpreter = Interpreter(model_content=content.getvalue(), num_threads=threads)
    interpreter.allocate_tensors()
    times = []
    while sum(times) < 2:
        began = time.perf_counter()
        interpreter.invoke()
        times.append(time.perf_counter() - began)
    return weights / min(times)


def limit(model: Model, cores: int, requests: int, size: int, steps: int, prompt_tokens: int) -> dict:
    """Each pass must read its weights, and multiply by each once a row. The slower of the two bounds it."""
    shape = model.shape
    if isinstance(model, ModelFolder):
        step = shape.width * (shape.vocabulary + shape.decoder_layers * (6 * shape.width + 2 * shape.feed_forward))
        reading = shape.parameters - step
    else:
        step, reading = shape.parameters, shape.parameters - shape.vocabulary * shape.hidden_size
    products, bandwidth = cores * 240 * best_rate(240, 2**19, 1), best_rate(1, step, cores)
    passes = [(reading, prompt_tokens), (step, requests), *[(step, requests * size)] * (steps - 1)]
    seconds = sum(weights * max(1 / bandwidth, rows / products) for weights, rows in passes)
    bound = "memory" if 1 / bandwidth > requests * size / products else "arithmetic"
    return {"ms": 1000 * seconds, "bound": bound, "GOPS": 2 * products / 1e9, "GB/s": bandwidth / 1e9}
