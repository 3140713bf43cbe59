"""Exchanges as JSON Lines, and as CSV that Excel reads as written."""

import csv
import json
import re
from collections.abc import AsyncIterable
from datetime import UTC, datetime
from typing import Any, TextIO

from ..models.jsonl import json_line
from .store import Exchange

FIELDS = (
    *("id", "parent_id", "created_at", "guild_id", "channel_id", "parent_channel_id", "user_id"),
    *("prompt_message_id", "reply_message_id", "prompt", "reply", "candidates", "model", "options", "latency_ms"),
)
# Text that a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_READ_AS_TEXT = re.compile(
    r"[\s\0]*[-=+@＝＋－＠'#]|[\t\r]|\s*(?:true|false)\s*$"
    r"|(?=.*\d)(?:[\d\s.,:/%()$¥￥€£+\-e年月日時分秒．／：％]|令和|平成|昭和|[rhs](?=\d)|[ap]m?|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*+)++$",
    re.IGNORECASE,
)


def when(timestamp: float) -> str:
    """To the minute, in UTC."""
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M}"


def readable(row: dict[str, Any]) -> dict[str, Any]:
    """Ids as strings, since many readers round long numbers, and the time in ISO 8601."""
    row = {name: str(value) if name.endswith("id") and value is not None else value for name, value in row.items()}
    if "created_at" in row:
        row["created_at"] = datetime.fromtimestamp(row["created_at"], UTC).isoformat(timespec="seconds")
    return row


def exported(exchange: Exchange) -> dict[str, Any]:
    options = {name: value for name, value in exchange.options if name != "persona"}  # the log never holds it
    fields = vars(exchange) | vars(exchange.place) | {"reply": exchange.reply, "model": options.pop("model")}
    fields |= {"options": options, "candidates": [vars(candidate) for candidate in exchange.candidates]}
    return readable({name: fields[name] for name in FIELDS})


async def write_jsonl(exchanges: AsyncIterable[Exchange], out: TextIO) -> None:
    async for exchange in exchanges:
        out.write(json_line(exported(exchange)) + "\n")


async def write_csv(exchanges: AsyncIterable[Exchange], out: TextIO) -> None:
    out.write("\ufeff")  # without it, Excel reads the local code page
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)  # a bare cell could be split at a ";" into a formula
    writer.writerow(FIELDS)
    async for exchange in exchanges:
        writer.writerow(map(_cell, exported(exchange).values()))


def _cell(value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and _NOT_READ_AS_TEXT.match(value) else value
