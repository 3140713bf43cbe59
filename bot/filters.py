"""The log's filters as people type them, in a command, a form or a flag."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from .locales import Refusal
from .store.search import LONGEST_SEARCH, Filters

TYPED = ("guild", "channel", "member", "since", "until", "rating", "reported", "text")
_KINDS = {"since": "date", "until": "date", "text": "text", "rating": "rating", "reported": "switch"}
_FILTERS = TypeAdapter(Filters)


def parse_filters(typed: Mapping[str, Any]) -> Filters:
    values = {name: str(typed[name]).strip() for name in TYPED if typed.get(name) is not None}
    for name in ("since", "until"):
        if values.get(name) and values[name].count("-") != 2:  # pydantic would read a number as seconds since 1970
            raise Refusal("filter.bad_date", name=name)
    try:
        return _FILTERS.validate_python({name: value for name, value in values.items() if value})
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise Refusal(f"filter.bad_{_KINDS.get(name, 'id')}", name=name, most=LONGEST_SEARCH) from None
