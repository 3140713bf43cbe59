"""Telling a column's name from something that a person said."""

import re
import unicodedata


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PROMPTS = _words(
    "q question questions prompt prompts input inputs instruction query request user human utterance pattern trigger "
    "frage pregunta pergunta domanda vraag вопрос 问题 提问 問題 질문 질의 "
    "質問 問 問い 問いかけ 問い合わせ 問合せ 入力 発話 発言 ユーザー ユーザ プロンプト しつもん"
)
REPLIES = _words(
    "a answer answers reply replies response responses output outputs completion assistant bot chatbot gpt ai "
    "antwort réponse reponse respuesta resposta risposta antwoord ответ 答案 回复 回覆 답변 대답 응답 답 "
    "回答 答 答え 解答 返答 返事 返信 応答 出力 ボット アシスタント こたえ へんじ"
)
# These name a column without saying which side it is.
OTHERS = _words(
    "id no text message context source target src tgt label category speaker role content name col column field "
    "unnamed sentence turn line 番号 列 カテゴリ 分類 話者 名前 内容 本文 テキスト メッセージ セリフ"
)
_FILLER = re.compile(r"\(.*?\)|[\d_:.\-\ufeff]|\b(?:the|text)\b|の|(?:内容|文|例)\b")
_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|_|(?<=[a-zA-Z])(?=[^\x00-\u024f])|(?<=ユーザー)|(?<=ボット)|(?=の)")
_SPEECH = re.compile(r"[!?。、…~〜♪]|\.$|[ぁ-ゖ요다]ー*$|^(?:hi|hello|hey|yo|good \w+|thanks|bye|ping)\b")


def fold(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().casefold()


def side(cell: str) -> int | None:
    """0 for a name of the prompts, 1 for one of the replies. Each word must agree: `user_input`, but not `user_id`."""
    words = _name_words(cell)
    if words == {"user", "message"} or words == {"bot", "message"}:
        words.remove("message")
    return next((index for index, names in enumerate((PROMPTS, REPLIES)) if words and words <= names), None)


def mention_both_sides(cells: list[str]) -> bool:
    """As in `What the user says` beside `What the bot replies`."""
    words = [_name_words(cell) - {"a"} for cell in cells if not re.search(r"[!?。]|\.$", fold(cell))]
    return len(words) > 1 and all(any(names & some for some in words) for names in (PROMPTS, REPLIES))


def _name_words(cell: str) -> set[str]:
    return set(_FILLER.sub(" ", fold(_JOINT.sub(" ", cell[:80]))).split())


def is_name(cell: str) -> bool:
    """Is it one that columns are known to have?"""
    return side(cell) is not None or fold(cell).rstrip("0123456789_:. ") in OTHERS


def is_speech(cell: str) -> bool:
    return bool(_SPEECH.search(fold(cell)))


def is_label(cell: str) -> bool:
    """Could it be a column's name? Names are a few words, with no sign of being said to anyone."""
    short = len(cell) <= 30 and len(cell.split()) <= 3
    return is_name(cell) or (short and any(map(str.isalpha, cell)) and not is_speech(cell))
