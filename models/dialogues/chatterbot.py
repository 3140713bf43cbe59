"""ChatterBot's YAML. Built from the parser's events, so `no`, `007` and dates stay text and no alias is expanded."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from . import limits
from .limits import Unreadable
from .options import ReadOptions
from .records import Dialogue, Source
from .text import decode, lines

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # the C parser is ten times as fast, where PyYAML has it
_QUOTE = "Put quotes around a turn that holds ': ' or starts with punctuation"


@dataclass(slots=True)
class _Node:
    line: int
    kind: type[yaml.Event]
    text: str | None = None
    items: list["_Node"] = field(default_factory=list)  # a mapping's keys and values alternate


def read(data: bytes, source: Source, options: ReadOptions) -> None:
    source.format, text = "ChatterBot YAML", decode(data, options.encoding)
    try:
        documents = _documents(text, source)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):  # the parser looks ahead, and can meet its own limit before ours
            raise limits.too_deep(line) from None
        raise Unreadable(f"it is not valid YAML ({error.problem}). Indent with spaces. {_QUOTE}.", line) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise Unreadable(f"YAML does not allow the control character U+{error.character:04X}.", line) from None
    for document in documents:
        items = document.items if document.kind is yaml.MappingStartEvent else []
        pairs = zip(items[::2], items[1::2], strict=True)
        lists = [value for key, value in pairs if (key.text or "").lower() == "conversations"]
        if document.text != "" and not any(value.kind is yaml.SequenceStartEvent for value in lists):
            source.skip(document.line, 'expected "conversations:" and under it a list of dialogues')
            continue
        for dialogue in (item for value in lists for item in value.items):
            _add(dialogue, source)


def _add(dialogue: _Node, source: Source) -> None:
    if dialogue.kind is not yaml.SequenceStartEvent:
        source.skip(dialogue.line, 'it is not a list of turns; a dialogue starts with "- - "')
    elif odd := next((turn for turn in dialogue.items if turn.text is None), None):
        source.skip(dialogue.line, f"YAML does not read line {odd.line} as text. {_QUOTE}")
    else:
        turns = [turn.text or "" for turn in dialogue.items]
        source.add(Dialogue(turns, range(1, len(turns)), dialogue.line))


def _documents(text: str, source: Source) -> list[_Node]:
    comments = {(row, at.start()) for row, line in enumerate(lines(text)) for at in re.finditer(r"(?<=\S) +#", line)}
    cut = []  # "We're #1" is "We're" to YAML
    stack = [_Node(0, yaml.StreamStartEvent)]
    anchors: dict[str, _Node] = {}
    aliases = 0
    events: Iterator[Any] = yaml.parse(text, _LOADER)  # the stubs allow events with no position
    for event in events:
        line, end = event.start_mark.line + 1, event.end_mark
        if isinstance(event, yaml.CollectionEndEvent):
            stack.pop()
        elif isinstance(event, yaml.AliasEvent):
            if (aliases := aliases + 1) > limits.ALIASES:
                raise Unreadable(f"it is over the limit of {limits.ALIASES} YAML aliases.", line)
            stack[-1].items.append(anchors.get(event.anchor or "") or _Node(line, yaml.AliasEvent))
        elif isinstance(event, yaml.NodeEvent):
            node = _Node(line, type(event))
            stack[-1].items.append(node)
            if event.anchor:
                anchors[event.anchor] = node
            if not isinstance(event, yaml.ScalarEvent):
                stack.append(node)
                if len(stack) > limits.DEPTH + 1:
                    raise limits.too_deep(line)
            elif event.tag in (None, "tag:yaml.org,2002:str"):  # else "!help me" would lose its first word
                node.text = event.value
                if not event.style and len(stack) > 3 and (end.line, end.column) in comments:
                    cut.append(line)
    if cut:
        source.notes.append(f"turns that end where ' #' starts a comment: {len(cut):,}, the first on line {cut[0]}")
    return stack[0].items
