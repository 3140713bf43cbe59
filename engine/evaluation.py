"""Measures of a model: its loss on held-out dialogues, and how varied and full its replies are."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from statistics import fmean
from typing import NamedTuple

from ..models.dialogues import Exchange
from ..models.tokenizer import normalize
from ..models.training.corpora import bits_per_character
from .responder import Responder
from .trimming import is_thin, letters

NEAR_COPY = 0.8
_REPEATED_PHRASE = re.compile(r"(.{5,}).*\1|(.{2,})\2\2")


class Variety(NamedTuple):
    """The mean length in characters; the rest are shares of the replies."""

    length: float
    distinct: float
    commonest: float
    echoes: float
    loops: float
    thin: float


def held_out_bits(responder: Responder, exchanges: Sequence[Exchange]) -> float:
    """Bits per character of the real replies, given their contexts and no control token."""
    return bits_per_character(-sum(responder.reader.log_likelihood(*exchange) for exchange in exchanges), exchanges)


def variety(prompts: Sequence[str], replies: Sequence[str]) -> Variety:
    pairs = [(letters(prompt), letters(reply)) for prompt, reply in zip(prompts, replies, strict=True)]
    counts = Counter(reply for _, reply in pairs)  # replies that differ only in punctuation count as one
    return Variety(
        length=fmean(len(normalize(reply)) for reply in replies),
        distinct=len(counts) / len(replies),
        commonest=max(counts.values()) / len(replies),
        echoes=fmean(SequenceMatcher(None, prompt, reply).ratio() >= NEAR_COPY for prompt, reply in pairs),
        loops=fmean(bool(_REPEATED_PHRASE.search(reply)) for _, reply in pairs),
        thin=fmean(is_thin(prompt, reply) for prompt, reply in pairs),
    )
