"""The engine in this process: replies, batches, the compile cache and model folders."""

import json
import math
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from safetensors.numpy import load_file, save_file

from beamchat.engine import BeamchatError, Engine, Options, Request, crew, scheduler
from beamchat.engine.messages import MAX_BATCH
from beamchat.engine.runtimes import compiled, litert
from beamchat.models import resources
from beamchat.models.folder import CONFIG, TOKENIZER, WEIGHTS, ModelFolder
from beamchat.models.tokenizer import Tokenizer

both_runtimes = pytest.mark.parametrize("runtime", ["litert", "keras"])


@pytest.fixture(scope="module")
def engine(tiny_model, cache_dir):
    return Engine(str(tiny_model), cache_dir=cache_dir)


@pytest.fixture
def model_copy(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "私の model")


@pytest.fixture
def compilations(monkeypatch):
    """The files that the real compiler has been asked for."""
    paths, compile_model = [], compiled._compile
    monkeypatch.setattr(compiled, "_compile", lambda folder, path: paths.append(path) or compile_model(folder, path))
    return paths


def configure(model, section, **values):
    config = json.loads((model / CONFIG).read_text("utf-8"))
    config[section] |= values
    (model / CONFIG).write_text(json.dumps(config), "utf-8")


def cache_key(model):
    return compiled.cache_key(ModelFolder(model))


def assert_same(found, expected):
    assert [candidate.text for candidate in found.candidates] == [candidate.text for candidate in expected.candidates]
    assert [c.score for c in found.candidates] == pytest.approx([c.score for c in expected.candidates], abs=1e-3)


def test_fault_each_new_input_length_compiles_the_graph_again(tiny_model, cache_dir, compilations):
    folder = cache_dir / cache_key(tiny_model)
    expected = [] if folder.exists() else [folder]
    for _ in range(2):  # the second engine stands for a restart
        engine = Engine(str(tiny_model), cache_dir=cache_dir)
        for size, length in enumerate([1, 15, 16, 33, 200], 1):
            assert engine.reply("猫" * length, size=size, min_length=2 * size).text
            assert compilations == expected


@pytest.mark.parametrize("scoring", ["gnmt", "stepwise"])
@pytest.mark.parametrize("size", [1, 4, 16])
def test_a_reply_has_size_different_candidates_best_first(engine, scoring, size):
    reply = engine.reply("おはよう！", size=size, scoring=scoring, plain=True, min_length=4, max_length=4)
    scores = [candidate.score for candidate in reply.candidates]
    assert len({candidate.text for candidate in reply.candidates}) == len(scores) == size
    assert scores == sorted(scores, reverse=True)
    assert all(-math.inf < score < 0 for score in scores)
    assert reply.text == reply.candidates[0].text


@pytest.mark.parametrize(
    "prompt", ["", " \n", "\0", "\ud83d", "😀" * 5000, "<turn></s>"], ids=lambda prompt: ascii(prompt[:10])
)
def test_any_prompt_gets_a_reply(engine, prompt):
    assert engine.reply(prompt).text.strip()


def test_only_the_last_three_turns_are_read(engine):
    def candidates(*turns):
        return engine.reply(turns, plain=True).candidates

    turns = ("おはよう", "今何してる?", "ご飯食べた?")
    assert candidates("雪国だった", *turns) == candidates(*turns) != candidates(*turns[1:])


@both_runtimes
def test_fault_result_changes_with_its_batch_or_with_padding(tiny_model, cache_dir, runtime):
    engine = Engine(str(tiny_model), runtime=runtime, cache_dir=cache_dir)
    requests = [
        Request.of("猫", {"size": 1, "max_length": 2}),
        Request.of("国境の長いトンネルを抜けると雪国だった。" * 3, {"size": 16, "min_length": 5, "max_length": 6}),
        Request.of(["おはよう", "ご飯食べた?"], {"scoring": "stepwise", "alpha": 1.5, "plain": True, "max_length": 4}),
        Request.of("こんにちは", {"size": 3, "coverage": 0.5, "no_repeat": 1, "min_length": 7, "max_length": 8}),
    ]
    for request, together in zip(requests, engine.answer(requests), strict=True):
        assert_same(together, *engine.answer([request]))


def test_article_fault_runs_the_whole_decoder_again_for_each_token(tiny_model, cache_dir, monkeypatch):
    calls, bind = [], litert.LiteRuntime.bind

    def watched(runtime, function, inputs, outputs):
        call = bind(runtime, function, inputs, outputs)
        return lambda: calls.append(function if function == "read" else inputs["tokens"].shape) or call()

    monkeypatch.setattr(litert.LiteRuntime, "bind", watched)
    requests = [Request(["猫"], Options(size=3, min_length=n, max_length=n, plain=True)) for n in (2, 5)]
    Engine(str(tiny_model), cache_dir=cache_dir, threads=1).answer(requests)
    assert calls == ["read"] * 2 + [(2, 3)] * 2 + [(1, 3)] * 3  # one token a beam, for requests that are still running


def test_outcomes_keep_their_order_across_batches_and_a_bad_request_fails_alone(engine):
    requests = [Request.of("猫" * n, {"size": n % 3 + 1, "max_length": 3}) for n in range(MAX_BATCH + 3)]
    first, failed, *rest = engine.answer([requests[0], Request.of("猫", {"model": "missing"}), *requests[1:]])
    assert isinstance(failed, BeamchatError)
    for request, reply in zip(requests, [first, *rest], strict=True):
        assert_same(reply, *engine.answer([request]))


def test_threads_can_share_an_engine(engine):
    prompts = ["猫" * n for n in range(0, 60, 5)]
    with ThreadPoolExecutor(4) as threads:
        replies = list(threads.map(engine.reply, prompts))
    assert [reply.candidates for reply in replies] == [engine.reply(prompt).candidates for prompt in prompts]


@pytest.mark.parametrize(
    ("defaults", "asked", "used"),
    [
        ({"min_length": 5, "max_length": 20, "no_repeat": 2}, {}, (5, 20, 2)),
        ({"min_length": 5, "max_length": 20, "no_repeat": 2}, {"no_repeat": 0, "max_length": 3}, (3, 3, 0)),
        ({"min_length": 5, "max_length": 20, "no_repeat": 2}, {"plain": True, "no_repeat": 4}, (1, 20, 0)),
        ({"min_length": 1, "max_length": 8, "no_repeat": 2}, {}, (1, 8, 2)),
    ],
    ids=["defaults", "asked", "plain", "short default"],
)
def test_the_model_fills_in_what_the_request_leaves_open(model_copy, cache_dir, defaults, asked, used):
    configure(model_copy, "decoding", **defaults)
    options = Engine(str(model_copy), cache_dir=cache_dir).reply("猫", **asked).options
    assert (options.min_length, options.max_length, options.no_repeat) == used


def test_the_longest_minimum_length_fits_the_network(engine):
    reply = engine.reply("猫", size=2, min_length=256)
    assert (reply.options.min_length, reply.options.max_length) == (256, 256)
    assert len(reply.text) > 64


def test_plain_turns_off_the_voice_token(engine, model_copy, cache_dir):
    configure(model_copy, "decoding", voice=True)
    voiced = Engine(str(model_copy), cache_dir=cache_dir)
    assert voiced.reply("猫").candidates != engine.reply("猫").candidates
    assert voiced.reply("猫", plain=True).candidates == engine.reply("猫", plain=True).candidates


def test_the_cache_key_ignores_the_folders_place_and_its_decoding_defaults(tiny_model, model_copy):
    configure(model_copy, "decoding", no_repeat=1)
    assert cache_key(model_copy) == cache_key(tiny_model)


def test_the_cache_key_changes_with_one_weight(tiny_model, model_copy):
    weights = load_file(model_copy / WEIGHTS)
    weights["decoder.1.up"][0, 0] += 1
    save_file(weights, model_copy / WEIGHTS)
    assert cache_key(model_copy) != cache_key(tiny_model)


def test_the_cache_key_changes_with_the_architecture(tiny_model, model_copy):
    configure(model_copy, "architecture", heads=4)  # the same weights fit both
    assert cache_key(model_copy) != cache_key(tiny_model)


def test_the_cache_key_changes_with_the_compilers_version(tiny_model, monkeypatch):
    before = cache_key(tiny_model)
    monkeypatch.setattr(compiled.metadata.Distribution, "version", "0.0.1")
    assert cache_key(tiny_model) != before


@pytest.mark.parametrize("file", [litert.GRAPHS, litert.PACKED_WEIGHTS, compiled.CHECKSUM])
@pytest.mark.parametrize(
    "damage", [lambda whole: whole[:-1], lambda whole: whole[:-1] + b"?", None], ids=["cut", "changed", "gone"]
)
def test_any_damage_to_the_cache_is_noticed(engine, tiny_model, cache_dir, tmp_path, file, damage):
    engine.responder()
    folder = shutil.copytree(cache_dir / cache_key(tiny_model), tmp_path / "copy")
    assert compiled.is_whole(folder)
    whole = (folder / file).read_bytes()
    (folder / file).write_bytes(damage(whole)) if damage else (folder / file).unlink()
    assert not compiled.is_whole(folder)


def test_a_damaged_cache_is_rebuilt_and_a_long_unused_one_removed(
    engine, tiny_model, cache_dir, tmp_path, compilations
):
    expected, name = engine.reply("おはよう"), cache_key(tiny_model)
    weights = shutil.copytree(cache_dir / name, tmp_path / name) / litert.PACKED_WEIGHTS
    weights.write_bytes(bytes(weights.stat().st_size))
    for other in ("0" * 32, "1" * 32, "the owner's"):
        (tmp_path / other).mkdir()
        (tmp_path / other / compiled.CHECKSUM).touch()
        os.utime(tmp_path / other / compiled.CHECKSUM, None if other[0] == "1" else (0, 0))
    for _ in range(2):
        assert_same(Engine(str(tiny_model), cache_dir=tmp_path).reply("おはよう"), expected)
    assert {path.parent.name for path in tmp_path.glob("*/checksum")} == {name, "1" * 32, "the owner's"}
    assert compilations.count(tmp_path / name) == 1


def test_what_a_killed_compiler_left_long_ago_is_removed_and_nothing_else(tmp_path):
    draft = f"draft-{litert.GRAPHS}"
    killed, compiling, in_use, foreign = (tmp_path / (digit * 32) for digit in "0123")
    old = [killed / draft, in_use / litert.GRAPHS, foreign / "notes"]
    for path in (*old, compiling / draft, in_use / compiled.CHECKSUM):
        path.parent.mkdir(exist_ok=True)
        path.touch()
        os.utime(path, (0, 0) if path in old else None)
    compiled._prune(tmp_path)
    assert set(tmp_path.iterdir()) == {compiling, in_use, foreign}


def test_a_model_that_did_not_fit_is_tried_again_after_a_pause_that_does_not_grow(tiny_model, cache_dir, monkeypatch):
    engine, now, tries = Engine(str(tiny_model), cache_dir=cache_dir), 0, []
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: now))
    monkeypatch.setattr(resources, "free_memory", lambda: tries.append(now) or 0)
    pause = scheduler.FIRST_BACK_OFF
    for wait in (0, pause - 1, 1, pause):
        now += wait
        with pytest.raises(BeamchatError, match="MB of memory"):
            engine.reply("猫")
    assert tries == [0, pause, 2 * pause]


def test_a_repaired_folder_answers_at_once(tiny_model, model_copy, cache_dir):
    (model_copy / TOKENIZER).write_bytes(b"damaged")
    engine = Engine(str(model_copy), cache_dir=cache_dir)
    with pytest.raises(BeamchatError, match="is damaged"):
        engine.reply("猫")
    shutil.copy(tiny_model / TOKENIZER, model_copy)
    assert engine.reply("猫").candidates


def test_a_cache_folder_that_cannot_be_made_is_named(tiny_model, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(BeamchatError, match="BEAMCHAT_CACHE_DIR"):
        Engine(str(tiny_model), cache_dir=tmp_path / "file" / "cache").reply("猫")


@pytest.mark.parametrize(
    "name", ["missing", ".", "~no-such-user/model", "a\0b", "x" * 300], ids=lambda n: ascii(n[:20])
)
def test_an_unknown_model_is_refused(name):
    with pytest.raises(BeamchatError, match="Unknown model"):
        Engine(name).reply("猫")


@pytest.mark.parametrize("file", [CONFIG, TOKENIZER, WEIGHTS])
def test_a_missing_file_is_named(model_copy, file):
    (model_copy / file).unlink()
    with pytest.raises(BeamchatError, match=f"has no {file}"):
        Engine(str(model_copy)).reply("猫")


@pytest.mark.parametrize("content", [b"", b"\xff\xfe not what it should be"], ids=["empty", "garbage"])
@pytest.mark.parametrize("file", [CONFIG, TOKENIZER, WEIGHTS])
def test_a_damaged_file_is_named(model_copy, file, content):
    (model_copy / file).write_bytes(content)
    with pytest.raises(BeamchatError, match=f"{file} is damaged"):
        Engine(str(model_copy), runtime="keras").reply("猫")


def test_damaged_weights_are_named_through_the_compiler_and_nothing_is_cached(model_copy, tmp_path):
    (model_copy / WEIGHTS).write_bytes(b"not weights")
    with pytest.raises(BeamchatError, match=f"{WEIGHTS} is damaged"):
        Engine(str(model_copy), cache_dir=tmp_path).reply("猫")
    assert not list(tmp_path.rglob("*.tflite"))


@pytest.mark.parametrize(
    ("section", "values"),
    [
        ("architecture", {"width": 64}),
        ("architecture", {"decoder_layers": 3}),
        ("architecture", {"heads": 5}),
        ("architecture", {"experts": 8}),
        ("decoding", {"min_length": 0}),
        ("decoding", {"no_repeat": 9}),
    ],
    ids=str,
)
def test_a_configuration_that_cannot_work_is_named(model_copy, section, values):
    configure(model_copy, section, **values)
    with pytest.raises(BeamchatError, match=CONFIG):
        Engine(str(model_copy), runtime="keras").reply("猫", max_length=2)


def test_another_models_tokenizer_is_named(model_copy, cache_dir):
    (model_copy / TOKENIZER).write_bytes(Tokenizer.learn(["ab ba"] * 10, 300).serialized)
    with pytest.raises(BeamchatError, match=TOKENIZER):
        Engine(str(model_copy), cache_dir=cache_dir).reply("猫")


def test_a_folder_may_be_named_from_here_or_from_home(engine, tiny_model, cache_dir):
    for name, path in {"mine": Path("mine"), "~/mine": Path.home() / "mine"}.items():
        shutil.copytree(tiny_model, path)
        assert_same(Engine(name, cache_dir=cache_dir).reply("猫"), engine.reply("猫"))


@pytest.mark.parametrize("settings", [{"size": 8}, {"runtime": "onnx"}])
def test_a_wrong_setting_is_named(settings):
    with pytest.raises(BeamchatError, match=next(iter(settings))):
        Engine(**settings)


def test_a_crew_spreads_a_burst_over_workers_and_leaves_none_behind(engine, monkeypatch):
    monkeypatch.setattr(crew, "cores", lambda: 2)
    requests = [Request.of("猫" * n, {"size": n % 3 + 1, "max_length": 4}) for n in range(8)]
    expected, before = engine.answer(requests), psutil.Process().children()
    with crew.Crew(engine, None) as team:
        alone = team.answer(requests)
        team._started.result(timeout=180)
        monkeypatch.setattr(engine, "answer", None)
        for outcomes in (alone, team.answer(requests)):
            for found, reply in zip(outcomes, expected, strict=True):
                assert_same(found, reply)
    assert psutil.Process().children() == before
