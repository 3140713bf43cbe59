"""Recipes, the stream of examples, and real training runs on a toy corpus."""

import shutil
from contextlib import closing
from itertools import islice
from random import Random
from statistics import mean
from types import SimpleNamespace

import pytest

from beamchat.engine import BeamchatError, Engine
from beamchat.engine.evaluation import held_out_bits
from beamchat.models.config import Architecture, Decoding, ModelConfig
from beamchat.models.dialogues import Exchange
from beamchat.models.folder import CONFIG, WEIGHTS, ModelFolder
from beamchat.models.tokenizer import Control
from beamchat.models.training.corpora import Corpus
from beamchat.models.training.examples import LONGEST_TARGET, Examples
from beamchat.models.training.planning import Plan
from beamchat.models.training.recipe import Recipe, Stage
from beamchat.models.training.trainer import Trainer

PAIRS = {
    "おはよう": "いい朝だね",
    "ご飯食べた?": "カレーを食べたよ",
    "猫は好き?": "犬のほうが好き",
    "またね": "おやすみ",
}
EXCHANGES = [Exchange([prompt], reply) for prompt, reply in PAIRS.items()]
CORPUS = Corpus(EXCHANGES * 5, EXCHANGES)
VOICE = Corpus([Exchange(["誰?"], "猫だよ")], [Exchange(["誰?"], "猫だよ")])
SHAPE = Architecture(vocabulary=320, width=32, heads=2, feed_forward=32, encoder_layers=1, decoder_layers=1)
STEPS, HALFWAY = 80, 40


def recipe(*, dropout=0.1, shape=SHAPE):
    stage = Stage(steps=STEPS, learning_rate=(0.02, 0.002), voice_share=0.2, dropout=dropout)
    model = ModelConfig(architecture=shape)
    return Recipe(model=model, stages=[stage], batch=16, precision="float32", checkpoint_every=HALFWAY)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """One whole run, and a copy of its folder as a crash just after the first checkpoint would have left it."""
    folder = tmp_path_factory.mktemp("run")
    run = SimpleNamespace(recipe=recipe(), out=folder / "whole", interrupted=folder / "interrupted", progress=[])
    for progress in Trainer(Plan(run.recipe, CORPUS, VOICE), run.out).run():
        run.progress.append(progress)
        if progress.step == HALFWAY + 3:
            shutil.copytree(run.out, run.interrupted)
    return run


def test_the_loss_falls(run):
    losses = [progress.loss for progress in run.progress]
    assert len(losses) == STEPS
    assert mean(losses[-5:]) < mean(losses[:5]) / 4


def test_each_checkpoint_is_validated(run):
    validated = {progress.step: set(progress.bits_per_character or ()) for progress in run.progress}
    assert {step: sets for step, sets in validated.items() if sets} == {
        HALFWAY: {"corpus", "voice"},
        STEPS: {"corpus", "voice"},
    }


def test_the_folder_is_a_model_that_gives_the_replies_it_was_taught(run):
    engine = Engine(str(run.out), runtime="keras")
    assert {prompt: engine.reply(prompt, size=1, plain=True).text for prompt in PAIRS} == PAIRS


def test_the_engine_measures_the_validation_loss_that_the_trainer_reported(run):
    measured = held_out_bits(Engine(str(run.out), runtime="keras").responder(), EXCHANGES)
    assert measured == pytest.approx(run.progress[-1].bits_per_character["corpus"], rel=0.02)


def test_a_resumed_run_equals_an_uninterrupted_one(run):
    resumed = list(Trainer(Plan(run.recipe, CORPUS, VOICE), run.interrupted).run())
    assert [progress.step for progress in resumed] == list(range(HALFWAY + 1, STEPS + 1))
    assert [progress.loss for progress in resumed] == [progress.loss for progress in run.progress[HALFWAY:]]
    assert (run.interrupted / WEIGHTS).read_bytes() == (run.out / WEIGHTS).read_bytes()


def test_dropout_takes_effect(run, tmp_path):
    # Two rates above zero: a rate of zero draws no seed, and so also starts from other weights.
    with closing(Trainer(Plan(recipe(dropout=0.5), CORPUS, VOICE), tmp_path).run()) as steps:
        assert next(steps).loss != run.progress[0].loss


def test_a_finished_run_has_nothing_left_to_do(run):
    assert list(Trainer(Plan(run.recipe, CORPUS, VOICE), run.out).run()) == []


def test_a_checkpoint_of_another_architecture_is_refused(run):
    with pytest.raises(BeamchatError, match="another architecture"):
        Trainer(Plan(recipe(shape=SHAPE.model_copy(update={"width": 64})), CORPUS, VOICE), run.out)


def test_the_learning_rate_moves_in_a_straight_line():
    stage = Stage(steps=4, learning_rate=(8, 0))
    assert [stage.rate_at(step) for step in range(4)] == [7, 5, 3, 1]


def test_a_recipe_is_read_from_toml(tmp_path):
    path = tmp_path / "recipe.toml"
    path.write_bytes("\ufeffbatch = 8\r\n[[stages]]\r\nsteps = 3\r\nlearning_rate = [0.1, 0]\r\n".encode())
    assert Recipe.read(path) == Recipe(batch=8, stages=[Stage(steps=3, learning_rate=(0.1, 0))])


@pytest.mark.parametrize("content", [None, "not toml", "stages = []", "[[stages]]\nstep = 3"])
def test_a_missing_or_wrong_recipe_is_named(tmp_path, content):
    if content:
        (tmp_path / "recipe.toml").write_text(content, "utf-8")
    with pytest.raises(BeamchatError, match=r"recipe\.toml") as refusal:
        Recipe.read(tmp_path / "recipe.toml")
    assert "\n" not in str(refusal.value)


def draw(tokenizer, corpus, voice_share, seed=0):
    stream = Examples(tokenizer, ModelConfig()).mixture(corpus, VOICE.training, voice_share, Random(seed))
    return list(islice(stream, 200))


def test_the_stream_of_examples_depends_only_on_its_seed(tiny_tokenizer):
    first, again, other = (draw(tiny_tokenizer, EXCHANGES, 0.5, seed) for seed in (0, 0, 1))
    assert first == again != other


def test_the_voice_token_comes_only_with_voice_dialogues(tiny_tokenizer):
    assert {target[0] for _, target in draw(tiny_tokenizer, EXCHANGES, 0)} == {Control.START, Control.BACKWARD}
    voiced = {tuple(target[1:]) for _, target in draw(tiny_tokenizer, EXCHANGES, 0.5) if target[0] == Control.VOICE}
    assert voiced == {(*tiny_tokenizer.encode("猫だよ"), Control.END)}


def test_a_long_exchange_is_cut_and_not_taught_to_end_there(tiny_tokenizer):
    for source, target in draw(tiny_tokenizer, [Exchange(["鬱" * 100], "薔" * 100)], 0):
        assert (len(source), len(target)) == (Architecture().source_length, LONGEST_TARGET + 1)
        assert Control.END not in target


def test_a_run_that_learns_a_voice_cannot_resume_without_it(run, tmp_path):
    folder = shutil.copytree(run.out, tmp_path / "copy")
    config = ModelFolder(folder).config
    voiced = config.model_copy(update={"decoding": Decoding(voice=True, max_length=20)})
    (folder / CONFIG).write_text(voiced.model_dump_json(), encoding="utf-8")
    silent = run.recipe.model_copy(update={"model": voiced}).without_voice()
    assert silent.model.decoding == Decoding(max_length=20)
    with pytest.raises(BeamchatError, match="--voice"):
        Trainer(Plan(silent, CORPUS, Corpus()), folder)


def test_too_small_a_vocabulary_is_named(tmp_path):
    with pytest.raises(BeamchatError, match="larger vocabulary"):
        Trainer(Plan(recipe(shape=SHAPE.model_copy(update={"vocabulary": 100})), CORPUS, VOICE), tmp_path)
