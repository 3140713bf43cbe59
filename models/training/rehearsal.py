"""What a model practises while it is fine-tuned, so that it keeps what it knew without the data that taught it."""

import warnings
from collections.abc import Sequence
from functools import partial
from random import Random

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from ..config import MASKED
from ..layers import Tensor, joined
from ..tokenizer import Control, lay_out
from ..transformer import Transformer
from .losses import Rehearsed

OPENINGS = (
    "こんにちは",
    "よろしくお願いします",
    "こんばんは!",
    "最近はまっていることはありますか?",
    "今日は暑いですね",
)
CHATS, TURNS, LONGEST_TURN = 192, 8, 24


def self_talk(
    network: Transformer, openings: Sequence[Sequence[int]], context_turns: int, random: Random
) -> list[Rehearsed]:
    """Chats that the network samples with itself."""
    chats = [[random.choice(openings)] for _ in range(CHATS)]
    generator, examples = np.random.default_rng(random.getrandbits(32)), []
    for _ in range(TURNS):
        sources = [lay_out(chat[-random.randint(1, context_turns) :], network.shape.source_length) for chat in chats]
        for chat, source, reply in zip(chats, sources, _sample(network, sources, generator), strict=True):
            examples.append(Rehearsed(source, [Control.START, *reply]))
            chat.append([token for token in reply if token >= len(Control)])
    return examples


def _sample(network: Transformer, sources: list[list[int]], generator: np.random.Generator) -> list[list[int]]:
    padded = keras.utils.pad_sequences(sources, padding="post")
    hidden = np.where(padded == Control.PAD, MASKED, 0).astype(np.float32)[:, None, None]
    memory, past = network.encode(padded, np.arange(padded.shape[1]), hidden), None
    replies: list[list[int]] = [[] for _ in sources]
    running, tokens = np.arange(len(sources)), np.full((len(sources), 1), Control.START)
    for position in range(min(LONGEST_TURN, network.shape.target_length)):
        with warnings.catch_warnings(action="ignore"):  # of a softmax over one entry, which the first token's is
            logits, fresh, _ = network.decode(tokens, np.full_like(tokens, position), 0.0, memory, hidden, past)
        totals = ops.convert_to_numpy(ops.softmax(logits[:, 0])).cumsum(axis=1)
        tokens = (totals < generator.random((len(totals), 1)) * totals[:, -1:]).sum(axis=1, keepdims=True)
        for row, token in zip(running, tokens[:, 0].tolist(), strict=True):
            replies[row].append(token)
        if not len(going := np.flatnonzero(tokens != Control.END)):
            break
        past = [*map(joined, past, fresh)] if past else fresh
        state = running, tokens, hidden, memory, past
        running, tokens, hidden, memory, past = keras.tree.map_structure(partial(_rows, going), state)
    return replies


def _rows(rows: NDArray[np.intp], tensor: Tensor) -> Tensor:
    return ops.convert_to_numpy(tensor)[rows]
