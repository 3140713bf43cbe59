"""`generate_response`, on the article's kind of model. `test_article_fault_*` are what its own function gets wrong."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import tables

from beamchat.engine import BeamchatError
from beamchat.engine.notebook import generate_response

WORDS = ["", "SSSS", "あ", "い", "う", "え", "お", "か"]
MAXLEN_E, MAXLEN_D, HIDDEN = 5, 8, 8
PROMPT = np.array([2, 5, 3, 0, 0])


def notebook_data(encoder, decoder, words=WORDS):
    return {
        "maxlen_e": MAXLEN_E,
        "maxlen_d": MAXLEN_D,
        "n_hidden": HIDDEN,
        "output_dim": len(words),
        "indices_word": dict(enumerate(words)),
        "word_indices": {word: index for index, word in enumerate(words)},
        "words": words,
        "encoder_model": encoder,
        "decoder_model": decoder,
    }


def table_data(weights, words=WORDS):
    """Models that have only `predict`. `weights[position][last token]` is in proportion to the next token's chance."""
    weights = np.broadcast_to(weights, (MAXLEN_D, len(words), len(words)))
    probabilities = weights / weights.sum(axis=2, keepdims=True)

    def encode(ids):
        return [np.zeros((len(ids), MAXLEN_E, HIDDEN)), ids != 0]

    def decode(inputs):
        outputs, target, mask = inputs
        assert len(outputs) == len(target) == len(mask)
        return probabilities[np.arange(MAXLEN_D), target.astype(int)]

    return notebook_data(SimpleNamespace(predict=encode), SimpleNamespace(predict=decode), words)


def record_calls(monkeypatch, model):
    calls, predict = [], model.predict
    monkeypatch.setattr(model, "predict", lambda inputs: calls.append(inputs) or predict(inputs))
    return calls


@pytest.fixture(scope="module")
def cases(shared):
    lines = (shared / "search" / "stepwise-replies.jsonl").read_text("utf-8").splitlines()
    assert len(lines) == 40
    return [json.loads(line) for line in lines]


@pytest.fixture(scope="module")
def keras_data():
    import keras
    from keras import layers, ops

    keras.utils.set_random_seed(3)
    embedding = layers.Embedding(len(WORDS), HIDDEN, keras.initializers.RandomNormal(stddev=1.5))
    ids = keras.Input((MAXLEN_E,))
    embedded = embedding(ids)
    encoder = keras.Model(ids, [embedded, layers.Dense(HIDDEN)(embedded), ops.cast(ops.not_equal(ids, 0), "float32")])
    inputs = [keras.Input(shape) for shape in [(MAXLEN_E, HIDDEN), (MAXLEN_E, HIDDEN), (MAXLEN_D,), (MAXLEN_E,)]]
    keys, values, target, mask = inputs
    so_far = ops.sin(ops.cumsum(embedding(target), axis=1))
    attention = ops.softmax(ops.matmul(so_far, ops.swapaxes(keys, 1, 2)) + (ops.expand_dims(mask, 1) - 1) * 1e9)
    decoder = keras.Model(inputs, layers.Dense(len(WORDS), "softmax")(2 * so_far + ops.matmul(attention, values)))
    return notebook_data(encoder, decoder)


def as_table(data, prompt):
    """The Keras models, asked about one prefix at a time."""
    *outputs, mask = data["encoder_model"].predict_on_batch(prompt[None])
    rows = {}

    def probabilities(tokens):
        if tokens not in rows:
            target = np.array([[1, *tokens, *[0] * (MAXLEN_D - 1 - len(tokens))]], np.int32)
            rows[tokens] = data["decoder_model"].predict_on_batch([*outputs, target, mask])[0, len(tokens)]
        return rows[tokens]

    return tables.Table(tuple(WORDS[2:]), probabilities)


@pytest.mark.parametrize("number", range(40))
def test_gives_the_articles_beam_and_greedy_replies(cases, number):
    data = table_data(cases[number]["weights"])
    assert generate_response(PROMPT, data) == cases[number]["reply"]
    assert generate_response(PROMPT, data, size=1) == cases[number]["greedy"]


def test_on_keras_models_it_agrees_with_naive_searches(keras_data):
    rules, replies = tables.Rules(scoring="stepwise", max_length=MAXLEN_D), set()
    for prompt in np.array([PROMPT, [7, 0, 0, 0, 0], [4, 4, 6, 2, 3], [6, 5, 0, 0, 0]]):
        table = as_table(keras_data, prompt)
        beam, greedy = generate_response(prompt, keras_data), generate_response(prompt, keras_data, size=1)
        assert beam == tables.naive_stepwise(table, rules)[0].text
        assert greedy == tables.greedy(table, rules)[0].text
        replies |= {beam, greedy}
    assert len(replies) > 2


@pytest.mark.parametrize("prompt", [PROMPT.tolist(), PROMPT[None], PROMPT[:, None], PROMPT[None, :, None] * 1.0])
def test_the_prompt_may_have_any_shape(keras_data, prompt):
    assert generate_response(prompt, keras_data) == generate_response(PROMPT, keras_data)


def test_a_size_out_of_range_is_refused():
    with pytest.raises(BeamchatError, match="from 1 to 16"):
        generate_response(PROMPT, table_data(1), size=0)


def test_fault_predict_in_a_loop_leaks_memory(keras_data, monkeypatch, capsys):
    calls = [record_calls(monkeypatch, keras_data[name]) for name in ("encoder_model", "decoder_model")]
    assert generate_response(PROMPT, keras_data)
    assert calls == [[], []]
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("size", [1, 4])
def test_article_fault_empty_reply(size):
    assert generate_response(PROMPT, table_data([0, 1000, 1, 3, 1, 1, 1, 1]), size=size) == "い"


@pytest.mark.parametrize("size", [1, 4])
def test_article_fault_emits_the_pad_token(size):
    data = table_data([1000, 50, 1, 3, 1], ["<pad>", "SSSS", "あ", "い", "う"])
    assert generate_response(PROMPT, data, size=size) == "い"


@pytest.mark.filterwarnings("error")
def test_article_fault_takes_the_log_of_zero():
    each_word_leads_to_the_next = np.eye(len(WORDS))[[1, 2, 3, 4, 1, 1, 1, 1]]
    assert generate_response(PROMPT, table_data(each_word_leads_to_the_next)) == "あいう"


def test_article_fault_fails_on_fewer_than_four_words():
    assert generate_response(PROMPT, table_data([0, 2, 1], WORDS[:3])) == "あ"


def test_article_fault_one_ending_marks_the_lower_continuations_as_ended():
    table = tables.scripted_table({"": {"A": 1}, "A": {"$": 0.5, "B": 0.3, "C": 0.2}, "AB": {"D": 1}, "AC": {"E": 1}})
    assert [reply.text for reply in tables.search(table, scoring="stepwise")] == ["A", "ABD", "ACE"]


def test_article_fault_runs_the_encoder_for_each_beam(monkeypatch):
    data = table_data([0, 0, 6, 5, 4, 3, 2, 1])
    encoded, decoded = (record_calls(monkeypatch, data[name]) for name in ("encoder_model", "decoder_model"))
    assert generate_response(PROMPT, data) == "あ" * MAXLEN_D
    assert [ids.tolist() for ids in encoded] == [[PROMPT.tolist()]]
    assert [len(target) for _, target, _ in decoded] == [1] + [4] * (MAXLEN_D - 1)
