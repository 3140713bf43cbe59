"""Corrections and banned phrases: making them, what they do, and undoing them."""

import pytest
from bots import EN, Scene
from discord import Permissions
from pages import plaintext

from beamchat.bot import moderation
from beamchat.bot.conversation import Prompt
from beamchat.bot.store.search import NEWEST
from beamchat.bot.text import literal
from beamchat.engine.bans import Bans
from beamchat.engine.messages import MAX_BANS

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture(scope="module")
def bot_settings():
    return {"direct_messages": True}


async def correct(scene, reply):
    return (await scene.submit(await scene.form("Correct"), reply)).content


async def ban(scene, phrase):
    return (await scene.submit(await scene.form("Ban phrase"), phrase)).content


async def listing(scene, kind):
    return await scene.command("review", by=scene.admin, show=kind)


async def stored(scene, kind):
    return [remedy.text for remedy in await scene.store.remedies.newest(kind, scene.guild.id, NEWEST, 1000)]


def choices(page):
    return [option["value"] for option in page.components[0]["components"][0]["options"]]


async def test_a_correction_answers_that_prompt_in_that_server_only(scene):
    await scene.ask("Hello 猫")
    assert await correct(scene, "first") == await correct(scene, " にゃあ ") == EN("review.correct_done")
    for prompt in ("Hello 猫", "ＨＥＬＬＯ　**猫**！"):
        assert (await scene.ask(prompt, by=scene.moderator, where=scene.guild.add_channel())).content == "にゃあ"
    assert len(scene.contexts) == 1 and await stored(scene, "corrections") == ["にゃあ"]
    other = Scene(scene.server)
    others = [
        await scene.ask("Hello 犬"),
        await scene.ask("Hello 猫", by=other.member, where=other.channel),
        await scene.ask("Hello 猫", where=scene.server.dm(scene.member)),
    ]
    assert "にゃあ" not in [reply.content for reply in others]


async def test_a_correction_tells_one_dotted_name_from_another(scene):
    await scene.ask("socket.ioって何？")
    await correct(scene, "通信のライブラリだよ")
    assert (await scene.ask("socket.ioって何？")).content == "通信のライブラリだよ"
    assert (await scene.ask("example.comって何？")).content != "通信のライブラリだよ"


async def test_a_corrected_reply_is_logged_and_can_be_reviewed_and_rated(scene):
    await scene.ask()
    await correct(scene, "一行目\n二行目")
    reply = await scene.ask()
    assert reply.content == "一行目\n二行目" and "correction" in (await scene.beams(reply)).text
    assert "👍 1" in (await scene.press(await scene.opened(), "Good", by=scene.admin)).text
    field = (await scene.form("Correct")).modal["components"][0]["component"]
    assert (field["value"], field["style"]) == (reply.content, 2)  # only a paragraph takes line breaks


async def test_a_correction_outlives_its_prompts_text(scene):
    await scene.ask("合言葉は山")
    await correct(scene, "川")
    await scene.delete(scene.prompt)
    assert "合言葉".encode() not in plaintext(scene.service.config)
    assert (await scene.ask("合言葉は山")).content == "川"


@pytest.mark.parametrize("text", ["@everyone @here <@{id}>", "*" * moderation.LONGEST_CORRECTION])
async def test_a_correction_is_shown_whole_and_pings_nobody(scene, text):
    scene.guild.set_permissions(scene.server.bot_user, Permissions(mention_everyone=True))
    text = text.format(id=scene.moderator.id)
    await scene.ask()
    await correct(scene, text)
    reply = await scene.ask()
    assert reply.content.replace("\\", "") == text and reply.pings == []


async def test_a_correction_yields_to_a_ban_for_as_long_as_that_stands(scene):
    await scene.ask()
    await correct(scene, "Darn it")
    assert await ban(scene, "ＤＡＲＮ") == EN("review.ban_done")
    assert (await scene.ask()).content != "Darn it"
    assert await correct(scene, "darn!") == EN("review.holds_ban")
    page = await listing(scene, "bans")
    await scene.choose(page, *choices(page), by=scene.admin)
    assert (await scene.ask()).content == "Darn it"


async def test_blank_or_overlong_text_is_refused(scene):
    await scene.ask()
    assert await correct(scene, " \n") == EN("review.length", most=1000)
    assert await ban(scene, "\u3000") == await ban(scene, "㍿" * 100) == EN("review.length", most=100)
    assert await stored(scene, "corrections") == await stored(scene, "bans") == []


async def test_a_ban_reaches_replies_swaps_and_compare_and_no_other_server(scene):
    reply = await scene.ask()
    (first,) = await scene.logged()
    beams, usual = await scene.beams(reply), await scene.conversation.compare(Prompt(first.place, 1, "おはよう"))
    phrases = [text[:100] for text in (*(each.text for each in usual), first.candidates[1].text)]
    for phrase in phrases:
        await ban(scene, phrase)
    assert (await scene.choose(beams, "1")).content == EN("review.holds_ban") and reply.edits == []
    await scene.ask(by=scene.moderator)
    (second,) = await scene.logged(scene.moderator)
    assert not any(Bans(phrases).found_in(candidate.text) for candidate in second.candidates)
    compared = (await scene.command("compare", prompt="おはよう")).embeds[0]["fields"]
    assert not any(Bans(phrases).found_in(field["value"].split("\n-#")[0].replace("\\", "")) for field in compared)
    other = Scene(scene.server)
    assert (await scene.ask(by=other.member, where=other.channel)).content == literal(first.reply)


async def test_cutting_a_link_out_does_not_make_a_banned_phrase(scene):
    await scene.ask()
    await ban(scene, "go away")
    scene.script = ["go www.example.com away"]
    assert (await scene.ask()).content == "…"


async def test_the_most_bans_still_leave_a_reply(scene):
    await scene.ask()
    for number in range(MAX_BANS):
        await moderation.ban(scene.store, scene.guild.id, f"{number:x>100}")
    assert await ban(scene, "one more") == EN("review.too_many_bans", most=MAX_BANS)
    assert await ban(scene, f"{0:x>100}") == EN("review.ban_done")
    await scene.ask()
    assert len(await scene.logged()) == 2


@pytest.mark.parametrize("kind", ["corrections", "bans"])
async def test_listing_pages_and_undoes(scene, kind):
    assert EN("review.empty") in (await listing(scene, kind)).text
    remedies, other = scene.store.remedies, scene.server.add_guild()
    texts = [f"{number:*<{1000 if kind == 'corrections' else 100}}" for number in range(21)]
    for guild, text in [(other, "elsewhere"), *((scene.guild, text) for text in texts)]:
        await (remedies.ban(guild.id, text, MAX_BANS) if kind == "bans" else remedies.correct(guild.id, text, text))
    page = await listing(scene, kind)
    assert len(choices(page)) == 20
    older = await scene.press(page, "Older", by=scene.admin)
    (oldest,) = choices(older)
    assert choices(await scene.choose(older, oldest, by=scene.admin)) == choices(page)
    assert await stored(scene, kind) == texts[:0:-1]


@pytest.mark.parametrize("kind", ["corrections", "bans"])
async def test_listing_and_undoing_need_manage_server(scene, kind):
    for text in "abcdefghijklmnopqrstu":
        await scene.store.remedies.ban(scene.guild.id, text, MAX_BANS)
        await scene.store.remedies.correct(scene.guild.id, text, text)
    page = await listing(scene, kind)
    scene.guild.set_permissions(scene.admin, Permissions.none())
    answers = [
        await listing(scene, kind),
        await scene.press(page, "Older", by=scene.admin),
        await scene.choose(page, choices(page)[0], by=scene.admin),
    ]
    assert {answer.text for answer in answers} == {EN("common.needs_manage_guild")}
    assert len(await stored(scene, kind)) == 21


async def test_leaving_a_server_deletes_both(scene):
    await scene.ask()
    await correct(scene, "消える訂正")
    await ban(scene, "消える禁句")
    await scene.store.remedies.ban(1, "kept", MAX_BANS)
    await scene.server.remove_bot(scene.guild)
    await scene.quiet()
    assert await stored(scene, "corrections") == await stored(scene, "bans") == []
    assert "消える".encode() not in plaintext(scene.service.config)
    assert await scene.store.remedies.banned(1) == ["kept"]


async def test_prompts_with_no_plain_text_do_not_share_a_correction(scene):
    await scene.store.remedies.correct(scene.guild.id, "<:cat:1>", "にゃあ")
    assert await scene.store.remedies.correction(scene.guild.id, "<:dog:2>") is None
