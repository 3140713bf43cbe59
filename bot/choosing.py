"""Which of a search's candidates gets posted."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..engine import Candidate, Reply
from ..engine.bans import Bans
from ..engine.sentences import sentences
from .text import without_links

SHORT_SENTENCE = 5  # characters; one such as いいね！ may come again


def freshest(candidates: Sequence[Candidate], in_channel: list[str], in_conversation: list[str]) -> int:
    """The best of the candidates that least repeat our recent replies, or a sentence of this conversation's."""
    used = {sentence.strip() for reply in in_conversation for sentence in sentences(reply)}

    def staleness(index: int) -> tuple[int, bool]:
        repeated = used.intersection(map(str.strip, sentences(text := candidates[index].text)))
        return in_channel.count(text), any(len(sentence) > SHORT_SENTENCE for sentence in repeated)

    return min(range(len(candidates)), key=staleness)


def postable(reply: Reply, banned: Collection[str] = ()) -> Reply:
    """A model makes links up, so drop the candidates that hold one. If all do, cut the link from the best."""
    clean = tuple(each for each in reply.candidates if each.text and without_links(each.text) == each.text)
    cut = without_links(reply.text)
    fallback = Candidate(cut if cut and not Bans(banned).found_in(cut) else "…", reply.candidates[0].score)
    return replace(reply, candidates=clean or (fallback,))
