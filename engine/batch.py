"""Searches that are stepped together. A request joins or leaves between any two steps.

A request's beams share one store of keys and values. Each step adds an entry for each beam, in a place that no beam
descends from any more, and a mask picks each beam's ancestors. So reordering the beams copies no entry.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..models.catalog import Model
from ..models.config import BATCH_SIZES
from ..models.masks import MASKED
from .runtimes import Runtime, allocate, numbered, round_up
from .scoring import Floats
from .search import Prediction, Search

CHUNK = 16  # room grows in steps, so that the runtime seldom sees a new shape
FIRST_ENTRIES = 24  # and 4 for each beam, which is enough for a short reply: most ancestors are shared
FULL_BYTES = 128 * 2**20  # of keys and values; past this, requests wait
IDLE_BYTES = 16 * 2**20  # the most that an empty batch keeps


class Opening(NamedTuple):
    """A prompt that has been read. Keys and values are [tensors, heads, entries, head width]."""

    token: int  # the decoder's first input
    past: Floats  # of the tokens before it
    source: Floats  # of the encoder's tokens


class Member(NamedTuple):
    search: Search
    first_token: int
    first_position: int
    source_length: int


class Room(NamedTuple):
    requests: int = 0
    beams: int = 0
    entries: int = 0
    source: int = 0


class Arrays:
    """All that a step reads and writes, allocated once."""

    def __init__(self, model: Model, room: Room) -> None:
        (tensors, heads, head_width), (rows, beams, entries, source) = model.shape.cache, room
        self.room = room
        self.ids = allocate(2, rows * beams, dtype=np.int32)  # tokens and positions
        self.past, self.source, self.fresh = (
            allocate(tensors, rows, heads, length, head_width) for length in (entries, source, beams)
        )
        self.probabilities, self.attention = (allocate(1, rows, beams, n)[0] for n in (model.shape.vocabulary, source))
        self.mask, self.source_mask = (
            allocate(1, rows, 1, beams, beams + entries)[0],
            allocate(1, rows, 1, 1, source)[0],
        )
        self.row_numbers, self.beam_numbers = np.arange(rows)[:, None], np.arange(beams)
        self.mask[:], self.source_mask[:] = MASKED, MASKED
        self.mask[:, 0, self.beam_numbers, self.beam_numbers] = 0  # each beam sees its own new entry
        self.seen = self.mask[:, 0, :, beams:]  # [requests, beams, entries]
        self.seen_by_beam = self.mask.reshape(rows * beams, beams + entries)[:, beams:]
        self.fresh_by_beam = self.fresh.transpose(1, 3, 0, 2, 4)
        self.kept = self.past.swapaxes(0, 1), self.source.swapaxes(0, 1), self.seen, self.source_mask  # by request

    def bind(self, runtime: Runtime, rows: int) -> Callable[[], None]:
        tokens, positions = (ids.reshape(-1, self.room.beams)[:rows] for ids in self.ids)
        inputs = {"tokens": tokens, "positions": positions, "mask": self.mask[:rows]}
        inputs |= numbered("past", self.past[:, :rows])
        outputs = {"probabilities": self.probabilities[:rows], **numbered("fresh", self.fresh[:, :rows])}
        if self.room.source:
            inputs |= {"source_mask": self.source_mask[:rows], **numbered("source", self.source[:, :rows])}
            outputs["attention"] = self.attention[:rows]
        return runtime.bind("decode", inputs, outputs)


class Batch:
    """One model's running searches. They fill the first rows of each array."""

    def __init__(self, runtime: Runtime, model: Model) -> None:
        self._runtime, self._model = runtime, model
        self._members: list[Member] = []
        self.arrays = Arrays(model, Room())
        self._calls: dict[int, Callable[[], None]] = {}  # by the number of rows

    def join(self, search: Search, opening: Opening) -> bool:
        """False where there is no room yet. Every row is as long as the longest, so one long prompt can take it all."""
        row, known, source = len(self._members), opening.past.shape[2], opening.source.shape[2]
        entries = round_up(known + FIRST_ENTRIES + 4 * search.size, CHUNK)
        needed, room = Room(1 << row.bit_length(), search.size, entries, round_up(source, 2 * CHUNK)), self.arrays.room
        unfit = room.beams != needed.beams or room.entries > 2 * needed.entries or room.source > 2 * needed.source
        room = needed if unfit and not row else Room(*map(max, needed, room))
        entry_bytes = 4 * math.prod(self._model.shape.cache)
        if row == BATCH_SIZES[-1] or (row and (row + 1) * room.entries * entry_bytes > FULL_BYTES):
            return False
        self._reserve(room)
        past, sources, seen, source_mask = (array[row] for array in self.arrays.kept)
        past[:, :, :known], sources[:, :, :source] = opening.past, opening.source
        seen[:], source_mask[:] = MASKED, MASKED
        seen[:, :known], source_mask[..., :source] = 0, 0
        self._members.append(Member(search, opening.token, known, source))
        return True

    def step(self) -> list[Search]:
        """Advance each search by a token. Returns those that are over, which have left."""
        rows, width = len(self._members), self.arrays.room.beams
        parents, tokens, positions = [], [], []
        for row, (search, first_token, first_position, _) in enumerate(self._members):
            beams = search.beams + search.beams[-1:] * (width - len(search.beams))
            parents += [row * width + beam.parent for beam in beams]
            tokens += [beam.draft.tokens[-1] for beam in beams] if search.length else [first_token] * width
            positions += [first_position + search.length] * width
        self.arrays.seen_by_beam[: rows * width] = self.arrays.seen_by_beam.take(parents, axis=0)
        places, arrays = self._free_places(rows), self.arrays
        arrays.ids[:, : rows * width] = tokens, positions

        self._call(rows)()

        row_numbers = arrays.row_numbers[:rows]
        arrays.past[:, row_numbers, :, places] = arrays.fresh_by_beam[:rows]
        arrays.seen[row_numbers, arrays.beam_numbers, places] = 0
        for row, (search, _, _, source_length) in enumerate(self._members):
            attention = arrays.attention[row, :, :source_length] if search.rule.coverage else None
            search.advance(Prediction(arrays.probabilities[row], attention))
        return [self._leave(row) for row in reversed(range(rows)) if not self._members[row].search.beams]

    def _call(self, requests: int) -> Callable[[], None]:
        rows = next(size for size in BATCH_SIZES if size >= requests)
        if rows not in self._calls:
            self._calls[rows] = self.arrays.bind(self._runtime, rows)
        return self._calls[rows]

    def _free_places(self, rows: int) -> NDArray[np.intp]:
        """For each beam, an entry that no beam of its request can see."""
        room, best_seen = self.arrays.room, self.arrays.seen[:rows].max(axis=1)
        places: NDArray[np.intp] = best_seen.argsort(kind="stable")[:, : room.beams]
        if all(best_seen.item(row, last) for row, last in enumerate(places[:, -1].tolist())):
            return places
        self._reserve(room._replace(entries=round_up(room.entries * 5 // 4 + room.beams, CHUNK)))
        return self._free_places(rows)

    def _leave(self, row: int) -> Search:
        """The last request takes the row."""
        left, last = self._members[row], self._members.pop()
        if left is not last:
            self._members[row] = last
            for array in self.arrays.kept:
                array[row] = array[len(self._members)]
        if self._members:
            self._reserve(self.arrays.room._replace(beams=max(member.search.size for member in self._members)))
        elif self.arrays.past.nbytes + self.arrays.probabilities.nbytes > IDLE_BYTES:
            self._reserve(Room())
        return left.search

    def _reserve(self, room: Room) -> None:
        if room != self.arrays.room:
            old, self.arrays, self._calls = self.arrays, Arrays(self._model, room), {}
            for before, after in zip(old.kept, self.arrays.kept, strict=True):
                shared = slice(len(self._members)), *map(slice, map(min, before.shape[1:], after.shape[1:]))
                if self._members:
                    after[shared] = before[shared]
