"""The ways of installing that the README gives, each from the last commit and with an empty home."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[1]
JAPANESE_LINE = r"[^\n]*[ぁ-ん][^\n]*\n"


def run(*command, **options):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("BEAMCHAT_", "MAKE", "XDG_"))}
    result = subprocess.run(command, capture_output=True, encoding="utf-8", env=env, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """The environments and pip's cache take gigabytes, which pytest would keep."""
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    run("git", "clone", "--quiet", CHECKOUT, "clone")
    yield Path("clone").absolute()
    shutil.rmtree(tmp_path)


def test_make_run_answers_in_a_fresh_clone(clone):
    assert re.fullmatch(JAPANESE_LINE, run("make", "run", f"PYTHON={sys.executable}", cwd=clone, input="おはよう\n"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_command_answers_outside_the_checkout(clone, source):
    requirement = f"git+{clone.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", "dist", clone)
        (requirement,) = Path("dist").glob("*.whl")
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--no-compile", "--constraint", CHECKOUT / "constraints.txt", requirement)
    assert re.fullmatch(JAPANESE_LINE, run("venv/bin/beamchat", input="おはよう\n"))
    if source == "wheel":
        Path("pairs.csv").write_text("質問,回答\nおはよう,おはようでござる。\n", "utf-8")
        run("env", "HF_HUB_OFFLINE=1", "venv/bin/beamchat", "train", "pairs.csv", "--out", "mine", "--minutes", "0.1")
        assert {"weights.safetensors", "care.jsonl", "LICENSE.md"} <= {path.name for path in Path("mine").iterdir()}
