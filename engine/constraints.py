"""What a reply may say next: length limits, n-gram blocking, banned phrases, and whole characters."""

import codecs
import math
import re
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from .bans import Bans

_IN_NUMBER = re.compile(r"[0-9][,.]?\Z")


class Vocabulary(NamedTuple):
    spell: Callable[[int], bytes]  # a token's UTF-8; a token with none is never written
    ends: Container[int]
    polish: Callable[[str], str] = str.strip  # from spelled text to shown text


@dataclass(slots=True)
class Draft:
    """A reply so far."""

    tokens: tuple[int, ...] = ()
    text: str = ""
    pending: bytes = b""  # the start of a character that byte tokens are still spelling


@dataclass(frozen=True)
class Constraints:
    vocabulary: Vocabulary
    min_length: int  # tokens before the end token
    max_length: int  # tokens, the end token included
    no_repeat: int = 0
    bans: Bans = field(default_factory=Bans)

    def may_stop(self, draft: Draft) -> bool:
        """Whether the text so far could stand as a reply."""
        return bool(draft.text.strip()) and not self.bans.found_in(draft.text)

    def extend(self, draft: Draft, token: int) -> Draft | None:
        """`draft` followed by `token`, or None where that is not allowed."""
        tokens = (*draft.tokens, token)
        if token in self.vocabulary.ends:
            may_end = len(draft.tokens) >= self.min_length and not draft.pending and self.may_stop(draft)
            return Draft(tokens, draft.text) if may_end else None
        spelling, room = self.vocabulary.spell(token), self.max_length - len(tokens)
        text, pending, missing = _decoded(draft.pending + spelling)
        if not spelling or missing > room or (self.no_repeat and self._repeats(tokens, draft.text[-1:] + text)):
            return None
        longer = Draft(tokens, draft.text + text, pending)
        if not room:
            return longer if self.may_stop(longer) else None
        return None if self.bans.found_so_far(longer.text, pending) else longer

    def _repeats(self, tokens: tuple[int, ...], ending: str) -> bool:
        """Numbers are never blocked: 1,000,000 would come out as 1,000,001."""
        n = self.no_repeat
        if tokens.count(tokens[-1]) == 1 or _IN_NUMBER.search(ending):
            return False
        return any(tokens[start : start + n] == tokens[-n:] for start in range(len(tokens) - n))


@lru_cache(2**14)
def _decoded(spelled: bytes) -> tuple[str, bytes, float]:
    """The whole characters, the start of one more, and how many bytes that lacks: endless if it is not UTF-8."""
    try:
        text, used = codecs.utf_8_decode(spelled, "strict", False)
    except UnicodeDecodeError:
        return "", b"", math.inf
    pending = spelled[used:]
    half_a_surrogate = pending.startswith(b"\xed") and pending[1:] >= b"\xa0"  # Python would wait for the rest
    if half_a_surrogate or "\ufffd" in text:
        return "", b"", math.inf
    return text, pending, 2 + (pending[0] >= 0xE0) + (pending[0] >= 0xF0) - len(pending) if pending else 0
