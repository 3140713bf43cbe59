"""Where sentences end, in Japanese and in languages with spaces."""

import re
from itertools import pairwise

_CLOSERS = r"""["'”’)\]」』）*]*"""
_NO_ENDING = r"^\s*[0-9]+\.|[0-9]\.\Z|\b(?:[A-Z]|Mrs?|Ms|Dr|St|Prof|vs|e\.g|i\.e)\."  # list items, decimals, initials
_MARKS = re.compile(rf"{_NO_ENDING}|(?P<end>[。！？]+{_CLOSERS}|[.!?…؟।]+{_CLOSERS}(?=\s|\Z))", re.MULTILINE)


def sentences(text: str) -> list[str]:
    """The whole sentences, each with the space before it."""
    ends = [mark.end() for mark in _MARKS.finditer(text) if mark["end"]]
    return [text[start:end] for start, end in pairwise([0, *ends])]


def whole_sentences(text: str) -> str:
    """Text with no whole sentence stays as it is."""
    whole = "".join(sentences(text))
    return whole if any(map(str.isalnum, whole)) else text
