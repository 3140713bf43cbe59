"""JSON and JSON Lines: OpenAI's `messages`, ShareGPT's `conversations`, and plain arrays of turns."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from ..jsonl import json_line
from .headings import fold
from .json_records import records
from .options import ReadOptions
from .records import Dialogue, Source
from .text import decode, excerpt

_LISTS = {"messages": "OpenAI messages", "conversations": "ShareGPT", "conversation": "ShareGPT"}
_USERS = {"user", "human"}
_BOTS = {"assistant", "gpt", "chatgpt", "bot", "model", "bard", "bing"}
_ASIDES = {"system", "developer", "tool", "function", "function_call", "function_response", "observation"}
_CALLS = {"tool_use", "tool_result"}


class _Skip(Exception):
    """Why one record is not a dialogue."""


class _Message(NamedTuple):
    by_bot: bool
    text: str
    learn: bool


def read(data: bytes, source: Source, options: ReadOptions) -> None:
    formats: dict[str, None] = {}
    asides = 0
    for line, record in records(decode(data, options.encoding), source):
        try:
            if isinstance(record, list):
                dialogue, name = _from_turns(record, line), "arrays of turns"
            else:
                fields = _fields(record)
                key = next((key for key in _LISTS if isinstance(fields.get(key), list)), None)
                if not key:
                    raise _Skip('it has no list of "messages" or "conversations", and is not an array of turns')
                said = list(_messages(fields[key]))
                asides += len(fields[key]) - len(said)
                dialogue, name = _from_messages(said, line), _LISTS[key]
        except _Skip as reason:
            source.skip(line, str(reason))
        else:
            formats[name] = None
            source.add(dialogue)
    source.format = " and ".join(formats)
    if asides:
        source.notes.append(f"system and tool messages left out: {asides:,}")


def to_line(dialogue: Dialogue) -> str:
    """An array of turns that `read` takes back. An empty first turn keeps the bot's turns in the even places."""
    return json_line([""] * dialogue.bot_opens + dialogue.turns)


def _from_turns(turns: list[Any], line: int) -> Dialogue:
    if not all(isinstance(turn, str) for turn in turns):
        raise _Skip("an array of turns must hold only strings")
    opens = len(turns) > 2 and turns[0] == ""
    return Dialogue(turns[opens:], range(1 + opens, len(turns) - opens, 2), line, bot_opens=opens)


def _from_messages(said: list[_Message], line: int) -> Dialogue:
    runs = [list(run) for _, run in groupby(said, lambda message: message.by_bot)]
    replies = [index for index, run in enumerate(runs) if index and all(message.learn for message in run)]
    if not replies:
        raise _Skip("the assistant gives no reply in words to learn")
    turns = ["\n".join(message.text for message in run) for run in runs]
    return Dialogue(turns, replies, line, bot_opens=said[0].by_bot)


def _messages(messages: list[Any]) -> Iterator[_Message]:
    for number, message in enumerate(messages, 1):
        fields = _fields(message)
        role, content = fields.get("role") or fields.get("from"), fields.get("content", fields.get("value"))
        if not isinstance(role, str):
            raise _Skip(f'message {number} has no "role" or "from"')
        if (role := fold(role)) in _ASIDES:
            continue
        if role not in _USERS and role not in _BOTS:
            raise _Skip(f"message {number} is from {excerpt(role)!r}, who is neither the user nor the assistant")
        calls = fields.get("tool_calls") or fields.get("function_call")
        if isinstance(content, list):
            parts = [_fields(part) if isinstance(part, dict) else {"text": part} for part in content]
            texts = [part.get("text") for part in parts if str(part.get("type")) not in _CALLS]
            calls = calls or len(texts) < len(parts)
            if all(isinstance(text, str) for text in texts):
                content = "\n".join(map(str, texts))
        if not isinstance(content, str | None):
            raise _Skip(f"message {number} holds something other than text")
        if text := (content or "").strip():
            yield _Message(role in _BOTS, text, role in _BOTS and fields.get("weight") != 0)
        elif not calls:
            raise _Skip(f"message {number} is empty")


def _fields(value: Any) -> dict[str, Any]:
    return {key.lower(): field for key, field in value.items()} if isinstance(value, dict) else {}
