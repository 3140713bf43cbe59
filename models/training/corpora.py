"""Readers for the public corpora and the model-written dialogues that the bundled model learns from."""

import csv
import json
import math
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter

from ..errors import BeamchatError
from ..tokenizer import normalize

NAME_MASK = re.compile(r"<[A-Z]{2}>|\*\*")
COVID = re.compile("コロナ|ワクチン|自粛|緊急事態|感染|陽性|濃厚接触|ステイホーム|covid|pcr", re.IGNORECASE)
LONGEST_VALIDATION_REPLY = 60
QUESTIONS_PER_ANSWER = 40  # the chit-chat set has hundreds, which would make its few answers the commonest replies

_TURNS = TypeAdapter[list[str]](Annotated[list[str], Field(min_length=1)])


class Exchange(NamedTuple):
    context: Sequence[str]  # oldest first
    reply: str


@dataclass
class Corpus:
    training: list[Exchange] = field(default_factory=list)
    validation: list[Exchange] = field(default_factory=list)


def bits_per_character(nats: float, exchanges: Sequence[Exchange]) -> float:
    """Turn the summed loss of these replies, end tokens included, into a figure that no tokenizer changes."""
    return nats / math.log(2) / sum(len(exchange.reply) for exchange in exchanges)


def read_corpora(folder: Path) -> Corpus:
    """Every public corpus in `folder`. Validation comes from RealPersonaChat alone."""
    readers: dict[str, Callable[[Path, Corpus], None]] = {
        "real-persona-chat.tar.xz": _add_persona_chat,
        "multi-relational-multi-party-chat-corpus.tar.xz": _add_multi_party_chat,
        "microsoft-chitchat/*.qna": _add_chitchat,
        "japanese-corpus/**/*.csv": _add_pairs,
    }
    corpus = Corpus()
    for pattern, add in readers.items():
        for path in sorted(folder.glob(pattern)):
            try:
                add(path, corpus)
            except (ValueError, KeyError, EOFError, csv.Error, tarfile.TarError) as error:
                raise BeamchatError(f"Cannot read {path}: {error!r}") from error
    if not corpus.training:
        raise BeamchatError(f"Found no dialogues in {folder}. Looked for {', '.join(readers)}.")
    return corpus


def read_voice(folder: Path) -> Corpus:
    """The bot's turns in JSON Lines dialogues. One dialogue in 50, chosen by its opening, is held out."""
    corpus = Corpus()
    for path in sorted(folder.glob("*.jsonl")):
        for turns in _dialogues(path):
            held_out = zlib.crc32(turns[0].encode()) % 50 == 0
            (corpus.validation if held_out else corpus.training).extend(_exchanges(turns)[::2])
    if not corpus.training:
        raise BeamchatError(f"Found no dialogues in {folder / '*.jsonl'}.")
    return corpus


def _dialogues(path: Path) -> Iterator[list[str]]:
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        if line.strip():
            try:
                yield [normalize(turn) for turn in _TURNS.validate_json(line.decode("utf-8-sig"))]
            except ValueError as error:
                raise BeamchatError(f"{path}, line {number}: expected a UTF-8 JSON array of turns.") from error


def _exchanges(turns: Sequence[str]) -> list[Exchange]:
    return [Exchange(turns[:index], turns[index]) for index in range(1, len(turns))]


def _worth_learning(exchange: Exchange, nicknames: Sequence[str] = ()) -> bool:
    context, reply = exchange
    raises_covid = COVID.search(reply) and not COVID.search(context[-1])
    return not (raises_covid or NAME_MASK.search(reply) or any(name in reply for name in nicknames))


def _archived_dialogues(path: Path) -> Iterator[dict[str, Any]]:
    with tarfile.open(path) as archive:
        for member in archive:
            if "/dialogues/" in member.name and member.name.endswith(".json") and (file := archive.extractfile(member)):
                yield json.load(file)


def _turns(dialogue: dict[str, Any]) -> list[str]:
    """One turn for each run of messages by one speaker, without @mentions."""
    mention = re.compile("|".join(f"[@＠]{re.escape(name)}(?:さん)?" for name in dialogue["interlocutors"]))
    runs = groupby(dialogue["utterances"], itemgetter("interlocutor_id"))
    turns = (normalize(mention.sub("", " ".join(said["text"] for said in run))) for _, run in runs)
    return [turn for turn in turns if turn]


def _add_persona_chat(path: Path, corpus: Corpus) -> None:
    for dialogue in _archived_dialogues(path):
        exchanges = _exchanges(_turns(dialogue))
        if dialogue["dialogue_id"] % 50 == 0:
            corpus.validation += [
                exchange
                for exchange in exchanges
                if len(exchange.reply) <= LONGEST_VALIDATION_REPLY and not NAME_MASK.search(exchange.reply)
            ]
        elif dialogue["dialogue_id"] % 50 != 7:  # kept unseen, as a test set
            corpus.training += filter(_worth_learning, exchanges)


def _add_multi_party_chat(path: Path, corpus: Corpus) -> None:
    for dialogue in _archived_dialogues(path):
        corpus.training += [e for e in _exchanges(_turns(dialogue)) if _worth_learning(e, dialogue["interlocutors"])]


def _add_chitchat(path: Path, corpus: Corpus) -> None:
    for questions, answer in re.findall(r"^# \?(.*?)```markdown(.*?)```", path.read_text("utf-8-sig"), re.M | re.S):
        for question in questions.split("\n- ")[:QUESTIONS_PER_ANSWER]:
            corpus.training.append(Exchange([normalize(question)], normalize(answer)))


def _add_pairs(path: Path, corpus: Corpus) -> None:
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.reader(file):
            corpus.training += _exchanges([normalize(cell) for cell in row if cell.strip()])
