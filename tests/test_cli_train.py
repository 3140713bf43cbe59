"""`beamchat train` on a user's own files."""

import csv
import json
import signal
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from beamchat.engine import BeamchatError, Engine
from beamchat.engine.evaluation import held_out_bits
from beamchat.models.dialogues import Exchange, read_dialogues
from beamchat.models.folder import BUNDLED, WEIGHTS, ModelFolder
from beamchat.models.tokenizer import normalize
from beamchat.models.training import planning
from beamchat.models.training.corpora import Corpus, read_corpora
from beamchat.models.training.journal import Journal
from beamchat.models.training.planning import Plan, plan_for
from beamchat.models.training.recipe import Recipe, Stage
from beamchat.models.training.trainer import Trainer

ROOT = Path(__file__).parents[1]
BEAMCHAT = Path(sys.executable).with_name("beamchat")
ENGLISH = [("hello", "Ahoy, matey!"), ("who are you?", "A pirate bot."), ("goodbye", "Fair winds to ye.")]
JAPANESE = [("おはよう", "おはようでござる。"), ("誰？", "拙者は猫でござる。")]


def table(pairs, name="pairs.csv"):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("question", "answer"), *pairs])
    return Path(name)


def plan(pairs, start=None):
    return plan_for(read_dialogues([table(pairs)]), start)


def train(*arguments):
    return subprocess.run([BEAMCHAT, "train", *arguments], capture_output=True, encoding="utf-8")


@pytest.mark.parametrize(
    ("pairs", "start", "tunes", "says"),
    [
        (JAPANESE, None, True, "Fine-tuning the model ja, since 100% of the replies are in Japanese"),
        (ENGLISH, None, False, "from scratch with a new tokenizer, since 0% of the replies"),
        ([("你好", "你好，今天天气很好。")], None, False, "from scratch"),
        (JAPANESE, "scratch", False, "as asked"),
        (ENGLISH, "ja", True, "as asked"),
    ],
)
def test_it_chooses_where_to_start_and_says_why(pairs, start, tunes, says):
    chosen = plan(pairs, start)
    assert says in chosen.remarks[0]
    assert (chosen.base == ModelFolder(BUNDLED)) == bool(chosen.kept) == tunes


def test_an_open_model_cannot_be_fine_tuned(tiny_pretrained):
    for name in (str(tiny_pretrained), "hf:owner/name"):
        with pytest.raises(BeamchatError, match="Cannot fine-tune"):
            plan(ENGLISH, name)


def test_the_defaults_of_the_new_model_allow_each_reply_that_it_is_taught():
    chosen = plan([("歌って", "ねこ、いぬ、さる、" * 2 + "鬱" * 40)])
    tokens, decoding = chosen.tokenizer.encode(chosen.voice.training[0].reply), chosen.recipe.model.decoding
    assert decoding.max_length > len(tokens) > 48 and decoding.no_repeat == 0
    assert plan(JAPANESE).recipe.model.decoding.no_repeat == 3


def test_a_reply_past_the_limit_is_mentioned():
    assert "over 256 tokens" in plan([("歌って", "あ鬱" * 200)]).remarks[1]


def test_all_of_a_few_exchanges_are_learned_and_some_of_many_are_held_out(monkeypatch):
    pairs = [(f"{n}番は？", f"{n}番でござる") for n in range(400)]
    assert len(plan(pairs).voice.training) == 400
    monkeypatch.setattr(planning, "FEW", 400)
    voice = plan(pairs).voice
    assert len(voice.validation) == 400 - len(voice.training) == 8
    assert len(plan(pairs[:60] * 20).voice.training) == 1200


def test_long_replies_get_a_smaller_batch_and_still_a_tokenizer():
    chosen = plan([(" ".join(map(str, range(2000))),) * 2])
    assert chosen.recipe.batch == 9 and len(chosen.tokenizer) > 270


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "is not empty"),
        (["--resume"], "no checkpoint"),
        (["--resume", "--overwrite"], "not both"),
        (["--overwrite", "--minutes", "0"], "--minutes"),
        (["--overwrite", "--reply-column", "missing"], "missing"),
    ],
)
def test_a_refused_run_leaves_the_folder_as_it_was(flags, message):
    Path("out").mkdir()
    Path("out", WEIGHTS).write_bytes(b"mine")
    result = train(table(ENGLISH), "--out", "out", *flags)
    assert result.returncode == 1 and message in result.stderr and "Traceback" not in result.stderr
    assert [path.read_bytes() for path in Path("out").iterdir()] == [b"mine"]


def test_overwrite_replaces_only_a_model():
    Path("LICENSE.md").write_bytes(b"mine")
    result = train(table(ENGLISH), "--out", ".", "--overwrite")
    assert result.returncode == 1 and "holds other files" in result.stderr
    assert Path("LICENSE.md").read_bytes() == b"mine"


def test_a_run_of_the_first_release_resumes(tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/training-run-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    stages = [Stage(steps=3, learning_rate=(0.01, 0.01))]
    recipe = Recipe(model=ModelFolder(tmp_path).config, stages=stages, batch=4, precision="float32")
    with closing(Trainer(Plan(recipe, Corpus([Exchange(["おはよう"], "いい朝だね")])), tmp_path).run()) as steps:
        assert [progress.step for progress in steps] == [3]


@pytest.mark.slow
def test_a_budget_that_has_run_out_ends_the_run_and_a_worse_checkpoint_does_not_replace_the_best(tiny_model, tmp_path):
    chosen = plan(JAPANESE, str(tiny_model))
    chosen.journal.best = 0
    (tmp_path / WEIGHTS).write_bytes(b"the best")
    assert [progress.step for progress in Trainer(chosen, tmp_path, seconds=1e-9).run()] == [100]
    assert (tmp_path / WEIGHTS).read_bytes() == b"the best"
    assert Journal.read(tmp_path).budget == 1e-9


@pytest.mark.slow
def test_from_scratch_through_ctrl_c_and_a_kill(cache_dir, monkeypatch):
    monkeypatch.setenv("BEAMCHAT_CACHE_DIR", str(cache_dir))
    arguments = [table([(f"{prompt} {n}", reply) for n in range(70) for prompt, reply in ENGLISH]), "--out", "bot"]
    arguments += ["--minutes", "30"]  # or a busy machine would skip steps
    for flags, stop, status in (([], signal.SIGINT, 130), (["--resume"], signal.SIGKILL, -signal.SIGKILL)):
        with subprocess.Popen([BEAMCHAT, "train", *arguments, *flags], stderr=subprocess.PIPE) as process:
            next(line for line in process.stderr if line.startswith(b"Saved at"))
            process.send_signal(stop)
            process.communicate()
        assert process.returncode == status
    other = train(table(ENGLISH, "other.csv"), "--out", "bot", "--resume", "--from", "scratch")
    assert other.returncode == 1 and ("other dialogues" in other.stderr)

    assert Journal.read(Path("bot")).step < 300
    result = train(*arguments, "--resume")
    assert "Training loss over" in result.stderr and "Fair winds to ye." in result.stderr
    assert Engine("bot", cache_dir=cache_dir).reply("Who are you?").text == "A pirate bot."
    journal = json.loads(Path("bot/training.json").read_bytes())
    assert (journal["format"], journal["sources"][0]["name"], journal["started_from"]) == (1, "pairs.csv", "scratch")


@pytest.mark.slow
def test_the_example_character_is_learned_and_general_chat_is_kept(shared, cache_dir, monkeypatch):
    monkeypatch.setenv("BEAMCHAT_CACHE_DIR", str(cache_dir))
    assert train(ROOT / "examples/samurai.csv", "--out", "samurai", "--minutes", "30").returncode == 0
    engine = Engine("samurai", cache_dir=cache_dir)
    for name, least in (("samurai.csv", 0.9), ("samurai-paraphrases.csv", 0.6)):
        exchanges = list(read_dialogues([ROOT / "examples" / name]).exchanges())
        right = sum(normalize(engine.reply(context).text) == normalize(reply) for context, reply in exchanges)
        assert right / len(exchanges) >= least
    for earlier in ([], ["また明日ね", "明日もこの縁側で待っているでござるにゃ。"]):
        assert "相談" in engine.reply([*earlier, "もう死にたいよ"]).text
    assert Journal.read(Path("samurai")).started_from == "ja" and Path("samurai/LICENSE.md").exists()
    held_out = read_corpora(shared / "corpora").validation[::4]
    rise = held_out_bits(engine.responder(), held_out) / held_out_bits(engine.responder("ja"), held_out) - 1
    assert rise < 0.1
