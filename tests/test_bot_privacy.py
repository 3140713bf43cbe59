"""`/privacy`, expiry, and what goes when a message, a channel or the bot's membership does."""

import gzip
import json
import threading
import time
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from bots import DAY, EN, exchange_in, until
from pages import plaintext

from beamchat.bot import privacy
from beamchat.bot.cogs.deletions import Deletions
from beamchat.bot.store import Place, Rules
from beamchat.engine import BeamchatError

pytestmark = pytest.mark.asyncio(loop_scope="module")


def on_disk(scene, text):
    return text.encode() in plaintext(scene.service.config)


async def press(scene, label, **how):
    return await scene.press(await scene.command("privacy", **how), label)


async def export(scene, **how):
    return json.loads((await press(scene, "Export my data", **how)).files["beamchat.json"])


async def test_it_says_what_is_kept_and_for_how_long(scene):
    assert "**90 days**" in (await scene.command("privacy")).text
    await scene.command("admin", by=scene.admin, keep_days=7)
    text = (await scene.command("privacy")).text
    assert "**7 days**" in text and EN("privacy.logging") in text


async def test_an_export_holds_ones_own_data_and_in_a_server_only_that_servers(scene):
    other = scene.server.add_guild()
    other.add_member(scene.member)
    await scene.ask("mine")
    theirs = await scene.ask("theirs", by=scene.admin)
    for reply in (theirs, await scene.ask("elsewhere", where=other.general)):
        for label in ("Good", "Report"):
            await scene.press(await scene.beams(reply), label)
    here = await export(scene)
    assert [exchange["prompt"] for exchange in here["exchanges"]] == ["mine"]
    assert [row["reply_message_id"] for row in here["ratings"] + here["reports"]] == [str(theirs.id)] * 2
    everything = await export(scene, where=scene.server.dm(scene.member))
    assert [exchange["prompt"] for exchange in everything["exchanges"]] == ["mine", "elsewhere"]
    assert len(everything["ratings"]) == len(everything["reports"]) == 2


async def test_a_large_export_is_compressed(scene, monkeypatch):
    monkeypatch.setattr("beamchat.bot.views.privacy.LARGEST_PLAIN_EXPORT", 100)
    await scene.ask("mine")
    packed = (await press(scene, "Export my data")).files["beamchat.json.gz"]
    assert json.loads(gzip.decompress(packed))["exchanges"][0]["prompt"] == "mine"


async def test_an_export_says_which_servers_ignore_one(scene):
    other = scene.server.add_guild()
    await scene.store.preferences.change_rules(other.id, lambda _: Rules(ignored_members={scene.member.id}))
    assert (await export(scene))["ignored_in"] == []
    await scene.command("admin", by=scene.admin, ignore=scene.member)
    assert (await export(scene))["ignored_in"] == [str(scene.guild.id)]
    assert json.loads(await privacy.export_person(scene.store, scene.admin.id, scene.guild.id))["ignored_in"] == []
    everything = await export(scene, where=scene.server.dm(scene.member))
    assert everything["ignored_in"] == [str(scene.guild.id), str(other.id)]


async def test_an_export_is_encoded_and_compressed_off_the_event_loop(scene, monkeypatch):
    threads = []

    def note_thread():
        threads.append(threading.current_thread())

    monkeypatch.setattr(privacy, "json", SimpleNamespace(dumps=lambda *_, **__: note_thread() or "{}"))
    monkeypatch.setattr("beamchat.bot.views.privacy.gzip", SimpleNamespace(compress=lambda *_: note_thread() or b"x"))
    monkeypatch.setattr("beamchat.bot.views.privacy.LARGEST_PLAIN_EXPORT", 0)
    await press(scene, "Export my data")
    assert len(threads) == 2 and threading.current_thread() not in threads


async def test_expiry_starts_even_if_the_store_does_not_open_at_first(errors):
    service = SimpleNamespace(bot=None, conversation=AsyncMock(side_effect=BeamchatError("locked")))
    deletions = Deletions(service)
    with pytest.raises(BeamchatError):
        await deletions.on_ready()
    assert deletions.expire_old.is_running()
    await until(lambda: errors)
    assert "will try again" in errors.pop() and deletions.expire_old.is_running()
    assert deletions.expire_context.is_running()
    deletions.expire_old.cancel()
    deletions.expire_context.cancel()


async def test_deleting_ones_data_asks_first_then_leaves_no_trace(scene):
    await scene.ask("消してほしい話")
    panel = await scene.beams(await scene.ask("theirs", by=scene.admin))
    for label in ("Good", "Report"):
        await scene.press(panel, label)
    question = await press(scene, "Delete my data")
    assert question.content == EN("privacy.sure") and on_disk(scene, "消してほしい話")
    done = await scene.press(question, "Yes, delete it all")
    assert done.text == EN("privacy.deleted", count=1) and not on_disk(scene, "消してほしい話")
    left = await export(scene)
    assert left["exchanges"] == left["ratings"] == left["reports"] == []
    assert await scene.prompts(scene.admin) == ["theirs"]


async def test_every_button_refuses_someone_else(scene):
    await scene.ask()
    panel, question = await scene.command("privacy"), await press(scene, "Delete my data")
    opted_out = await press(scene, "Stop logging me")
    buttons = [(panel, f"privacy.{action}") for action in ("export", "delete", "opt_out")]
    for message, key in [*buttons, (question, "privacy.confirm"), (opted_out, "privacy.opt_in")]:
        assert (await scene.press(message, EN(key), by=scene.guild.owner)).text == EN("privacy.not_yours")
    assert len(await scene.logged()) == 1 and await scene.store.preferences.opted_out(scene.member.id)


async def test_after_opting_out_context_lives_in_memory_only(scene):
    panel = await press(scene, "Stop logging me")
    assert EN("privacy.not_logging") in panel.text
    await scene.ask("記録しないで")
    reply = await scene.ask("二")
    assert scene.contexts[-1][::2] == ["記録しないで", "二"]
    await scene.say("三", by=scene.admin, reply_to=reply)
    assert await scene.logged() == [] and not on_disk(scene, "記録しないで")
    assert [exchange.parent_id for exchange in await scene.logged(scene.admin)] == [None]
    await scene.press(panel, "Resume logging")
    await scene.ask("四")
    assert await scene.prompts() == ["四"]


async def test_context_in_memory_is_deleted_and_expires_too(scene):
    await press(scene, "Stop logging me")
    place = Place(scene.guild.id, scene.channel.id)
    await scene.store.unlogged.add(exchange_in(place, scene.member.id, created_at=time.time() - 31 * 60))
    reply = await scene.ask("new")
    await scene.bot.get_cog("BeamchatDeletions").expire_context()
    assert [exchange.prompt for exchange in await scene.store.unlogged.of_person(scene.member.id)] == ["new"]
    await scene.delete(scene.prompt)
    assert reply.deleted and await scene.store.unlogged.of_person(scene.member.id) == []


async def test_logs_expire_after_90_days_or_sooner_where_admins_say(scene):
    other = scene.server.add_guild()
    for guild, days in ((scene.guild, 91), (scene.guild, 89), (scene.guild, 6), (other, 88)):
        place, then = Place(guild.id, guild.general.id), time.time() - days * DAY
        await scene.store.log.add(exchange_in(place, scene.member.id, f"{days}日前", created_at=then))
    await privacy.expire(scene.store)
    assert await scene.prompts() == ["89日前", "6日前", "88日前"]
    await scene.command("admin", by=scene.admin, keep_days=7)
    assert await scene.prompts() == ["6日前", "88日前"]
    assert not on_disk(scene, "91日前") and not on_disk(scene, "89日前")


async def test_deleting_a_prompt_deletes_its_text_and_our_reply(scene):
    kept, reply = await scene.ask("残す話"), await scene.ask("取り消す話")
    await scene.delete(scene.prompt)
    assert reply.deleted and not kept.deleted
    assert on_disk(scene, "残す話") and not on_disk(scene, "取り消す話")


async def test_deleting_our_reply_deletes_the_exchange(scene):
    await scene.delete(await scene.ask())
    assert await scene.logged() == []


async def test_a_bulk_deletion_deletes_only_the_replies_that_it_left(scene):
    first, second, _ = [await scene.ask(text) for text in "一二三"]
    await scene.server.bulk_delete([first.reply_to, first, second.reply_to])
    await scene.quiet()
    assert second.deleted and scene.server.refused == []
    assert await scene.prompts() == ["三"]


async def test_deleting_a_thread_or_a_channel_deletes_its_exchanges_and_settings(scene):
    doomed = scene.guild.add_channel()
    places = {"kept": scene.channel, "thread": scene.channel.add_thread(), "channel": doomed}
    places["archived"] = doomed.add_thread()
    for name, place in places.items():
        await scene.ask(name, where=place)
        await scene.command("beam", by=scene.moderator, where=place, size=2)
    places["archived"].edit(archived=True)
    await scene.delete(places["thread"])
    assert await scene.prompts() == ["kept", "channel", "archived"]
    await scene.delete(doomed)
    assert await scene.prompts() == ["kept"]
    options = [await scene.conversation.tuning.options(Place(scene.guild.id, place.id)) for place in places.values()]
    assert options == [{"size": 2}, {}, {}, {}]


async def test_removing_the_bot_deletes_that_servers_data_alone(scene):
    other = scene.server.add_guild()
    other.add_member(scene.member)
    await scene.ask("この鯖の話")
    await scene.ask("kept", where=other.general)
    await scene.command("beam", by=scene.moderator, size=2)
    await scene.command("admin", by=scene.admin, paused=True)
    await scene.server.remove_bot(scene.guild)
    await scene.quiet()
    assert await scene.prompts() == ["kept"] and not on_disk(scene, "この鯖の話")
    assert scene.guild.id not in await scene.store.guilds()
    assert await scene.store.preferences.rules(scene.guild.id) == Rules()
