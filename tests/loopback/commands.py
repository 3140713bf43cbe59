"""The application's global commands, stored and returned as Discord does."""

import re

from .errors import require
from .world import new_id

CHAT_INPUT, MESSAGE_MENU = 1, 3


def check_names(items):
    """Check slash commands, or the options of one."""
    require(len({item["name"] for item in items}) == len(items), 50035, "names must be unique")
    required = [bool(item.get("required")) for item in items]
    require(required == sorted(required, reverse=True), 50035, "required options must come first")
    for item in items:
        for name in (item["name"], *(item.get("name_localizations") or {}).values()):
            require(re.fullmatch(r"[-\w']{1,32}", name) and name == name.lower(), 50035, f"invalid name {name!r}")
        for text in (item.get("description") or "", *(item.get("description_localizations") or {}).values()):
            require(1 <= len(text) <= 100, 50035, f"the description of {item['name']} must be 1 to 100 in length")
        check_names(item.get("options") or [])


def without_defaults(item):
    """Discord leaves out `required: false`, empty lists and the like."""
    kept = {key: value for key, value in item.items() if value is not False and value not in (None, [], {})}
    return kept | ({"options": list(map(without_defaults, kept["options"]))} if "options" in kept else {})


def without_localizations(value):
    if isinstance(value, list):
        return list(map(without_localizations, value))
    if isinstance(value, dict):
        return {key: without_localizations(item) for key, item in value.items() if not key.endswith("_localizations")}
    return value


class Commands:
    def __init__(self, application_id):
        self.application_id = application_id
        self.stored = {}
        self.syncs = 0

    def replace(self, bodies):
        check_names([body for body in bodies if body.get("type", CHAT_INPUT) == CHAT_INPUT])
        self.stored = {(command["type"], command["name"]): command for command in map(self.complete, bodies)}
        self.syncs += 1

    def complete(self, body):
        permissions = body.get("default_member_permissions")
        command = {
            "type": CHAT_INPUT,
            "application_id": str(self.application_id),
            "name_localizations": None,
            "description": "",
            "description_localizations": None,
            "contexts": None,
            "integration_types": [0],
            "nsfw": False,
            **without_defaults(body),
            "dm_permission": body.get("dm_permission") is not False,
            "default_member_permissions": None if permissions is None else str(permissions),
        }
        # A command keeps its id for as long as its name, and its version until it changes.
        previous = self.stored.get((command["type"], command["name"]), {})
        command |= {"id": previous.get("id") or str(new_id()), "version": previous.get("version")}
        return command if command == previous else command | {"version": str(new_id())}

    def listing(self, with_localizations):
        commands = list(self.stored.values())
        return commands if with_localizations else without_localizations(commands)

    def invocation(self, kind, name):
        """The part of an interaction that names its command, synced or not."""
        return {"type": kind, "name": name, "id": self.stored.get((kind, name), {}).get("id") or str(new_id())}
