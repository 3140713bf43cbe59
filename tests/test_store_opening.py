"""The key, the files that must be refused, and migrations."""

import asyncio
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from bots import exchange_in
from fixtures import make_database as made

from beamchat.bot.config import Config
from beamchat.bot.store import Place, database, open_store
from beamchat.bot.store.database import migration_scripts, open_database
from beamchat.bot.store.key import database_key
from beamchat.bot.store.publishing import publish
from beamchat.bot.store.search import Filters
from beamchat.engine import BeamchatError

NEWEST = len(migration_scripts())
APPLICATION = 7

# In each folder, a fork opens the database and changes settings until SIGKILL: at its Nth statement or millisecond.
KILLED = """
import asyncio, itertools, os, signal, sys, threading
from pathlib import Path
from beamchat.bot.config import Config
from beamchat.bot.store import Place, database, open_store

def die():
    os.kill(os.getpid(), signal.SIGKILL)

async def work(folder, kind, moment):
    statements, connect = itertools.count(), database._connect

    def connect_doomed(uri):
        connection = connect(uri)
        connection.set_trace_callback(lambda _: kind == "statement" and next(statements) == moment and die())
        return connection

    database._connect = connect_doomed
    if kind == "millisecond":
        threading.Timer(moment / 1000, die).start()
    async with open_store(Config(data_dir=folder, key_file=folder / "key")) as store:
        for channel in itertools.count(1):
            await store.preferences.change_options(Place(1, channel), {"size": 2})
            os.write(1, f"{folder.name} {channel}\\n".encode())  # in one piece, since the kill can come between two

for folder in Path(sys.argv[1]).iterdir():
    if not os.fork():
        kind, moment = folder.name.split("-")
        try:
            asyncio.run(work(folder, kind, int(moment)))
        finally:
            os._exit(1)
    assert os.wait()[1] == signal.SIGKILL
"""


@pytest.fixture
async def config():
    """Its database exists, and holds one exchange."""
    config = Config.load()
    async with open_store(config, APPLICATION) as store:
        await store.log.add(exchange_in(Place(1, 2), prompt="内緒の話"))
    return config


def opened(config):
    return open_database(config.database, config.key_file.read_text("utf-8").strip())


def contents(config):
    """SQLite's shared-memory index holds no data, and every reader writes to it."""
    return {path.name: path.read_bytes() for path in config.data_dir.iterdir() if not path.name.endswith("-shm")}


async def prompts(config, application_id=APPLICATION):
    async with open_store(config, application_id) as store:
        return [exchange.prompt for exchange in await store.log.of_person(1)]


async def assert_refused_and_untouched(config, message, application_id=APPLICATION):
    before = contents(config)
    with pytest.raises(BeamchatError, match=message) as refusal:
        await prompts(config, application_id)
    assert str(config.database) in str(refusal.value) and "\n" not in str(refusal.value)
    assert contents(config) == before


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes")
async def test_the_key_and_the_database_are_for_their_owner_alone(config):
    async with open_store(config) as store:
        await store.preferences.set_opted_out(1, True)
        files = [config.key_file, *config.data_dir.iterdir()]
        assert [stat.S_IMODE(path.stat().st_mode) for path in files] == [
            0o600
        ] * 5  # with the log, its index and a lock


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes")
@pytest.mark.parametrize("has_links", [True, False])
def test_a_new_key_is_synced_with_its_folder_and_never_replaced(monkeypatch, tmp_path, has_links):
    def refuse(*_):
        raise PermissionError

    config, synced = Config.load(), []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    if not has_links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    key, file = database_key(config), config.key_file
    assert synced == [file.stat().st_ino, file.parent.stat().st_ino]
    assert list(file.parent.iterdir()) == [file] and stat.S_IMODE(file.stat().st_mode) == 0o600
    (late := tmp_path / "late").touch()
    with pytest.raises(FileExistsError):
        publish(late, file)
    assert database_key(config) == key


async def test_only_the_first_start_makes_a_key_and_says_where_things_are(caplog):
    config = Config.load()
    await prompts(config)
    key = config.key_file.read_text("utf-8")
    await prompts(config)
    (message,) = caplog.messages
    assert str(config.database) in message and str(config.key_file) in message and key.strip() not in message
    assert config.key_file.read_text("utf-8") == key


async def test_the_file_is_encrypted(config):
    stored = config.database.read_bytes()
    assert not any(text.encode() in stored for text in ("内緒の話", "SQLite format", "exchanges"))
    assert await prompts(config) == ["内緒の話"]


async def test_a_key_in_the_environment_needs_no_file(monkeypatch):
    monkeypatch.setenv("BEAMCHAT_DB_KEY", "aB" * 32)
    assert await prompts(Config.load()) == []
    assert not Config.load().key_file.exists()


async def test_a_key_file_that_notepad_saved_still_opens_it(config):
    config.key_file.write_bytes(f"{config.key_file.read_text('utf-8').strip()}\r\n".encode("utf-8-sig"))
    assert await prompts(config) == ["内緒の話"]


@pytest.mark.parametrize("key", ["ab" * 31, "zz" * 32, "ab" * 32 + "'"])
async def test_a_malformed_key_is_refused_before_anything_is_made(key):
    config = Config(db_key=key)
    with pytest.raises(BeamchatError, match="BEAMCHAT_DB_KEY must be 64 hex digits"):
        await prompts(config)
    assert not config.data_dir.exists()


async def test_a_missing_key_is_not_replaced(config):
    config.key_file.unlink()
    await assert_refused_and_untouched(config, "its key is not at")
    assert not config.key_file.exists()


async def test_a_wrong_key_is_refused(config, capfd):
    await assert_refused_and_untouched(Config(db_key="ab" * 32), "The key does not open")
    assert capfd.readouterr().err == ""


async def test_another_application_is_refused_but_the_command_line_is_not(config):
    await assert_refused_and_untouched(config, "belongs to Discord application 7, and this token to 8", 8)
    assert await prompts(config, None) == ["内緒の話"]


async def test_a_newer_schema_is_refused(config):
    async with opened(config) as raw:
        await raw.run(f"PRAGMA user_version = {NEWEST + 1}")
    await assert_refused_and_untouched(config, "Upgrade beamchat")


async def test_what_a_crash_left_is_untouched_by_a_refusal_and_recovered_by_its_owner(config, tmp_path):
    crashed = Config(data_dir=tmp_path / "crashed")
    async with open_store(config) as store:
        await store.log.add(exchange_in(Place(1, 2), prompt="最後の話"))
        shutil.copytree(config.data_dir, crashed.data_dir, ignore=shutil.ignore_patterns("*-shm"))
    await assert_refused_and_untouched(crashed, "belongs to Discord application", 8)
    await assert_refused_and_untouched(Config(data_dir=crashed.data_dir, db_key="ab" * 32), "The key does not open")
    assert await prompts(crashed) == ["内緒の話", "最後の話"]


async def test_a_data_folder_that_cannot_be_made_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(BeamchatError, match="Cannot use the database or its key"):
        await prompts(Config(data_dir=tmp_path / "file" / "data"))


async def test_a_failed_migration_rolls_back_and_keeps_those_before_it(config, monkeypatch):
    good, bad = "CREATE TABLE good (x);", "CREATE TABLE bad (x); DELETE FROM exchanges; INSERT INTO missing VALUES (1);"
    monkeypatch.setattr(database, "migration_scripts", lambda: [*migration_scripts(), good, bad])
    with pytest.raises(BeamchatError, match="no such table: missing"):
        await prompts(config)
    monkeypatch.setattr(database, "migration_scripts", lambda: [*migration_scripts(), good])
    async with opened(config) as raw:
        assert await raw.run("PRAGMA user_version") == [{"user_version": NEWEST + 1}]
        assert await raw.run("SELECT name FROM sqlite_schema WHERE name IN ('good', 'bad')") == [{"name": "good"}]
    assert await prompts(config) == ["内緒の話"]


def test_each_schema_version_has_a_fixture():
    found = set(made.fixture(1).parent.glob("*.db"))
    assert found == {made.fixture(version) for version in range(1, NEWEST + 1)}, made.__doc__


@pytest.mark.parametrize("version", range(1, NEWEST + 1))
async def test_the_fixture_of_each_version_opens_whole(tmp_path, version):
    config = Config(data_dir=tmp_path, db_key=made.KEY)
    shutil.copyfile(made.fixture(version), config.database)
    async with open_store(config, made.APPLICATION) as store:
        assert await store.log.of_person(30) == made.EXCHANGES
        assert await store.log.tally(made.EXCHANGES[0]) == (1, 0)
        assert [report.reply for report in await store.reports.newest(5)] == ["やあ"]
        assert (await store.preferences.options(made.THREAD))[made.THREAD.channel_id] == {"size": 2}
        assert await store.preferences.rules(made.THREAD.guild_id) == made.RULES
        assert await store.preferences.opted_out(33) and await store.commands_digest() == "digest"
        assert await store.finder.page(Filters(text="元気", reported=True), 5) == made.EXCHANGES[1:]
        assert await store.finder.tallies("day") == {"2027-01-15": 2}
        assert await store.finder.tallies("good") == {"ja size:2 alpha:0.6 gnmt": 1}
        if version >= 2:
            assert await store.remedies.correction(made.THREAD.guild_id, "おはよう") == "おはようございます"
            assert await store.remedies.banned(made.THREAD.guild_id) == ["やあ"]
    schema = "SELECT type, name, sql FROM sqlite_schema ORDER BY name"
    async with open_database(config.database, made.KEY) as raw, open_database(None) as fresh:
        assert await raw.run("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
        assert await raw.run("PRAGMA foreign_key_check") == []
        assert await raw.run(schema) == await fresh.run(schema), "A released migration must not change."
        tables = await raw.run("SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        for table in (row["name"] for row in tables if version == NEWEST):
            assert await raw.run(f"SELECT * FROM {table}"), f"The fixture has no row in {table}."


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and SIGKILL")
@pytest.mark.parametrize("stride", [17, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("upgrading", [False, True], ids=["first start", "upgrade"])
async def test_after_sigkill_at_any_moment_it_opens_with_every_confirmed_setting(tmp_path, upgrading, stride):
    folders = [
        tmp_path / f"{kind}-{n}"
        for kind, end in (("statement", 200), ("millisecond", 60))
        for n in range(0, end, stride)
    ]
    for folder in folders:
        folder.mkdir()
        if upgrading:
            shutil.copyfile(made.fixture(1), folder / "beamchat.db")
            (folder / "key").write_text(made.KEY, "utf-8")
    command = [sys.executable, "-c", KILLED, tmp_path]
    printed = await asyncio.to_thread(subprocess.check_output, command, encoding="utf-8")
    confirmed = dict(map(str.split, printed.splitlines()))
    assert 0 < sum(name.startswith("statement") for name in confirmed) < 200 // stride  # both before and after opening
    for folder in folders:
        async with open_store(Config(data_dir=folder, key_file=folder / "key")) as store:
            assert await store.channels(1) >= set(range(1, int(confirmed.get(folder.name, 0)) + 1))
            assert await store.finder.page(Filters(text="元気"), 5) == (made.EXCHANGES[1:] if upgrading else [])
            assert await store._disk.run("PRAGMA integrity_check") == [{"integrity_check": "ok"}]


async def test_two_first_starts_at_once_share_one_key_and_one_schema():
    config = Config.load()
    assert await asyncio.gather(prompts(config), prompts(config)) == [[], []]
