"""`beamchat run` and a host's script, each as a process of its own."""

import asyncio
import os
import signal
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil
import pytest
from bots import EN, JA, frozen, has_ended, shown, until

from beamchat.bot.store import open_store

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs signals, limits and a process's memory map")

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
        start_new_session=True,  # a process group of its own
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


@linux_only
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


async def stopping(scene):
    """Wait until a mention is no longer taken. `/beam` goes on working to the end."""
    answered = None
    async with asyncio.timeout(scene.server.timeout):
        while answered != (answered := len(scene.server.sent)):
            await scene.server.say(scene.guild.add_member(), scene.channel, scene.mention)  # which needs no worker
            for _ in range(3):
                assert (await scene.server.command(scene.member, scene.channel, "beam")).embeds


@linux_only
async def test_sigterm_to_the_whole_group_finishes_the_replies_in_flight(offline, bot_config):
    scene, server = offline, offline.server
    async with started(server, RUN) as process:
        await first_reply(scene)
        (worker,) = psutil.Process(process.pid).children()
        with frozen(worker):
            prompts = [await scene.mention_now(by=by) for by in (scene.member, scene.member, scene.admin)]
            comparing = asyncio.create_task(server.command(scene.member, scene.channel, "compare", prompt="やあ"))
            await until(lambda: any(each.acknowledged.is_set() for each in server.interactions.values()))
            for _ in range(2):  # `make` passes the group's signal on once more
                os.killpg(process.pid, signal.SIGTERM)
                await stopping(scene)
        _, logged = await output(server, process)
    assert process.returncode == 0 and has_ended(worker) and (await comparing).embeds
    assert "ERROR" not in logged and "Traceback" not in logged and "Replacing" not in logged
    async with open_store(bot_config) as store:
        exchanges = [each for by in (scene.member, scene.admin) for each in await store.log.of_person(by.id)]
    assert [[reply.id for reply in scene.replies_to(p)] for p in prompts] == [
        [e.reply_message_id] for e in exchanges[1:]
    ]


@linux_only
async def test_with_a_full_disk_it_replies_and_sigkill_loses_nothing_that_was_confirmed(offline, bot_config):
    scene, server = offline, offline.server
    async with started(server, RUN) as process:
        await first_reply(scene)
        bot = psutil.Process(process.pid)
        (worker,), room = bot.children(), bot.rlimit(psutil.RLIMIT_FSIZE)
        await server.command(scene.member, scene.channel, "reset")  # which waits until the first exchange is stored
        bot.rlimit(psutil.RLIMIT_FSIZE, (0, room[1]))
        for _ in range(2):
            prompt = await scene.mention_now("内緒の話")
            reply = await server.next_message()
            assert reply.reply_to is prompt and reply.content != JA("notice.sorry")
        await server.command(scene.member, scene.channel, "reset")
        assert (await server.command(scene.moderator, scene.channel, "beam", alpha=1.5)).content == EN("common.failed")
        bot.rlimit(psutil.RLIMIT_FSIZE, room)
        assert shown(await server.command(scene.moderator, scene.channel, "beam", size=2))["size"][0] == "2"
        process.kill()
        printed, logged = await output(server, process)
    await until(lambda: has_ended(worker))
    assert f"message {prompt.id} in channel {scene.channel.id} was not stored" in logged and "Traceback" not in logged
    secrets = ("内緒", reply.content, server.token, bot_config.key_file.read_text("utf-8").strip())
    assert not any(secret in printed + logged for secret in secrets)
    async with open_store(bot_config) as store:
        (exchange,) = await store.log.of_person(scene.member.id)
        assert (await store.preferences.options(exchange.place))[scene.channel.id] == {"size": 2}


@linux_only
@pytest.mark.slow
async def test_neither_a_worker_nor_its_compiler_outlives_sigkill(offline, bot_config, tmp_path):
    async with started(offline.server, RUN, BEAMCHAT_CACHE_DIR=str(tmp_path)) as process:
        bot = psutil.Process(process.pid)
        await until(lambda: any("beamchat.models.compiler" in line for line in command_lines(bot)))
        family = bot.children(recursive=True)
        process.kill()
        await until(lambda: all(map(has_ended, family)))
    assert not list(tmp_path.glob("*/*"))  # so the compiler did not just run to its end


def command_lines(parent):
    with suppress(psutil.NoSuchProcess):
        return [child.cmdline() for child in parent.children(recursive=True)]
    return []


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


async def test_a_gateway_that_cannot_be_found_gives_one_line(offline, bot_config):
    offline.server.fail_next("GET", "/gateway/bot", 503)
    async with started(offline.server, RUN) as process:
        assert "Could not log in to Discord" in await last_words(offline.server, process)


@linux_only
async def test_with_few_logins_left_it_waits_for_more_and_can_be_stopped_meanwhile(offline, bot_config):
    server = offline.server
    server.logins |= {"remaining": 99, "reset_after": 3_600_000}
    async with started(server, RUN) as process:
        said = await server.wait(process.stderr.readuntil(b"for more."), "The bot did not wait")
        assert b"Only 99 of today's logins are left. Waiting 3600 s" in said
        process.terminate()
        await output(server, process)
    assert (process.returncode, server.identifies) == (0, 0)
    server.logins["reset_after"] = 10
    async with started(server, RUN):
        await first_reply(offline)


async def test_a_host_script_with_no_main_guard_runs_once(offline, bot_config):
    async with started(offline.server, UNGUARDED_HOST) as process:
        await first_reply(offline)
        process.terminate()
        printed, _ = await output(offline.server, process)  # its worker shares these pipes, so it has gone too
    assert printed.splitlines() == ["the host's script ran"] and offline.server.identifies == 1
