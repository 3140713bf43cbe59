"""Finding the files, and handing each to its reader."""

import hashlib
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path

from ..catalog import open_folder
from ..errors import BeamchatError
from . import limits
from .limits import Unreadable
from .options import FORMATS, ReadOptions
from .records import Reading, Skipped, Source
from .text import printable

_ENDINGS = ", ".join(f".{ending}" for ending in FORMATS)


def read_dialogues(paths: Iterable[Path | str], options: ReadOptions | None = None) -> Reading:
    """Read files, and folders in order of name. A file that gives no dialogue at all is an error."""
    options, reading, seen = options or ReadOptions(), Reading(), set[Path]()
    named = [Path(path) for path in paths]
    try:
        for found in _files(named, options.format, seen):
            if isinstance(found, Skipped):
                reading.passed_over.append(found)
            else:
                reading.sources.append(_read(*found, options))
    except OSError as error:
        raise _error(error.filename or named[0], f"{error.strerror}.") from error
    if not reading.sources:
        raise BeamchatError(printable(f"Found no dialogues in {', '.join(map(str, named))}. Looked for {_ENDINGS}."))
    return reading


def _files(
    paths: Iterable[Path], form: str | None, seen: set[Path], named: bool = True
) -> Iterator[tuple[Path, str] | Skipped]:
    for path in paths:
        if named:
            path.stat()  # so that a missing file is reported as missing, whatever its ending
        ending = form or next((ending for ending in FORMATS if path.name.lower().endswith(f".{ending}")), None)
        if not named and path.name.startswith((".", "~$")):  # Excel's lock files start so
            yield Skipped(path, None, "hidden")
        elif not (named or path.is_dir() or (ending and path.is_file())):
            yield Skipped(path, None, "not a kind of file that holds dialogues")
        elif not named and path.is_dir() and not open_folder(path).missing:  # such as the --out of an earlier run
            yield Skipped(path, None, "a model's folder")
        elif path.resolve() in seen:
            yield Skipped(path, None, "read already")
        else:
            seen.add(path.resolve())
            if path.is_dir():
                yield from _files(sorted(path.iterdir()), None, seen, named=False)
            elif ending:
                yield path, ending
            else:
                advice = "Save it as one of those, or say what it holds, as in --format csv."
                raise _error(path, f"its name ends in none of {_ENDINGS}. {advice}")


def _read(path: Path, ending: str, options: ReadOptions) -> Source:
    try:
        limits.check_size(path.stat().st_size, "it")
        with path.open("rb") as file:
            data = file.read(limits.BYTES + 1)
        limits.check_size(len(data), "it")  # a pipe has no size until it is read
        source = Source(path, hashlib.sha256(data).hexdigest())
        # Imported only now, since the spreadsheet and YAML libraries would slow every command's start.
        import_module(f".{FORMATS[ending]}", __package__).read(data, source, options)
    except Unreadable as error:
        raise _error(path, str(error), error.line) from error
    if source.dialogues:
        return source
    if not source.skipped:
        raise _error(path, "it holds no dialogues.")
    _, line, reason = next((row for row in source.skipped if row.line), source.skipped[0])
    raise _error(path, f"{reason}. Nothing else in the file is a dialogue either.", line)


def _error(path: Path, reason: str, line: int | None = None) -> BeamchatError:
    return BeamchatError(f"Cannot read {Skipped(path, line, reason)}")
