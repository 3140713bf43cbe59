"""The model `auto`, and where a reply is cut."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamchat.engine.routing import route
from beamchat.engine.sentences import whole_sentences

JAPANESE, ENGLISH = ["おはよう", "おはよう！"], ["good morning", "Good morning!"]


@pytest.mark.parametrize(
    ("prompt", "at_first", "in_japanese", "in_english"),
    [
        *((prompt, "ja", "ja", "ja") for prompt in ("猫", "ｵﾊﾖｳ", "what does 草 mean?", "𠮷")),
        *(
            (prompt, "other", "other", "other")
            for prompt in ("how are you", "hello", "ｈｉ ｔｈｅｒｅ", "привет", "안녕 친구")
        ),
        *((prompt, "other", "ja", "other") for prompt in ("ok", "lol!", "Ｏｋ", "I'm", "olá", "ok www")),
        *(
            (prompt, "ja", "ja", "other")
            for prompt in ("www", "WWWWWWWW", "ｗ", "", "123", "👍", "!?", "・・・", "m(_ _)m", "(T_T)", "да")
        ),
    ],
)
def test_a_prompt_goes_by_its_script_or_stays_where_the_conversation_is(prompt, at_first, in_japanese, in_english):
    assert [route([*earlier, prompt])[0] for earlier in ([], JAPANESE, ENGLISH)] == [at_first, in_japanese, in_english]


def test_a_model_sees_only_its_own_turns():
    context = [*JAPANESE, "www", "面白いね", *ENGLISH, "ok", "猫 means cat."]
    assert route([*context, "眠い"]) == ("ja", [*JAPANESE, "www", "面白いね", "眠い"])
    assert route([*context, "thanks"]) == ("other", [*ENGLISH, "ok", "猫 means cat.", "thanks"])


def test_a_context_that_has_lost_its_beginning_stays_with_its_model():
    assert route(["ok", "うん！", "ok"]) == ("ja", ["ok", "うん！", "ok"])
    assert route(["Anything else?", "www"]) == ("other", ["Anything else?", "www"])


@given(st.lists(st.text(max_size=8), min_size=1, max_size=9))
def test_routing_keeps_the_prompt_and_whole_exchanges(context):
    _, turns = route(context)
    assert turns[-1] == context[-1]
    assert len(turns) % 2 or not len(context) % 2


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("It is Tokyo. It is a large", "It is Tokyo."),
        ('He said "go!" and then', 'He said "go!"'),
        ("Try these. Ask Dr. Who or J. K", "Try these."),
        ("Two ways work.\n1. Boil it\n2. Fry", "Two ways work."),
        ("Pi is big. It is about 3.", "Pi is big."),
        ("It was 1990. See example.com for", "It was 1990."),
        ("そうだね。でも今日は", "そうだね。"),
        ("There is no end to this", "There is no end to this"),
        ("... and so", "... and so"),
    ],
)
def test_a_cut_reply_ends_at_its_last_whole_sentence(text, kept):
    assert whole_sentences(text) == kept


@given(st.text('ab A1.!?。\n")', min_size=1))
def test_trimming_never_empties_a_reply(text):
    assert text.startswith(kept := whole_sentences(text))
    assert kept == text or any(map(str.isalnum, kept))
