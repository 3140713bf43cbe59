"""Checks request bodies against Discord's OpenAPI description, where a copy lies beside the repository."""

import json
from functools import cache
from pathlib import Path

SPEC = Path(__file__).resolve().parents[3] / "shared" / "discord" / "openapi.json"


@cache
def load_spec():
    spec = json.loads(SPEC.read_bytes())
    spec["components"]["schemas"]["SnowflakeType"]["type"] = ["string", "integer"]  # Discord takes both.
    return spec


@cache
def validator(method, route):
    from jsonschema import Draft202012Validator  # Slow to import, and not needed without the description.

    spec = load_spec()
    body = spec["paths"][route][method.lower()].get("requestBody")
    schema = body["content"]["application/json"]["schema"] if body else {}
    return Draft202012Validator({**schema, "components": spec["components"]})


def violation(method, route, body):
    """Say what is wrong with `body`, or return None."""
    if body is None or not SPEC.exists():
        return None
    error = next(validator(method, route).iter_errors(body), None)
    if error is None:
        return None
    while error.context:  # In a union, the branch that got furthest is the one that was meant.
        error = max(error.context, key=lambda branch: (len(branch.absolute_path), bool(branch.context)))
    return f"{error.json_path} breaks {error.validator}: {error.message[:200]}"
