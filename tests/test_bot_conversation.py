"""What the bot answers, and what the model is given."""

import asyncio
import time

import pytest
from bots import EN, Scene, exchange_in, until

from beamchat.bot.store import Place
from beamchat.bot.text import literal

pytestmark = pytest.mark.asyncio(loop_scope="module")


def asked(scene):
    """The people's turns in the last context."""
    return scene.contexts[-1][::2]


async def test_a_mention_gets_one_reply_that_pings_nobody_and_is_logged_whole(scene):
    started = time.time()
    reply = await scene.ask("おはよう")
    (exchange,) = await scene.logged()
    assert reply.reply_to is scene.prompt and reply.pings == []
    assert reply.content == literal(exchange.reply)
    assert exchange.place == Place(scene.guild.id, scene.channel.id)
    assert (exchange.prompt_message_id, exchange.reply_message_id) == (scene.prompt.id, reply.id)
    assert exchange.prompt == "おはよう" and exchange.created_at >= started and exchange.latency_ms > 0
    scores = [candidate.score for candidate in exchange.candidates]
    assert len(scores) > 1 and scores == sorted(scores, reverse=True)
    assert (exchange.options.size, exchange.options.model) == (4, "tiny-model0")


async def test_a_message_without_a_mention_is_left_alone(scene):
    assert await scene.say(f"おはよう {scene.admin.mention}") == []


async def test_the_next_mention_continues_the_conversation(scene):
    await scene.ask("一")
    await scene.ask("二")
    first, second = await scene.logged()
    assert second.parent_id == first.id
    assert scene.contexts[-1] == ["一", first.reply, "二"]


@pytest.mark.parametrize(("minutes", "expected"), [(29, ["前", "今"]), (31, ["今"])])
async def test_a_conversation_lasts_30_minutes(scene, minutes, expected):
    place, then = Place(scene.guild.id, scene.channel.id), time.time() - minutes * 60
    await scene.store.log.add(exchange_in(place, scene.member.id, "前", created_at=then))
    await scene.ask("今")
    assert asked(scene) == expected


async def test_replying_to_the_bot_continues_that_chain_rather_than_the_last(scene):
    first = await scene.ask("一")
    await scene.ask("二")
    assert len(await scene.say("三", reply_to=first)) == 1
    assert asked(scene) == ["一", "三"]
    oldest, _, newest = await scene.logged()
    assert newest.parent_id == oldest.id


async def test_two_people_mix_only_by_an_explicit_reply(scene):
    reply = await scene.ask("一")
    await scene.ask("二", by=scene.admin)
    assert asked(scene) == ["二"]
    await scene.say("三", by=scene.admin, reply_to=reply)
    assert asked(scene) == ["一", "三"]
    await scene.ask("四")
    assert asked(scene) == ["一", "四"]


async def test_context_never_crosses_channels_or_servers(scene):
    reply = await scene.ask("一")
    other = scene.server.add_guild()
    other.add_member(scene.member)
    for place in (scene.guild.add_channel(), scene.channel.add_thread(), other.general):
        await scene.ask("二", where=place, reply_to=reply)
        assert asked(scene) == ["二"]


async def test_a_deleted_exchange_leaves_the_context(scene):
    await scene.ask("秘密")
    secret = scene.prompt
    await scene.ask("二")
    await scene.delete(secret)
    await scene.ask("三")
    assert asked(scene) == ["二", "三"]


async def test_quick_turns_each_see_the_one_before(scene):
    with scene.stalled():
        await scene.server.say(scene.member, scene.channel, f"{scene.mention} 一")
        await until(lambda: scene.contexts)
        await scene.server.say(scene.member, scene.channel, f"{scene.mention} 二")
    await scene.quiet()
    assert asked(scene) == ["一", "二"]


async def test_reset_ends_only_ones_own_conversation(scene):
    await scene.ask("一")
    await scene.ask("甲", by=scene.admin)
    assert (await scene.command("reset")).content == EN("reset.done")
    await scene.ask("二")
    assert asked(scene) == ["二"]
    await scene.ask("乙", by=scene.admin)
    assert asked(scene) == ["甲", "乙"]


async def test_reset_holds_when_the_last_message_is_then_deleted(scene):
    await scene.ask("一")
    await scene.ask("二")
    await scene.command("reset")
    await scene.delete(scene.prompt)
    await scene.ask("三")
    assert asked(scene) == ["三"]


async def test_it_prefers_a_candidate_that_it_has_not_just_said_in_that_channel(scene):
    scene.script = ["はい", "うん", "ええ"]
    people = (scene.member, scene.admin, scene.moderator)
    replies = await asyncio.gather(*(scene.say(f"{scene.mention} やあ", by=person) for person in people))
    assert [reply.content for reply in replies[0]] == scene.script
    assert (await scene.ask(where=scene.guild.add_channel())).content == "はい"


async def test_it_posts_no_link_or_invite_that_the_model_made_up(scene):
    scene.script = ["来て discord.gg/abc", "見てhttps://example.com/a", "いいね"]
    reply = await scene.ask()
    assert reply.content == "いいね"
    scene.script.pop()
    shown = [await scene.beams(reply), await scene.ask(), await scene.command("compare", prompt="やあ")]
    assert shown[1].content == "来て"
    assert not any(link in each.text for each in shown for link in ("discord.gg", "example"))


async def test_a_reply_keeps_a_name_that_only_looks_like_a_link(scene):
    scene.script = ["Socket.io is a library."]
    assert (await scene.ask()).content == "Socket.io is a library."


async def test_the_model_gets_plain_text_and_the_log_keeps_what_was_typed(scene):
    typed = f"**ｵﾊﾖｳ** {scene.admin.mention} <:wave:123> https://example.com/a ||猫||"
    await scene.ask(typed)
    await scene.ask("二")
    assert asked(scene) == ["オハヨウ 猫", "二"]
    assert await scene.prompts() == [typed, "二"]


async def test_a_notice_with_no_script_follows_the_servers_language(scene):
    japanese = await Scene(scene.server, locale="ja").join(scene.bot)
    assert (await japanese.ask("")).content.startswith("呼んだ")
    assert (await scene.ask("")).content.startswith("Hello")


async def test_it_prefers_a_reply_that_does_not_ask_the_same_thing_again(scene):
    scene.script = ["いいね！どこに行くの？"]
    await scene.ask("旅行する")
    scene.script = ["京都いいね！どこに行くの？", "いいね！何泊するの？", "楽しみだね。"]
    assert (await scene.ask("京都だよ")).content == "いいね！何泊するの？"
