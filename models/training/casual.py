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


def plain_form(text: str) -> str:
    return _POLITE.sub(lambda polite: _PLAIN_FORMS[polite[0]], text).replace("ますか", "る")


def repunctuate(text: str, random: Random) -> str:
    """Drop the commas or change the final mark, but keep a question a question."""
    if random.random() < 0.3:
        text = text.replace("、", random.choice(("", " ")))
    return text if text.endswith("?") else text.rstrip("。!") + random.choice(_ENDINGS)
