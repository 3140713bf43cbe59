"""`beamchat doctor`, on set-ups that are really broken."""

import base64
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import sqlcipher3
from fixtures import make_database as made

from beamchat.bot import health
from beamchat.bot.config import Config
from beamchat.bot.health import examine
from beamchat.bot.store.database import migration_scripts
from beamchat.models import resources

BEAMCHAT = Path(sys.executable).with_name("beamchat")
SIGNATURE = "made-up_" * 5
TOKEN = f"{base64.b64encode(b'1234567890123456789').decode().rstrip('=')}.Gabcde.{SIGNATURE}"


@pytest.fixture
def config(monkeypatch):
    """A database of the newest schema, and its key."""
    monkeypatch.setenv("BEAMCHAT_MODEL", "ja")
    config = Config()
    for path in (config.database, config.key_file):
        path.parent.mkdir()
        path.touch(0o600)
    config.database.write_bytes(made.fixture(len(migration_scripts())).read_bytes())
    config.key_file.write_text(made.KEY, "utf-8")
    return config


def found(subject, prepare=False):
    return ": ".join(dict(examine(prepare))[subject])


def doctor():
    return subprocess.run([BEAMCHAT, "doctor"], capture_output=True, text=True)


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path.home().rglob("*")}


def test_a_new_machine_has_only_notes_and_stays_empty():
    result = doctor()
    assert (result.returncode, result.stderr, files()) == (0, "", {})
    assert "note     Model ja: Not compiled yet" in result.stdout
    assert "SmolLM2-135M-Instruct: Not downloaded yet" in result.stdout


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("BEAMCHAT_MODLE=secret", "there is no setting BEAMCHAT_MODLE. Did you mean BEAMCHAT_MODEL?"),
        ("export beamchat_worker=secret", "there is no setting beamchat_worker. Did you mean BEAMCHAT_WORKERS?"),
        ("BEAMCHAT_MODEL secret", "write it as NAME=value"),
        ('DISCORD_TOKEN="secret', "write it as NAME=value"),
    ],
)
def test_a_typo_in_the_env_file_is_named_without_its_value(line, problem):
    Path(".env").write_text(f"# BEAMCHAT_OLD=1\nOTHER_BOT=1\nDISCORD_TOKEN_2=1\n\n{line}\n", "utf-8")
    assert f".env, line 5: {problem}" in found("Settings") and "secret" not in found("Settings")


def test_the_env_file_can_move_downloads(monkeypatch, tmp_path):
    monkeypatch.delenv("HF_HOME")
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    Path(".env").write_text(f"HF_HOME={tmp_path / 'elsewhere'}\n", "utf-8")
    assert f"Download folder: {tmp_path / 'elsewhere'}" in doctor().stdout


def test_problems_are_all_listed_with_status_1_and_no_secret(config, monkeypatch):
    monkeypatch.setenv("DISCORD_TOKEN", f"Bot {TOKEN}")
    monkeypatch.setenv("BEAMCHAT_DB_KEY", made.KEY[:-1])
    monkeypatch.setenv("BEAMCHAT_MODELS", "nowhere")
    result = doctor()
    assert (result.returncode, result.stderr) == (1, "") and result.stdout.endswith("Problems: 3.\n")
    assert all(fix in result.stdout for fix in ("Reset Token", "64 hex digits", "or a model folder"))
    assert SIGNATURE not in result.stdout and made.KEY[:16] not in result.stdout


@pytest.mark.parametrize(
    ("token", "level"),
    [
        (TOKEN, "ok"),
        (f"{TOKEN}\n", "ok"),
        *((bad, "problem") for bad in (SIGNATURE, f'"{TOKEN}"', "a.b.c", "abcd.b.c")),
    ],
)
def test_the_tokens_form(config, monkeypatch, token, level):
    monkeypatch.setenv("DISCORD_TOKEN", token)
    assert found("Token").startswith(level) and SIGNATURE not in found("Token")


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("BEAMCHAT_WORKERS", "0")
    assert found("Settings").startswith("problem: BEAMCHAT_WORKERS")


def test_a_file_in_place_of_a_folder(config, monkeypatch):
    monkeypatch.setenv("BEAMCHAT_CACHE_DIR", str(config.key_file / "cache"))
    assert found("Cache folder") == f"problem: {config.key_file} is not a folder. Move it, or set BEAMCHAT_CACHE_DIR."


def test_too_little_disk_and_memory(config, monkeypatch):
    for module in (health, resources):
        monkeypatch.setattr(module, "free_disk", lambda _: resources.MB)
    assert "has 1 MB free. Make room" in found("Data folder") and "where 1 MB is free" in found("Model ja")
    for module in (health, resources):
        monkeypatch.setattr(module, "free_memory", lambda: resources.MB)
    assert "lower BEAMCHAT_WORKERS" in found("Memory") and "MB of memory" in found("Model ja")


def test_enough_memory_to_run_but_not_to_compile(config, monkeypatch):
    monkeypatch.setattr(resources, "COMPILER_MEMORY", 2**60)
    assert found("Model ja").endswith("Add swap.")


def test_a_key_that_is_wrong_or_lost_is_not_replaced(config):
    assert found("Key").startswith("ok") and found("Database").startswith("ok")
    config.key_file.write_text("f" * 64, "utf-8")
    assert found("Database").startswith("problem: The key does not open")
    config.key_file.unlink()
    assert found("Key").startswith("problem") and not config.key_file.exists()


@pytest.mark.skipif(os.name == "nt", reason="needs modes")
def test_a_key_ahead_of_its_database_is_checked_quietly(config, caplog):
    config.database.unlink()
    config.key_file.chmod(0o644)
    assert "chmod 600" in found("Key") and not caplog.records and not config.database.exists()


def test_an_old_schema_is_not_migrated(config):
    shutil.copyfile(made.fixture(1), config.database)
    before = files()
    assert found("Database").startswith("note") and "schema version 1." in found("Database") and files() == before


def test_a_newer_schema_is_seen_in_a_crashs_log_which_stays(config):
    log = Path(f"{config.database}-wal")
    with closing(sqlcipher3.connect(config.database)) as connection:
        connection.executescript(f"PRAGMA key = \"x'{made.KEY}'\"; PRAGMA user_version = 99")
        crashed = {path: path.read_bytes() for path in (config.database, log)}
    for path, content in crashed.items():
        path.write_bytes(content)
    assert found("Database").endswith("Upgrade beamchat.")
    assert all(path.read_bytes() == content for path, content in crashed.items())


def test_damage_to_any_page_is_found(config):
    whole = config.database.read_bytes()
    for offset in range(4096 + 200, len(whole), 4096):
        config.database.write_bytes(whole[:offset] + bytes(16) + whole[offset + 16 :])
        with pytest.raises(health.BeamchatError, match=r"is damaged.*Restore a backup"):
            health._database(config)


def test_prepare_compiles_both_halves_and_a_damaged_cache_is_found(tiny_model, tiny_pretrained, cache_dir, monkeypatch):
    for name, path in {"MODEL_JA": tiny_model, "MODEL_OTHER": tiny_pretrained, "CACHE_DIR": cache_dir}.items():
        monkeypatch.setenv(f"BEAMCHAT_{name}", str(path))
    findings = dict(examine(prepare=True))
    assert [findings[f"Model {half}"].level for half in (tiny_model, tiny_pretrained)] == ["ok", "ok"]

    key = health.cache_key(health.local_model(str(tiny_model)))
    (shutil.copytree(cache_dir / key, Path("own", key)) / "model.tflite").write_bytes(b"damaged")
    monkeypatch.setenv("BEAMCHAT_CACHE_DIR", "own")
    assert found(f"Model {tiny_model}").endswith("is damaged. Rebuild it with `beamchat doctor --prepare`.")


def test_a_model_that_cannot_be_prepared_is_a_problem(tmp_path, tiny_model, monkeypatch):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "config.json").write_text("{", "utf-8")
    monkeypatch.setenv("BEAMCHAT_MODEL", str(folder))
    assert found(f"Model {folder}", prepare=True).startswith(f"problem: {folder / 'config.json'} is damaged")
