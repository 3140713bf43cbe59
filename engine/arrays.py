"""The arrays that a batch's step reads and writes, and the memory under them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..models.catalog import Model
from ..models.config import BATCH_SIZES, MASKED
from .runtimes import Runtime, allocate, numbered, round_up
from .scoring import Floats

CHUNK = 16  # attention pays for all the room, and the runtime for each new shape, so room grows in small steps
PADDED = [next(size for size in BATCH_SIZES if size >= requests) for requests in range(BATCH_SIZES[-1] + 1)]


class Room(NamedTuple):
    requests: int = 0
    beams: int = 0
    entries: int = 0
    source: int = 0

    def rounded(self) -> "Room":
        entries = round_up(self.beams + self.entries, CHUNK) - self.beams  # a step attends to its fresh entries too
        return Room(1 << (self.requests - 1).bit_length(), self.beams, entries, round_up(self.source, CHUNK))


class Memory:
    """Blocks that every room shares, since fresh pages cost more than a step does. A block only grows."""

    def __init__(self) -> None:
        self._blocks: dict[str, Floats] = {}

    @property
    def bytes(self) -> int:
        return sum(block.nbytes for block in self._blocks.values())

    def tensors(self, name: str, count: int, *shape: int) -> Floats:
        size = math.prod(shape)
        if name not in self._blocks or self._blocks[name].shape[1] < size:
            self._blocks[name] = allocate(count, size)
        return self._blocks[name][:, :size].reshape(count, *shape)


class Arrays:
    """One room's view of the memory."""

    def __init__(self, runtime: Runtime, model: Model, memory: Memory, room: Room) -> None:
        (tensors, heads, head_width), (rows, beams, entries, source) = model.shape.cache, room
        self.room, self._runtime = room, runtime
        self._calls: dict[int, Callable[[], None]] = {}  # by the number of rows
        self.ids = allocate(2, rows * beams, dtype=np.int32)  # tokens and positions
        self.past, self.source, self.fresh = (
            memory.tensors(name, tensors, rows, heads, length, head_width)
            for name, length in (("past", entries), ("source", source), ("fresh", beams))
        )
        (self.probabilities,) = memory.tensors("probabilities", 1, rows, beams, model.shape.vocabulary)
        (self.attention,) = allocate(1, rows, beams, source)
        (self.mask,) = allocate(1, rows, 1, beams, beams + entries)
        (self.source_mask,) = allocate(1, rows, 1, 1, source)
        self.row_numbers, self.beam_numbers = np.arange(rows)[:, None], np.arange(beams)
        self.mask[:] = MASKED
        self.mask[:, 0, self.beam_numbers, self.beam_numbers] = 0  # each beam sees its own new entry
        self.seen = self.mask[:, 0, :, beams:]  # [requests, beams, entries]
        self.seen_by_beam = self.mask.reshape(rows * beams, beams + entries)[:, beams:]
        self.fresh_by_beam = self.fresh.transpose(1, 3, 0, 2, 4)
        self.kept = self.past.swapaxes(0, 1), self.source.swapaxes(0, 1), self.seen, self.source_mask  # by request

    def take_over(self, old: "Arrays", requests: int) -> None:
        """A tensor at a time: the two may overlap, and then NumPy goes by way of a copy."""
        self.seen[:], self.source_mask[:] = MASKED, MASKED
        for before, after in zip(old._tensors(), self._tensors(), strict=True):
            shared = slice(requests), *map(slice, map(min, before.shape[1:], after.shape[1:]))
            after[shared] = before[shared]

    def decode(self, requests: int) -> None:
        rows = PADDED[requests]
        if rows not in self._calls:
            self._calls[rows] = self._bind(rows)
        self._calls[rows]()

    def _tensors(self) -> list[Floats]:
        return [self.seen, self.source_mask, *self.past, *(self.source if self.room.source else ())]

    def _bind(self, rows: int) -> Callable[[], None]:
        tokens, positions = (ids.reshape(-1, self.room.beams)[:rows] for ids in self.ids)
        inputs = {"tokens": tokens, "positions": positions, "mask": self.mask[:rows]}
        inputs |= numbered("past", self.past[:, :rows])
        outputs = {"probabilities": self.probabilities[:rows], **numbered("fresh", self.fresh[:, :rows])}
        if self.room.source:
            inputs |= {"source_mask": self.source_mask[:rows], **numbered("source", self.source[:, :rows])}
            outputs["attention"] = self.attention[:rows]
        return self._runtime.bind("decode", inputs, outputs)
