"""Faults that other bots have had, and the error codes that Discord answers with.

Those that need a restart or a process of their own are in test_bot_restarts.py, test_bot_host.py and test_bot_run.py.
"""

import asyncio

import pytest
from bots import EN, JA, Scene, until

from beamchat.bot.cogs import mentions
from beamchat.bot.posting import Answer

pytestmark = pytest.mark.asyncio(loop_scope="module")


def codes(scene):
    return [request.code for request in scene.server.refused]


@pytest.mark.parametrize("form", ["<@{}>", "<@!{}>", " <@{}> <:wave:123> https://example.com"])
async def test_fault_bare_mention_gets_one_friendly_reply(scene, form):
    (reply,) = await scene.say(form.format(scene.server.bot_user.id))
    assert reply.content == EN("notice.empty")
    assert await scene.logged() == []


async def test_fault_role_mention_is_told_to_mention_the_bot_itself(scene):
    (reply,) = await scene.say(f"{scene.guild.bot_role.mention} おはよう")
    assert reply.content == EN("notice.role", mention=scene.mention)
    assert reply.pings == []


async def test_fault_reply_with_the_ping_off_gets_no_reply(scene):
    assert await scene.say("それで?", reply_to=await scene.ask(), ping=False) == []


async def test_fault_everyone_gets_no_reply(scene):
    assert await scene.say("@everyone 集合！") == []
    assert scene.prompt.mention_everyone


async def test_fault_another_bot_or_a_webhook_gets_no_reply(scene):
    assert not await scene.answers(by=scene.guild.add_member("other", bot=True))
    assert not await scene.answers(webhook=True)


async def test_fault_model_that_yields_mentions_pings_nobody(scene):
    scene.script = [f"@everyone {scene.guild.bot_role.mention}", f"@here {scene.admin.mention}"]
    reply = await scene.ask()
    assert "@everyone" in reply.content and reply.pings == []
    await scene.choose(await scene.beams(reply), "1")
    assert "@here" in reply.content and reply.pings == []


async def test_fault_longest_prompt_and_overlong_reply_give_one_reply_within_the_limit(scene):
    prompt = "猫*" * 1988
    scene.script = [f"{index}" + "犬*" * 1500 for index in range(16)]
    reply = await scene.ask(prompt)
    assert 1990 < len(reply.content) <= 2000 and reply.content.endswith("…")
    assert await scene.prompts() == [prompt]
    for _ in range(4):
        await scene.ask(prompt)
    assert len((await scene.beams(reply)).embeds[0]["description"].splitlines()) == 16
    assert len((await scene.command("review", by=scene.admin)).embeds[0]["fields"]) == 5
    assert len((await scene.command("compare", prompt=prompt[:2000])).embeds[0]["fields"]) == 2
    assert codes(scene) == []


async def test_fault_prompt_deleted_while_we_decode_is_not_answered_or_kept(scene):
    before = len(scene.server.sent)
    with scene.stalled():
        prompt = await scene.server.say(scene.member, scene.channel, f"{scene.mention} 秘密")
        await until(lambda: scene.contexts)
        await scene.server.delete(prompt)
        await until(lambda: all(each.withdrawn for each in scene.conversation._in_flight))
    await scene.quiet()
    assert scene.server.sent[before:] == [] and codes(scene) == []
    assert await scene.logged() == []


async def test_fault_prompt_deleted_while_we_post_takes_the_reply_with_it(scene, monkeypatch):
    show = Answer.show

    async def post_then_lose_the_prompt(*arguments):
        reply_id = await show(*arguments)
        await scene.server.delete(scene.server.sent[-1].reply_to)
        await until(lambda: all(each.withdrawn for each in scene.conversation._in_flight))
        return reply_id

    monkeypatch.setattr(Answer, "show", post_then_lose_the_prompt)
    assert (await scene.ask()).deleted
    assert await scene.logged() == []


async def test_fault_event_that_arrives_twice_gets_one_reply(scene):
    with scene.stalled():
        prompt = await scene.server.say(scene.member, scene.channel, f"{scene.mention} おはよう")
        await scene.server.redeliver(prompt)
    await scene.quiet()
    await scene.server.redeliver(prompt)
    await scene.quiet()
    (post,) = [request for request in scene.server.requests if request.path.endswith("/messages")]
    assert int(post.body["nonce"]) == prompt.id
    assert await scene.prompts() == ["おはよう"]


@pytest.mark.parametrize("kind", ["forum", "text", "voice"])
async def test_fault_forum_post_thread_and_voice_chat_are_answered_under_the_parents_settings(scene, kind):
    parent = scene.guild.add_channel(kind=kind)
    await scene.command("beam", by=scene.moderator, where=parent, size=2)
    place = parent if kind == "voice" else parent.add_thread()
    assert (await scene.ask(where=place)).channel is place
    (exchange,) = await scene.logged()
    assert exchange.options.size == 2


async def test_fault_no_history_permission_gets_a_plain_message(scene):
    scene.channel.overwrite(scene.server.bot_user, read_message_history=False)
    assert (await scene.ask()).reply_to is None
    assert codes(scene) == []


async def test_fault_button_whose_log_row_has_gone_says_why(scene):
    reply = await scene.ask()
    panel = await scene.beams(reply)
    await scene.delete(reply)
    assert (await scene.press(panel, "Good")).content == EN("beams.gone")
    assert (await scene.choose(panel, "1")).content == EN("beams.gone")
    assert (await scene.press(panel, "Report")).content == EN("beams.reported")


async def test_typing_that_is_refused_does_not_stop_the_reply(scene, monkeypatch):
    monkeypatch.setattr(mentions, "SECONDS_BEFORE_TYPING", 0)
    scene.server.fail_next("POST", "/typing", 403, 50013)
    with scene.stalled():
        asking = asyncio.create_task(scene.ask())
        await until(lambda: codes(scene))
    assert (await asking).reply_to is scene.prompt


async def test_engine_failure_is_an_apology_in_the_prompts_script(scene, monkeypatch, errors):
    japanese = await Scene(scene.server, locale="ja").join(scene.bot)
    monkeypatch.setattr(scene.conversation.pool, "_tasks", [])  # as if it had been shut down
    cases = [(scene, "ｵﾊﾖｳ", JA), (japanese, "hello", EN), (japanese, "123", JA), (scene, "123", EN)]
    for where, prompt, words in cases:
        assert (await where.ask(prompt)).content == words("notice.sorry")
        assert "Could not answer" in errors.pop()
    assert (await scene.command("compare", prompt="hello")).content == EN("common.failed")
    assert "not running" in errors.pop()


async def test_code_10008_our_reply_is_already_gone(scene, errors):
    reply = await scene.ask()
    panel = await scene.beams(reply)
    reply.deleted = True  # and the event was lost
    assert (await scene.choose(panel, "1")).content == EN("common.discord_refused", code=10008)
    assert "10008" in errors.pop()
    await scene.delete(scene.prompt)
    assert codes(scene) == [10008, 10008]
    assert await scene.logged() == []


async def test_code_10062_an_expired_interaction_is_logged_in_one_line(scene, errors):
    scene.server.fail_next("POST", "/callback", 404, 10062)
    waiting = asyncio.create_task(scene.server.command(scene.member, scene.channel, "help"))
    await until(lambda: codes(scene))
    await scene.quiet()
    waiting.cancel()
    assert [request.code for request in scene.server.requests] == [10062]  # nothing can answer it now
    (line,) = errors.pop().splitlines()
    assert "10062" in line


@pytest.mark.parametrize("text", ["https://example.com", " ", ""])
async def test_code_50006_an_empty_message_is_never_sent(scene, text):
    scene.script = [text]
    assert (await scene.ask()).content == "…"
    assert codes(scene) == []


async def test_code_50013_permissions_are_checked_before_sending(scene):
    thread = scene.channel.add_thread()
    scene.channel.overwrite(scene.server.bot_user, send_messages=False)
    assert not await scene.answers() and await scene.answers(where=thread)
    scene.channel.overwrite(scene.server.bot_user, send_messages_in_threads=False)
    assert await scene.answers() and not await scene.answers(where=thread)
    assert codes(scene) == []


@pytest.mark.parametrize(
    ("status", "code"),
    [
        pytest.param(403, 50013, id="50013-missing-permissions"),
        pytest.param(400, 50035, id="50035-reply-to-a-deleted-message"),
        pytest.param(400, 50083, id="50083-archived-thread"),
        pytest.param(403, 160005, id="160005-locked-thread"),
        pytest.param(400, 200000, id="200000-blocked-by-automod"),
    ],
)
async def test_code_on_a_reply_is_not_retried_and_keeps_nothing(scene, caplog, status, code):
    scene.server.fail_next("POST", "/messages$", status, code)
    assert not await scene.answers()
    assert codes(scene) == [code] and str(code) in caplog.text
    assert await scene.logged() == []
    assert await scene.answers()


async def test_code_50083_a_swap_in_an_archived_thread_says_so_and_changes_nothing(scene, errors):
    thread = scene.channel.add_thread()
    panel = await scene.beams(await scene.ask(where=thread))
    thread.edit(archived=True)
    assert (await scene.choose(panel, "1")).content == EN("common.discord_refused", code=50083)
    assert "50083" in errors.pop()
    assert [exchange.chosen for exchange in await scene.logged()] == [0]


async def test_code_160002_stale_history_permission_falls_back_to_a_plain_message(scene):
    scene.server.fail_next("POST", "/messages$", 400, 160002)
    reply = await scene.ask()
    assert reply.reply_to is None
    assert [exchange.reply_message_id for exchange in await scene.logged()] == [reply.id]


async def test_code_160005_a_locked_thread_is_not_tried(scene):
    assert not await scene.answers(where=scene.channel.add_thread(locked=True), by=scene.guild.owner)
    assert codes(scene) == []
