"""What a batch is scored against: its own tokens, or for a rehearsed example all that a teacher expects."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from ..layers import Tensor
from ..tokenizer import Control
from ..transformer import Transformer
from .packing import Batch, Example, pack


class Rehearsed(Example):
    """Its tokens were drawn at random, so a network would drift by learning them. The odds behind them hold it."""


class CrossEntropy(keras.losses.Loss):
    """Summed, against a token or a distribution at each position."""

    def __init__(self) -> None:
        super().__init__(reduction="sum", dtype="float32")

    def call(self, expected: Tensor, logits: Tensor) -> Tensor:
        if ops.ndim(expected) == ops.ndim(logits):
            return ops.categorical_crossentropy(expected, logits, from_logits=True)
        return ops.sparse_categorical_crossentropy(expected, logits, from_logits=True)


def summed_loss(
    network: Transformer, examples: Sequence[Example], *, learn: bool, teacher: Transformer | None = None
) -> tuple[float, int]:
    """A batch's loss in nats, and the number of tokens that it covers."""
    batch = pack(examples)
    counted = (batch.labels != Control.PAD).astype(np.float32)
    expected = _taught(teacher, examples, batch) if teacher else batch.labels
    network.reset_metrics()
    run = network.train_on_batch if learn else network.test_on_batch
    return float(run((batch.source, batch.target), expected, counted)), int(counted.sum())


def _taught(teacher: Transformer, examples: Sequence[Example], batch: Batch) -> NDArray[np.float32]:
    expected = np.zeros((*batch.labels.shape, teacher.shape.vocabulary), np.float32)
    np.put_along_axis(expected, batch.labels[..., None], 1, axis=2)
    if rehearsed := [index for index, example in enumerate(examples) if isinstance(example, Rehearsed)]:
        asked = pack([examples[index] for index in rehearsed])
        odds = ops.convert_to_numpy(ops.softmax(teacher.predict_on_batch((asked.source, asked.target))))
        for number, index in enumerate(rehearsed):
            expected[batch.examples == index] = odds[asked.examples == number]
    return expected
