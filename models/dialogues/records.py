"""What the readers give."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from . import limits
from .text import printable

_SURROGATE = re.compile("[\ud800-\udfff]")


class Exchange(NamedTuple):
    context: Sequence[str]  # oldest first
    reply: str


class Dialogue(NamedTuple):
    turns: list[str]  # as typed, less the white space around each
    replies: Sequence[int]  # the indexes of the turns to learn
    line: int | None = None
    id: int | str | None = None  # an archive's own, or in a .qna file the line of the answer, which dialogues share
    speakers: Sequence[str] = ()
    bot_opens: bool = False

    def exchanges(self) -> list[Exchange]:
        return [Exchange(self.turns[:index], self.turns[index]) for index in self.replies]


class Skipped(NamedTuple):
    path: Path
    line: int | None  # a sheet's row; None for a whole file or an archive's member
    reason: str

    def __str__(self) -> str:
        return printable(f"{self.path}{f', line {self.line}' if self.line else ''}: {self.reason}")


@dataclass
class Source:
    """One file. Its reader fills it in."""

    path: Path
    sha256: str
    format: str = ""
    notes: list[str] = field(default_factory=list)  # what the reader chose, such as the columns
    dialogues: list[Dialogue] = field(default_factory=list, repr=False)
    skipped: list[Skipped] = field(default_factory=list, repr=False)
    characters: int = 0

    def add(self, dialogue: Dialogue) -> None:
        """Keep a dialogue, or say why not. One with a gap goes whole, since closing the gap would swap the speakers."""
        turns = dialogue.turns
        self.characters += sum(map(len, turns))  # aliases and shared strings let a small file repeat a long text
        limits.check_size(self.characters, "its text")
        turns[:] = map(str.strip, turns)
        if len(turns) > limits.TURNS:
            reason = f"it is over the limit of {limits.TURNS:,} turns"
        elif not all(turns):
            gap = turns.index("")
            reason = f"the {('prompt', 'reply')[gap]} is empty" if len(turns) == 2 else f"turn {gap + 1} is empty"
        elif not dialogue.replies:
            reason = "it has no reply to learn"
        elif _SURROGATE.search("".join(turns)):
            reason = "it holds half of a surrogate pair, such as a cut emoji"
        else:
            return self.dialogues.append(dialogue)
        return self.skip(dialogue.line, reason if dialogue.line else f"dialogue {dialogue.id}: {reason}")

    def skip(self, line: int | None, reason: str) -> None:
        self.skipped.append(Skipped(self.path, line, reason))

    @property
    def exchange_count(self) -> int:
        return sum(len(dialogue.replies) for dialogue in self.dialogues)

    @property
    def provenance(self) -> dict[str, str | int]:
        """Fit for JSON, and for a model that gets shared: it leaves out the folders."""
        counts = {"dialogues": len(self.dialogues), "exchanges": self.exchange_count}
        return {"name": printable(self.path.name), "format": self.format, **counts, "sha256": self.sha256}


@dataclass
class Reading:
    sources: list[Source] = field(default_factory=list)
    passed_over: list[Skipped] = field(default_factory=list)  # whole files, such as a folder's README

    @property
    def dialogues(self) -> list[Dialogue]:
        return [dialogue for source in self.sources for dialogue in source.dialogues]

    @property
    def skipped(self) -> list[Skipped]:
        return [row for source in self.sources for row in source.skipped] + self.passed_over

    def exchanges(self) -> Iterator[Exchange]:
        return (exchange for dialogue in self.dialogues for exchange in dialogue.exchanges())
