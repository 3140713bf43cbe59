"""Which candidate gets posted."""

import time

from beamchat.bot.choosing import RecentReplies, postable
from beamchat.engine import Candidate, Options, Reply


def candidates(*texts):
    return [Candidate(text, 0) for text in texts]


def test_a_channel_gets_each_candidate_before_any_comes_again_and_other_channels_and_old_replies_do_not_count():
    recent, offered = RecentReplies(), candidates("やあ", "おはよう")
    assert [recent.choose(offered, 1, 0, []) for _ in range(3)] == [0, 1, 0]
    assert recent.choose(offered, 2, 0, []) == recent.choose(offered, 1, time.time() + 1, []) == 0


def test_a_conversation_does_not_get_nearly_the_same_sentence_again_unless_it_is_short():
    offered = candidates("楽しみだね！どこに行くの？", "いいね！何日間なの？")
    assert RecentReplies().choose(offered, 1, 0, ["いいね！どこへ行くの？"]) == 1


def test_a_question_is_not_asked_again_even_if_every_candidate_asks_it():
    def left(*texts, **options):
        reply = Reply(tuple(candidates(*texts)), 0, Options(**options))
        earlier = ["いいね！どこへ行くの？", "心配だよ。誰かに話せそう？"]
        return [each.text for each in postable(reply, (), earlier).candidates]

    assert left("楽しみ！どこへ行くの？", "楽しみ！どこに行くの？", "へえ。いつ？") == ["楽しみ！", "へえ。いつ？"]
    for whole in ("どこへ行くの？", "つらいね。誰かに話せそう？", "へえ。どこへ行くの？ぼくも", "へえ"):
        assert left(whole) == [whole]
    for options in ({"plain": True}, {"min_length": 8}):
        assert left("楽しみ！どこへ行くの？", **options) == ["楽しみ！どこへ行くの？"]


def test_another_fact_in_the_same_words_is_no_repeat():
    offered = candidates("The capital of Spain is Madrid.", "It is Rome.")
    assert RecentReplies().choose(offered, 1, 0, ["The capital of France is Paris."]) == 0


def test_a_pointer_to_help_never_gives_way_to_a_fresher_reply_without_one():
    recent, offered = RecentReplies(), candidates("心配だよ。身近な人や相談窓口に話してね。", "それはつらいね。")
    assert [recent.choose(offered, 1, 0, [offered[0].text]) for _ in range(3)] == [0, 0, 0]
