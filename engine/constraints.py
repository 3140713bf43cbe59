"""What a reply may say next: length limits, n-gram blocking, banned phrases, and whole characters."""

import codecs
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import NamedTuple

from .bans import Bans


class Vocabulary(NamedTuple):
    spell: Callable[[int], bytes]  # a token's UTF-8; a token with none is never written
    ends: Container[int]
    polish: Callable[[str], str] = str.strip  # from spelled text to shown text


class Draft(NamedTuple):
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
        spelling = self.vocabulary.spell(token)
        if not spelling or self._repeats(tokens):
            return None
        spelled = draft.pending + spelling
        try:
            text, used = codecs.utf_8_decode(spelled, "strict", False)
        except UnicodeDecodeError:
            return None
        pending = spelled[used:]
        half_a_surrogate = pending.startswith(b"\xed") and pending[1:] >= b"\xa0"  # Python would wait for the rest
        if half_a_surrogate or "\ufffd" in text or _bytes_missing(pending) > self.max_length - len(tokens):
            return None
        longer = Draft(tokens, draft.text + text, pending)
        if len(tokens) == self.max_length:
            return longer if self.may_stop(longer) else None
        return None if self.bans.found_so_far(longer.text, pending) else longer

    def _repeats(self, tokens: tuple[int, ...]) -> bool:
        n = self.no_repeat
        if not n or tokens.count(tokens[-1]) == 1:
            return False
        return any(tokens[start : start + n] == tokens[-n:] for start in range(len(tokens) - n))


def _bytes_missing(pending: bytes) -> int:
    if not pending:
        return 0
    return 2 + (pending[0] >= 0xE0) + (pending[0] >= 0xF0) - len(pending)
