"""CSV, TSV and xlsx, as people save them."""

import csv
import io
import zipfile
from datetime import date, datetime, time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from beamchat.models.dialogues import ReadOptions, limits, read_dialogues
from beamchat.models.dialogues.cells import shown
from beamchat.models.errors import BeamchatError

PAIRS = [["How are you?", "Fine, thanks."], ["NA", "007"], ["おはよう", "やあ;元気？"]]
BODY = 'How are you?,"Fine, thanks."\nNA,007\nおはよう,やあ;元気？\n'

texts = st.text(st.sampled_from("ab あ猫😀,;\t\n\"'=0\u2028"), min_size=1).map(str.strip).filter(bool)
tables = st.lists(st.lists(texts, min_size=2, max_size=2), min_size=1, max_size=6)


def read(content, name="pairs.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_dialogues([name], ReadOptions(**options))


def turns(*arguments, **options):
    return [dialogue.turns for dialogue in read(*arguments, **options).dialogues]


def workbook(change=lambda book: None, **sheets):
    book, file = Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(file)
    return file.getvalue()


def edited(data, old, new):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as before, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as after:
        for name in before.namelist():
            after.writestr(name, before.read(name).replace(old, new))
    return file.getvalue()


@pytest.mark.parametrize(
    "top",
    [
        "",
        "Q,A\n",
        "\ufeffQUESTION , Answer\r\n",
        "質問,回答\n",
        "ユーザーの発言,ボットの返答\n",
        "質問内容（必須）,回答文\n",
        "user_input,BotResponse\n",
        "user_message,bot_message\n",
        "My bot\n\n",
        "My bot, version 2\nExported,2024-01-02\n,\nprompt,reply\n",
        "question,answer\n質問,回答\n",
        "sep=,\nq,a,\n",
    ],
)
def test_whatever_is_on_top_the_pairs_are_the_same(top):
    assert turns(top + BODY + " \n,,\n") == PAIRS


@given(
    pairs=tables,
    separator=st.sampled_from(",;\t"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    order=st.permutations(range(3)),
    title=st.booleans(),
)
def test_any_table_with_a_header_reads_back(pairs, separator, newline, encoding, order, title):
    rows = [["Question", "Answer", "user_id"], *([*pair, "7"] for pair in pairs)]
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    writer.writerows([["Title"], []] * title + [[row[index] for index in order] for row in rows])
    content = file.getvalue().replace("\n", newline).encode(encoding)
    assert turns(content, encoding=encoding.removesuffix("-sig")) == pairs


@given(pairs=tables, separator=st.sampled_from(",;\t"))
def test_any_table_without_a_header_reads_back_or_is_refused(pairs, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(pairs)
    try:
        assert turns(file.getvalue()) == pairs
    except BeamchatError as error:
        assert "--no-header" in str(error) or "--prompt-column" in str(error)
    assert turns(file.getvalue(), header=False, prompt_column="1", reply_column="2") == pairs


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("hello,hi\nWell?,Yes.\n", [["hello", "hi"], ["Well?", "Yes."]]),
        ("Well, then?;Yes.\nNo?;No.\n", [["Well, then?", "Yes."], ["No?", "No."]]),
        ("1,Well?,Yes.,0\n2,No?,No.,1\n", [["Well?", "Yes."], ["No?", "No."]]),
        (",Well?,Yes.\n", [["Well?", "Yes."]]),
        ('"Hi" she said\tSo, what?\n', [['"Hi" she said', "So, what?"]]),
        ("Q1,A1\nQ2,A2\n", [["Q1", "A1"], ["Q2", "A2"]]),
        ("Well?,Yes.\n" * 5 + "user,bot\n", [["Well?", "Yes."]] * 5 + [["user", "bot"]]),
        ("Question?,Answer!\n", [["Question?", "Answer!"]]),
    ],
)
def test_without_a_header_the_first_row_is_data(content, expected):
    assert turns(content) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Alice,Bob\n" + BODY, "line 1: .*1 'Alice', 2 'Bob'.*--prompt-column.*--no-header"),
        ("お客様,店員\n" + BODY, "may be a header"),
        ("What the user says,What the bot replies\n" + BODY, "may be a header"),
        ("What they say to us,What we say back\n" + "Well?,Yes.\n" * 3, "may be a header"),
        pytest.param("b," * 1001, "1,000 columns", id="wide"),
        ("speaker,text\nuser,Hi!\nbot,Hello!\n", "may be a header"),
        ("answer,what they said to us first\n" + BODY, "may be a header"),
        ("All of my own chats, as of May 2024\n\n" + BODY, "or a title"),
        ("instruction,input,output\na,b,c\n", "1 'instruction', 2 'input', 3 'output'.*--prompt-column"),
        ("q,answer 1,answer 2\na,b,c\n", "not clear"),
        ("Well?,Yes.,Maybe.\n", "not clear"),
        ("1,Well?\n2,Yes.\n3,No.\n", "not clear"),
        ("Well, then?;Yes.\n", "--separator"),
        ("Hello.\nWell, then?\nYes.\n", "one cell"),
        ("Hello.\n", "a column of prompts and one of replies"),
        ('q,a\n"Well,yes\nNo?,"No."\n', "line 2: a quote"),
        pytest.param("q,a\nb," + "c" * 140_000, "line 2: .*131,072 characters", id="long cell"),
        ("q,a\n", "no dialogues"),
        ("guild_id,reply_message_id,prompt,reply\n1,2,Well?,Yes.\n", "the bot's log"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_way_out(content, message):
    with pytest.raises(BeamchatError, match=message):
        read(content)


def test_options_choose_the_columns():
    table = "Title\nBob,note,Alice\nYes.,x,Well?\n"
    assert turns(table, prompt_column="alice", reply_column="Bob") == [["Well?", "Yes."]]
    assert turns(table, prompt_column="3", reply_column="1", header=True) == [["Well?", "Yes."]]
    assert turns("Bob,Alice\nYes.,Well?\n", reply_column="Bob") == [["Well?", "Yes."]]
    assert turns("instruction,input,output\na,b,c\n", prompt_column="input") == [["b", "c"]]
    assert turns("q|a\n", header=False, separator="|") == [["q", "a"]]
    with pytest.raises(BeamchatError, match="--reply-column 'z' is none of its columns: 1 'q', 2 'a'"):
        read("q,a\n" + BODY, reply_column="z")
    with pytest.raises(BeamchatError, match="not clear"):
        read("q,a\n" + BODY, prompt_column="a", reply_column="2")


def test_each_skipped_row_has_its_line_and_reason():
    reading = read('Title\nq,a\n"Two\nlines",Yes.\nAlone\n,Alone\n\nWell, then,Yes.\nq,a\n"So" what,Yes.\nEnd?,End.')
    assert [dialogue.line for dialogue in reading.dialogues] == [3, 11]
    assert [(row.line, row.reason[:19]) for row in reading.skipped] == [
        (1, "above the header: '"),
        (5, "the reply is empty"),
        (6, "the prompt is empty"),
        (8, "it has more cells t"),
        (9, "it repeats the head"),
        (10, 'a quote (") is out '),
    ]


def test_a_tsv_is_not_split_at_its_commas():
    with pytest.raises(BeamchatError, match="a column of prompts"):
        read("Fine, thanks.\n", "pairs.tsv")


@settings(max_examples=20)
@given(pairs=tables.filter(lambda rows: not any(cell.startswith("=") for row in rows for cell in row)))
def test_any_sheet_reads_back(pairs):
    rows = [["Title"], [], [None, "回答", "質問"], *([None, reply, prompt, "a note"] for prompt, reply in pairs)]
    assert turns(workbook(chat=rows), "pairs.xlsx") == pairs


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (7.0, "General", "7"),
        (0.1 + 0.2, "General", "0.3"),
        (-7, "@", "-7"),
        (7, "000", "007"),
        (2.5, "0", "3"),
        (0, "0.0#", "0.0"),
        (0.125, "0.0%", "12.5%"),
        (1234.5, '"¥"#,##0.00', "¥1,234.50"),
        (-1234, "#,##0_);[Red]\\(#,##0\\)", "(1,234)"),
        (5, "0\\ [$€-407]", "5 €"),
        (True, "General", "TRUE"),
        (datetime(2024, 1, 2), "mm-dd-yy", "2024-01-02"),
        (date(2024, 1, 2), 'm"月"d"日"', "1月2日"),
        (datetime(2024, 1, 2, 15, 4), "d-mmm-yy h:mm AM/PM", "2-Jan-24 3:04 PM"),
        (time(9, 5), "h:mm:ss", "9:05:00"),
    ],
)
def test_numbers_and_dates_read_as_shown(value, code, text):
    assert shown(value, code) == text


def test_a_cell_that_cannot_be_shown_costs_only_its_row():
    def style(book):
        for cell, code in {"B2": "000", "C2": "# ?/?", "B3": "# ?/?", "B4": "0.00E+00", "B5": "0.00"}.items():
            book.active[cell].number_format = code

    rows = [["q", "a"], ["a_x000D_\nb", 7, 0.5], ["b", 0.5], ["c", 5], ["d", 45000], ["e", "#NAME?"], ["f", "=1+1"]]
    japanese_date = edited(workbook(style, chat=rows), b'numFmtId="2"', b'numFmtId="56"')
    reading = read(japanese_date, "pairs.xlsx")
    assert [dialogue.turns for dialogue in reading.dialogues] == [["a\nb", "007"]]
    assert [row.line for row in reading.skipped] == [3, 4, 5, 6, 7]


def test_the_one_sheet_of_pairs_is_read_and_several_need_a_choice():
    table = [["q", "a"], *PAIRS]
    reading = read(workbook(about=[["Made by", "me"]], chat=table, empty=[]), "pairs.xlsx")
    assert len(reading.dialogues) == 3
    assert [row.reason for row in reading.skipped] == ["sheet 'about', which --sheet can choose"]
    two = workbook(old=table[:2], new=table)
    assert turns(two, "pairs.xlsx", sheet="NEW") == turns(two, "pairs.xlsx", sheet="2") == PAIRS
    for sheet in (None, "3"):
        with pytest.raises(BeamchatError, match=r"--sheet.*1 'old', 2 'new'"):
            read(two, "pairs.xlsx", sheet=sheet)


def test_a_sheet_that_declares_too_few_rows_is_read_whole():
    assert turns(edited(workbook(chat=PAIRS), b"A1:B3", b"A1:B1"), "pairs.xlsx") == PAIRS


@pytest.mark.parametrize(
    ("limit", "old", "new", "message"),
    [
        ("BYTES", b"<sheetData>", b"<sheetData>" + b" " * 20_000, "unzipped, it is over the limit"),
        ("ROWS", b'<row r="3"', b'<row r="2000000000"', "over the limit"),
        ("CELLS", b'r="B', b'r="XFD', "over the limit"),
        ("CELLS", b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet', "damaged"),
        ("CELLS", b"</sheetData>", b"", "damaged"),
    ],
    ids=["unzipped size", "rows", "cells", "entities", "bad XML"],
)
def test_a_hostile_or_damaged_workbook_is_refused(monkeypatch, limit, old, new, message):
    monkeypatch.setattr(limits, limit, 30_000)
    with pytest.raises(BeamchatError, match=message):
        read(edited(workbook(chat=PAIRS), old, new), "pairs.xlsx")
