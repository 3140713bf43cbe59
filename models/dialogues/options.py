"""What a person can tell the readers, where a file does not speak for itself."""

from dataclasses import dataclass

from ..errors import BeamchatError

# A file name's ending, and the module that reads it.
FORMATS = {
    "csv": "delimited",
    "tsv": "delimited",
    "xlsx": "workbook",
    "json": "chat_json",
    "jsonl": "chat_json",
    "ndjson": "chat_json",
    "yml": "chatterbot",
    "yaml": "chatterbot",
    "qna": "qna",
    "tar.xz": "archive",
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    encoding: str = "utf-8"
    format: str | None = None  # a key of FORMATS, for the files named, not those found in folders
    prompt_column: str | None = None  # a name in the header, or a number from 1
    reply_column: str | None = None
    header: bool | None = None  # None: go by what the table holds
    separator: str | None = None
    sheet: str | None = None  # a name, or a number from 1

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise BeamchatError(f"--format takes one of {', '.join(FORMATS)}, not {self.format!r}.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n '):
            raise BeamchatError(f"--separator takes tab or one character, such as ';', not {self.separator!r}.")
