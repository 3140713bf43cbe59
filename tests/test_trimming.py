"""Dropping a last sentence that the model had to guess."""

import numpy as np
import pytest

from beamchat.engine.constraints import Constraints, Vocabulary
from beamchat.engine.options import Options
from beamchat.engine.search import Prediction, Search, beam_search
from beamchat.engine.trimming import trimmed
from beamchat.models.config import Decoding

PIECES = ["", "それはつらいね", "。", "相談して", "踊って"]
FIRST, HELP, DANCE = "それはつらいね。", "それはつらいね。相談して。", "それはつらいね。踊って。"


def texts(prompt="落ちた", scoring="gnmt", min_length=1, **decoding):
    """Either second sentence is sure of its full stop, so their confidences are √0.64 and √0.36."""
    after = {0: {1: 1}, 1: {2: 1}, 2: {4: 0.64, 3: 0.36}, 3: {2: 1}, 4: {0: 1}}

    def step(searches):
        row = [after[searches[0].length].get(token, 0) for token in range(len(PIECES))]
        return [Prediction(np.float32([row] * len(searches[0].beams)))]

    constraints = Constraints(Vocabulary(lambda token: PIECES[token].encode(), {0}), min_length, 9)
    beam_search([search := Search(Options(size=2, alpha=2, scoring=scoring), constraints)], step)
    return list(trimmed(search, prompt, Decoding(**decoding)))


@pytest.mark.parametrize("scoring", ["gnmt", "stepwise"])
@pytest.mark.parametrize(
    ("least", "expected"),
    [(0, [DANCE, HELP]), (0.59, [DANCE, HELP]), (0.61, [DANCE, FIRST]), (0.79, [DANCE, FIRST]), (0.81, [FIRST, HELP])],
)
def test_an_unsure_last_sentence_goes_and_no_candidate_is_lost(scoring, least, expected):
    assert texts(scoring=scoring, least_confidence=least) == expected


def test_a_sentence_that_points_to_help_stays():
    assert texts(least_confidence=0.7, always_keep=["相談"]) == [DANCE, HELP]


def test_what_is_left_is_never_a_bare_echo():
    assert texts("つらいね", least_confidence=1) == [DANCE, HELP]


def test_what_is_left_is_never_under_the_minimum_length():
    assert [texts(least_confidence=1, min_length=least)[0] for least in (2, 3)] == [FIRST, DANCE]
