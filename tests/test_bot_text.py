"""Between Discord's markup and plain text."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamchat.bot.text import for_model, literal, without_links

MARKS = ["*", "**", "***", "_", "__", "~~", "||", "`", "```"]
PIECES = [*MARKS, *"\\<>@#&!:[]()-/ \n1a猫ｱ", "http://", "discord.gg/", "www.", "a.com", "<@1>", "@everyone"]
markup = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40).map("".join)
words = st.text("あいう猫犬カナabcXYZ", min_size=1, max_size=12)
LINKS = [
    "https://example.com/a_b?c=1",
    "HTTP://EXAMPLE.ORG",
    "discord.gg/abc",
    "discord.com/invite/abc",
    "www.a.example",
]
TAGS = ["<@1>", "<@!1>", "<@&1>", "<#1>", "<:wave:1>", "<a:wave:1>", "</beam:1>", "<t:1:R>", "@everyone", "@here"]


@pytest.mark.parametrize(
    "text",
    [
        "snake_case and other_snake_case",
        "_private_name",
        "Is Node.js or socket.io better?",
        "2*3*4",
        "2**3**4",
        "a*b*c",
        "2 * 3 * 4",
        "a || b || c",
        "1 < 2 and 3 > 2",
        "#1 is 3.14, or -5",
        "(>_<) (>_<)",
        "m(_ _)m",
        "Node.js is e.g. fine",
        "今日は、いい天気。",
    ],
)
def test_ordinary_text_survives(text):
    assert for_model(text) == text


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("ｶﾞﾝﾊﾞﾚ！", "ガンバレ!"),
        ("これは**大事**です", "これは大事です"),
        ("第1**位**", "第1位"),
        ("a *b* _c d_ **e**f", "a b c d ef"),
        ("||**_秘密_**||", "秘密"),
        ("> 引用\n# 題\n- 項目\n-# 注", "引用 題 項目 注"),
        ("```\nコード\n```", "コード"),
        ("[ここ](https://example.com)を見て", "ここを見て"),
        ("<https://example.com>", ""),
    ],
)
def test_markup_becomes_plain_text(typed, plain):
    assert for_model(typed) == plain


@given(words, st.lists(st.sampled_from(["**", "__", "~~", "||", "`"]), max_size=3, unique=True))
def test_nested_emphasis_is_removed(word, marks):
    assert for_model("".join([*marks, word, *reversed(marks)])) == word


@given(words, st.sampled_from(LINKS + TAGS), words)
def test_links_and_tags_go_and_their_neighbours_stay(before, noise, after):
    assert for_model(f"{before} {noise} {after}") == f"{before} {after}"


@given(markup, st.sampled_from(LINKS), markup)
def test_no_link_is_left_whatever_surrounds_it(before, link, after):
    left = without_links(f"{before} {link} {after}")
    assert not re.search(r"https?://|\bdiscord\.(gg|com)/\w", left, re.IGNORECASE | re.ASCII)


@given(markup)
def test_the_model_gets_one_trimmed_line(typed):
    plain = for_model(typed)
    assert plain == " ".join(plain.split())


@given(markup)
def test_literal_text_reads_back_as_it_was_and_holds_no_live_markup(text):
    escaped = literal(text)
    assert re.sub(r"\\(.)", r"\1", escaped) == text
    assert not re.search(r"[\\*_~`|<>#\[\]]|://|^-", re.sub(r"\\.", "x", escaped), re.MULTILINE)


@given(markup, st.integers(1, 40))
def test_literal_text_fits_its_limit_and_ends_in_no_half_escape(text, limit):
    cut = literal(text, limit)
    assert len(cut) <= limit and "\\" not in re.sub(r"\\[^…]", "", cut)
    assert cut == literal(text) or (cut.endswith("…") and literal(text).startswith(cut[:-1]))


@pytest.mark.parametrize(
    "unit",
    [*MARKS, " _a", "*a", "**a*", "[", "[a](http://", "<", "</a ", "<@1", "<http://", "a.", "a-", "> ", " \n", "\\"],
)
def test_4000_characters_of_unclosed_markup_are_handled(unit):
    typed = (unit * 4000)[:3996] + " 終わり"
    assert for_model(typed).endswith("終わり")
    assert len(literal(typed)) <= 2000
