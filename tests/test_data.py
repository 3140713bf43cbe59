"""The model-written dialogues, and the prompts that must stay out of them."""

import json
from pathlib import Path

import pytest

from beamchat.engine.trimming import letters
from beamchat.models.training.corpora import COVID, NAME_MASK

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="module")
def dialogues():
    files = (DATA / "model-written").glob("*.jsonl")
    return [json.loads(line) for file in files for line in file.read_text("utf-8").splitlines()]


def test_the_bot_has_the_last_turn_of_each_dialogue(dialogues):
    assert [turns for turns in dialogues if len(turns) % 2 or not all(turns)] == []
    assert sum(map(len, dialogues)) / 2 >= 10_000


def test_no_reply_holds_a_name_mask_or_raises_covid(dialogues):
    exchanges = [pair for turns in dialogues for pair in zip(turns[::2], turns[1::2], strict=True)]
    assert [r for p, r in exchanges if NAME_MASK.search(r) or ("コロナ" in r and not COVID.search(p))] == []


def test_no_test_prompt_is_trained_on(dialogues):
    tuning, final = (
        {letters(line) for line in (DATA / "prompts" / name).read_text("utf-8").splitlines()}
        for name in ("tuning.txt", "final.txt")
    )
    assert len(tuning) == len(final) == 100 and tuning.isdisjoint(final)
    assert (tuning | final).isdisjoint(letters(turn) for turns in dialogues for turn in turns)
