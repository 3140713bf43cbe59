"""What the search index holds in place of text: 16-bit hashes of its runs of one to three characters.

SQLite can leave stale copies of an index's pages behind, so nothing readable goes into them. A search checks the rows
that the hashes lead to. Stored databases depend on these exact values: a change needs a migration that reindexes.
"""

from zlib import crc32

LONGEST_GRAM = 3


def all_grams(text: str) -> str:
    """The SQL function of this name, which the schema's triggers call."""
    return " ".join(_grams(text, length) for length in range(1, LONGEST_GRAM + 1))


def query_grams(text: str) -> str:
    """An FTS5 query that every text which holds `text` matches."""
    return _grams(text, min(len(text), LONGEST_GRAM))


def _grams(text: str, length: int) -> str:
    # Like SQLite's `lower`, that of bytes changes A to Z alone.
    runs = {text[at : at + length].encode().lower() for at in range(len(text) - length + 1)}
    return " ".join(f"{length}{crc32(run) & 0xFFFF:04x}" for run in sorted(runs))
