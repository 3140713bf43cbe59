"""`beamchat logs`, `logs export` and `reports`, run as a user runs them."""

import asyncio
import csv
import io
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from bots import DAY, PATIENCE, config_in, exchange_in

from beamchat.bot.store import NO_GUILD, Place, open_store

BEAMCHAT = Path(sys.executable).with_name("beamchat")
GUILD, CHANNEL, MEMBER = (1234567890123456789 + offset for offset in range(3))
HERE, BUSY = Place(GUILD, CHANNEL), Place(7, 8)
ESCAPES = "\x1b]0;title\x07\x9b2J\nforged"
ONLY_HERE = ("--guild", str(GUILD))


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    async def fill():
        async with open_store(config) as store:
            await store._disk.run("PRAGMA synchronous = OFF")
            for _ in range(300):  # more than a pipe holds
                await store.log.add(exchange_in(BUSY, prompt="long " * 200))
            await store.log.add(exchange_in(HERE, MEMBER, "おはよう", ["やあ", "どうも"], created_at=20_000 * DAY))
            await store.log.add(exchange_in(HERE, MEMBER, ESCAPES, [ESCAPES]))
            await store.log.add(exchange_in(Place(NO_GUILD, 5), MEMBER, "private"))
            greeting, escapes, _ = await store.log.of_person(MEMBER)
            await store.log.rate(greeting, 1, 1)
            for reply_id in (10**9, escapes.reply_message_id):
                await store.reports.add(HERE, reply_id, 1)

    config = config_in(tmp_path_factory.mktemp("logs"))
    asyncio.run(fill())
    return config


@pytest.fixture(autouse=True)
def environment(private_environment, config, monkeypatch):
    monkeypatch.setenv("BEAMCHAT_DATA_DIR", str(config.data_dir))
    monkeypatch.setenv("BEAMCHAT_KEY_FILE", str(config.key_file))
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


def beamchat(*arguments, status=0, stdout=subprocess.PIPE):
    result = subprocess.run([BEAMCHAT, *arguments], stdout=stdout, stderr=subprocess.PIPE, timeout=PATIENCE)
    result.stdout, result.stderr = (result.stdout or b"").decode(), result.stderr.decode()
    assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
    return result


def is_harmless(output):
    return "forged" in output and "\nforged" not in output and set(output).isdisjoint("\x1b\x07\x9b")


def test_logs_lists_the_newest_without_direct_messages_or_escape_codes():
    output = beamchat("logs", "--count", "2").stdout
    assert is_harmless(output) and len(output.splitlines()) == 6
    where = f"server {GUILD} channel {CHANNEL} member {MEMBER}"
    assert output.endswith(f"#301 2024-10-04 00:00 UTC {where}\n  > おはよう\n  やあ\n")


def test_logs_takes_every_filter():
    flags = f"--channel {CHANNEL} --member {MEMBER} --text や --since 2024-10-04 --until 2024-10-04 --rating good"
    assert beamchat("logs", *ONLY_HERE, *flags.split()).stdout.count("#") == 1
    nothing = beamchat("logs", *flags.split(), "--reported")
    assert (nothing.stdout, nothing.stderr) == ("", "No exchanges match.\n")


@pytest.mark.parametrize(("flag", "value"), [("guild", "9" * 20), ("text", b"\xff")])
def test_a_bad_filter_is_named_and_leaves_no_file(flag, value):
    assert beamchat("logs", "export", f"--{flag}", value, "--out", "x.csv", status=1).stderr.startswith(
        f"Error: {flag}"
    )
    assert list(Path().iterdir()) == []


def test_without_a_database_nothing_is_made(monkeypatch):
    monkeypatch.setenv("BEAMCHAT_DATA_DIR", "nowhere")
    assert "no database" in beamchat("logs", "export", "--out", "x.csv", status=1).stderr
    assert list(Path().iterdir()) == []


def test_jsonl_is_oldest_first_with_whole_ids_and_takes_filters_on_either_side():
    output = beamchat("logs", "--member", str(MEMBER), "export", "--format", "jsonl", "--since", "2024-01-01").stdout
    first, second = map(json.loads, output.splitlines())
    assert [first[name] for name in ("guild_id", "channel_id", "user_id")] == [str(GUILD), str(CHANNEL), str(MEMBER)]
    assert (first["prompt"], first["reply"], first["created_at"]) == ("おはよう", "やあ", "2024-10-04T00:00:00+00:00")
    assert first["candidates"] == [{"text": "やあ", "score": -1.0}, {"text": "どうも", "score": -2.0}]
    assert second["prompt"] == ESCAPES and is_harmless(output)


def test_csv_is_the_same_in_a_pipe_and_in_a_private_file():
    output = beamchat("logs", "export", "--format", "csv", *ONLY_HERE).stdout
    assert beamchat("logs", "export", "--out", "ログ.CSV", *ONLY_HERE).stdout == ""
    assert Path("ログ.CSV").read_bytes() == output.encode() and output.startswith("\ufeff")
    assert os.name == "nt" or Path("ログ.CSV").stat().st_mode & 0o077 == 0
    rows = csv.DictReader(io.StringIO(output[1:], newline=""))
    assert [(row["prompt"], row["user_id"]) for row in rows] == [("おはよう", f"'{MEMBER}"), (ESCAPES, f"'{MEMBER}")]


def test_out_overwrites_nothing():
    neighbour = Path("draft-log.jsonl")
    neighbour.write_text("mine", "utf-8")
    beamchat("logs", "export", "--out", "log.jsonl")
    assert len(Path("log.jsonl").read_bytes().splitlines()) == 302
    assert "exists already" in beamchat("logs", "export", "--out", neighbour, status=1).stderr
    assert "Cannot write" in beamchat("logs", "export", "--out", neighbour / "x", status=1).stderr
    assert "not write xlsx" in beamchat("logs", "export", "--out", "log.xlsx", status=1).stderr
    assert neighbour.read_text("utf-8") == "mine"


@pytest.mark.parametrize("arguments", ["logs export", "logs --count 300", "logs export --reported", "reports"])
def test_a_closed_pipe_ends_it_quietly(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        assert beamchat(*arguments.split(), stdout=closed, status=1).stderr == ""


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_csv_on_a_terminal_passes_no_escape_codes_on():
    screen, terminal = os.openpty()
    with os.fdopen(terminal) as out:
        beamchat("logs", "export", "--format", "csv", "--reported", stdout=out)
    shown = b""
    with os.fdopen(screen, "rb", 0) as file, suppress(OSError):  # Linux ends a terminal's output with an error
        while chunk := file.read(4096):
            shown += chunk
    assert is_harmless(shown.decode())


def test_reports_lists_the_newest_first_with_links():
    output = beamchat("reports").stdout
    kept, gone = output.splitlines()
    assert is_harmless(kept) and gone.endswith(f"{HERE.link(10**9)}  (no longer stored)")
