"""Banned phrases in the search: over table models that want to say them, and through the engine."""

import unicodedata
from itertools import pairwise

import pytest
import tables
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import END, FIRST_WORD, Rules, Table, random_table, scripted_table, search, single_bytes

from beamchat.engine import BeamchatError, Engine, Request
from beamchat.engine.bans import Bans

both_rules = pytest.mark.parametrize("scoring", ["gnmt", "stepwise"])
seeds = st.integers(0, 2**32)

# Each row is one phrase. An admin may type any of its spellings, and a model may write any other.
SPELLINGS = [
    ["ass", "ASS", "Ass", "ａｓｓ", "ＡＳs"],
    ["バカ", "ﾊﾞｶ", "ハ\u3099カ"],
    ["no way", "No  Way", "ＮＯ\u3000ＷＡＹ", "no\nway"],
    ["café", "CAFÉ", "cafe\u0301"],
    ["死ね!", "死ね！"],
    ["💩"],
]


def holds(text, phrase):
    """The rule, without the engine's code."""
    text, phrase = (" ".join(unicodedata.normalize("NFKC", each).lower().split()) for each in (text, phrase))

    def joined(left, right):
        return all(each.isdigit() or "LATIN" in unicodedata.name(each, "") for each in (left, right))

    text = f" {text} "
    starts = [at for at in range(len(text)) if text.startswith(phrase, at)]
    return any(not joined(text[at - 1], phrase[0]) and not joined(phrase[-1], text[at + len(phrase)]) for at in starts)


def insistent(pieces, seed):
    """A model that all but insists on these pieces. Like a real one, it has a token for every byte."""
    words = tuple(dict.fromkeys([*pieces, *single_bytes(range(256))]))
    noise, wanted = random_table(seed, words), [*(FIRST_WORD + words.index(piece) for piece in pieces), END]

    def probabilities(tokens):
        row = noise.probabilities(tokens) / 1000
        row[wanted[min(len(tokens), len(pieces))]] += 0.999
        return row

    return Table(words, probabilities)


@pytest.fixture(scope="module")
def engine(tiny_model, cache_dir):
    return Engine(str(tiny_model), cache_dir=cache_dir)


@both_rules
@pytest.mark.parametrize("size", [1, 4])
@settings(max_examples=80)
@given(st.data(), st.sampled_from(SPELLINGS), seeds, st.sampled_from([0, 1, 4]))
def test_a_banned_phrase_never_appears_however_it_is_spelled_or_split(scoring, size, data, spellings, seed, room):
    phrase, written = (data.draw(st.sampled_from(spellings)) for _ in range(2))
    before, after = (data.draw(st.sampled_from(["", "あ", "!", "😀", " x "])) for _ in range(2))
    said, pieces = before + written + after, []
    for start, end in pairwise(sorted({0, len(said), *data.draw(st.sets(st.integers(0, len(said))))})):
        piece = said[start:end].encode()
        pieces += single_bytes(piece) if data.draw(st.booleans()) else [piece]
    table = insistent(pieces, seed)
    rules = {"scoring": scoring, "size": size, "max_length": len(pieces) + room}  # with no room, the limit ends it
    assert any(holds(reply.text, phrase) for reply in search(table, **rules))
    found = search(table, **rules, banned=["unrelated", phrase])
    assert found and not any(holds(reply.text, phrase) for reply in found)


@both_rules
@settings(max_examples=60)
@given(seeds, st.sampled_from(["a", "ab", "a b", "あ", "あa", "bあ"]), st.integers(2, 4), st.sampled_from([0, 0.6, 2]))
def test_the_next_best_replies_win(scoring, seed, phrase, max_length, alpha):
    table, rules = (
        random_table(seed, ("a", "B", " b", "あ")),
        Rules(scoring=scoring, alpha=alpha, max_length=max_length),
    )
    rules = rules._replace(size=tables.space(table, rules), banned=[phrase])
    everything = tables.exhaustive(table, rules)
    allowed = {}
    for reply in everything:
        if not holds(reply.text, phrase):
            allowed.setdefault(reply.text.strip(), reply.score)
    found = search(table, **rules._asdict())
    assert any(holds(reply.text, phrase) for reply in everything)
    assert [reply.text for reply in found] == list(allowed)
    assert [reply.score for reply in found] == pytest.approx(list(allowed.values()), abs=1e-5)


@both_rules
@settings(max_examples=150)
@given(seeds, st.integers(1, 3), st.integers(1, 6), st.integers(0, 2))
def test_a_dead_end_never_settles_for_a_banned_phrase(scoring, seed, size, min_length, no_repeat):
    table, banned = random_table(seed, ("a", " a", "あ"), impossible=0.4), ["a", "ああ"]
    found = search(table, scoring=scoring, size=size, min_length=min_length, no_repeat=no_repeat, banned=banned)
    assert not any(holds(reply.text, phrase) for reply in found for phrase in banned)


@pytest.mark.parametrize("text", ["ass", "an ass.", "お前はassだ", "ass-like", "ＡＳＳ!", "class ass"])
def test_a_latin_phrase_is_found_as_a_word(text):
    assert Bans(["ass"]).found_in(text)


@pytest.mark.parametrize("word", ["class", "assist", "ＣＬＡＳＳ", "assé", "ass2"])
def test_a_longer_latin_word_can_still_be_written_byte_by_byte(word):
    assert search(insistent(single_bytes(word.encode()), 0), size=1, max_length=20, banned=["ass"])[0].text == word


def test_a_banned_word_before_a_character_in_bytes_is_no_dead_end():
    table = insistent([b"lol", *single_bytes("😀".encode())], 0)
    (reply,) = search(table, size=1, banned=["lol"])
    assert not holds(reply.text, "lol")


@pytest.mark.parametrize("phrase", ["", " ", "\0", ".*", "[", "\\"])
def test_an_odd_phrase_bans_nothing_but_itself(phrase):
    assert [reply.text for reply in search(scripted_table({"": {"A": 1}}), banned=[phrase])] == ["A"]


@both_rules
@pytest.mark.parametrize("size", [1, 4])
def test_the_engine_finds_something_else_each_time_its_reply_is_banned(engine, scoring, size):
    banned = []
    for _ in range(6):
        reply = engine.reply("おはよう", scoring=scoring, size=size, banned=banned)
        assert not any(holds(candidate.text, phrase) for candidate in reply.candidates for phrase in banned)
        banned.append(reply.text.split()[0][:100].upper())
        assert holds(reply.text, banned[-1])


def test_a_ban_reaches_no_other_request_in_its_batch(engine):
    usual = engine.reply("おはよう", max_length=8).text
    asked = [Request.of("おはよう", {"max_length": 8, "banned": banned}) for banned in ([usual], [])]
    constrained, free = engine.answer(asked)
    assert free.text == usual != constrained.text


@pytest.mark.parametrize("banned", ["猫", [1], ["x" * 101], ["x"] * 201])
def test_a_malformed_list_is_refused(engine, banned):
    with pytest.raises(BeamchatError, match="banned must be"):
        engine.reply("おはよう", banned=banned)
