"""Reading the environment and `.env`."""

from pathlib import Path

import pytest

from beamchat.bot.config import Config
from beamchat.engine import BeamchatError
from beamchat.models.catalog import ENGLISH


def test_an_env_file_from_notepad_is_read_and_the_environment_outranks_it(monkeypatch):
    lines = [
        "DISCORD_TOKEN=a.b.c",
        "BEAMCHAT_MODEL=モデル",
        "BEAMCHAT_WORKERS=",
        "BEAMCHAT_RATE_LIMIT=5",
        "HOSTS_OWN=1",
    ]
    Path(".env").write_bytes("\r\n".join([*lines, "BEAMCHAT_DIRECT_MESSAGES=true", ""]).encode("utf-8-sig"))
    monkeypatch.setenv("BEAMCHAT_RATE_LIMIT", "7")
    config = Config.load()
    assert config.token.get_secret_value() == "a.b.c" and "a.b.c" not in repr(config)
    assert (config.model, config.workers, config.rate_limit, config.direct_messages) == ("モデル", None, 7, True)


def test_an_env_file_in_utf16_is_named():
    Path(".env").write_text("DISCORD_TOKEN=a.b.c", "utf-16")
    with pytest.raises(BeamchatError, match=r"\.env is not UTF-8"):
        Config.load()


@pytest.mark.parametrize(("name", "value"), [("WORKERS", "0"), ("RUNTIME", "torch"), ("DIRECT_MESSAGES", "perhaps")])
def test_a_bad_value_names_its_variable(monkeypatch, name, value):
    monkeypatch.setenv(f"BEAMCHAT_{name}", value)
    with pytest.raises(BeamchatError, match=rf"^BEAMCHAT_{name}: .*\.$"):
        Config.load()


def test_paths_expand_and_the_opt_ins_start_off(monkeypatch):
    monkeypatch.setenv("BEAMCHAT_CACHE_DIR", "~/compiled")
    config = Config.load()
    assert config.cache_dir == Path.home() / "compiled"
    assert not (config.direct_messages or config.message_content)


def test_models_are_offered_under_labels_that_hold_no_path():
    config = Config(model="auto", models="ja, /srv/models/polite,")
    assert config.offered_models == {"ja": "ja", "polite": "/srv/models/polite", "auto": "auto", ENGLISH: ENGLISH}


def test_the_default_model_is_offered_under_the_name_that_beam_shows():
    assert Config().offered_models == {"auto": "auto", "ja": "ja", ENGLISH: ENGLISH}


@pytest.mark.parametrize("models", ["a/final,b/final", "runs/ja", "runs/correction"])
def test_two_models_cannot_share_a_label(models):
    with pytest.raises(BeamchatError, match="Rename its folder"):
        _ = Config(models=models).offered_models


@pytest.mark.parametrize("spelling", ["runs/cat/", "./runs/cat", "{}/runs/cat"])
def test_one_folder_may_be_spelled_two_ways(spelling):
    assert Config(models="runs/cat", model=spelling.format(Path.cwd())).offered_models == {"cat": "runs/cat"}


def test_a_windows_path_that_double_quotes_mangled_is_refused(monkeypatch):
    monkeypatch.delenv("BEAMCHAT_DATA_DIR")
    Path(".env").write_text(r'BEAMCHAT_DATA_DIR="C:\bots\new"', encoding="utf-8")
    with pytest.raises(BeamchatError, match="without double quotes"):
        Config.load()
