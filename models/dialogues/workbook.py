"""Excel's xlsx."""

import io
import warnings
from collections.abc import Iterator
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.utils.escape import unescape

from . import limits
from .cells import shown
from .columns import Row, named_header
from .limits import Unreadable
from .options import ReadOptions
from .records import Source
from .table import Unshown, read_table, top_of


def read(data: bytes, source: Source, options: ReadOptions) -> None:
    source.format = "xlsx"
    try:
        # zipfile stops at the size that each member declares, so the declared sizes can be trusted.
        limits.check_size(sum(member.file_size for member in ZipFile(io.BytesIO(data)).infolist()), "unzipped, it")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no text
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            sheet = _choose(book.worksheets, source, options)
            source.notes.append(f"sheet {sheet.title!r}")
            read_table(_rows(sheet), source, options, delimited=False)
    except Unreadable:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise Unreadable(f"it is damaged, locked by a password or not an xlsx workbook ({error}).") from error


def _choose(sheets: list[Any], source: Source, options: ReadOptions) -> Any:
    if (choice := options.sheet) is None:
        tops = {sheet: top for sheet in sheets if (top := list(top_of(_rows(sheet))))}
        visible = [sheet for sheet in tops if sheet.sheet_state == "visible"]
        tables = [sheet for sheet in visible if any(len(row.filled) > 1 for row in tops[sheet])]
        found = [sheet for sheet in tables if named_header(tops[sheet], options)] or tables or [*tops, *sheets][:1]
        for sheet in (sheet for sheet in tops if sheet not in found):
            source.skip(None, f"sheet {sheet.title!r}, which --sheet can choose")
    else:
        found = [sheet for sheet in sheets if sheet.title.casefold() == choice.casefold()]
        found = found or [sheet for number, sheet in enumerate(sheets, 1) if str(number) == choice]
    if len(found) == 1:
        return found[0]
    listing = ", ".join(f"{number} {sheet.title!r}" for number, sheet in enumerate(sheets, 1))
    problem = "several sheets hold a table" if found else f"it has no sheet {choice!r}"
    raise Unreadable(f"{problem}. Choose with --sheet, by name or number: {listing}.")


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs declare too few rows
    cells = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells += len(row)
        if number > limits.ROWS or cells > limits.CELLS:
            raise Unreadable(f"a sheet is over the limit of {limits.ROWS:,} rows or {limits.CELLS:,} cells.")
        yield Row(number, ["" if cell.value is None else _text(cell) for cell in row])


def _text(cell: Any) -> str:
    if cell.data_type == "e":
        return Unshown(f"cell {cell.coordinate} holds the error {cell.value}")
    if isinstance(cell.value, str):
        return unescape(cell.value).replace("\r\n", "\n").strip()
    style = cell.style_array.numFmtId
    try:
        # openpyxl calls the built-in formats that it lacks, such as Japanese dates, "General".
        if style in BUILTIN_FORMATS or style >= BUILTIN_FORMATS_MAX_SIZE:
            return shown(cell.value, cell.number_format).strip()
    except ValueError:
        pass
    return Unshown(f"cell {cell.coordinate} is a number or date in an unusual format; retype it as text")
