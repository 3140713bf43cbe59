"""What an owner can turn on: direct messages, and the message content intent."""

import json

import pytest
from bots import EN

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture(scope="module")
def bot_settings():
    return {"direct_messages": True, "message_content": True}


async def test_a_direct_message_is_answered_and_never_appears_in_a_server(scene):
    direct = scene.server.dm(scene.admin)
    (reply,) = await scene.say("内緒の話", by=scene.admin, where=direct)
    assert reply.channel is direct and (await scene.beams(reply, by=scene.admin)).embeds
    await scene.ask("表の話", by=scene.admin)
    assert scene.contexts[-1] == ["表の話"]
    review = await scene.command("review", by=scene.admin)
    assert "表の話" in review.text and "内緒の話" not in review.text
    export = await scene.press(await scene.command("privacy", by=scene.admin), "Export my data", by=scene.admin)
    assert [exchange["prompt"] for exchange in json.loads(export.files["beamchat.json"])["exchanges"]] == ["表の話"]


async def test_reset_compare_and_deletion_work_in_direct_messages(scene):
    direct = scene.server.dm(scene.member)
    await scene.say("一", where=direct)
    assert (await scene.command("reset", where=direct)).content == EN("reset.done")
    (reply,) = await scene.say("二", where=direct)
    assert scene.contexts[-1] == ["二"]
    assert (await scene.command("compare", where=direct, prompt="やあ")).embeds
    await scene.delete(scene.prompt)
    assert reply.deleted and await scene.prompts() == ["一"]


async def test_an_admin_has_it_answer_every_message_in_one_channel(scene):
    assert await scene.say("おはよう") == []
    assert scene.channel.mention in (await scene.command("admin", by=scene.admin, answer_all=True)).text
    assert len(await scene.say("おはよう")) == 1
    assert await scene.say("おはよう", where=scene.guild.add_channel()) == []
    assert await scene.say("https://example.com <:wave:123>") == []
    await scene.command("admin", by=scene.admin, answer_all=False)
    assert await scene.say("おはよう") == []


async def test_with_the_intent_a_role_mention_and_a_reply_with_the_ping_off_are_answered(scene):
    (reply,) = await scene.say(f"{scene.guild.bot_role.mention} 一")
    assert await scene.say("ひとりごと", reply_to=scene.prompt, ping=False) == []
    await scene.say("二", reply_to=reply, ping=False)
    assert await scene.prompts() == ["一", "二"]
