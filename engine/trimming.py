"""From a search's results to the texts that are shown."""

import math
from itertools import takewhile
from statistics import fmean

from ..models.config import Decoding
from ..models.tokenizer import normalize
from .search import Hypothesis, Search
from .sentences import sentences, whole_sentences

FEWEST_NEW_LETTERS = 6


def trimmed(search: Search, prompt: str, decoding: Decoding) -> dict[str, float]:
    """Each text and its score, best first. One that would come out as a better one did stays whole."""
    scores: dict[str, float] = {}
    for found in search.results():
        text = _without_guess(search, found, prompt, decoding) if found.finished else whole_sentences(found.text)
        scores.setdefault(found.text if found.finished and text in scores else text, found.score)
    return scores


def is_thin(prompt: str, reply: str) -> bool:
    """Whether few of the reply's letters are outside the runs of two or more that the prompt has too."""
    prompt, reply = letters(prompt), letters(reply)
    copied = {at + offset for at in range(len(reply) - 1) if reply[at : at + 2] in prompt for offset in (0, 1)}
    return len(reply) - len(copied) < FEWEST_NEW_LETTERS


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, normalize(text)))


def _without_guess(search: Search, found: Hypothesis, prompt: str, decoding: Decoding) -> str:
    """A tiny model often follows a good sentence with one that it had to guess, and that one is mostly nonsense."""
    if not decoding.least_confidence or "".join(whole := sentences(found.text)) != found.text:
        return found.text
    kept, polish = "".join(whole[:-1]), search.constraints.vocabulary.polish
    _end, *steps = search.steps_back(found)
    logs = [log for _, log in takewhile(lambda step: len(polish(step[0])) > len(kept), steps)]
    needed = decoding.must_keep(whole[-1]) or len(steps) - len(logs) < search.constraints.min_length
    guessed = logs and math.exp(fmean(logs)) < decoding.least_confidence
    return kept if guessed and not needed and not is_thin(prompt, kept) else found.text
