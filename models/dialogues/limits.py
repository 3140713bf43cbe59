"""How much a file may ask of the readers. docs/formats.md states each figure."""

BYTES = 512 * 2**20  # of a file, of what it unpacks to, and of its turns' characters
DEPTH = 50  # of JSON and YAML
ALIASES = 100  # in a YAML file
COLUMNS = 1000  # with text, in the rows that decide a table's layout
ROWS = 2**20  # of a sheet, as in Excel
CELLS = 20_000_000  # of a sheet, with the empty ones that come before a filled or styled one
TURNS = 1000  # of a dialogue, since each exchange copies the turns before it


class Unreadable(Exception):
    """Why a whole file cannot be read. `read_dialogues` adds the file's name."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


def check_size(size: int, what: str) -> None:
    if size > BYTES:
        raise Unreadable(f"{what} is over the limit of {BYTES // 2**20} MiB. Split it into several files.")


def too_deep(line: int) -> Unreadable:
    return Unreadable(f"it is nested past the limit of {DEPTH} levels.", line)
