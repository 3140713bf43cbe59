"""Phrases that a reply must not hold. They are matched on text, so the split into tokens makes no difference."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_WORD_LETTER = "[0-9a-zß-öø-ɏḀ-ỿ]"  # Latin script, once folded
_LATIN_LEAD_BYTES = range(0xC3, 0xCA)  # from À to ɏ in UTF-8


def fold(text: str) -> str:
    """One spelling for every width and case."""
    return unicodedata.normalize("NFKC", text).casefold().replace("〜", "~")


class Bans:
    """In Latin script a phrase matches whole words, so `ass` leaves `class` and `assist` alone."""

    def __init__(self, phrases: Iterable[str] = ()) -> None:
        self._pattern = _compile(tuple(phrases))

    def found_in(self, text: str) -> bool:
        return bool(self._pattern and self._pattern.search(fold(text) + " "))

    def found_so_far(self, text: str, pending: bytes) -> bool:
        """A word at the very end may yet grow into a harmless one, unless `pending` starts another script."""
        if pending and pending[0] not in _LATIN_LEAD_BYTES:
            return self.found_in(text)
        return bool(self._pattern and self._pattern.search(fold(text)))


@lru_cache(256)
def _compile(phrases: tuple[str, ...]) -> re.Pattern[str] | None:
    patterns = []
    for words in filter(None, (fold(phrase).split() for phrase in phrases)):
        before = f"(?<!{_WORD_LETTER})" if re.match(_WORD_LETTER, words[0]) else ""
        after = f"(?!{_WORD_LETTER}|\\Z)" if re.match(_WORD_LETTER, words[-1][-1]) else ""
        patterns.append(before + r"\s+".join(map(re.escape, words)) + after)
    return re.compile("|".join(patterns)) if patterns else None
