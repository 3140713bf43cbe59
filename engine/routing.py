"""The model `auto`: Japanese goes to one model, and other languages to another."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

Half = Literal["ja", "other"]

SHORT_WORD = 4  # letters
_JAPANESE = re.compile("[々ぁ-ゖァ-ヺㇰ-ㇿ㐀-䶿一-鿿\U00020000-\U0003134f]")
_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_LAUGHTER = re.compile("w+", re.IGNORECASE)


def route(context: Sequence[str]) -> tuple[Half, list[str]]:
    """The half that answers a conversation's last turn, and the turns of it that went there."""
    exchanges = [context[max(at, 0) : at + 2] for at in range(len(context) % 2 - 1, len(context), 2)]
    turns: dict[Half, list[str]] = {"ja": [], "other": []}
    half: Half | None = None
    for exchange in exchanges:
        # Where a context has lost its beginning, a reply still shows who was speaking.
        half = _language(exchange[0]) or half or _language(exchange[-1]) or _first_choice(exchange[0])
        turns[half] += exchange
    assert half
    return half, turns[half]


def is_japanese(text: str) -> bool:
    return bool(_JAPANESE.search(unicodedata.normalize("NFKC", text)))


def _language(text: str) -> Half | None:
    """None for text that could belong to either: no letters, or one short word."""
    if is_japanese(text):
        return "ja"
    text = unicodedata.normalize("NFKC", text)
    words = [word for word in _words(text) if len(word) > 1]  # single letters draw faces, as in m(_ _)m
    return "other" if len(words) > 1 or (words and len(words[0]) > SHORT_WORD) else None


def _first_choice(text: str) -> Half:
    words = _words(unicodedata.normalize("NFKC", text))
    word = max(words, key=len, default="")
    is_face = len(words) > 1 and len(word) == 1
    return "other" if word and not is_face and unicodedata.name(word[0], "").startswith("LATIN") else "ja"


def _words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text) if not _LAUGHTER.fullmatch(word)]
