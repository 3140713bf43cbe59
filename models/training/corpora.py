"""What the bundled model takes from the public corpora and from the model-written dialogues."""

import logging
import math
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from ..dialogues import Dialogue, Exchange, ReadOptions, read_dialogues
from ..errors import BeamchatError
from ..tokenizer import normalize

NAME_MASK = re.compile(r"<[A-Z]{2}>|\*\*")
COVID = re.compile("コロナ|ワクチン|自粛|緊急事態|感染|陽性|濃厚接触|ステイホーム|covid|pcr", re.IGNORECASE)
LONGEST_VALIDATION_REPLY = 60
QUESTIONS_PER_ANSWER = 40  # the chit-chat set has hundreds, which would make its few answers the commonest replies

log = logging.getLogger(__name__)


@dataclass
class Corpus:
    training: list[Exchange] = field(default_factory=list)
    validation: list[Exchange] = field(default_factory=list)
    sources: list[dict[str, str | int]] = field(default_factory=list)


def bits_per_character(nats: float, exchanges: Sequence[Exchange]) -> float:
    """Turn the summed loss of these replies, end tokens included, into a figure that no tokenizer changes."""
    return nats / math.log(2) / sum(len(exchange.reply) for exchange in exchanges)


def holds_corpora(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in _USES)


def read_corpora(folder: Path) -> Corpus:
    """Every public corpus in `folder`. Validation comes from RealPersonaChat alone."""
    corpus = Corpus()
    for pattern, add in _USES.items():
        for path in sorted(folder.glob(pattern)):
            reading = read_dialogues([path], ReadOptions(header=False, separator=","))
            if skipped := reading.skipped:
                log.warning("Skipped %d, starting with %s.", len(skipped), skipped[0])
            add(reading.dialogues, corpus)
            corpus.sources += [source.provenance for source in reading.sources]
    if not corpus.training:
        raise BeamchatError(f"Found no dialogues in {folder}. Looked for {', '.join(_USES)}.")
    return corpus


def read_voice(folder: Path) -> Corpus:
    """The bot's turns in JSON Lines dialogues. One dialogue in 50, chosen by its opening, is held out."""
    corpus = Corpus()
    for path in sorted(folder.glob("*.jsonl")):
        reading = read_dialogues([path])
        if reading.skipped:
            raise BeamchatError(f"Cannot read {reading.skipped[0]}.")
        corpus.sources += [source.provenance for source in reading.sources]
        for dialogue in map(_normalized, reading.dialogues):
            held_out = zlib.crc32(dialogue.turns[0].encode()) % 50 == 0
            (corpus.validation if held_out else corpus.training).extend(dialogue.exchanges())
    if not corpus.training:
        raise BeamchatError(f"Found no dialogues in {folder / '*.jsonl'}.")
    return corpus


def _normalized(dialogue: Dialogue) -> Dialogue:
    return dialogue._replace(turns=[normalize(turn) for turn in dialogue.turns])


def _worth_learning(exchange: Exchange, nicknames: Sequence[str] = ()) -> bool:
    context, reply = exchange
    raises_covid = COVID.search(reply) and not COVID.search(context[-1])
    return not (raises_covid or NAME_MASK.search(reply) or any(name in reply for name in nicknames))


def _without_mentions(chat: Dialogue) -> Dialogue:
    mention = re.compile("|".join(f"[@＠]{re.escape(name)}(?:さん)?" for name in chat.speakers))
    turns = [rest for turn in chat.turns if (rest := normalize(mention.sub("", turn)))]
    return chat._replace(turns=turns, replies=range(1, len(turns)))


def _add_persona_chat(chats: list[Dialogue], corpus: Corpus) -> None:
    for chat in map(_without_mentions, chats):
        if isinstance(chat.id, int) and chat.id % 50 == 0:
            corpus.validation += [
                exchange
                for exchange in chat.exchanges()
                if len(exchange.reply) <= LONGEST_VALIDATION_REPLY and not NAME_MASK.search(exchange.reply)
            ]
        else:
            corpus.training += filter(_worth_learning, chat.exchanges())


def _add_multi_party_chat(chats: list[Dialogue], corpus: Corpus) -> None:
    for chat in map(_without_mentions, chats):
        corpus.training += [exchange for exchange in chat.exchanges() if _worth_learning(exchange, chat.speakers)]


def _add_chitchat(pairs: list[Dialogue], corpus: Corpus) -> None:
    for _, with_one_answer in groupby(pairs, lambda pair: pair.id):
        _add_pairs([*with_one_answer][:QUESTIONS_PER_ANSWER], corpus)


def _add_pairs(pairs: list[Dialogue], corpus: Corpus) -> None:
    for pair in pairs:
        corpus.training += _normalized(pair).exchanges()


_USES: dict[str, Callable[[list[Dialogue], Corpus], None]] = {
    "real-persona-chat.tar.xz": _add_persona_chat,
    "multi-relational-multi-party-chat-corpus.tar.xz": _add_multi_party_chat,
    "microsoft-chitchat/*.qna": _add_chitchat,
    "japanese-corpus/**/*.csv": _add_pairs,
}
