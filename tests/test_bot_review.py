"""`/review`: who sees which exchanges, filters, and paging."""

import re

import pytest
from bots import DAY, EN, exchange_in
from discord import Permissions

from beamchat.bot.store import Place

pytestmark = pytest.mark.asyncio(loop_scope="module")


def prompts(page):
    return re.findall(r"^> (.*)$", page.text, re.MULTILINE)


def ways(page):
    return [button["label"] for button in page.components[0]["components"] if not button["disabled"]]


async def fill(scene, texts):
    for text in texts:
        await scene.store.log.add(exchange_in(Place(scene.guild.id, scene.channel.id), scene.member.id, text))


async def review(scene, **filters):
    return await scene.command("review", by=scene.admin, **filters)


async def test_an_empty_log_says_so(scene):
    page = await review(scene)
    assert EN("review.none") in page.text and ways(page) == []


async def test_it_pages_both_ways(scene):
    await fill(scene, "abcdefghijkl")
    page = await review(scene)
    seen = [("".join(prompts(page)), ways(page))]
    for label in ("Older", "Older", "Newer", "Newer"):
        page = await scene.press(page, label, by=scene.admin)
        seen.append(("".join(prompts(page)), ways(page)))
    first, second, third = ("lkjih", ["Older"]), ("gfedc", ["Newer", "Older"]), ("ba", ["Newer"])
    assert seen == [first, second, third, second, first]


async def test_a_page_that_deletions_emptied_leads_back(scene):
    await fill(scene, "abcdef")
    page = await review(scene)
    await scene.conversation.forget("prompt_message_id", [(await scene.logged())[0].prompt_message_id])
    page = await scene.press(page, "Older", by=scene.admin)
    assert prompts(page) == [] and ways(page) == ["Newer"]
    assert prompts(await scene.press(page, "Newer", by=scene.admin)) == list("fedcb")


async def test_the_command_and_its_buttons_refuse_a_member_without_manage_server(scene):
    await fill(scene, "abcdefghijkl")
    page = await scene.press(await review(scene), "Older", by=scene.admin)
    scene.guild.set_permissions(scene.admin, Permissions.none())
    refusals = [await scene.press(page, label, by=scene.admin) for label in ("Older", "Newer")]
    refusals.append(await scene.command("review", by=scene.moderator))
    assert {refusal.text for refusal in refusals} == {EN("common.needs_manage_guild")}


@pytest.mark.parametrize(
    ("kind", "lacks"), [("text", "view_channel"), ("text", "read_message_history"), ("voice", "connect")]
)
async def test_a_channel_that_the_admin_cannot_read_is_left_out_with_its_threads(scene, kind, lacks):
    closed = scene.guild.add_channel(kind=kind)
    await scene.ask("open")
    await scene.ask("closed", where=closed)
    if kind == "text":
        await scene.ask("thread", where=closed.add_thread(members=[scene.admin]))
    assert "closed" in prompts(await review(scene))
    closed.overwrite(scene.admin, **{lacks: False})
    assert prompts(await review(scene)) == ["open"]


@pytest.mark.parametrize("archived", [False, True])
async def test_a_private_thread_needs_membership_or_manage_threads(scene, archived):
    await scene.ask("public", where=scene.channel.add_thread())
    for name, members, times in (("joined", [scene.admin], 1), ("secret", [], 6)):
        thread = scene.channel.add_thread(private=True, members=members)
        for _ in range(times):
            await scene.ask(name, where=thread)
        thread.edit(archived=archived)
    page = await review(scene)
    assert prompts(page) == ["joined", "public"] and ways(page) == []
    scene.guild.set_permissions(scene.admin, Permissions(manage_guild=True, manage_threads=True))
    assert prompts(await review(scene)) == ["secret"] * 5


async def test_a_private_thread_that_the_bot_has_left_stays_closed(scene):
    thread = scene.channel.add_thread(private=True)
    await scene.ask("secret", where=thread)
    thread.remove_member(scene.server.bot_user)
    assert prompts(await review(scene)) == []


async def test_another_servers_exchanges_are_never_shown(scene):
    other = scene.server.add_guild()
    other.add_member(scene.admin, Permissions(administrator=True))
    await scene.ask("there", by=scene.admin, where=other.general)
    await scene.ask("here")
    assert prompts(await review(scene)) == ["here"]


async def test_each_filter(scene):
    guild, log, day = scene.guild, scene.store.log, 20_000 * DAY  # 2024-10-04
    here, other = Place(guild.id, scene.channel.id), guild.add_channel()
    thread = other.add_thread()
    for exchange in (
        exchange_in(here, scene.member.id, "a", ["猫です"], created_at=day - 1),
        exchange_in(Place(guild.id, other.id), scene.member.id, "b", created_at=day),
        exchange_in(Place(guild.id, thread.id, other.id), scene.member.id, "c", created_at=day + DAY - 1),
        exchange_in(here, scene.moderator.id, "d", created_at=day + DAY),
    ):
        await log.add(exchange)
    a, b, c = await scene.logged()
    await log.rate(a, 1, 1)
    await log.rate(b, 1, -1)
    await scene.store.reports.add(c.place, c.reply_message_id, 1)
    for filters, expected in (
        ({"channel": other}, "cb"),
        ({"channel": thread}, "c"),
        ({"member": scene.moderator}, "d"),
        ({"text": "猫"}, "a"),
        ({"since": "2024-10-04"}, "dcb"),
        ({"until": "2024-10-04"}, "cba"),
        ({"rating": "good"}, "a"),
        ({"rating": "bad"}, "b"),
        ({"reported": True}, "c"),
        ({"channel": other, "rating": "good"}, ""),
    ):
        assert "".join(prompts(await review(scene, **filters))) == expected, filters


@pytest.mark.parametrize("text", ["猫", "x rating:bad text:y", '"*` \\', "長" * 100])
async def test_filters_are_kept_across_pages(scene, text):
    await fill(scene, [f"{number}{words}" for number in range(7) for words in (text, "other", text)])
    for exchange in (await scene.logged())[::3]:
        await scene.store.log.rate(exchange, 1, 1)
        await scene.store.reports.add(exchange.place, exchange.reply_message_id, 1)
    filters = {"channel": scene.channel, "member": scene.member, "since": "2020-01-01", "until": "9999-12-31"}
    first = await review(scene, **filters, rating="good", reported=True, text=text)
    second = await scene.press(first, "Older", by=scene.admin)
    assert [prompt[0] for prompt in prompts(first) + prompts(second)] == list("6543210")
    assert second.embeds[0]["footer"] == first.embeds[0]["footer"]
    assert (await scene.press(second, "Newer", by=scene.admin)).embeds == first.embeds


@pytest.mark.parametrize(
    ("name", "typed", "kind"),
    [
        ("since", "yesterday", "date"),
        ("until", "2027-02-30", "date"),
        ("since", "0", "date"),
        ("text", "x" * 101, "text"),
    ],
)
async def test_a_bad_filter_says_what_it_takes(scene, name, typed, kind):
    assert (await review(scene, **{name: typed})).content == EN(f"filter.bad_{kind}", name=name, most=100)


async def test_a_filter_does_not_open_a_closed_channel(scene):
    closed = scene.guild.add_channel()
    await scene.ask("secret", where=closed)
    closed.overwrite(scene.admin, view_channel=False)
    assert prompts(await review(scene, channel=closed)) == prompts(await review(scene, text="secret")) == []
