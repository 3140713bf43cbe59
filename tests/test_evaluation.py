"""The measures that `beamchat eval` reports."""

import pytest

from beamchat.engine.evaluation import variety


@pytest.mark.parametrize(
    ("prompt", "reply", "flaws"),
    [
        ("カレー作った", "手作りカレーいいね！具は何を入れたの？", set()),
        ("カレー作った", "カレーいいね！", {"thin"}),
        ("今日はカレーを作ったよ", "今日はカレーを作ったの？", {"echoes", "thin"}),
        ("おはよう", "今日はいい天気だね。今日はいい天気だね。", {"loops"}),
        ("おはよう", "そうそうそう、それがいいね。", {"loops"}),
        ("おはよう", "どきどきするけど楽しみだね。", set()),
    ],
)
def test_a_reply_is_marked_for_its_own_flaws(prompt, reply, flaws):
    measured = variety([prompt], [reply])
    assert {name for name in ("echoes", "loops", "thin") if getattr(measured, name)} == flaws


def test_punctuation_does_not_make_a_reply_distinct():
    measured = variety(["あ"] * 4, ["うん。", "うん！", "うん", "ううん"])
    assert (measured.distinct, measured.commonest, measured.length) == (0.5, 0.75, 2.75)
