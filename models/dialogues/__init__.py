"""Reading people's dialogue files: spreadsheets, chat JSON, ChatterBot YAML and the public corpora."""

from .options import FORMATS, ReadOptions
from .reading import read_dialogues
from .records import Dialogue, Exchange, Reading, Skipped, Source

__all__ = ["FORMATS", "Dialogue", "Exchange", "ReadOptions", "Reading", "Skipped", "Source", "read_dialogues"]
