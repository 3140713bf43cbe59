"""The bot as an extension of someone else's."""

import asyncio
import sys
import threading

import discord
import psutil
import pytest
from bots import EN, until
from discord import app_commands
from discord.ext import commands

EXTENSION = "beamchat.bot"
OURS = {"beam", "compare", "review", "admin", "reset", "Show beams", "beamchat-help", "beamchat-privacy"}


@pytest.fixture(autouse=True)
def own_modules(bot_config):
    """Unloading drops our modules, and other tests hold on to the originals."""
    originals = {name: module for name, module in sys.modules.items() if name.startswith(EXTENSION)}
    yield
    for name in [name for name in sys.modules if name.startswith(EXTENSION)]:
        del sys.modules[name]
    sys.modules.update(originals)
    sys.modules["beamchat"].bot = originals[EXTENSION]


class Shouting(app_commands.Translator):
    async def translate(self, string, locale, context):
        is_description = context.location is app_commands.TranslationContextLocation.command_description
        return string.message.upper() if is_description and locale is discord.Locale.german else None


class Help(commands.Cog):
    @app_commands.command()
    async def help(self, interaction):
        await interaction.response.send_message("the host's help", ephemeral=True)

    @app_commands.command()
    async def privacy(self, interaction):
        await interaction.response.send_message("the host's policy", ephemeral=True)

    @commands.command()
    async def ping(self, context):
        await context.send("pong")


class Host(commands.Bot):
    def __init__(self):
        super().__init__(commands.when_mentioned, intents=discord.Intents.default())

    async def on_command_error(self, context, error):
        """To a mention prefix, every prompt is an unknown command."""

    @classmethod
    async def furnished(cls):
        host = cls()
        await host.add_cog(Help())
        await host.tree.set_translator(Shouting())
        return host


def belongings(host):
    return {
        "commands": {command.name for command in host.tree.get_commands()},
        "cogs": set(host.cogs),
        "listeners": [listener for listeners in host.extra_events.values() for listener in listeners],
        "dynamic items": dict(host._connection._view_store._dynamic_items),
        "views": host.persistent_views,
        "translator": host.tree.translator,
        "error handler": host.tree.on_error,
        "tasks": {task for task in asyncio.all_tasks() if "aiohttp" not in repr(task)},  # those serve requests
        "workers": psutil.Process().children(recursive=True),
    }


def threads():
    """Apart from asyncio's own, which look up addresses."""
    return {thread for thread in threading.enumerate() if not thread.name.startswith("asyncio_")}


async def test_it_loads_reloads_and_unloads_after_log_in_and_leaves_nothing_behind(offline):
    scene, host = offline, await Host.furnished()
    async with scene.server.running(host):
        before, threads_before = belongings(host), threads()
        await host.load_extension(EXTENSION)
        await scene.join(host)
        panel = await scene.beams(await scene.ask("一"))
        await host.reload_extension(EXTENSION)
        await scene.join(host)
        await scene.ask("二")
        assert await scene.prompts() == ["一", "二"]
        assert (await scene.press(panel, "Good")).content == EN("beams.rated")
        loaded = belongings(host)
        assert loaded["commands"] == before["commands"] | OURS and loaded["translator"] is before["translator"]
        assert len(loaded["workers"]) == len(before["workers"]) + 1
        await host.unload_extension(EXTENSION)
        assert belongings(host) == before
        await until(lambda: threads() <= threads_before)
        assert not await scene.answers()
    assert scene.server.syncs == 0


async def test_loaded_before_log_in_it_gives_way_to_the_hosts_names_and_prefix(offline):
    scene, host = offline, await Host.furnished()
    await host.load_extension(EXTENSION)
    async with scene.running(host):
        await host.tree.sync()
        assert {command["name"] for command in scene.server.commands} == OURS | {"help", "privacy"}
        assert (await scene.command("help")).content == "the host's help"
        assert (await scene.command("privacy")).content == "the host's policy"
        assert "`/beamchat-privacy`" in (await scene.command("beamchat-help")).text
        assert "保存している情報" in (await scene.command("beamchat-privacy", locale="ja")).text
        assert await scene.answers()


async def test_fault_hosts_command_under_a_mention_prefix_gets_no_chat_reply(offline):
    scene, host = offline, await Host.furnished()
    await host.load_extension(EXTENSION)
    async with scene.running(host):
        assert (await scene.ask("ping")).content == "pong"
        assert await scene.logged() == []


async def test_before_log_in_it_opens_nothing_and_lends_a_translator_only_while_loaded(bot_config):
    async with Host() as host:
        before = belongings(host)
        await host.load_extension(EXTENSION)
        await host.reload_extension(EXTENSION)
        payload = await host.tree.get_command("help").get_translated_payload(host.tree, host.tree.translator)
        assert payload["name_localizations"] == {"ja": "ヘルプ"}
        await host.unload_extension(EXTENSION)
        assert belongings(host) == before
    assert not bot_config.data_dir.exists()


async def test_unloading_in_the_middle_of_a_decode_leaves_nothing_behind(offline):
    scene, host = offline, await Host.furnished()
    async with scene.server.running(host):
        before = belongings(host)
        await host.load_extension(EXTENSION)
        await scene.join(host)
        host.get_cog("BeamchatMentions").seconds_to_finish = 0.1
        with scene.stalled():
            for text in "一二":
                await scene.server.say(scene.member, scene.channel, f"{scene.mention} {text}")
            await until(lambda: scene.contexts)
            await host.unload_extension(EXTENSION)
        assert belongings(host) == before


async def test_a_load_that_fails_says_why_and_leaves_nothing_behind(offline, monkeypatch):
    monkeypatch.setenv("BEAMCHAT_DB_KEY", "too short")
    async with offline.server.running(await Host.furnished()) as host:
        before = belongings(host)
        with pytest.raises(commands.ExtensionFailed, match="64 hex digits"):
            await host.load_extension(EXTENSION)
        assert belongings(host) == before


async def test_a_reply_to_the_hosts_own_message_is_not_for_us(offline):
    scene, host = offline, Host()
    async with scene.server.running(host):
        await host.load_extension(EXTENSION)
        await scene.join(host)
        await host.get_channel(scene.channel.id).send("Welcome!")
        welcome = scene.server.sent[-1]
        assert await scene.say("ありがとう", reply_to=welcome) == []
        ours = await scene.ask("一", reply_to=welcome)
        assert len(await scene.say("二", reply_to=ours)) == 1
        assert await scene.say("<:smile:1>", reply_to=ours) == []
        assert await scene.prompts() == ["一", "二"]
