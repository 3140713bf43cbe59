"""`beamchat corpus`, run as a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

BEAMCHAT = Path(sys.executable).with_name("beamchat")


def corpus(content, *flags, encoding="utf-8"):
    Path("pairs.csv").write_bytes(content.encode(encoding))
    result = subprocess.run([BEAMCHAT, "corpus", "pairs.csv", *flags], capture_output=True, encoding="utf-8")
    assert "Traceback" not in result.stderr
    return result


def test_the_summary_has_counts_lengths_samples_and_skipped_rows():
    shown = corpus("質問,回答\n[bold]やあ :smile:,\x1b[2Jどうも\n独り言\n,空\n", "--skipped", "1").stdout
    assert "pairs.csv: CSV; 1 dialogue, 1 exchange; prompts from column '質問' and replies from '回答'" in shown
    assert "Characters in a reply: 7 to 7, median 7" in shown
    assert "  > [bold]やあ :smile:\n    \\x1b[2Jどうも\n" in shown
    assert "pairs.csv, line 3: the reply is empty\n  and 1 more" in shown


def test_jsonl_keeps_the_text_as_typed_and_the_summary_apart():
    result = corpus("q,a\nﾈｺ！,007\nNA,a\x9b\u2028b\n", "--jsonl")
    assert list(map(json.loads, result.stdout.splitlines())) == [["ﾈｺ！", "007"], ["NA", "a\x9b\u2028b"]]
    assert "\x9b" not in result.stdout and "Read 2 dialogues" in result.stderr


def test_an_error_names_the_flags_that_mend_it():
    table = "店員\tお客様\nどうも\tやあ\n"
    refused = corpus(table, "--jsonl", encoding="cp932")
    assert (refused.returncode, refused.stdout) == (1, "") and "--encoding cp932" in refused.stderr
    flags = ("--encoding", "cp932", "--separator", "tab", "--prompt-column", "お客様")
    assert corpus(table, "--jsonl", *flags, encoding="cp932").stdout == '["やあ", "どうも"]\n'


def test_the_readers_libraries_load_only_when_needed():
    code = "import sys, beamchat.bot.cli; sys.exit('openpyxl' in sys.modules or 'yaml' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
