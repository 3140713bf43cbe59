"""An encoder-decoder model as the search's step function, and as a scorer of given replies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..models.masks import MASKED
from .cache import BeamCache, round_up
from .runtimes import Runtime, Tensors
from .scoring import TINY, Floats
from .search import Prediction, Search

SOURCE_CHUNK = 16


class Decoder:
    """Encodes its sources once, then decodes against them."""

    def __init__(self, runtime: Runtime, sources: Sequence[Sequence[int]]) -> None:
        self._runtime = runtime
        self.lengths = [len(source) for source in sources]
        tokens = _padded(sources, round_up(max(self.lengths), SOURCE_CHUNK))
        hidden = np.arange(tokens.shape[1]) >= np.array(self.lengths)[:, None, None, None]
        mask = hidden * np.float32(MASKED)
        encoded = runtime.encode(tokens=tokens, mask=mask)
        self._sources = {"source_mask": mask, **encoded}
        self._chosen = list(range(len(sources))), self._sources
        self.past_names = [f"past_{n}" for n in range(len(encoded))]
        _, self._heads, _, self._head_width = encoded["source_0"].shape

    def new_cache(self) -> BeamCache:
        return BeamCache(len(self.past_names), self._heads, self._head_width)

    def decode(self, rows: list[int], past: Floats, **inputs: NDArray[Any]) -> Tensors:
        """Run the decoder against the sources that `rows` names. `past` is [tensors, rows, heads, entries, width]."""
        if rows != self._chosen[0]:
            self._chosen = rows, {name: tensor[rows] for name, tensor in self._sources.items()}
        return self._runtime.decode(**inputs, **self._chosen[1], **dict(zip(self.past_names, past, strict=True)))

    def log_likelihoods(self, targets: Sequence[Sequence[int]]) -> list[float]:
        """For each source, the log probability of its target's tokens after the first, in one pass."""
        tokens = _padded(targets, max(map(len, targets)))
        rows, length = len(targets), tokens.shape[1] - 1
        # One hidden entry stands in for the past: LiteRT takes no empty tensor.
        past = np.zeros((len(self.past_names), rows, self._heads, 1, self._head_width), np.float32)
        mask = np.triu(np.full((rows, 1, length, 1 + length), MASKED, np.float32), 2)
        mask[..., 0] = MASKED
        positions = np.tile(np.arange(length, dtype=np.int32), (rows, 1))
        outputs = self.decode(list(range(rows)), past, tokens=tokens[:, :-1].copy(), positions=positions, mask=mask)
        logs = np.log(np.take_along_axis(outputs["probabilities"], tokens[:, 1:, None], axis=2).clip(TINY))
        return [float(row[: len(target) - 1].sum()) for row, target in zip(logs, targets, strict=True)]


class CachedStep:
    """The step function for searches over a decoder's sources, in the same order."""

    def __init__(self, decoder: Decoder, searches: Sequence[Search], starts: Sequence[int]) -> None:
        self._decoder, self._starts = decoder, starts
        self._rows = {search: row for row, search in enumerate(searches)}
        self._caches = [decoder.new_cache() for _ in searches]

    def __call__(self, searches: Sequence[Search]) -> list[Prediction]:
        rows = [self._rows[search] for search in searches]
        caches = [self._caches[row] for row in rows]
        width = max(search.size for search in searches)
        capacity = max(cache.mask.shape[1] for cache in caches)
        tokens, positions = np.zeros((2, len(rows), width), np.int32)
        mask = np.full((len(rows), 1, width, capacity + width), MASKED, np.float32)
        mask[:, 0, range(width), range(capacity, capacity + width)] = 0  # each beam sees its own new entry
        for index, (row, search, cache) in enumerate(zip(rows, searches, caches, strict=True)):
            cache.reorder([beam.parent for beam in search.beams])
            beams, entries = cache.mask.shape
            tokens[index, :beams] = [b.draft.tokens[-1] for b in search.beams] if search.length else self._starts[row]
            positions[index] = search.length
            mask[index, 0, :beams, :entries] = cache.mask

        outputs = self._decoder.decode(rows, _stacked(caches, capacity), tokens=tokens, positions=positions, mask=mask)

        predictions = []
        for index, (row, cache) in enumerate(zip(rows, caches, strict=True)):
            beams = len(cache.mask)
            cache.append([outputs[name][index, :, :beams] for name in self._decoder.past_names])
            attention = outputs["attention"][index, :beams, : self._decoder.lengths[row]]
            predictions.append(Prediction(outputs["probabilities"][index, :beams], attention))
        return predictions


def _stacked(caches: Sequence[BeamCache], capacity: int) -> Floats:
    if len(caches) == 1:
        return caches[0].entries[:, None]
    tensors, heads, _, head_width = caches[0].entries.shape
    past = np.zeros((tensors, len(caches), heads, capacity, head_width), np.float32)
    for index, cache in enumerate(caches):
        past[:, index, :, : cache.entries.shape[2]] = cache.entries
    return past


def _padded(sequences: Sequence[Sequence[int]], length: int) -> NDArray[np.int32]:
    return np.array([[*tokens, *[0] * (length - len(tokens))] for tokens in sequences], np.int32)
