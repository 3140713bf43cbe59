"""Microsoft's .qna: ways to ask a question, then their one answer in a code fence."""

import re
from collections.abc import Iterator

from .limits import Unreadable
from .options import ReadOptions
from .records import Dialogue, Source
from .text import decode, lines

_QUESTION = re.compile(r"#+ *\?(.*)")


def read(data: bytes, source: Source, options: ReadOptions) -> None:
    source.format = "QnA"
    questions: list[tuple[int, str]] = []
    in_settings = False  # the lists under **Filters:** and **Prompts:** are not questions
    numbered = enumerate(lines(decode(data, options.encoding)), 1)
    for number, raw in numbered:
        line = raw.strip()
        if opening := _QUESTION.match(line):
            _unanswered(questions, source)
            questions, in_settings = [(number, opening[1])], False
        elif line.startswith("```") and questions:
            answer = _answer(numbered, number)
            for at, question in questions:
                source.add(Dialogue([question, answer], (1,), at, id=number))
            questions = []
        elif line.startswith("**"):
            in_settings = True
        elif line.startswith("-") and questions and not in_settings:
            questions.append((number, line[1:]))
        elif line and not line.startswith((">", "<a id") + ("-",) * in_settings):
            source.skip(number, "it is neither a question nor an answer to one")
    _unanswered(questions, source)


def _answer(numbered: Iterator[tuple[int, str]], start: int) -> str:
    answer: list[str] = []
    for _, line in numbered:
        if line.strip() == "```":
            return "".join(answer).strip()
        if _QUESTION.match(line):
            break
        answer.append(line)
    raise Unreadable("an answer opens here and has no closing ```.", start)


def _unanswered(questions: list[tuple[int, str]], source: Source) -> None:
    for line, _ in questions:
        source.skip(line, "the question has no answer")
