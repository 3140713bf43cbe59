"""The search over table models. `test_fault_*`, here and in other files, are faults that other searches have had."""

import math

import pytest
import tables
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from tables import Rules, random_table, scripted_table, search, search_together, single_bytes

both_rules = pytest.mark.parametrize("scoring", ["gnmt", "stepwise"])
seeds = st.integers(0, 2**32)


@st.composite
def any_rules(draw, longest=7, smallest=1):
    max_length = draw(st.integers(1, longest))
    return Rules(
        size=draw(st.integers(smallest, 6)),
        scoring=draw(st.sampled_from(["gnmt", "stepwise"])),
        alpha=draw(st.sampled_from([0.6, 0, 1, 2])),
        coverage=draw(st.sampled_from([0, 0.2, 1])),
        min_length=draw(st.integers(1, min(3, max_length))),
        max_length=max_length,
        no_repeat=draw(st.integers(0, 3)),
    )


def texts(found):
    return [reply.text for reply in found]


def assert_same(found, expected):
    assert [(reply.text, reply.finished) for reply in found] == [(reply.text, reply.finished) for reply in expected]
    assert [reply.score for reply in found] == pytest.approx([reply.score for reply in expected], abs=1e-5)


@pytest.mark.parametrize(("scoring", "best"), [("stepwise", "A"), ("gnmt", "BCDEF")])
def test_only_gnmt_lets_certain_tokens_make_up_for_an_unlikely_start(scoring, best):
    certain = {"BCDEF"[:n]: {"BCDEF"[n]: 1} for n in range(1, 5)}
    assert search(scripted_table({"": {"A": 0.52, "B": 0.48}, **certain}), scoring=scoring)[0].text == best


@pytest.mark.parametrize(("scoring", "best"), [("stepwise", "BC"), ("gnmt", "AC")])
def test_only_stepwise_prefers_a_less_likely_reply_whose_doubt_comes_later(scoring, best):
    table = scripted_table({"": {"A": 0.4, "B": 0.6}, "A": {"C": 1}, "B": {"C": 0.65, "D": 0.35}})
    assert search(table, scoring=scoring)[0].text == best


@both_rules
@settings(max_examples=150)
@given(seeds, st.sampled_from(["ab", "abc", ("a", "b", "ab")]), st.sampled_from([0, 0.3]), any_rules(longest=5))
def test_a_beam_as_wide_as_the_space_agrees_with_exhaustive_search(scoring, seed, words, impossible, rules):
    table = random_table(seed, words, impossible=impossible)
    rules = rules._replace(scoring=scoring, size=tables.space(table, rules))
    expected = tables.exhaustive(table, rules)
    assume(expected)
    assert_same(search(table, **rules._asdict()), expected)


@pytest.mark.parametrize(("scoring", "naive"), [("gnmt", tables.naive_gnmt), ("stepwise", tables.naive_stepwise)])
@settings(max_examples=200)
@given(seeds, st.sampled_from([0.5, 2, 4]), any_rules(smallest=2))
def test_a_narrow_beam_agrees_with_a_naive_beam_search(scoring, naive, seed, sharpness, rules):
    table, rules = random_table(seed, "abcd", sharpness=sharpness), rules._replace(scoring=scoring)
    assert_same(search(table, **rules._asdict()), naive(table, rules))


@given(seeds, any_rules())
def test_size_1_is_greedy(seed, rules):
    table, rules = random_table(seed), rules._replace(size=1)
    assert_same(search(table, **rules._asdict()), tables.greedy(table, rules))


@both_rules
def test_size_1_stops_at_its_first_end_token_though_a_longer_reply_scores_more(scoring):
    table = scripted_table({"": {"A": 1}, "A": {"$": 0.51, "B": 0.49}, "AB": {"C": 1}, "ABC": {"D": 1}})
    assert texts(search(table, scoring=scoring, size=1, alpha=2)) == ["A"]


def test_coverage_favours_the_reply_that_attends_to_the_whole_prompt():
    attention = {(): [1.0, 0.0], (tables.FIRST_WORD,): [0.9, 0.1], (tables.FIRST_WORD + 1,): [0.0, 1.0]}
    table = tables.Table("AB", scripted_table({"": {"A": 0.6, "B": 0.4}}).probabilities, attention.get)
    assert texts(search(table, coverage=0)) == ["A", "B"]
    assert texts(search(table, coverage=0.5)) == ["B", "A"]
    assert texts(search(table, coverage=0.5, scoring="stepwise")) == ["A", "B"]


def test_a_source_token_that_gets_no_attention_leaves_the_score_finite():
    table = tables.Table("A", scripted_table({"": {"A": 1}}).probabilities, lambda tokens: [1.0, 0.0])
    assert -math.inf < search(table, coverage=1)[0].score < 0


@both_rules
def test_the_search_stops_once_nothing_live_can_win(scoring):
    script, lengths = scripted_table({"": {"A": 0.5, "B": 0.5}}, otherwise={"$": 0.98, "A": 0.01, "B": 0.01}), set()
    table = tables.Table(script.words, lambda tokens: lengths.add(len(tokens)) or script.probabilities(tokens))
    assert sorted(texts(search(table, scoring=scoring, size=2, max_length=30))) == ["A", "B"]
    assert lengths == {0, 1}


@both_rules
def test_a_reply_is_never_only_white_space(scoring):
    table = scripted_table({"": {" ": 0.9, "A": 0.1}, " ": {"$": 0.9, "B": 0.1}})
    assert texts(search(table, scoring=scoring, size=1)) == ["B"]
    assert texts(search(table, scoring=scoring, size=1, max_length=1)) == ["A"]


@given(st.lists(st.tuples(seeds, any_rules()), min_size=2, max_size=5))
def test_fault_result_changes_with_the_rest_of_its_batch(requests):
    jobs = [(random_table(seed), rules) for seed, rules in requests]
    assert search_together(jobs) == [search_together([job])[0] for job in jobs]


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [
        ("gnmt", math.log(0.5 * 0.75 * 0.625) / (8 / 6) ** 0.6),
        ("stepwise", math.log(0.5) + math.log(0.75) / (7 / 6) ** 0.6 + math.log(0.625) / (8 / 6) ** 0.6),
    ],
)
def test_fault_length_in_the_penalty_is_off_by_one(scoring, expected):
    table = scripted_table({"": {"A": 0.5, "$": 0.5}, "A": {"B": 0.75, "$": 0.25}, "AB": {"$": 0.625, "C": 0.375}})
    best = search(table, scoring=scoring)[0]
    assert (best.text, best.score) == ("AB", pytest.approx(expected))


def test_fault_gnmt_stops_while_a_live_beam_could_still_win():
    # Two replies have finished, well ahead, long before the third has grown enough to pass them.
    certain = {"C" * n: {"C": 1} for n in range(1, 11)}
    table = scripted_table({"": {"A": 0.8, "C": 0.2}, "A": {"$": 0.5, "B": 0.5}, **certain})
    assert texts(search(table, size=2, alpha=2, max_length=12)) == ["C" * 11, "AB"]


@given(seeds, any_rules())
def test_fault_fewer_than_size_candidates_though_more_exist(seed, rules):
    assert len(search(random_table(seed, "abcdefgh"), **rules._asdict())) == rules.size


@settings(max_examples=300)
@given(seeds, any_rules())
def test_fault_same_text_comes_back_twice(seed, rules):
    found = texts(search(random_table(seed, ("a", "aa", "a ", " a", "b", "ab")), **rules._asdict()))
    assert len(found) == len(set(found)) > 0


@both_rules
def test_a_second_spelling_of_a_text_does_not_cost_another_reply_its_place(scoring):
    script = {(): {"AB": 0.5, "A": 0.4, "C": 0.1}, ("A",): {"B": 1}, ("A", "B"): {"$": 0.9, "D": 0.1}}
    assert texts(search(scripted_table(script), scoring=scoring, size=2)) == ["AB", "ABD"]


@both_rules
@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize(
    ("table", "rules"),
    [
        pytest.param(scripted_table({"": {"A": 1}}), {"min_length": 5}, id="by the minimum length"),
        pytest.param(scripted_table({}, otherwise={"A": 1}), {"no_repeat": 1}, id="by n-gram blocking"),
        pytest.param(scripted_table({"": {"$": 1, "A": 0}}), {}, id="from the first step"),
        pytest.param(scripted_table({"": {" ": 0.9, "A": 0.1}}), {}, id="after a space"),
        pytest.param(scripted_table({"": {"猫": 1, "A": 0}}), {"banned": ["猫"]}, id="by a phrase"),
        pytest.param(
            scripted_table({"": {"A": 1}}, {"猫": 1}), {"banned": ["猫", "AA"], "no_repeat": 1}, id="later on"
        ),
    ],
)
def test_fault_every_candidate_is_banned(scoring, size, table, rules):
    found = search(table, scoring=scoring, size=size, **rules)
    assert texts(found) == ["A"]
    assert math.isfinite(found[0].score)


@both_rules
def test_fault_nothing_comes_back_when_nothing_finished_by_the_limit(scoring):
    found = search(scripted_table({}, otherwise={"A": 0.7, "B": 0.3}), scoring=scoring, max_length=3)
    assert found[0].text == "AAA"
    assert [(len(reply.text), reply.finished) for reply in found] == [(3, False)] * 4


@both_rules
def test_fault_unfinished_reply_beats_a_finished_one(scoring):
    table = scripted_table({"": {"A": 0.99, "B": 0.01}, "B": {"$": 1}}, otherwise={"A": 1})
    finished, unfinished = search(table, scoring=scoring, max_length=4)
    assert (finished.text, unfinished.text) == ("B", "AAAA")
    assert finished.score < unfinished.score


def test_fault_unfinished_reply_beats_a_finished_one_that_left_the_stepwise_beam():
    table = scripted_table({"": {"A": 0.99, "B": 0.01}, "B": {"$": 1}, "A": {"A": 1}}, otherwise={"A": 0.6, "C": 0.4})
    assert search(table, scoring="stepwise", size=2, max_length=4)[0].text == "B"


@settings(max_examples=200)
@given(seeds, any_rules())
def test_fault_reply_ends_inside_a_byte_fallback_character(seed, rules):
    table = random_table(seed, ("a", "b", "c", *single_bytes(dict.fromkeys("éあ😀\ufffd".encode()))))
    found = search(table, **rules._asdict())
    assert found
    for reply in found:
        assert reply.text == table.text(reply.tokens).strip()  # which decodes strictly
        assert "\ufffd" not in reply.text


@pytest.mark.parametrize(("max_length", "expected"), [(3, "A"), (4, "😀"), (5, "😀")])
def test_a_character_is_begun_only_if_its_bytes_fit(max_length, expected):
    first, *rest = spelling = single_bytes("😀".encode())
    script = {(): {first: 0.9, "A": 0.1}} | {tuple(spelling[:n]): {byte: 1} for n, byte in enumerate(rest, 1)}
    assert texts(search(scripted_table(script), size=1, max_length=max_length)) == [expected]


def test_bytes_that_no_character_starts_with_are_not_written():
    # ED A0 can only go on to a surrogate, which UTF-8 forbids.
    lead, surrogate, valid, last = single_bytes(b"\xed\xa0\x95\x9c")
    script = {(): {lead: 1}, (lead,): {surrogate: 0.9, valid: 0.1}, (lead, valid, last): {"$": 1}}
    assert texts(search(scripted_table(script, otherwise={last: 0.9, "A": 0.1}), size=1)) == ["한"]
