"""The limits on what a bot may post. The OpenAPI description is optional, and misses several of them."""

from .errors import require

COMPONENTS_V2 = 1 << 15
ACTION_ROW, BUTTON, STRING_SELECT, TEXT_INPUT, LABEL = 1, 2, 3, 4, 18


def walk(components):
    """Yield every component, however deeply nested."""
    for component in components:
        yield component
        yield from walk(component.get("components", []))
        yield from walk([component[key] for key in ("accessory", "component") if key in component])


def embed_texts(embed):
    """Yield (name, text, limit) for each text of an embed, in reading order."""
    yield "author", embed.get("author", {}).get("name") or "", 256
    yield "title", embed.get("title") or "", 256
    yield "description", embed.get("description") or "", 4096
    for field in embed.get("fields", []):
        yield "field name", field["name"], 256
        yield "field value", field["value"], 1024
    yield "footer", embed.get("footer", {}).get("text") or "", 2048


def at_most(limit, value, name):
    require(len(value or "") <= limit, 50035, f"{name} must be {limit} or fewer in length")


def check_embeds(embeds):
    at_most(10, embeds, "embeds")
    for embed in embeds:
        at_most(25, embed.get("fields"), "embed fields")
        for name, text, limit in embed_texts(embed):
            at_most(limit, text, f"embed {name}")
    at_most(6000, "".join(text for embed in embeds for _, text, _ in embed_texts(embed)), "all embed text")


def check_components(components):
    custom_ids = [component["custom_id"] for component in walk(components) if "custom_id" in component]
    require(len(custom_ids) == len(set(custom_ids)), 50035, "component custom id cannot be duplicated")
    for component in walk(components):
        at_most(100, component.get("custom_id"), "custom_id")
        if component["type"] == ACTION_ROW:
            only_buttons = all(child["type"] == BUTTON for child in component["components"])
            at_most(5 if only_buttons else 1, component["components"], "a row")
        elif component["type"] == BUTTON:
            at_most(80, component.get("label"), "button label")
        elif component["type"] == STRING_SELECT:
            options = component.get("options", [])
            require(1 <= len(options) <= 25, 50035, "a select needs 1 to 25 options")
            require(len({option["value"] for option in options}) == len(options), 50035, "option value is repeated")
            for option in options:
                for key in ("label", "value", "description"):
                    at_most(100, option.get(key), f"option {key}")
        elif component["type"] in (TEXT_INPUT, LABEL):
            at_most(45, component.get("label"), "input label")
            at_most(100, component.get("placeholder"), "input placeholder")
            at_most(component.get("max_length") or 4000, component.get("value"), "input value")


def check_message(content, embeds, components, files, flags):
    require(content or embeds or components or files, 50006)
    at_most(2000, content, "content")
    check_embeds(embeds)
    check_components(components)
    if flags & COMPONENTS_V2:
        require(not content and not embeds, 50035, "content and embeds cannot be used with components v2")
        at_most(40, list(walk(components)), "components")
        at_most(4000, "".join(component.get("content", "") for component in walk(components)), "all text")
    else:
        at_most(5, components, "rows")


def check_modal(modal):
    at_most(45, modal["title"], "title")
    at_most(100, modal["custom_id"], "custom_id")
    at_most(5, modal["components"], "components")
    check_components(modal["components"])


def check_choices(choices):
    at_most(25, choices, "choices")
    for choice in choices:
        require(1 <= len(choice["name"]) <= 100, 50035, "a choice's name must be 1 to 100 in length")
        at_most(100, str(choice["value"]), "choice value")
