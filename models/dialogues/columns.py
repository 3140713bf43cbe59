"""Finding a table's header and its two columns, or asking where that would be a guess."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from .headings import fold, is_label, is_name, is_speech, mention_both_sides, side
from .limits import Unreadable
from .options import ReadOptions
from .text import excerpt

FLAGS = ("--prompt-column", "--reply-column")
_CHOOSE = f"Choose with {' and '.join(FLAGS)}, by name or number."


class Row(NamedTuple):
    line: int
    cells: list[str]  # stripped
    fault: str | None = None  # why it cannot be read

    @property
    def filled(self) -> list[int]:
        return [index for index, cell in enumerate(self.cells) if cell]

    def __str__(self) -> str:
        return ", ".join(f"{index + 1} '{excerpt(self.cells[index])}'" for index in self.filled[:20])


class Layout(NamedTuple):
    header: Row | None
    prompt: int
    reply: int
    width: int  # no row should have text beyond this

    def __str__(self) -> str:
        names = [f"'{excerpt(self.header.cells[i])}'" if self.header else i + 1 for i in (self.prompt, self.reply)]
        return f"{'' if self.header else 'no header, '}prompts from column {names[0]} and replies from {names[1]}"


def find_layout(top: Sequence[Row], options: ReadOptions) -> Layout:
    """`top` is the first rows that are not empty."""
    rows = [row for row in top if len(row.filled) > 1]
    if not rows:
        raise Unreadable("it needs a column of prompts and one of replies, and no row near the top has both.")
    header = None if options.header is False else named_header(rows, options)
    if options.header and not header:
        header = rows[0]
    if not header and options.header is None and len(rows) * 2 < len(top):  # one column, split at its odd comma
        raise Unreadable("most rows near the top have one cell, not a prompt and a reply. --no-header reads the rest.")
    if header:
        columns = list(range(header.filled[-1] + 1))
        candidates = [[i for i in columns if side(header.cells[i]) == wanted] for wanted in (0, 1)]
    else:
        counts = Counter(index for row in rows for index in row.filled)
        columns = sorted(index for index, count in counts.items() if count * 2 > len(rows)) or rows[0].filled
        candidates = [[index] for index in _plain_pair(rows, columns)] or [[], []]
    shown = header or max(rows, key=lambda row: len(set(row.filled) & set(columns)))

    choices = (options.prompt_column, options.reply_column)
    for which, choice in enumerate(choices):
        if choice is not None:
            candidates[which] = _chosen(choice, header or max(rows, key=lambda row: len(row.cells)), bool(header))
            if not candidates[which]:
                raise Unreadable(f"{FLAGS[which]} {choice!r} is none of its columns: {shown}.")
    for which, other in ((0, 1), (1, 0)):
        if choices[which] is None and choices[other] is not None:
            known = [index for index in candidates[which] if index not in candidates[other]] if header else []
            candidates[which] = known or [index for index in columns if index not in candidates[other]]

    if not header and options.header is None and (doubt := _maybe_header(rows, top)):
        advice = f"If it is the header, name two of them with {' and '.join(FLAGS)}. If it is data, add --no-header."
        raise Unreadable(f"this row may be a header or a title. Its columns are {doubt}. {advice}", doubt.line)
    match candidates:
        case [[prompt], [reply]] if prompt != reply:
            return Layout(header, prompt, reply, max(*columns, prompt, reply) + 1)
    raise Unreadable(f"it is not clear which columns hold the prompts and the replies: {shown}. {_CHOOSE}")


def named_header(rows: Sequence[Row], options: ReadOptions) -> Row | None:
    """The first row with the names that the person gave, or else with a usual name for each side."""
    given = {fold(name) for name in (options.prompt_column, options.reply_column) if name and not name.isdecimal()}
    rows = [row for row in rows if len(row.filled) > 1]
    for row in rows:
        if given and given <= set(map(fold, row.cells)):
            return row
    before_talk = takewhile(lambda row: sum(is_speech(cell) and not is_name(cell) for cell in row.cells) < 2, rows)
    found = [row for row in before_talk if _names_both_sides(row.cells)]
    return next((row for row in found if is_plain_header(row) or len(found) == 1), None)


def is_plain_header(row: Row) -> bool:
    """Not `Q1,A1`, which is data where `Q2,A2` follows."""
    return _names_both_sides(cell for cell in row.cells if not any(map(str.isdigit, cell)))


def _names_both_sides(cells: Iterable[str]) -> bool:
    return {0, 1} <= set(map(side, cells))


def _chosen(choice: str, row: Row, is_header: bool) -> list[int]:
    named = [index for index in row.filled if is_header and fold(row.cells[index]) == fold(choice)]
    numbered = [index for index in range(len(row.cells)) if str(index + 1) == fold(choice)]
    return named or numbered


def _plain_pair(rows: Sequence[Row], columns: list[int]) -> list[int]:
    """Without a header: two columns of text side by side, where any others are numbers, such as ids and labels."""
    if len(columns) == 2 and len(rows) < 3:  # too few to call a column numeric
        return columns
    text = [i for i in columns if not all(cell.isdecimal() for row in rows for cell in row.cells[i : i + 1] if cell)]
    return text if len(text) == 2 and columns.index(text[1]) - columns.index(text[0]) == 1 else []


def _maybe_header(rows: Sequence[Row], top: Sequence[Row]) -> Row | None:
    """A row that has a column's usual name, or a first row that is unlike the rest."""
    texts = [[cell for cell in row.cells if cell] for row in rows]
    if len(rows) > 1 and all(map(_names_both_sides, texts[:2])):  # numbered examples, such as Q1,A1
        return None
    labels = [all(map(is_label, cells)) for cells in texts]
    for row, cells, label in zip(rows[:5], texts, labels, strict=False):
        if label and any(map(is_name, cells)):
            return row
    first, spoken = texts[0], [any(is_speech(cell) or "\n" in cell for cell in cells) for cells in texts]
    after = [row.line - rows[0].line for row in top if row.line > rows[0].line][:2]
    signs = (
        side(first[0]) is not None or mention_both_sides(first),
        labels[0] and sum(labels) * 2 <= len(labels),  # bare words above longer text
        not spoken[0] and len(rows) > 3 and all(spoken[1:]) and not any(map(str.isdecimal, first)),
        not spoken[0] and len(after) == 2 and 1 < after[0] == after[1] - 1,  # set apart by an empty row
    )
    return rows[0] if any(signs) else None
