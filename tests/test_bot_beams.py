"""Visible beams: the "Show beams" menu with its controls, and `/compare`."""

import re

import pytest
from bots import EN, JA, Scene

from beamchat.bot.limiter import Limiter
from beamchat.bot.text import literal

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def tally(scene):
    (exchange,) = await scene.logged()
    return await scene.store.log.tally(exchange)


async def reports(scene):
    return [report for report in await scene.store.reports.newest(100) if report.place.guild_id == scene.guild.id]


async def test_the_menu_lists_the_candidates_with_their_scores(scene):
    panel = await scene.beams(await scene.ask(), by=scene.admin)
    (exchange,) = await scene.logged()
    lines = panel.embeds[0]["description"].splitlines()
    for line, candidate in zip(lines, exchange.candidates, strict=True):
        assert f"{candidate.score:.2f}" in line and literal(candidate.text)[:200] in line
    assert [line.endswith("◀") for line in lines] == [True] + [False] * (len(lines) - 1)


async def test_the_menu_refuses_a_message_that_is_not_ours(scene):
    await scene.ask()
    assert (await scene.beams(scene.prompt)).content == EN("beams.not_ours")


async def test_a_reply_that_is_not_in_the_log_can_still_be_reported(scene):
    panel = await scene.beams(await scene.ask(""))
    assert panel.content == EN("beams.gone")
    assert (await scene.press(panel, "Report")).content == EN("beams.reported")


async def test_the_asker_swaps_the_reply_and_the_conversation_follows(scene):
    scene.script = ["はい", "うん"]
    reply = await scene.ask("一")
    panel = await scene.beams(reply)
    await scene.press(panel, "Good")
    swapped = await scene.choose(panel, "うん")
    assert reply.content == "うん" and "うん ◀" in swapped.text
    assert await tally(scene) == (0, 0)  # the rating was for the other text
    await scene.ask("二")
    assert scene.contexts[-1] == ["一", "うん", "二"]


async def test_swap_refuses_anyone_but_the_asker(scene):
    reply = await scene.ask()
    assert EN("beams.swap") not in (await scene.beams(reply, by=scene.guild.owner)).text
    refusal = await scene.choose(await scene.beams(reply), "1", by=scene.guild.owner)
    assert refusal.content == EN("beams.asker_only") and reply.edits == []


async def test_anyone_rates_once_and_can_change_their_mind(scene):
    reply = await scene.ask()
    for person, label in (
        (scene.member, "Good"),
        (scene.member, "Bad"),
        (scene.admin, "Bad"),
        (scene.moderator, "Good"),
    ):
        assert (await scene.press(await scene.beams(reply, by=person), label, by=person)).content == EN("beams.rated")
    assert await tally(scene) == (1, 2)
    assert "👍 1 👎 2" in (await scene.command("review", by=scene.admin)).text


async def test_rate_swap_and_compare_refuse_an_ignored_member_who_can_still_report(scene):
    reply = await scene.ask()
    panel = await scene.beams(reply)
    await scene.command("admin", by=scene.admin, ignore=scene.member)
    refusals = [await scene.press(panel, label) for label in ("Good", "Bad")]
    refusals += [await scene.choose(panel, "1"), await scene.command("compare", prompt="やあ")]
    assert {refusal.content for refusal in refusals} == {EN("common.not_served")}
    assert await tally(scene) == (0, 0) and reply.edits == []
    assert (await scene.press(panel, "Report")).content == EN("beams.reported")


async def test_a_report_reaches_the_admins_as_a_link_and_outlives_the_text(scene):
    japanese = await Scene(scene.server, locale="ja").join(scene.bot)
    desk = japanese.guild.add_channel()
    await japanese.command("admin", by=japanese.admin, reports=desk)
    japanese.script = ["ひどい返事"]
    reply = await japanese.ask()
    await japanese.press(await japanese.beams(reply), "Report")
    link = f"https://discord.com/channels/{japanese.guild.id}/{japanese.channel.id}/{reply.id}"
    notice = scene.server.sent[-1]
    assert (notice.channel, notice.text) == (desk, JA("beams.report_notice", link=link))
    assert [report.reply for report in await reports(japanese)] == ["ひどい返事"]
    await japanese.delete(japanese.prompt)
    assert [(report.reply_message_id, report.reply) for report in await reports(japanese)] == [(reply.id, None)]


async def test_report_refuses_a_second_from_the_same_member(scene):
    panel = await scene.beams(await scene.ask())
    await scene.press(panel, "Report")
    assert (await scene.press(panel, "Report")).content == EN("beams.already_reported")
    assert len(await reports(scene)) == 1


@pytest.mark.parametrize("loss", ["deleted", "closed", "refused"])
async def test_a_report_reaches_the_owner_when_the_admins_channel_is_lost(scene, loss):
    desk = scene.guild.add_channel()
    await scene.command("admin", by=scene.admin, reports=desk)
    panel = await scene.beams(await scene.ask())
    if loss == "deleted":
        await scene.delete(desk)
    elif loss == "closed":
        desk.overwrite(scene.server.bot_user, send_messages=False)
    else:
        scene.server.fail_next("POST", f"/channels/{desk.id}/messages", 403, 50013)
    assert (await scene.press(panel, "Report")).content == EN("beams.reported")
    assert len(await reports(scene)) == 1 and len(scene.server.refused) == (loss == "refused")


async def test_compare_shows_greedy_and_beam_with_scores_and_times_and_logs_nothing(scene):
    await scene.command("beam", by=scene.moderator, size=6)
    fields = (await scene.command("compare", prompt="おはよう")).embeds[0]["fields"]
    assert [(field["name"], field["inline"]) for field in fields] == [("Greedy", True), ("Beam, size 6", True)]
    for field, size in zip(fields, (1, 6), strict=True):
        best = (await scene.conversation.pool.reply("おはよう", size=size)).candidates[0]
        assert re.fullmatch(
            re.escape(f"{literal(best.text)}\n-# score {best.score:.2f} · ") + r"\d+ ms", field["value"]
        )
    assert await scene.logged() == []


async def test_compare_refuses_a_prompt_with_nothing_to_say(scene):
    assert (await scene.command("compare", prompt=scene.mention)).content == EN("compare.empty")


async def test_compare_is_rate_limited_for_each_member(scene, monkeypatch):
    monkeypatch.setattr(scene.service, "limiter", Limiter(1, clock=lambda: 0))
    assert (await scene.command("compare", prompt="やあ")).embeds
    assert (await scene.command("compare", prompt="やあ")).content == EN("common.too_fast")
    assert (await scene.command("compare", prompt="やあ", by=scene.admin)).embeds


async def test_a_reported_reply_cannot_be_swapped_away(scene):
    scene.script = ["はい", "うん"]
    reply = await scene.ask()
    await scene.press(await scene.beams(reply, by=scene.admin), "Report", by=scene.admin)
    refusal = await scene.choose(await scene.beams(reply), "うん")
    assert (refusal.content, reply.content) == (EN("beams.frozen"), "はい")
