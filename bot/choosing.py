"""Which of a search's candidates gets posted."""

import time
from collections import OrderedDict, deque
from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import get_close_matches

from ..engine import Candidate, Reply
from ..engine.bans import Bans
from ..engine.routing import is_japanese
from ..engine.sentences import sentences
from ..models.folder import BUNDLED, ModelFolder
from .text import without_links

RECENT_REPLIES, RECENT_CHANNELS = 8, 5000
ALIKE = 0.75  # as どこへ行くの？ and どこに行くの？ are
SHORT_SENTENCE = 5  # characters; one such as いいね！ may come again
_BUNDLED = ModelFolder(BUNDLED)


class RecentReplies:
    """Our last replies in each channel, as hashes, so that no deleted text stays behind."""

    def __init__(self) -> None:
        self._channels: OrderedDict[int, deque[tuple[int, float]]] = OrderedDict()  # the last to get one comes last

    def choose(self, candidates: Sequence[Candidate], channel_id: int, since: float, in_conversation: list[str]) -> int:
        """The best of the candidates that least repeat a recent reply, or a sentence of this conversation's."""
        recent = self._channels.setdefault(channel_id, deque(maxlen=RECENT_REPLIES))
        self._channels.move_to_end(channel_id)
        said = [text for text, at in recent if at >= since]

        def staleness(index: int) -> tuple[int, bool]:
            text = candidates[index].text
            return said.count(hash(text)), any(_repeats(sentence, in_conversation) for sentence in sentences(text))

        # Someone in danger is pointed to help again, however often.
        vital = [index for index, candidate in enumerate(candidates) if _BUNDLED.decoding.must_keep(candidate.text)]
        choices = vital if 0 in vital else range(len(candidates))
        chosen = min(choices, key=staleness) if any(staleness(0)) else 0
        recent.append((hash(candidates[chosen].text), time.time()))
        if len(self._channels) > RECENT_CHANNELS:
            self._channels.popitem(last=False)
        return chosen


def _repeats(sentence: str, replies: Sequence[str]) -> bool:
    used, sentence = {each.strip() for reply in replies for each in sentences(reply)}, sentence.strip()
    alike = ALIKE if is_japanese(sentence) else 1  # in English, different facts share most of their letters
    return len(sentence) > SHORT_SENTENCE and bool(get_close_matches(sentence, used, 1, alike))


def postable(reply: Reply, banned: Collection[str] = (), in_conversation: Sequence[str] = ()) -> Reply:
    """A model makes links up, so drop the candidates that hold one. If all do, cut the link from the best."""
    clean = tuple(each for each in reply.candidates if each.text and without_links(each.text) == each.text)
    cut = without_links(reply.text)
    fallback = Candidate(cut if cut and not Bans(banned).found_in(cut) else "…", reply.candidates[0].score)
    return _without_old_questions(replace(reply, candidates=clean or (fallback,)), in_conversation)


def _without_old_questions(reply: Reply, in_conversation: Sequence[str]) -> Reply:
    """Often every candidate ends by asking what was asked already, so choosing among them is no cure."""
    if reply.options.plain or (reply.options.min_length or 1) > 1:
        return reply
    scores: dict[str, float] = {}
    for candidate in reply.candidates:
        *before, last = sentences(text := candidate.text) or [text]
        is_question = last.endswith("？") and text.endswith(last)
        if before and is_question and not _BUNDLED.decoding.must_keep(last) and _repeats(last, in_conversation):
            text = "".join(before)
        scores.setdefault(text, candidate.score)
    return replace(reply, candidates=tuple(Candidate(*each) for each in scores.items()))
