"""Options, requests and replies: what they accept, and what they say about the rest."""

import json
import math

import pytest

from beamchat.engine import BeamchatError, Candidate, Options, Reply, Request
from beamchat.engine.messages import MAX_TURN_CHARACTERS, MAX_TURNS, outcome_from_json, outcome_to_json

RANGES = [
    ("size", 1, 16),
    ("alpha", 0, 2),
    ("coverage", 0, 1),
    ("min_length", 1, 256),
    ("max_length", 1, 256),
    ("no_repeat", 0, 8),
]


def through_json(fields):
    return json.loads(json.dumps(fields))


def test_defaults():
    options = Options()
    assert (options.size, options.alpha, options.scoring, options.coverage) == (4, 0.6, "gnmt", 0)
    assert options.plain is False
    assert options.min_length is options.max_length is options.no_repeat is options.model is None


@pytest.mark.parametrize(("name", "low", "high"), RANGES)
def test_both_ends_of_a_range_are_allowed(name, low, high):
    assert [getattr(Options.parse({name: value}), name) for value in (low, high)] == [low, high]


@pytest.mark.parametrize(("name", "low", "high"), RANGES)
def test_any_other_value_gets_a_message_with_the_range(name, low, high):
    for value in (low - 1, high + 1, math.nan, math.inf, True, "many", [1]):
        with pytest.raises(BeamchatError, match=f"^{name} must be .*from {low} to {high}, not "):
            Options.parse({name: value})


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"size": 2.5}, "size must be a whole number"),
        ({"scoring": "best"}, "scoring must be gnmt or stepwise, not 'best'"),
        ({"plain": "perhaps"}, "plain must be true or false"),
        ({"model": ""}, "model must be a name"),
        ({"beams": 4}, "no option 'beams'. The options are size, alpha"),
        ({"min_length": 9, "max_length": 8}, r"min_length \(9\) must not exceed max_length \(8\)"),
    ],
)
def test_a_mistake_is_named(values, message):
    with pytest.raises(BeamchatError, match=message):
        Options.parse(values)


@pytest.mark.parametrize("values", [{"scoring": "x" * 5000}, {"x" * 5000: 1}])
def test_a_message_does_not_repeat_a_long_value(values):
    with pytest.raises(BeamchatError) as caught:
        Options.parse(values)
    assert len(str(caught.value)) < 300


def test_values_typed_as_text_are_read():
    assert Options.parse({"size": "8", "alpha": "1.5", "plain": "true"}) == Options(size=8, alpha=1.5, plain=True)


@pytest.mark.parametrize("fields", [{}, {"context": []}, {"context": "hi"}, {"context": ["hi", 1]}, {"context": {}}])
def test_a_context_is_a_list_of_strings(fields):
    with pytest.raises(BeamchatError, match="context must be a list"):
        Request.from_json(fields)


def test_a_context_has_limits():
    for turns in (["a"] * MAX_TURNS, ["a" * MAX_TURN_CHARACTERS]):
        assert Request(turns).context == turns
    for turns in (["a"] * (MAX_TURNS + 1), ["a" * (MAX_TURN_CHARACTERS + 1)]):
        with pytest.raises(BeamchatError, match="at most"):
            Request(turns)


def test_requests_replies_and_errors_survive_json():
    options = Options(size=2, alpha=0, scoring="stepwise", no_repeat=0, plain=True, model="ja")
    request = Request(["おはよう\n", "\ud83d"], options)
    assert Request.from_json(through_json(request.to_json())) == request

    reply = Reply((Candidate("はい", -0.5), Candidate("うん", -1.25)), 1.5, options)
    fields = through_json(outcome_to_json(reply))
    assert (fields["reply"], fields["candidates"][1], fields["ms"]) == ("はい", {"text": "うん", "score": -1.25}, 1.5)
    assert outcome_from_json(fields) == reply

    error = outcome_from_json(through_json(outcome_to_json(BeamchatError("No such model."))))
    assert (type(error), str(error)) == (BeamchatError, "No such model.")
