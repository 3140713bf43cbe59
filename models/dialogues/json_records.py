"""The records of a JSON array or of JSON Lines, one at a time and with their line numbers."""

import json
import re
from collections.abc import Iterator
from typing import Any

from . import limits
from .limits import Unreadable
from .records import Source
from .text import lines

_DECODER = json.JSONDecoder(parse_int=float, strict=False)  # `int` refuses very long numbers; a tab may be typed raw
_SPACE = re.compile(r"\s*")
_ARRAY_OF_RECORDS = re.compile(r"\[\s*(?=[\[{])")
_DOCUMENT = re.compile(r"\s*(?:\[\s*[\[{]|[\[{][ \t]*\n)")


def records(text: str, source: Source) -> Iterator[tuple[int, Any]]:
    """By what the file holds, since people give each layout either name."""
    if not _DOCUMENT.match(text):
        yield from _lines(text, source)
        return
    try:
        yield from _document(text)
    except json.JSONDecodeError as error:
        raise Unreadable(f"{_mistake(error)}.", error.lineno) from None


def _lines(text: str, source: Source) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines(text), 1):
        if line := line.lstrip("\ufeff").strip().removesuffix(","):  # joined files keep their byte order marks
            try:
                record, end = _decode(line, 0, number)
                if end < len(line):
                    raise json.JSONDecodeError("Extra data", line, end)
            except json.JSONDecodeError as error:
                source.skip(number, _mistake(error))
            else:
                yield number, record


def _document(text: str) -> Iterator[tuple[int, Any]]:
    """`json.loads` would hold every record at once, and forget their lines."""
    position, counted, line, in_array = _next(text, 0), 0, 1, False
    while position < len(text) or in_array:
        if not in_array and (opening := _ARRAY_OF_RECORDS.match(text, position)):
            position, in_array = opening.end(), True
        line, counted = line + text.count("\n", counted, position), position
        record, end = _decode(text, position, line)
        yield line, record
        position = _next(text, end)
        if in_array:
            if text.startswith(",", position):
                position = _next(text, position + 1)
            elif not text.startswith("]", position):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, position)
            if text.startswith("]", position):
                position, in_array = _next(text, position + 1), False


def _next(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _decode(text: str, start: int, line: int) -> tuple[Any, int]:
    try:
        record, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise limits.too_deep(line) from None
    if text.count("[", start, end) + text.count("{", start, end) > limits.DEPTH:
        level = [record] if isinstance(record, list | dict) else []
        for _ in range(limits.DEPTH):
            inner = (value.values() if isinstance(value, dict) else value for value in level)
            level = [value for values in inner for value in values if isinstance(value, list | dict)]
        if level:
            raise limits.too_deep(line)
    return record, end


def _mistake(error: json.JSONDecodeError) -> str:
    return f"it is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
