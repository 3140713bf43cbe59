"""What the `beamchat` command imports, which is most of the time that it takes to start."""

import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from beamchat.bot.cli import COMMANDS, _app

SCRIPT = """
import sys
from beamchat.bot.cli import main
try:
    main()
finally:
    print(*sys.modules, file=sys.stderr)
"""
SLOW = {"asyncio", "discord", "keras", "numpy", "pydantic", "rich", "sqlcipher3", "tensorflow"}


def imported_by(*arguments):
    result = subprocess.run([sys.executable, "-c", SCRIPT, *arguments], capture_output=True, text=True, check=True)
    return set(result.stderr.split())


def commands_in(modules):
    return {module for module, _ in COMMANDS.values() if f"beamchat.bot.cli.{module}" in modules}


def shown(*arguments):
    return CliRunner().invoke(_app(arguments), arguments, terminal_width=200).output


def test_help_imports_no_command_and_nothing_slow():
    modules = imported_by("--help")
    assert not commands_in(modules) and not modules & SLOW and "beamchat.engine" not in modules


def test_a_command_imports_no_other():
    assert commands_in(imported_by("--", "backup", "--help")) == {"backup"}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_loads_and_is_listed_with_its_own_summary(name):
    (summary,) = re.findall(rf"^  {name} +(.+)", shown("--help"), re.MULTILINE)
    assert summary in shown(name, "--help")


def test_a_typo_gets_a_suggestion():
    assert "Did you mean 'doctor'?" in shown("docter")
