"""From bytes to lines, and from people's text to something safe to show."""

import io
import re
from collections.abc import Iterator

from .limits import Unreadable


def decode(data: bytes, encoding: str) -> str:
    """The text without a byte order mark, and with each kind of line end as a line feed."""
    problem = (
        f"it is not {encoding.upper()} text. Save it as UTF-8, or name its encoding: "
        "--encoding cp932 for Japanese Excel's CSV, --encoding utf-16 for Excel's Unicode text."
    )
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except LookupError:
        raise Unreadable(f"--encoding {encoding!r} is not a text encoding. Try one such as cp932.") from None
    except UnicodeDecodeError as error:
        raise Unreadable(problem, data.count(b"\n", 0, error.start) + 1) from None
    except UnicodeError:
        raise Unreadable(problem) from None
    if "\0" in text[:2]:  # English in UTF-16 is valid UTF-8
        raise Unreadable(problem)
    return text.lstrip("\ufeff")


def lines(text: str) -> Iterator[str]:
    """One at a time, with their ends. `splitlines` would also break at U+2028 and others that a turn may hold."""
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def printable(text: str) -> str:
    """Escape codes and line breaks in a file must not drive the terminal."""
    return "".join(c if c.isprintable() or c == "\u3000" else repr(c)[1:-1] for c in text)


def excerpt(text: str, length: int = 40) -> str:
    return printable(text if len(text) <= length else text[: length - 1] + "…")
