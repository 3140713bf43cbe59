"""One exchange under `/review`: opening, marking and deleting it, and who may."""

import pytest
from bots import EN, JA, exchange_in
from discord import Permissions

from beamchat.bot.service import Beamchat
from beamchat.bot.store import Place
from beamchat.bot.text import literal
from beamchat.engine import Candidate, Options

pytestmark = pytest.mark.asyncio(loop_scope="module")

BUTTONS = ("Good", "Bad", "Correct", "Ban phrase", "Delete")


async def test_opening_shows_the_prompt_and_every_candidate_and_leaves_the_page(scene):
    await scene.ask("*おはよう*")
    (exchange,) = await scene.logged()
    page = await scene.command("review", by=scene.admin)
    opened = await scene.choose(page, str(exchange.id), by=scene.admin)
    assert literal("*おはよう*") in opened.text and exchange.place.link(exchange.reply_message_id) in opened.text
    assert all(literal(candidate.text, 110) in opened.text for candidate in exchange.candidates)
    assert page.message.embeds == page.embeds


async def test_a_second_mark_replaces_the_first(scene):
    await scene.ask()
    good = await scene.press(await scene.opened(), "Good", by=scene.admin)
    assert "👍 1 👎 0" in good.text
    assert "👍 0 👎 1" in (await scene.press(good, "Bad", by=scene.admin)).text


async def test_delete_takes_that_exchange_from_the_log_and_leaves_its_messages(scene):
    await scene.ask("kept")
    reply = await scene.ask("doomed")
    deleted = await scene.press(await scene.opened(), "Delete", by=scene.admin)
    assert deleted.text == EN("review.deleted")
    assert await scene.prompts() == ["kept"] and not reply.deleted


@pytest.mark.parametrize("loss", ["manage_guild", "view_channel", "read_message_history", "thread", "exchange"])
async def test_every_control_checks_again(scene, loss):
    channel = scene.guild.add_channel()
    thread = channel.add_thread(private=True, members=[scene.admin])
    await scene.ask(where=thread)
    (exchange,) = await scene.logged()
    page, opened = await scene.command("review", by=scene.admin), await scene.opened()
    forms = [await scene.form(label, opened) for label in ("Correct", "Ban phrase")]
    if loss == "manage_guild":
        scene.guild.set_permissions(scene.admin, Permissions.none())
    elif loss == "thread":
        thread.remove_member(scene.admin)
    elif loss == "exchange":
        await scene.delete(scene.prompt)
    else:
        channel.overwrite(scene.admin, **{loss: False})

    answers = [await scene.choose(page, str(exchange.id), by=scene.admin)]
    answers += [await scene.press(opened, label, by=scene.admin) for label in BUTTONS]
    answers += [await scene.submit(form, "text") for form in forms]
    refusal = EN("common.needs_manage_guild" if loss == "manage_guild" else "review.gone")
    assert [answer.text for answer in answers] == [refusal] * 8
    assert await scene.logged() == ([] if loss == "exchange" else [exchange])
    assert await scene.store.log.tally(exchange) == (0, 0)
    assert await scene.store.remedies.banned(scene.guild.id) == []
    assert await scene.store.remedies.correction(scene.guild.id, exchange.prompt) is None


async def test_a_form_asked_for_while_the_bot_starts_says_to_press_again(scene, monkeypatch):
    await scene.ask()
    opened = await scene.opened()
    monkeypatch.setattr(Beamchat, "is_starting", True)
    assert (await scene.press(opened, "Correct", by=scene.admin)).content == EN("review.press_again")


@pytest.mark.parametrize(("say", "locale"), [(EN, "en-US"), (JA, "ja")])
async def test_the_longest_texts_fit(scene, say, locale):
    candidates = tuple(Candidate(f"{index}" + "*" * 1500, -12345.678) for index in range(16))
    fields = {"candidates": candidates, "options": Options(size=16, model="_" * 255), "latency_ms": 1e6}
    for _ in range(5):
        place = Place(scene.guild.id, scene.channel.id)
        await scene.store.log.add(exchange_in(place, scene.member.id, "*" * 4000, **fields))
    for exchange in await scene.logged():
        await scene.store.log.rate(exchange, 1, 1)
    page = await scene.command("review", by=scene.admin, text="*" * 100, locale=locale)
    opened = await scene.server.choose(scene.admin, page, str(exchange.id), locale=locale)
    assert len(page.embeds[0]["fields"]) == 5 and opened.text.count("-12345.68") == 16
    for action in ("correct", "ban"):
        assert (await scene.server.press(scene.admin, opened, say(f"review.{action}"), locale=locale)).modal
