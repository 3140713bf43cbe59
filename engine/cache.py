"""One request's keys and values, shared by its beams."""

from collections.abc import Sequence

import numpy as np

from ..models.masks import MASKED
from .scoring import Floats

CHUNK = 32  # capacity grows in steps, so that the runtime seldom sees a new shape


class BeamCache:
    """Each step appends one entry a beam. A mask picks each beam's ancestors, so reordering beams copies no entry."""

    def __init__(self, tensors: int, heads: int, head_width: int) -> None:
        self.entries = np.zeros((tensors, heads, CHUNK, head_width), np.float32)
        self.mask = np.full((1, CHUNK), MASKED, np.float32)  # [beams, capacity]
        self._used = 0

    def reorder(self, parents: Sequence[int]) -> None:
        self.mask = self.mask.take(parents, axis=0)

    def append(self, fresh: Sequence[Floats]) -> None:
        """Store the entries that the beams just made: one array a tensor, [heads, beams, head width]."""
        beams = len(self.mask)
        if self._used + beams > self.mask.shape[1]:
            self._make_room(beams)
        new = slice(self._used, self._used + beams)
        for stored, made in zip(self.entries, fresh, strict=True):
            stored[:, new] = made
        np.fill_diagonal(self.mask[:, new], 0)
        self._used += beams

    def _make_room(self, beams: int) -> None:
        """Drop the entries that no beam descends from, and grow if that leaves room for under two steps."""
        alive = np.flatnonzero(self.mask.max(axis=0) == 0)
        self._used = len(alive)
        capacity = max(self.mask.shape[1], round_up(self._used + 2 * beams, CHUNK))
        order = np.zeros(capacity, np.intp)
        order[: self._used] = alive
        self.entries, self.mask = self.entries.take(order, axis=2), self.mask.take(order, axis=1)
        self.mask[:, self._used :] = MASKED


def round_up(number: int, multiple: int) -> int:
    return number + -number % multiple
