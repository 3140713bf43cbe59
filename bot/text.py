"""Between Discord's markup and plain text, in both directions."""

import re

from ..models.tokenizer import normalize

MESSAGE_LIMIT = 2000

_URL = r"[a-z][a-z0-9+.-]{0,20}://[!-~]*|www\.[a-z0-9][!-~]*"
_DOMAIN = r"(?<![a-z0-9-])[a-z0-9-]+\.(?:com|net|org|gg|io|jp|me|co|ly|be|tv|app|dev|xyz|info)(?![a-z])"
_ADDRESS = re.compile(rf"{_URL}|{_DOMAIN}/[!-~]*", re.IGNORECASE)
_DOTTED_NAME = re.compile(rf"{_DOMAIN}[!-~]*", re.IGNORECASE)
_MASKED_LINK = re.compile(r"\[([^\[\]]*)\]\(<?https?://[^()\s]*\)")
_TAG = re.compile(r"<(?:@[!&]?|#|a?:\w+:|/[\w -]+:|t:)\d+(?::[a-zA-Z])?>|<https?://[^<>\s]*>|@everyone|@here")
_LINE_MARK = re.compile(r"^[ \t]*(?:>{1,3}|#{1,3}|-#|[-*]) ", re.MULTILINE)
_STARS = r"(?<!\*)(?!(?<=[0-9A-Za-z])\*+[0-9A-Za-z])\*{1,3}"  # not those in 2*3*4
_EMPHASIS = re.compile(
    rf"({_STARS}|__|~~|\|\||```|`)(?=\S|\n)(.{{1,2000}}?)\1|\b_([^\W_][^_]*)_\b",  # one _ only around whole words
    re.DOTALL,
)
_SPECIAL = re.compile(r"[\\*_~`|<>#\[\]]|:(?=//)|(?:(?<=\s)|^)-")


def for_model(typed: str) -> str:
    """What a message says, without mentions, custom emoji, links or markdown, and with half-width kana widened."""
    text = _LINE_MARK.sub("", _TAG.sub(" ", _MASKED_LINK.sub(r"\1", typed)))
    text = without_links(text)
    for _ in range(3):  # bold within a spoiler, and the like
        text = _EMPHASIS.sub(r"\2\3", text)
    return normalize(text)


def without_links(text: str) -> str:
    """A bare name such as socket.io stays: Discord makes no link of it, and it may be the subject."""
    return _ADDRESS.sub(" ", text).strip()


def without_dotted_names(text: str) -> str:
    return _DOTTED_NAME.sub(" ", without_links(text)).strip()


def literal(text: str, limit: int = MESSAGE_LIMIT) -> str:
    """`text` escaped so that Discord shows it as it is, and cut to `limit` characters."""
    escaped = _SPECIAL.sub(r"\\\g<0>", text)
    return escaped if len(escaped) <= limit else escaped[: limit - 1].rstrip("\\") + "…"
