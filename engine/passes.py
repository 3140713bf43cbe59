"""Single passes over a known run of tokens: reading a prompt, and scoring a reply."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..models.catalog import Model
from ..models.config import MASKED
from .arrays import CHUNK
from .batch import Opening
from .runtimes import Function, Runtime, allocate, numbered, round_up
from .scoring import TINY, Floats


class Passes:
    """Keys and values are [tensors, heads, entries, head width]."""

    def __init__(self, runtime: Runtime, model: Model) -> None:
        self._runtime, self._cache, self._vocabulary = runtime, model.shape.cache, model.shape.vocabulary
        self.nothing = self._entries(0)[:, 0]
        self._encoders: dict[int, tuple[dict[str, NDArray[Any]], Floats, Callable[[], None]]] = {}  # by padded length

    def encode(self, source: Sequence[int]) -> Floats:
        length = len(source)
        if (room := round_up(length, CHUNK)) not in self._encoders:
            inputs, fresh = self._ids([0] * room, 0) | {"mask": allocate(1, 1, room, room)}, self._entries(room)
            self._encoders[room] = inputs, fresh, self._runtime.bind("read", inputs, numbered("fresh", fresh))
        inputs, fresh, run = self._encoders[room]
        inputs["tokens"][0, :length], inputs["mask"][..., :length], inputs["mask"][..., length:] = source, 0, MASKED
        np.minimum(np.arange(room), length - 1, out=inputs["positions"][0])  # the table may end before the padding does
        run()
        return fresh[:, 0, :, :length].copy()

    def extend(self, past: Floats, tokens: Sequence[int]) -> Floats:
        """`past`, followed by the keys and values of `tokens`."""
        return np.concatenate([past, self._run("read", self._after(past, tokens), {})], axis=2)

    def log_likelihood(self, opening: Opening, reply: Sequence[int]) -> float:
        length, source = len(reply), opening.source.shape[2]
        inputs = self._after(opening.past, [opening.token, *reply[:-1]])
        outputs = {"probabilities": allocate(1, length, self._vocabulary)}
        if source:
            entries = self._entries(source)
            entries[:, 0] = opening.source
            inputs |= {"source_mask": allocate(1, 1, 1, source), **numbered("source", entries)}
            outputs["attention"] = allocate(1, length, source)
        self._run("decode", inputs, outputs)
        return float(np.log(outputs["probabilities"][0, range(length), reply].clip(TINY)).sum())

    def _after(self, past: Floats, tokens: Sequence[int]) -> dict[str, NDArray[Any]]:
        length, known = len(tokens), past.shape[2]
        entries = self._entries(known + 1)  # a hidden one more, since LiteRT takes no empty tensor
        entries[:, 0, :, :known] = past
        mask = allocate(1, 1, length, length + known + 1)
        mask[..., :length], mask[..., -1] = np.triu(np.full((length, length), MASKED), 1), MASKED
        return self._ids(tokens, known) | {"mask": mask, **numbered("past", entries)}

    def _ids(self, tokens: Sequence[int], first_position: int) -> dict[str, NDArray[Any]]:
        ids = allocate(2, 1, len(tokens), dtype=np.int32)
        ids[:, 0] = tokens, range(first_position, first_position + len(tokens))
        return {"tokens": ids[0], "positions": ids[1]}

    def _entries(self, count: int) -> Floats:
        tensors, heads, head_width = self._cache
        return allocate(tensors, 1, heads, count, head_width)

    def _run(self, function: Function, inputs: dict[str, NDArray[Any]], outputs: dict[str, NDArray[Any]]) -> Floats:
        fresh = self._entries(inputs["tokens"].shape[1])
        self._runtime.bind(function, inputs, outputs | numbered("fresh", fresh))()
        return fresh[:, 0]
