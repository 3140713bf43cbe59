"""The two languages stay in step with each other and with the code."""

import re
from pathlib import Path
from string import Formatter

import pytest

from beamchat.bot.locales import Words, catalog
from beamchat.engine import Options
from beamchat.engine.routing import route

BOT = Path(__file__).resolve().parents[1] / "bot"


def fields(language):
    return {
        f"{section}.{name}": {(field, spec) for _, field, spec, _ in Formatter().parse(text) if field}
        for section, texts in catalog(language).items()
        for name, text in texts.items()
    }


def test_both_have_the_same_keys_and_fields():
    from_the_engine = {f"beam.option_{name}": set() for name in Options.model_fields}  # it describes them in English
    assert fields("ja") == fields("en") | from_the_engine


def test_every_key_that_the_code_names_exists():
    source = "".join(path.read_text("utf-8") for path in BOT.rglob("*.py"))
    named = set(re.findall(rf'"((?:{"|".join(catalog("en"))})\.\w+)"', source))
    assert len(named) > 40 and named <= set(fields("en"))


@pytest.mark.parametrize(("prompt", "half"), [("hello there (・ω・)", "other"), ("ｵﾊﾖｳ", "ja"), ("𠮷", "ja")])
def test_a_notice_is_in_the_language_of_the_model_that_answers(prompt, half):
    assert route([prompt])[0] == half and Words.for_prompt(prompt, None) == Words.for_locale(half)
