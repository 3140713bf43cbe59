"""From a table's rows to pairs, for CSV and spreadsheets alike."""

from collections.abc import Iterator
from itertools import chain, islice

from . import limits
from .columns import Row, find_layout, is_plain_header
from .limits import Unreadable
from .options import ReadOptions
from .records import Dialogue, Source
from .text import excerpt

_REPLY = (1,)


class Unshown(str):
    """A cell whose text is unknown. It holds the reason, and costs its row only if it is a prompt or a reply."""


def top_of(rows: Iterator[Row]) -> Iterator[Row]:
    """The rows that decide the layout."""
    for row in islice(filter(_has_text, rows), 50):
        if len(row.filled) > limits.COLUMNS:
            raise Unreadable(f"it is over the limit of {limits.COLUMNS:,} columns.", row.line)
        yield row


def _has_text(row: Row) -> bool:
    return bool(row.fault or any(row.cells))


def read_table(rows: Iterator[Row], source: Source, options: ReadOptions, *, delimited: bool) -> None:
    if not (top := list(top_of(rows))):
        return
    if all(row.fault for row in top):
        raise Unreadable(f"{top[0].fault}.", top[0].line)
    if any({"guild_id", "reply_message_id"} <= set(row.cells) for row in top):
        raise Unreadable("it is an export of the bot's log, and Discord's Developer Policy forbids training on that.")
    header, prompt, reply, width = layout = find_layout(top, options)
    source.notes.append(str(layout))
    # A stray separator shifts the cells after it. Under a header, a sheet's far cells are only notes in the margin.
    may_shift = delimited or not header
    spare_last = delimited and header and width > max(prompt, reply) + 1
    names = header and [header.cells[prompt], header.cells[reply]]
    headers = {row.line for row in top[:5] if is_plain_header(row)}  # such as the same names in a second language
    for line, cells, fault in chain(top, filter(_has_text, rows)):
        pair = [cells[index] if index < len(cells) else "" for index in (prompt, reply)]
        if header and line <= header.line:
            if line < header.line:
                source.skip(line, f"above the header: '{excerpt(' '.join(cells).strip())}'")
        elif fault := fault or next((cell for cell in pair if isinstance(cell, Unshown)), None):
            source.skip(line, fault)
        elif header and (line in headers or [cell.lstrip("\ufeff") for cell in pair] == names):
            source.skip(line, "it repeats the header")
        elif (may_shift and any(cells[width:])) or (
            header and spare_last and len(cells) > len(header.cells) and cells[width - 1]
        ):
            source.skip(line, "it has more cells than the table" + "; quote text that holds the separator" * delimited)
        else:
            source.add(Dialogue(pair, _REPLY, line))
