"""Turns Python values into what a Discord client sends: command options and filled-in modals."""

from .limits import ACTION_ROW, LABEL, TEXT_INPUT, walk
from .world import Channel, Role, User

OPTION_TYPES = {str: 3, bool: 5, int: 4, float: 10, User: 6, Channel: 7, Role: 8}
SUBCOMMAND, SUBCOMMAND_GROUP = 1, 2


def command_options(user, channel, subcommands, values, focused=None):
    options, resolved = [], {}
    for name, value in values.items():
        kind = next(number for cls, number in OPTION_TYPES.items() if isinstance(value, cls))
        if isinstance(value, User | Channel | Role):
            for section, payload in resolve(value, user, channel).items():
                resolved.setdefault(section, {})[str(value.id)] = payload
            value = str(value.id)
        options.append({"name": name, "type": kind, "value": value} | ({"focused": True} if name == focused else {}))
    for name, kind in zip(reversed(subcommands), (SUBCOMMAND, SUBCOMMAND_GROUP), strict=False):
        options = [{"name": name, "type": kind, "options": options}]
    return {key: value for key, value in (("options", options), ("resolved", resolved)) if value}


def resolve(value, user, channel):
    if isinstance(value, Role):
        return {"roles": value.payload()}
    if isinstance(value, Channel):
        return {"channels": value.payload() | {"permissions": str(value.permissions_for(user).value)}}
    if not channel.guild or value not in channel.guild.members:
        return {"users": value.payload()}
    member = channel.guild.member_payload(value) | {"permissions": str(channel.permissions_for(value).value)}
    return {"users": member.pop("user"), "members": member}


def find_component(message, kind, name):
    """Find a usable button or select by its label, placeholder or custom id; None means the only one."""
    components = [component for component in walk(message.components) if component["type"] == kind]
    matches = [
        component
        for component in components
        if name is None or name in (component.get("label"), component.get("placeholder"), component.get("custom_id"))
    ]
    assert len(matches) == 1, f"{len(matches)} components match {name!r} among {components}"
    assert not matches[0].get("disabled"), f"{name!r} is disabled"
    return matches[0]


def fill_modal(modal, values):
    """`values` maps labels or custom ids to values, or is the first input's text. The rest keep their defaults."""
    rows = [row for row in modal["components"] if row["type"] in (ACTION_ROW, LABEL)]
    inputs = [list(walk([row]))[1] for row in rows]
    unused = {inputs[0]["custom_id"]: values} if isinstance(values, str) else dict(values)
    filled = []
    for row, field in zip(rows, inputs, strict=True):
        value = unused.pop(field["custom_id"], unused.pop(row.get("label") or field.get("label"), None))
        entry = {"type": field["type"], "custom_id": field["custom_id"]}
        if field["type"] == TEXT_INPUT:
            entry["value"] = field.get("value") or "" if value is None else value
        else:
            entry["values"] = value or []
        filled.append(
            {"type": row["type"]} | ({"component": entry} if row["type"] == LABEL else {"components": [entry]})
        )
    assert not unused, f"The modal has no input named {list(unused)}"
    return {"custom_id": modal["custom_id"], "components": filled}
