"""CSV and TSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from .columns import Row, named_header
from .limits import Unreadable
from .options import ReadOptions
from .records import Source
from .table import read_table, top_of
from .text import decode, lines


def read(data: bytes, source: Source, options: ReadOptions) -> None:
    text, separator = decode(data, options.encoding), options.separator
    if hint := re.match(r'(?i)"?sep=([^"\n ])"?\n', text):  # Excel's way to name it
        text, separator = text[hint.end() - 1 :], separator or hint[1]
    separator = separator or _separator(text, source, options)
    source.format = "TSV" if separator == "\t" else "CSV"
    read_table(_rows(text, separator), source, options, delimited=True)


def _rows(text: str, separator: str) -> Iterator[Row]:
    latest = ""
    reader = csv.reader(
        ((latest := line) for line in lines(text)), delimiter=separator, skipinitialspace=True, strict=True
    )
    while True:
        start = reader.line_num + 1
        try:
            yield Row(start, [cell.strip() for cell in next(reader)])
        except StopIteration:
            return
        except csv.Error as error:
            if reader.line_num > start:  # it has swallowed other rows, and where they begin is anyone's guess
                raise Unreadable('a quote (") opens here and is not closed at the end of its cell.', start) from None
            if "limit" in str(error):
                raise Unreadable(f"a cell is over the limit of {csv.field_size_limit():,} characters.", start) from None
            if separator == "\t":  # TSV is often written with no quoting at all
                yield Row(start, [cell.strip() for cell in latest.split("\t")])
            else:
                yield Row(start, [], 'a quote (") is out of place; quote the whole cell and double the quotes in it')


def _separator(text: str, source: Source, options: ReadOptions) -> str:
    """The one that shows a header, or else the most even table. `csv.Sniffer` is misled by titles and by prose."""

    def fit(separator: str) -> tuple[bool, int, bool, int]:
        rows: list[Row] = []
        with suppress(Unreadable):  # raised again when the table is read, if this separator wins
            rows += top_of(_rows(text, separator))
        whole = (row for row in rows if not any(cell.count('"') % 2 for cell in row.cells))  # else cut within quotes
        widths = Counter(len(row.cells) for row in whole if len(row.filled) > 1)
        stray_quotes = sum(cell.count('"') for row in rows for cell in row.cells)
        # A tab is hardly ever part of what was said, so it counts wherever it is.
        even = widths.total() if separator == "\t" else max(widths.values(), default=0)
        return bool(named_header(rows, options)), even, any(len(row.filled) > 1 for row in rows), -stray_quotes

    fits = {separator: fit(separator) for separator in "\t,;"}
    best = max(fits, key=fits.__getitem__)
    has_header, _, is_table, _ = fits[best]
    if source.path.suffix.lower() == ".tsv" and not has_header:
        return "\t"
    if not is_table:
        return ","
    if best == "," and fits[","] == fits[";"]:
        raise Unreadable("commas and semicolons both divide it into columns. Choose with --separator.")
    return best
