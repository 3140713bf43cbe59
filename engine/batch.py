"""Searches that are stepped together. A request joins or leaves between any two steps.

A request's beams share one store of keys and values. Each step adds an entry for each beam, in a place that no beam
descends from any more, and a mask picks each beam's ancestors. So reordering the beams copies no entry.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..models.catalog import Model, is_small
from ..models.config import BATCH_SIZES, MASKED
from .arrays import Arrays, Memory, Room
from .runtimes import Runtime
from .scoring import Floats
from .search import Prediction, Search

FIRST_ENTRIES = 16  # and 2 for each beam, which is enough for a short reply: most ancestors are shared
FULL_BYTES = 128 * 2**20  # of keys and values; past this, requests wait
IDLE_BYTES = 64 * 2**20  # the most that an empty batch keeps
KEPT_ROOMS = 32
SMALL_BATCH = 8  # requests; for a small model, more would only push each step out of the processor's cache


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


class Batch:
    """One model's running searches. They fill the first rows of each array."""

    def __init__(self, runtime: Runtime, model: Model) -> None:
        self._runtime, self._model = runtime, model
        self._members: list[Member] = []
        self._most_requests = SMALL_BATCH if is_small(model) else BATCH_SIZES[-1]
        self._memory = Memory()
        self._rooms: dict[Room, Arrays] = {}  # kept, since binding a room's arrays takes as long as a step
        self.arrays = Arrays(runtime, model, self._memory, Room())

    def join(self, search: Search, opening: Opening) -> bool:
        """False where there is no room yet. Every row is as long as the longest, so one long prompt can take it all."""
        row, known, source = len(self._members), opening.past.shape[2], opening.source.shape[2]
        room = Room(row + 1, search.size, known + FIRST_ENTRIES + 2 * search.size, source).rounded()
        room = Room(*map(max, room, self.arrays.room)) if row else room
        entry_bytes = 4 * math.prod(self._model.shape.cache)
        if row == self._most_requests or (row and (row + 1) * room.entries * entry_bytes > FULL_BYTES):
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

        arrays.decode(rows)

        row_numbers = arrays.row_numbers[:rows]
        arrays.past[:, row_numbers, :, places] = arrays.fresh_by_beam[:rows]
        arrays.seen[row_numbers, arrays.beam_numbers, places] = 0
        for row, (search, _, _, source_length) in enumerate(self._members):
            attention = arrays.attention[row, :, :source_length] if search.rule.coverage else None
            search.advance(Prediction(arrays.probabilities[row], attention))
        return [self._leave(row) for row in reversed(range(rows)) if not self._members[row].search.beams]

    def _free_places(self, rows: int) -> NDArray[np.intp]:
        """For each beam, an entry that no beam of its request can see."""
        room, best_seen = self.arrays.room, self.arrays.seen[:rows].max(axis=1)
        places: NDArray[np.intp] = best_seen.argsort(kind="stable")[:, : room.beams]
        if all(best_seen.item(row, last) for row, last in enumerate(places[:, -1].tolist())):
            return places
        self._reserve(room._replace(entries=room.entries + room.beams + room.entries // 8).rounded())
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
        elif self._memory.bytes > IDLE_BYTES:
            self._memory, self._rooms = Memory(), {}
            self._reserve(Room())
        return left.search

    def _reserve(self, room: Room) -> None:
        if room == (old := self.arrays).room:
            return
        if room not in self._rooms:
            before, arrays = self._memory.bytes, Arrays(self._runtime, self._model, self._memory, room)
            if self._memory.bytes > before or len(self._rooms) == KEPT_ROOMS:
                self._rooms.clear()
            self._rooms[room] = arrays
        self.arrays = self._rooms[room]
        if self._members:
            self.arrays.take_over(old, len(self._members))
