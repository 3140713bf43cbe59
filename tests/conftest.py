"""Fixtures for every test: a private home, a tiny model, and the files that live beside the repository."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import settings
from open_models import write_open_model

from beamchat.models.config import Architecture, ModelConfig
from beamchat.models.folder import ModelFolder
from beamchat.models.tokenizer import Control, Tokenizer

pytest_plugins = ["bots"]

# Derandomised: each property test is seeded from its own source, so every run tries the same examples.
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")

SENTENCES = [
    "おはよう!今日もいい天気だね。",
    "こんにちは。今何してる?",
    "ご飯食べた?カレーを食べたよ。",
    "吾輩は猫である。名前はまだ無い。",
    "国境の長いトンネルを抜けると雪国だった。",
    "ありがとう、また明日ね。おやすみなさい。",
    "今日は猫と散歩したよ。明日もいい天気かな?",
    "good morning, how are you today?",
]


def pytest_configure(config):
    """Keras writes its settings when it is first imported, which can be before any fixture has run."""
    keras_home = TemporaryDirectory()
    config.add_cleanup(keras_home.cleanup)
    os.environ["KERAS_HOME"] = keras_home.name
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))  # slow tests keep their downloads


@pytest.fixture(autouse=True)
def private_environment(request, tmp_path_factory, monkeypatch):
    """Keep each test away from the developer's own token, key, database and `.env`."""
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("BEAMCHAT_", "XDG_", "DISCORD_TOKEN")):
            monkeypatch.delenv(name)
    if not request.node.get_closest_marker("slow"):
        from huggingface_hub import constants  # it reads the environment once, so that reaches only child processes

        hub = home / "huggingface"
        own = {"HF_HUB_OFFLINE": True, "HF_HOME": hub, "HF_HUB_CACHE": hub / "hub", "HF_TOKEN_PATH": hub / "token"}
        for name, value in own.items():
            monkeypatch.setenv(name, str(value))
            monkeypatch.setattr(constants, name, str(value) if isinstance(value, Path) else value)
        monkeypatch.delenv("HF_TOKEN", raising=False)
    paths = {
        "HOME": home,
        "USERPROFILE": home,
        "BEAMCHAT_DATA_DIR": home / "beamchat-data",
        "BEAMCHAT_KEY_FILE": home / "beamchat-config" / "database.key",
        **{f"XDG_{kind.upper()}_HOME": home / kind for kind in ("cache", "config", "data", "state")},
    }
    for name, path in paths.items():
        monkeypatch.setenv(name, str(path))
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs ../shared beside the repository: it holds outside files that the project does not ship")
    return folder


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory):
    """One compile cache for the whole run, so that each model compiles once."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def tiny_tokenizer():
    return Tokenizer.learn(SENTENCES * 10, 400)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, tiny_tokenizer):
    """The path of a model folder with seeded random weights. Copy it before changing it."""
    from beamchat.models.transformer import Transformer

    shape = Architecture(
        vocabulary=len(tiny_tokenizer), width=32, heads=2, feed_forward=64, encoder_layers=2, decoder_layers=2
    )
    network, random = Transformer(shape), np.random.default_rng(0)
    variables = network.named_weights()
    weights = {
        name: random.normal(1, 0.2, weight.shape) if "norm" in name else random.normal(0, 32**-0.5, weight.shape)
        for name, weight in variables.items()
    }
    # Chance alone would write raw bytes and never stop. Give one axis to disfavouring bytes and favouring the end.
    weights["target_positions"][:, 0] = 1.5
    weights["embedding"][len(Control) : len(Control) + 256, 0] = -0.5
    weights["embedding"][Control.END, 0] = 0.7
    for name, variable in variables.items():
        variable.assign(weights[name].astype(np.float32))
    folder = ModelFolder(tmp_path_factory.mktemp("tiny-model"))
    folder.write(ModelConfig(architecture=shape), tiny_tokenizer, network.serialize())
    return folder.path


@pytest.fixture(scope="session")
def tiny_pretrained(tmp_path_factory):
    """The path of a Llama in Hugging Face's layout, with seeded random weights. Copy it before changing it."""
    return write_open_model(tmp_path_factory.mktemp("tiny-llama"))
