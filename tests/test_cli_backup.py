"""`beamchat backup` beside a process that writes, and the steps in the docs that restore its copy."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from bots import PATIENCE
from fixtures import make_database as made

from beamchat.bot.config import Config
from beamchat.bot.store import backup, open_store
from beamchat.bot.store.backup import back_up
from beamchat.bot.store.inspection import reading, verify
from beamchat.engine import BeamchatError

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs signals, modes and a shell")

BEAMCHAT = Path(sys.executable).with_name("beamchat")
WRITER = """
import asyncio, dataclasses, itertools
from fixtures.make_database import EXCHANGES, Config, open_store

async def write():
    async with open_store(Config()) as store:
        for number in itertools.count(1):
            ids = {"id": None, "prompt_message_id": 1000 + number, "reply_message_id": -number}
            await store.log.add(dataclasses.replace(EXCHANGES[0], user_id=1, prompt=f"secret {number}", **ids))
            print(number, flush=True)
            await asyncio.sleep(0.002)

asyncio.run(write())
"""


@pytest.fixture
def config(monkeypatch):
    monkeypatch.setenv("BEAMCHAT_DB_KEY", made.KEY)
    config = Config()
    config.data_dir.mkdir()
    shutil.copyfile(made.fixture(2), config.database)
    return config


@contextmanager
def writer():
    """Yields a function that waits until so many exchanges are written. It ends as a crash does."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    with subprocess.Popen([sys.executable, "-c", WRITER], stdout=subprocess.PIPE, env=environment) as process:
        try:
            yield lambda count: next(line for line in process.stdout if int(line) >= count)
        finally:
            process.kill()


def written(path):
    """How many of the writer's exchanges a database holds, having checked that each is there in full."""
    with reading(path, made.KEY) as connection:
        verify(connection, path)
        prompts = [row[0] for row in connection.execute("SELECT prompt FROM log WHERE user_id = 1 ORDER BY id")]
        for table in ("count(*) FROM exchanges", "count(*) FROM texts", "sum(count) FROM tallies WHERE kind = 'day'"):
            assert connection.execute(f"SELECT {table}").fetchone() == (len(made.EXCHANGES) + len(prompts),)
    assert prompts == [f"secret {number + 1}" for number in range(len(prompts))]
    return len(prompts)


def restore(copy, data):
    page = (Path(__file__).parents[1] / "docs/operations.md").read_text("utf-8")
    steps = textwrap.dedent(re.search(r"## Restore.*?```sh\n(.*?) *```", page, re.DOTALL)[1])
    subprocess.run(["sh", "-ec", steps], env=os.environ | {"backup": str(copy), "data": str(data)}, check=True)


def test_copies_made_during_writes_are_whole_and_the_documented_steps_restore_one_after_a_crash(config):
    with ExitStack() as until_killed, writer() as wait_for:
        wait_for(20)
        result = subprocess.run([BEAMCHAT, "backup"], capture_output=True, text=True, timeout=PATIENCE, check=True)
        (first,) = Path().iterdir()
        assert result.stdout == f"{first}\n" and re.fullmatch(r"beamchat-\d{8}T\d{6}Z\.db", first.name)
        assert "BEAMCHAT_DB_KEY" in result.stderr and made.KEY not in result.stderr
        count = kept = written(first)
        assert kept >= 20
        for number in range(5):
            wait_for(confirmed := count + 5)
            count = written(back_up(config, Path(f"copy {number}")))
            assert count >= confirmed
        # An open snapshot keeps checkpoints from starting the log afresh, so the next commits are in it at the kill.
        reader = until_killed.enter_context(reading(config.database, made.KEY))
        reader.execute("BEGIN")
        wait_for(reader.execute("SELECT count(*) FROM log WHERE user_id = 1").fetchone()[0] + 5)
    assert first.stat().st_mode & 0o777 == 0o600
    assert not any(plain in first.read_bytes() for plain in (b"SQLite format", b"secret"))

    careless = shutil.copytree(config.data_dir, Path("careless")) / config.database.name
    assert Path(f"{careless}-wal").stat().st_size
    shutil.copyfile(first, careless)
    with pytest.raises(BeamchatError):  # which is why the steps move the log away
        written(careless)

    restore(first, config.data_dir)
    assert written(config.database) == kept
    assert written(next(config.data_dir.glob("replaced-*/beamchat.db"))) >= count


async def test_a_backup_restores_on_a_new_machine(config):
    copy = back_up(config, Path("バックアップ #1?.db"))
    shutil.rmtree(config.data_dir)
    restore(copy, config.data_dir)
    async with open_store(config, made.APPLICATION) as store:
        assert await store.log.of_person(30) == made.EXCHANGES
        assert await store.remedies.correction(made.THREAD.guild_id, "おはよう") == "おはようございます"


def test_it_neither_migrates_nor_changes_the_database(config):
    shutil.copyfile(made.fixture(1), config.database)
    with reading(copy := back_up(config, Path()), made.KEY) as connection:
        assert verify(connection, copy) == 1
    assert list(config.data_dir.iterdir()) == [config.database]
    assert config.database.read_bytes() == made.fixture(1).read_bytes()


def test_it_replaces_no_file_even_one_that_appears_meanwhile(config, monkeypatch):
    with pytest.raises(BeamchatError, match="exists already"):
        back_up(config, config.database)
    monkeypatch.setattr(backup, "verify", lambda *_: Path("late").write_bytes(b"mine"))
    with pytest.raises(BeamchatError, match="exists already"):
        back_up(config, Path("late"))
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("late", b"mine")]


def test_a_file_system_without_links_will_do(config, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    assert written(back_up(config, Path("copy"))) == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda whole: whole[:-100] + bytes(100), "is damaged"),
        (lambda whole: whole[: len(whole) // 2], "is damaged"),
        (lambda whole: whole[::-1], "The key does not open"),
        (lambda whole: b"", "is empty"),
    ],
)
def test_a_bad_database_is_named_and_leaves_no_file(config, content, message):
    config.database.write_bytes(content(config.database.read_bytes()))
    with pytest.raises(BeamchatError, match=message):
        back_up(config, Path())
    assert list(Path().iterdir()) == []


def test_a_write_that_fails_halfway_leaves_no_file(config):
    result = subprocess.run(["sh", "-c", 'ulimit -f 64; exec "$0" backup copy', BEAMCHAT], capture_output=True)
    assert result.returncode == 1 and result.stderr.startswith(b"Error: Cannot back up to copy: ")
    assert list(Path().iterdir()) == []


def test_a_missing_folder_or_database_is_named_and_nothing_is_made(config):
    with pytest.raises(BeamchatError, match="Cannot back up to nowhere/copy: No such file"):
        back_up(config, Path("nowhere/copy"))
    config.database.unlink()
    with pytest.raises(BeamchatError, match="There is no database"):
        back_up(config, Path())
    assert [*Path().iterdir(), *config.data_dir.iterdir()] == []
