"""Every way of running the network must give the scores of its plain forward pass."""

import ctranslate2
import numpy as np
import pytest
import to_ctranslate2

from beamchat.engine.batch import Batch, Opening
from beamchat.engine.constraints import Constraints, Vocabulary
from beamchat.engine.options import Options
from beamchat.engine.passes import Passes
from beamchat.engine.runtimes import load_runtime
from beamchat.engine.search import Search
from beamchat.models import networks
from beamchat.models.config import Architecture, ModelConfig
from beamchat.models.folder import ModelFolder
from beamchat.models.tokenizer import Control
from beamchat.models.training.packing import Example, pack
from beamchat.models.transformer import Transformer


@pytest.fixture(scope="module")
def network(tiny_model):
    return networks.load(ModelFolder(tiny_model))


@pytest.fixture(scope="module")
def float32(tiny_model, cache_dir):
    return Driver("keras", ModelFolder(tiny_model), cache_dir)


@pytest.fixture(scope="module")
def examples(tiny_tokenizer):
    """Of lengths on both sides of where padding is rounded."""
    random = np.random.default_rng(1)

    def tokens(count):
        return random.integers(len(Control), len(tiny_tokenizer), count).tolist()

    lengths = [(2, 1), (3, 9), (16, 3), (17, 4), (40, 21), (80, 1), (5, 47), (8, 12), (2, 2)]
    return [Example(tokens(source), [Control.START, *tokens(reply), Control.END]) for source, reply in lengths]


def log_softmax(logits):
    logits = np.asarray(logits, np.float64)
    return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))


def forward(network, source, target):
    """The log probability of each token after the first, with no cache, packing or padding."""

    def row(tokens):
        return np.array([[tokens, range(len(tokens)), [1] * len(tokens)]], np.int32)

    return log_softmax(network((row(source), row(target[:-1])))[0])[range(len(target) - 1), list(target[1:])]


class Driver:
    def __init__(self, runtime, model, cache_dir):
        self.model, self.runtime = model, load_runtime(runtime, model, cache_dir)
        self.passes = Passes(self.runtime, model)

    def opening(self, source):
        return Opening(Control.START, self.passes.nothing, self.passes.encode(source))


def cached_search(driver, tokenizer, source, options, max_length):
    constraints = Constraints(Vocabulary(tokenizer.spelling, {Control.END}), max_length - 4, max_length, no_repeat=2)
    search, driver.batch = Search(options, constraints), Batch(driver.runtime, driver.model)
    driver.batch.join(search, driver.opening(source))
    driver.first_room = driver.batch.arrays.room
    while not driver.batch.step():
        pass
    return search.results()


def likelihoods(driver, examples):
    return [driver.passes.log_likelihood(driver.opening(source), target[1:]) for source, target in examples]


def test_fault_cache_is_not_reordered_with_the_beams(network, float32, tiny_tokenizer, examples):
    source = examples[3].source
    found = cached_search(float32, tiny_tokenizer, source, Options(size=6, alpha=0), max_length=48)

    assert len(found) == 6
    for reply in found:
        assert reply.score == pytest.approx(forward(network, source, [Control.START, *reply.tokens]).sum(), abs=1e-3)
    room = float32.batch.arrays.room
    assert float32.first_room.entries < room.entries < 6 * 44, "the cache should have been both grown and reused"


def test_fault_length_in_the_penalty_counts_the_prompt(network, float32, tiny_tokenizer, examples):
    source = examples[4].source
    best = cached_search(float32, tiny_tokenizer, source, Options(size=2, alpha=1), max_length=5)[0]
    total = forward(network, source, [Control.START, *best.tokens]).sum()
    assert best.score == pytest.approx(total / ((5 + len(best.tokens)) / 6), abs=1e-4)


def test_coverage_is_scored_on_the_attention_of_a_plain_pass(network, float32, tiny_tokenizer, examples):
    source = np.array([examples[1].source], np.int32)
    unmasked = np.zeros((1, 1, 1, source.shape[1]), np.float32)
    memory = network.encode(source, np.arange(source.shape[1]), unmasked)
    found = cached_search(float32, tiny_tokenizer, source[0], Options(size=3, alpha=0, coverage=0.5), max_length=5)
    assert len(found) == 3
    for reply in found:
        target, length = [Control.START, *reply.tokens], len(reply.tokens)
        causal = np.triu(np.full((1, 1, length, length), -1e9, np.float32), 1)
        *_, attention = network.decode(np.int32([target[:-1]]), np.arange(length)[None], causal, memory, unmasked)
        coverage = np.log(np.minimum(np.asarray(attention)[0].sum(axis=0), 1)).sum()
        assert reply.score == pytest.approx(forward(network, source[0], target).sum() + 0.5 * coverage, abs=1e-4)


def test_log_likelihoods_are_those_of_the_plain_forward_pass(network, float32, examples):
    expected = [forward(network, *example).sum() for example in examples]
    assert likelihoods(float32, examples) == pytest.approx(expected, abs=1e-3)
    assert likelihoods(float32, examples[:1]) == pytest.approx(expected[:1], abs=1e-3)


def test_packed_rows_score_each_example_as_it_scores_alone(network, examples):
    source, target, labels, indices = pack(examples)
    assert len(labels) < len(examples)
    logs = np.take_along_axis(log_softmax(network((source, target))), labels[..., None], axis=2)[..., 0]
    assert np.count_nonzero(labels) == sum(len(example.target) - 1 for example in examples)
    for index, example in enumerate(examples):
        assert labels[indices == index].tolist() == [*example.target[1:]]
        assert logs[indices == index] == pytest.approx(forward(network, *example), abs=1e-4)


def test_litert_is_close_to_float32(tiny_model, cache_dir, float32, examples):
    expected = likelihoods(float32, examples)
    found = likelihoods(Driver("litert", ModelFolder(tiny_model), cache_dir), examples)
    assert found == pytest.approx(expected, rel=0.02)
    assert sum(found) == pytest.approx(sum(expected), rel=0.01)


def test_ctranslate2_gives_the_same_scores(network, examples, tmp_path):
    to_ctranslate2.export(network, tmp_path)
    translator = ctranslate2.Translator(str(tmp_path), compute_type="float32", intra_threads=1)
    results = translator.score_batch(
        [to_ctranslate2.spell(source) for source, _ in examples],
        [to_ctranslate2.spell(target[1:-1]) for _, target in examples],
    )
    for result, example in zip(results, examples, strict=True):
        assert result.log_probs == pytest.approx(forward(network, *example), abs=1e-3)


def test_every_weight_is_saved_and_loads_unchanged(network, tiny_model):
    assert {id(weight) for weight in network.named_weights().values()} == set(map(id, network.trainable_weights))
    assert network.serialize() == ModelFolder(tiny_model).weight_files[0].read_bytes()


def test_a_context_may_fill_a_position_table_of_any_length(tiny_tokenizer, tmp_path):
    shape = Architecture(vocabulary=len(tiny_tokenizer), width=8, encoder_layers=1, decoder_layers=1, source_length=21)
    (model := ModelFolder(tmp_path)).write(
        ModelConfig(architecture=shape), tiny_tokenizer, Transformer(shape).serialize()
    )
    assert Driver("keras", model, tmp_path).passes.encode([Control.TURN] * 21).shape[2] == 21
