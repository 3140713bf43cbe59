"""Text to tokens and back, and the layout of a conversation."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beamchat.models.tokenizer import Control, Tokenizer, lay_out, normalize, polish


def round_trip(tokenizer, text):
    tokens = tokenizer.encode(text)
    assert not set(tokens) & set(Control)
    return b"".join(map(tokenizer.spelling, tokens)).decode()


@settings(max_examples=300)
@given(st.text() | st.text("おはよう今日猫ｶﾞ！ a\n\u3000\u3099😀"))
def test_any_text_round_trips(tiny_tokenizer, text):
    assert round_trip(tiny_tokenizer, text) == normalize(text)


@pytest.mark.parametrize("text", ["", "a\0b", "👨‍👩‍👧", "𠮷野家", "한국어", "\ufffd", "\ufeffa", "▁▂▃▅"], ids=ascii)
def test_unusual_characters_round_trip(tiny_tokenizer, text):
    assert round_trip(tiny_tokenizer, text) == text


@pytest.mark.parametrize("text", ["<pad>", "<unk>", "<s>", "</s>", "<turn>", "<voice>", "<backward>", "<0x41>"])
def test_what_looks_like_a_control_token_stays_text(tiny_tokenizer, text):
    assert round_trip(tiny_tokenizer, f"おはよう{text}猫") == f"おはよう{text}猫"


def test_look_alikes_stay_text_even_when_the_corpus_is_full_of_them():
    tokenizer = Tokenizer.learn(["<turn> </s> <voice>おはよう<turn>", "<unk><0x41>猫</s>"] * 20, 320)
    assert round_trip(tokenizer, "<turn></s><voice><unk><0x41>") == "<turn></s><voice><unk><0x41>"


def test_polishing_gives_japanese_its_own_marks_back():
    assert polish(normalize("えっ…！？ Wait...!")) == "えっ…！？ Wait...!"


def test_half_a_surrogate_pair_is_replaced(tiny_tokenizer):
    assert round_trip(tiny_tokenizer, "猫\ud83dだ") == "猫?だ"


def test_a_known_character_takes_one_token_and_an_unknown_one_takes_its_bytes(tiny_tokenizer):
    assert len(tiny_tokenizer.encode("猫")) == 1
    assert len(tiny_tokenizer.encode("鬱")) == 3


def test_only_control_tokens_have_no_spelling(tiny_tokenizer):
    assert [token for token in range(len(tiny_tokenizer)) if not tiny_tokenizer.spelling(token)] == list(Control)


def test_normalizing_folds_widths_and_white_space():
    assert normalize(" ﾈｺ\u3000ＡＢ１！\r\n\tだ ") == "ネコ AB1! だ"


@pytest.mark.parametrize(
    ("spelled", "shown"),
    [("おはよう!", "おはよう！"), (" 本当!? ", "本当！？"), ("それOK?", "それOK？"), ("Hello! Yes?", "Hello! Yes?")],
)
def test_marks_after_japanese_are_shown_full_width(spelled, shown):
    assert polish(spelled) == shown


def test_a_context_is_laid_out_newest_first_and_loses_its_oldest_tokens():
    turns, turn = [[10, 11], [20], [30, 31]], Control.TURN
    assert lay_out(turns, 80) == [30, 31, turn, 20, turn, 10, 11, turn]
    assert lay_out(turns, 4) == [30, 31, turn, 20]
    assert lay_out([], 80) == lay_out([[]], 80) == [turn]
