"""The `beamchat` command, run as a user runs it."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamchat.bot.cli.replying import LONGEST_LINE, _parse
from beamchat.bot.cli.shared import parse_settings
from beamchat.bot.config import Config
from beamchat.engine import BeamchatError, Engine, Request

BEAMCHAT = Path(sys.executable).with_name("beamchat")


@pytest.fixture
def beamchat(tiny_model, cache_dir, monkeypatch):
    monkeypatch.setenv("BEAMCHAT_MODEL", str(tiny_model))
    monkeypatch.setenv("BEAMCHAT_CACHE_DIR", str(cache_dir))

    def run(*arguments, stdin="", **env):
        typed = stdin if isinstance(stdin, bytes) else stdin.encode()
        result = subprocess.run([BEAMCHAT, *arguments], input=typed, capture_output=True, env=os.environ | env)
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        assert "Traceback" not in result.stderr
        return result

    return run


@pytest.fixture(scope="module")
def engine(tiny_model, cache_dir):
    return Engine(str(tiny_model), cache_dir=cache_dir)


def test_without_a_token_it_says_where_it_looked_and_chats(beamchat, engine):
    result = beamchat(stdin="おはよう\n")
    assert result.stdout == engine.reply("おはよう").text + "\n"
    assert "DISCORD_TOKEN" in result.stderr and str(Path(".env").absolute()) in result.stderr
    assert os.environ["BEAMCHAT_KEY_FILE"] in result.stderr


def test_run_without_a_token_is_an_error(beamchat):
    result = beamchat("run")
    assert result.returncode == 1 and "DISCORD_TOKEN" in result.stderr


def test_chat_keeps_context_until_reset_and_takes_beam(beamchat, engine):
    result = beamchat("chat", stdin="/beam size:99\n/beam size:1\nおはよう\n元気？\n/reset\n元気？\n/quit\nまだ\n")
    settings, first, second, fresh = result.stdout.splitlines()
    assert "from 1 to 16" in result.stderr and settings.startswith("size:1 ")
    assert second == engine.reply(["おはよう", first, "元気？"], size=1).text
    assert fresh == engine.reply("元気？", size=1).text != second


def test_chat_takes_full_width_commands_and_unsets_options(beamchat):
    result = beamchat("chat", stdin="／beam　size：２ alpha：１\n/beam reset:size\n/beam reset:all\n/beam reset:x\n")
    shown = [line.split()[:2] for line in result.stdout.splitlines()]
    assert shown == [["size:2", "alpha:1.0"], ["size:4", "alpha:1.0"], ["size:4", "alpha:0.6"]]
    assert "reset must be one of size" in result.stderr


def test_the_log_finds_a_terminal_chat_by_the_channel_that_it_shows(beamchat):
    for prompt in ("おはよう", "ただいま"):
        beamchat("chat", stdin=prompt)
    newest = beamchat("logs", "--count", "1").stdout
    assert beamchat("logs", "--channel", newest.split("channel ")[1].split()[0]).stdout == newest


def test_it_tells_its_version(beamchat):
    assert beamchat("--version").stdout == f"beamchat {version('beamchat')}\n"
    assert beamchat("reply", "-h").stdout.startswith("Usage:")


def test_two_chats_at_once_keep_their_own_options(beamchat):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([BEAMCHAT, "chat", "--size", "8"], **pipes) as first:
        print("おはよう", file=first.stdin, flush=True)
        first.stdout.readline()
        assert beamchat("chat", stdin="/beam\n").stdout.startswith("size:4 ")
        assert first.communicate("/beam\n")[0].startswith("size:8 ")


def test_a_pipe_is_utf8_whatever_the_locale_even_with_a_bom_and_crlf(beamchat, engine):
    result = beamchat("reply", stdin="\ufeffおはよう\r\n", PYTHONIOENCODING="cp1252")
    assert result.stdout == engine.reply("おはよう").text + "\n"


def test_reply_takes_a_conversation_and_flags(beamchat, engine):
    result = beamchat("reply", "ただいま", "おかえり", "寒い", "--size", "2", "--max-length", "5", "--plain")
    assert result.stdout == engine.reply(["ただいま", "おかえり", "寒い"], size=2, max_length=5, plain=True).text + "\n"


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["reply", "あ", "--alpha", "3"], "", "from 0 to 2"),
        (["reply", "あ", "--model", "nowhere"], "", "Unknown model"),
        (["reply"], " \n", "nothing to answer"),
        (["reply"], "おはよう".encode("cp932"), "not UTF-8"),
        (["eval"], "", "--prompts"),
        (["train", ".", "--out", "new", "--resume"], "", "no checkpoint"),
    ],
)
def test_bad_input_names_its_cause(beamchat, arguments, stdin, cause):
    result = beamchat(*arguments, stdin=stdin)
    assert result.returncode == 1 and cause in result.stderr and not result.stdout


def test_jsonl_answers_each_line_in_order_and_outlives_bad_ones(beamchat, engine):
    bad = ["{", "[]", '{"context": "あ"}', '{"context": ["あ"], "size": 0}', "[" * 100_000, "x" * (2 * LONGEST_LINE)]
    lines = ['{"context": ["おはよう"]}', *bad, "", '{"context": ["おはよう"], "size": 1, "alpha": null}']
    first, *errors, last = map(
        json.loads, beamchat("reply", "--jsonl", "--size", "3", stdin="\n".join(lines)).stdout.splitlines()
    )
    assert set(first) == {"reply", "candidates", "ms"} and set(first["candidates"][0]) == {"text", "score"}
    assert (first["reply"], len(first["candidates"])) == (engine.reply("おはよう", size=3).text, 3)
    assert [set(error) for error in errors] == [{"error"}] * len(bad)
    assert len(last["candidates"]) == 1


def test_jsonl_answers_before_its_input_ends(beamchat):
    with subprocess.Popen([BEAMCHAT, "reply", "--jsonl"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for _ in range(2):
            process.stdin.write(b'{"context": ["a"]}\n')
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["reply"]
        process.stdin.close()
    assert process.returncode == 0


def test_compare_shows_both_replies_and_markup_stays_text(beamchat, engine):
    prompt = "[/bold] :smile:"
    result = beamchat("compare", prompt, "--max-length", "4", COLUMNS="300")
    replies = [engine.reply(prompt, size=size, max_length=4).text for size in (1, 4)]
    assert all(text in result.stdout for text in (prompt, *replies))


def test_eval_reads_prompts_as_windows_saves_them(beamchat):
    Path("prompts.txt").write_bytes("\ufeffおはよう\r\n\r\nおはよう\r\n".encode())
    result = beamchat("eval", "--prompts", "prompts.txt", "--setting", "size:2")
    row = result.stdout.splitlines()[-1].split()
    assert "2 prompts" in result.stdout and (row[0], row[2], row[3]) == ("size:2", "50.0%", "100.0%")


@pytest.mark.slow
def test_train_writes_a_model_that_replies_and_never_overwrites_one(beamchat):
    Path("data/japanese-corpus").mkdir(parents=True)
    Path("data/japanese-corpus/1.csv").write_text("おはよう,やあ\nただいま,おかえり\n", encoding="utf-8")
    Path("recipe.toml").write_text(
        'batch = 8\nprecision = "float32"\n[[stages]]\nsteps = 60\nlearning_rate = [0.02, 0.001]\n'
        "[model.architecture]\nwidth = 32\nfeed_forward = 64\nencoder_layers = 1\ndecoder_layers = 1\n",
        encoding="utf-8",
    )
    command = ("train", "data", "--out", "mine", "--recipe", "recipe.toml")
    assert "Saved at 100%" in beamchat(*command).stderr
    assert Engine("mine", runtime="keras").reply("ただいま").text == "おかえり"
    weights = Path("mine/weights.safetensors").read_bytes()
    assert "--resume" in beamchat(*command).stderr
    assert Path("mine/weights.safetensors").read_bytes() == weights


def test_env_example_lists_every_variable_and_changes_no_default():
    example = (Path(__file__).parents[1] / ".env.example").read_text("utf-8")
    listed = {line.split("=")[0] for line in example.splitlines() if line and not line.startswith("#")}
    assert listed == {"HF_HOME", "HF_TOKEN"} | {
        field.validation_alias or f"BEAMCHAT_{name.upper()}" for name, field in Config.model_fields.items()
    }
    defaults = Config.load()
    Path(".env").write_text(example, encoding="utf-8")
    assert Config.load() == defaults


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda values: (
        st.lists(values, max_size=3)
        | st.dictionaries(st.sampled_from(["context", "size", "alpha", "plain", "model", "max_length", "x"]), values)
    ),
    max_leaves=6,
)


@given(JSON.map(json.dumps) | st.text())
def test_any_line_gives_a_request_or_an_error(line):
    assert isinstance(_parse(line, {}), Request | BeamchatError)


@given(
    st.dictionaries(st.sampled_from(["size", "alpha", "model"]), st.text("abc:0.6", min_size=1)), st.sampled_from(":=")
)
def test_settings_read_as_they_were_typed(settings, sign):
    assert parse_settings(" ".join(f"{name}{sign}{value}" for name, value in settings.items())) == settings
