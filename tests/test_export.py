"""What an export's cells and lines hold."""

import asyncio
import csv
import io
import json
import unicodedata

import pytest
from bots import exchange_in
from hypothesis import example, given, settings
from hypothesis import strategies as st

from beamchat.bot.export import write_csv, write_jsonl
from beamchat.bot.store import Place

texts = st.text("=+-@＝＋－＠'\",;\t\r\n\0\x1b\x85\x9b\u2028 \u3000a1猫", max_size=8) | st.text(
    st.characters(codec="utf-8")
)


def written(write, text):
    async def exchanges():
        yield exchange_in(Place(1, 2), prompt=text, replies=[text])

    out = io.StringIO(newline="")
    asyncio.run(write(exchanges(), out))
    return out.getvalue()


def csv_row(text):
    (row,) = csv.DictReader(io.StringIO(written(write_csv, text).removeprefix("\ufeff"), newline=""))
    return row


@settings(max_examples=400)
@given(texts)
@example("\0=1+1")
def test_no_cell_is_a_formula_and_text_reads_back(text):
    row = csv_row(text)
    for cell in row.values():
        assert not unicodedata.normalize("NFKC", cell.replace("\0", "")).lstrip().startswith(tuple("=+-@"))
        assert not cell.startswith(("\t", "\r"))
    assert row["prompt"].removeprefix("'") == row["reply"].removeprefix("'") == text
    assert json.loads(row["candidates"]) == [{"text": text, "score": -1.0}]


@pytest.mark.parametrize(
    "text",
    [
        "007",
        "1e5",
        "1/2",
        "3月4日",
        "１２３",
        "12:30 PM",
        "Mar 4",
        "TRUE",
        "#N/A",
        "50%",
        "50％",
        "R5.1.1",
        "令和5年1月1日",
    ],
)
def test_text_that_excel_would_convert_is_marked_as_text(text):
    assert csv_row(text)["prompt"] == f"'{text}"


@pytest.mark.parametrize("text", ["おはよう", "3人です", "a = b", "may", "true story"])
def test_ordinary_text_is_left_alone(text):
    assert csv_row(text)["prompt"] == text


@settings(max_examples=200)
@given(texts)
def test_a_json_line_is_one_line_without_control_codes_and_reads_back(text):
    (line,) = written(write_jsonl, text).splitlines()
    assert json.loads(line)["prompt"] == text
    assert "Cc" not in map(unicodedata.category, line)
