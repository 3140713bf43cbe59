"""What outlives a restart, and what is found at the next start."""

import asyncio
import time

import pytest
from bots import DAY, EN, Scene, exchange_in, loopback, until
from discord import Intents
from discord.ext import commands

from beamchat.bot.cogs import install
from beamchat.bot.standalone import StandaloneBot
from beamchat.bot.store import NO_GUILD, Place, Rules, open_store
from beamchat.bot.text import literal


async def test_mention_beam_restart_review(offline, bot_config):
    scene = offline
    async with scene.running(StandaloneBot(bot_config)):
        await scene.ask("おはよう")
        await scene.command("beam", by=scene.moderator, size=2, alpha=1.5)
    async with scene.running(StandaloneBot(bot_config)):
        await scene.ask("元気?")
        first, second = await scene.logged()
        newest, oldest = (await scene.command("review", by=scene.admin)).embeds[0]["fields"]
    assert scene.contexts[-1] == ["おはよう", first.reply, "元気?"]
    assert "size 4 · alpha 0.6" in oldest["name"] and oldest["value"].endswith(f"> おはよう\n{literal(first.reply)}")
    assert "size 2 · alpha 1.5" in newest["name"] and newest["value"].endswith(f"> 元気?\n{literal(second.reply)}")
    assert scene.server.refused == []


async def test_fault_buttons_work_and_a_repeated_event_gets_no_second_reply_after_a_restart(offline, bot_config):
    scene = offline
    async with scene.running(StandaloneBot(bot_config)):
        replies = [await scene.ask(text) for text in "abcdef"]
        beams, review = await scene.beams(replies[0]), await scene.command("review", by=scene.admin)
        privacy = await scene.command("privacy")
    async with scene.running(StandaloneBot(bot_config)):
        assert (await scene.press(beams, "Good")).content == EN("beams.rated")
        assert (await scene.choose(beams, "1")).embeds and len(replies[0].edits) == 1
        assert (await scene.press(beams, "Report")).content == EN("beams.reported")
        assert "> a" in (await scene.press(review, "Older", by=scene.admin)).text
        assert (await scene.press(privacy, "Export my data")).files
        await scene.server.redeliver(scene.prompt)
        await scene.quiet()
        assert scene.server.sent == replies and await scene.prompts() == list("abcdef")


async def test_filters_forms_and_remedies_outlive_a_restart(offline, bot_config):
    scene = offline
    async with scene.running(StandaloneBot(bot_config)):
        for text in ["猫 0", "犬", *(f"猫 {number}" for number in range(1, 6))]:
            await scene.store.log.add(exchange_in(Place(scene.guild.id, scene.channel.id), scene.member.id, text))
        page = await scene.command("review", by=scene.admin, text="猫")
        correct, ban = await scene.form("Correct"), await scene.form("Ban phrase")
    async with scene.running(StandaloneBot(bot_config)):
        (field,) = (await scene.press(page, "Older", by=scene.admin)).embeds[0]["fields"]
        assert "> 猫 0" in field["value"]
        assert (await scene.submit(correct, "にゃあ")).content == EN("review.correct_done")
        assert (await scene.submit(ban, "わん")).content == EN("review.ban_done")
    async with scene.running(StandaloneBot(bot_config)):
        assert (await scene.ask("猫 5")).content == "にゃあ"
        assert "わん" in (await scene.command("review", by=scene.admin, show="bans")).text


async def test_fault_ten_restarts_sync_once_and_double_nothing(offline, bot_config):
    server = offline.server
    for _ in range(11):
        async with server.running(StandaloneBot(bot_config)):
            assert (server.syncs, len(server.commands)) == (1, 8)
    async with server.running(StandaloneBot(bot_config.model_copy(update={"direct_messages": True}))):
        assert (server.syncs, len(server.commands)) == (2, 8)


async def test_fault_slow_decode_leaves_heartbeats_going_and_commands_deferred(bot_config, errors):
    async with loopback(heartbeat_interval=0.05) as server, Scene(server).running(StandaloneBot(bot_config)) as scene:
        with scene.stalled():
            await server.say(scene.member, scene.channel, f"{scene.mention} おはよう")
            await until(lambda: scene.contexts)
            waiting = asyncio.gather(scene.command("compare", prompt="やあ"), scene.command("reset"))
            await until(lambda: sum(each.acknowledged.is_set() for each in server.interactions.values()) == 2)
            assert (await server.command(scene.member, scene.channel, "beam")).embeds
            beats = server.heartbeats
            await until(lambda: server.heartbeats > beats + 2)
            assert server.sent == [] and not waiting.done()
        assert [answer.deferred for answer in await waiting] == [True, True]
        assert len(server.sent) == 1


async def kept_after_start(scene, config, bot, places):
    """Which of these places still have their exchange, and which their settings, once `bot` has started."""
    async with open_store(config) as store:
        await store.log.add(exchange_in(places["present"], prompt="expired", created_at=time.time() - 91 * DAY))
        for name, place in places.items():
            await store.log.add(exchange_in(place, prompt=name))
            await store.preferences.change_options(place, {"size": 2})
    async with scene.running(bot):
        while "expired" in (logged := {exchange.prompt for exchange in await scene.store.log.of_person(1)}):
            await scene.server.settle()
        return logged, {name for name, place in places.items() if await scene.conversation.tuning.options(place)}


async def test_a_report_channel_that_went_while_offline_is_unset(offline, bot_config):
    async with open_store(bot_config) as store:
        await store.preferences.change_rules(offline.guild.id, lambda _: Rules(report_channel=5))
    async with offline.running(StandaloneBot(bot_config)), asyncio.timeout(offline.server.timeout):
        while await offline.store.preferences.rules(offline.guild.id) != Rules():
            await offline.server.settle()


async def test_removals_while_offline_are_found_at_start(offline, bot_config):
    scene = offline
    removed, unavailable, doomed = scene.server.add_guild(), scene.server.add_guild(), scene.guild.add_channel()
    hidden, archived = scene.guild.add_channel(), scene.channel.add_thread(archived=True)
    places = {
        "present": Place(scene.guild.id, scene.channel.id),
        "hidden": Place(scene.guild.id, hidden.id),
        "archived": Place(scene.guild.id, archived.id, scene.channel.id),
        "unavailable": Place(unavailable.id, unavailable.general.id),
        "direct": Place(NO_GUILD, 5),
        "removed": Place(removed.id, removed.general.id),
        "deleted channel": Place(scene.guild.id, doomed.id),
        "its thread": Place(scene.guild.id, doomed.add_thread().id, doomed.id),
    }
    hidden.overwrite(scene.server.bot_user, view_channel=False)
    removed.remove_bot()
    doomed.delete()
    unavailable.unavailable = True
    kept = {"present", "hidden", "archived", "unavailable", "direct"}
    assert await kept_after_start(scene, bot_config, StandaloneBot(bot_config), places) == (kept, kept)


@pytest.mark.parametrize("kind", [commands.Bot, commands.AutoShardedBot])
async def test_servers_on_another_processs_shards_are_left_alone(offline, bot_config, kind):
    scene = offline
    ours = (scene.guild.id >> 22) % 2
    shard = {"shard_id": ours} if kind is commands.Bot else {"shard_ids": [ours]}
    bot = kind("!", intents=Intents.default(), shard_count=2, **shard)
    await install(bot, bot_config)
    places = {
        "present": Place(scene.guild.id, scene.channel.id),
        "removed": Place((10 + ours) << 22, 1),
        "another shard's": Place((11 + ours) << 22, 2),
    }
    kept = {"present", "another shard's"}
    assert await kept_after_start(scene, bot_config, bot, places) == (kept, kept)
