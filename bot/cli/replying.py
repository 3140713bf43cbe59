"""`beamchat reply`: one answer, or a stream of them as JSON Lines."""

import codecs
import json
import sys
from collections.abc import Iterator, Mapping
from io import BufferedReader
from typing import Annotated, Any, cast

import typer

from ...engine import BeamchatError, Options, Request
from ...engine.crew import Crew
from ...engine.messages import MAX_BATCH, outcome_to_json
from ...engine.options import given
from ...models.jsonl import json_line
from .shared import local_engine, require_utf8, with_search_flags

LONGEST_LINE = 1_000_000
LINES_AT_ONCE = 4 * MAX_BATCH


@with_search_flags
def reply(
    context: Annotated[
        list[str] | None,
        typer.Argument(help="The prompt in quotes, or a conversation's turns, oldest first. Else stdin."),
    ] = None,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Answer one JSON request a line from stdin.")] = False,
    **flags: Any,
) -> None:
    """Answer once, or as JSON Lines. Nothing is logged."""
    options, engine = given(flags), local_engine()
    Options.parse(options)
    if jsonl and context:
        raise BeamchatError("--jsonl reads its requests from standard input, and takes no prompt.")
    if jsonl:
        with Crew(engine, options.get("model")) as crew:
            _answer_lines(crew, options)
        return
    turns = [require_utf8(turn) for turn in context or [sys.stdin.read(LONGEST_LINE)]]
    if not turns[-1].strip():
        raise BeamchatError("There is nothing to answer. Give a prompt, as in: beamchat reply おはよう")
    print(engine.reply(turns, **options).text)


def _answer_lines(crew: Crew, defaults: Mapping[str, Any]) -> None:
    for lines in _waiting_lines():
        parsed = [_parse(line, defaults) for line in lines if line.strip()]
        replies = iter(crew.answer([request for request in parsed if isinstance(request, Request)]))
        for request in parsed:
            fields = outcome_to_json(next(replies) if isinstance(request, Request) else request)
            fields.pop("options", None)
            print(json_line(fields), flush=True)


def _parse(line: str, defaults: Mapping[str, Any]) -> Request | BeamchatError:
    try:
        if len(line) > LONGEST_LINE:
            raise BeamchatError(f"A line holds at most {LONGEST_LINE:,} characters.")
        fields = json.loads(require_utf8(line))
        if not isinstance(fields, dict):
            raise BeamchatError('Each line must be a JSON object, such as {"context": ["おはよう"]}.')
        return Request.from_json({**defaults, **given(fields)})
    except (ValueError, RecursionError) as error:
        return BeamchatError(f"The line is not JSON: {error}")
    except BeamchatError as error:
        return error


def _waiting_lines() -> Iterator[list[str]]:
    """Batches of whatever has arrived. A caller that waits for each answer is never kept waiting for more input."""
    decoder, rest = codecs.getincrementaldecoder(sys.stdin.encoding)(sys.stdin.errors or "strict"), ""
    while arrived := cast(BufferedReader, sys.stdin.buffer).read1(2**16):
        first, *others = decoder.decode(arrived).split("\n")
        *lines, rest = (rest + first)[: LONGEST_LINE + 1], *others
        yield from (lines[at : at + LINES_AT_ONCE] for at in range(0, len(lines), LINES_AT_ONCE))
    yield [rest + decoder.decode(b"", final=True)]
