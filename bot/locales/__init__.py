"""The interface's words, in English and Japanese."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any, Self


@cache
def catalog(language: str) -> dict[str, Any]:
    return tomllib.loads(resources.files(__name__).joinpath(f"{language}.toml").read_text("utf-8"))


@dataclass(frozen=True)
class Words:
    """Call it with a key, such as `beam.title`, and the values for that text's fields."""

    language: str

    @classmethod
    def for_locale(cls, locale: object) -> Self:
        return cls("ja" if str(locale) == "ja" else "en")

    @classmethod
    def for_prompt(cls, text: str, server_locale: object) -> Self:
        """A message carries no locale, so go by its script, or by the server's language where it has no letters."""
        from ...engine.routing import is_japanese  # here, so that `beamchat --help` does not load the engine

        if is_japanese(text):
            return cls("ja")
        return cls("en") if any(map(str.isalpha, text)) else cls.for_locale(server_locale)

    def __call__(self, key: str, /, **values: object) -> str:
        section, name = key.split(".")
        return str(catalog(self.language)[section][name]).format(**values)


class Refusal(Exception):
    """Ends a request with a message for the person: a key in the locales, and the values for its fields."""

    def __init__(self, key: str, /, **values: object) -> None:
        self.key, self.values = key, values

    def explain(self, say: Words) -> str:
        return say(self.key, **self.values)

    def __str__(self) -> str:
        return self.explain(Words("en"))
