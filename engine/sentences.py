"""Cutting a reply that ran out of tokens back to its last whole sentence."""

import re

_CLOSERS = r"""["'”’)\]」』）*]*"""
_NO_ENDING = r"^\s*[0-9]+\.|[0-9]\.\Z|\b(?:[A-Z]|Mrs?|Ms|Dr|St|Prof|vs|e\.g|i\.e)\."  # list items, decimals, initials
_MARKS = re.compile(rf"{_NO_ENDING}|(?P<end>[。！？]+{_CLOSERS}|[.!?…؟।]+{_CLOSERS}(?=\s|\Z))", re.MULTILINE)


def whole_sentences(text: str) -> str:
    """Text with no whole sentence stays as it is."""
    ends = [mark.end() for mark in _MARKS.finditer(text) if mark["end"]]
    return text[: ends[-1]] if ends and any(map(str.isalnum, text[: ends[-1]])) else text
