"""Several examples to a row, so that a batch of mixed lengths holds little padding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..tokenizer import Control

EXAMPLES_PER_ROW = 4


class Example(NamedTuple):
    source: Sequence[int]
    target: Sequence[int]  # a control token, the text, the end token


class Batch(NamedTuple):
    source: NDArray[np.int32]  # [rows, (token, position, owning example), length]
    target: NDArray[np.int32]  # likewise, without each end token
    labels: NDArray[np.int32]  # [rows, length]: the token that follows, or padding
    examples: NDArray[np.intp]  # [rows, length]: whose label that is, as an index into what was packed, or -1


def pack(examples: Sequence[Example]) -> Batch:
    """Place the largest examples first, each in the row that has most room of the kind that it needs."""
    lengths = np.array([(len(source), len(target) - 1) for source, target in examples])
    shares = lengths / lengths.mean(axis=0)
    loads = np.zeros((-(-len(examples) // EXAMPLES_PER_ROW), 2))
    rows: list[list[int]] = [[] for _ in loads]
    for index in np.argsort(-shares.max(axis=1), kind="stable"):
        row = (loads @ shares[index]).argmin()
        loads[row] += shares[index]
        rows[row].append(index)
    source = _fill([[examples[index].source for index in row] for row in rows])
    target = _fill([[examples[index].target[:-1] for index in row] for row in rows])
    labels = _fill([[examples[index].target[1:] for index in row] for row in rows])[:, 0]
    return Batch(
        source,
        target,
        labels,
        np.array([np.take([-1, *row], owners) for row, owners in zip(rows, target[:, 2], strict=True)]),
    )


def _fill(rows: list[list[Sequence[int]]]) -> NDArray[np.int32]:
    longest = max(sum(map(len, row)) for row in rows)
    filled = np.full((len(rows), 3, longest + -longest % 4), Control.PAD, np.int32)  # rounded, for fewer shapes
    for cells, row in zip(filled, rows, strict=True):
        columns = [(token, at, owner) for owner, tokens in enumerate(row, 1) for at, token in enumerate(tokens)]
        cells[:, : len(columns)] = np.transpose(columns)
    return filled
