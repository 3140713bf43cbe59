"""`beamchat run` and a host's script, each as a process of its own."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil
import pytest

RUN = """
from beamchat.bot.cli import main
sys.argv[1:] = ["run"]
main()
"""
UNGUARDED_HOST = """
import discord
from discord.ext import commands

print("the host's script ran", flush=True)

class Host(commands.Bot):
    async def setup_hook(self):
        await self.load_extension("beamchat.bot")

Host("!", intents=discord.Intents.default()).run(os.environ["DISCORD_TOKEN"])
"""
PREAMBLE = """
import os, sys
sys.path.append({tests!r})
from loopback import point_at
point_at({url!r})
"""


@asynccontextmanager
async def started(server, script, **environment):
    path = Path("script.py")
    path.write_text(PREAMBLE.format(tests=str(Path(__file__).parent), url=server.url) + script, "utf-8")  # noqa: ASYNC240
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, path),
        env=os.environ | {"DISCORD_TOKEN": server.token} | environment,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def output(server, process):
    return [stream.decode() for stream in await server.wait(process.communicate(), "The bot did not exit")]


async def first_reply(scene):
    await scene.server.connected()
    prompt = await scene.server.say(scene.member, scene.channel, f"{scene.mention} おはよう")
    assert (await scene.server.next_message()).reply_to is prompt


def has_tensorflow(process):
    return any("site-packages/tensorflow/" in mapped.path for mapped in process.memory_maps())


@pytest.mark.skipif(sys.platform != "linux", reason="needs SIGTERM and a process's memory map")
async def test_run_prints_its_invite_and_files_answers_without_tensorflow_and_exits_on_sigterm(offline, bot_config):
    server = offline.server
    async with started(server, RUN) as process:
        await first_reply(offline)
        assert (await server.command(offline.admin, offline.channel, "review")).embeds[0]["fields"]
        bot = psutil.Process(process.pid)
        (worker,) = bot.children(recursive=True)
        assert not has_tensorflow(bot) and not has_tensorflow(worker)
        process.terminate()
        printed, logged = await output(server, process)
    assert process.returncode == 0 and not worker.is_running()
    assert f"https://discord.com/oauth2/authorize?client_id={server.application_id}&" in printed
    assert str(bot_config.database) in logged and str(bot_config.key_file) in logged
    assert "ERROR" not in logged and "Traceback" not in logged and "Warning" not in logged
    assert not any(secret in printed + logged for secret in (server.token, "おはよう"))
    assert list(bot_config.data_dir.glob("*.db*")) == [bot_config.database]  # a clean close folds the log in


async def last_words(server, process):
    _, logged = await output(server, process)
    assert process.returncode == 1 and "Traceback" not in logged and "ERROR" not in logged
    (line,) = logged[logged.index("Error: ") :].splitlines()
    return line


async def test_fault_wrong_token_gives_one_line_and_no_retry(offline, bot_config):
    server = offline.server
    async with started(server, RUN, DISCORD_TOKEN="a.wrong.token") as process:
        assert "Reset Token" in await last_words(server, process)
    assert (len(server.requests), server.identifies) == (1, 0)
    assert not bot_config.database.exists()


async def test_fault_intent_not_enabled_code_4014_gives_one_line_and_no_retry(offline, bot_config):
    server = offline.server
    async with started(server, RUN, BEAMCHAT_MESSAGE_CONTENT="true") as process:
        assert "Turn on Message Content Intent" in await last_words(server, process)
    assert server.identifies == 1


async def test_a_token_that_is_reset_while_running_gives_one_line_and_no_retry(offline, bot_config):
    server = offline.server
    async with started(server, RUN) as process:
        await first_reply(offline)
        await server.gateway.close(4004)
        assert "Reset Token" in await last_words(server, process)
    assert server.identifies == 1


async def test_a_host_script_with_no_main_guard_runs_once(offline, bot_config):
    async with started(offline.server, UNGUARDED_HOST) as process:
        await first_reply(offline)
        process.terminate()
        printed, _ = await output(offline.server, process)  # its worker shares these pipes, so it has gone too
    assert printed.splitlines() == ["the host's script ran"] and offline.server.identifies == 1
