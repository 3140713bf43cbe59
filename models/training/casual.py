"""Rough rewrites of a prompt into the way people type on Discord. The model reads these and never writes them."""

import re
from random import Random

_PLAIN_FORMS = {
    "んですか": "の",
    "でしょうか": "かな",
    "ですか": "",
    "んです": "んだ",
    "いです": "い",
    "たです": "た",
    "でした": "だった",
    "です": "だ",
    "ていました": "てた",
    "てました": "てた",
    "ていません": "てない",
    "ています": "てる",
    "てます": "てる",
    "しました": "した",
    "します": "する",
    "ありません": "ない",
    "りました": "った",
    "ります": "る",
    "行きました": "行った",
    "行きます": "行く",
    "いました": "った",
    "思います": "思う",
    "みました": "んだ",
    "べました": "べた",
    "べます": "べる",
    "れました": "れた",
    "れます": "れる",
    "見ました": "見た",
    "見ます": "見る",
    "とても": "めっちゃ",
}
_POLITE = re.compile("|".join(sorted(_PLAIN_FORMS, key=len, reverse=True)))
_ENDINGS = ("", "", "", "", "。", "!", "!!", "ー", "〜", "...", "w")
_WORD = re.compile(r"[ぁ-ゖ]{1,3}|[ァ-ー]+|[一-鿿々]{1,2}|[^\W぀-鿿]+ ?|. ?")
_GRAMMAR = re.compile(r"[ぁ-ゖ]+|[a-z]{1,3} |\W+")  # words that seldom carry a prompt's meaning


def plain_form(text: str) -> str:
    return _POLITE.sub(lambda polite: _PLAIN_FORMS[polite[0]], text).replace("ますか", "る")


def repunctuate(text: str, random: Random) -> str:
    """Drop the commas or change the final mark, but keep a question a question."""
    if random.random() < 0.3:
        text = text.replace("、", random.choice(("", " ")))
    return text if text.endswith("?") else text.rstrip("。!") + random.choice(_ENDINGS)


def roughen(text: str, other: str, random: Random) -> str:
    """The same request in other words, roughly: some words are lost, and small ones stray in from `other`."""
    words, others = _WORD.findall(text.lower() if random.random() < 0.5 else text), _WORD.findall(other)
    kept = [word for word in words if random.random() > (0.3 if _GRAMMAR.fullmatch(word) else 0.08)] or words
    fillers = [word for word in others if _GRAMMAR.fullmatch(word)]
    for filler in random.sample(fillers, min(len(fillers), random.randint(0, 2))):
        kept.insert(random.randint(0, len(kept)), filler)
    return "".join(kept)
