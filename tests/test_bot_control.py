"""`/beam`, `/admin`, `/help`, the rate limit, and the member's language."""

import re

import pytest
from bots import EN, JA, shown

from beamchat.bot.limiter import Limiter
from beamchat.bot.store import Rules

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def rules(scene):
    return await scene.store.preferences.rules(scene.guild.id)


async def test_beam_sets_the_channels_search_and_shows_the_result(scene):
    settings = shown(await scene.command("beam", by=scene.moderator, size=2, alpha=0.0, scoring="stepwise", plain=True))
    assert settings["size"] == ("2", "channel") and settings["alpha"] == ("0.0", "channel")
    assert settings["model"] == ("tiny-model0", "default")
    await scene.ask()
    await scene.ask(where=scene.guild.add_channel())
    here, elsewhere = (exchange.options for exchange in await scene.logged())
    assert (here.size, here.alpha, here.scoring, here.plain) == (2, 0, "stepwise", True)
    assert (elsewhere.size, elsewhere.alpha, elsewhere.scoring, elsewhere.plain) == (4, 0.6, "gnmt", False)


async def test_settings_are_inherited_by_thread_channel_server_and_default_and_can_be_reset(scene):
    thread, owner = scene.channel.add_thread(), scene.guild.owner
    await scene.command("beam", by=scene.admin, scope="server", size=2, alpha=1.0, coverage=0.5)
    await scene.command("beam", by=owner, size=3, alpha=1.5)
    settings = shown(await scene.command("beam", by=owner, where=thread, size=5))
    expected = [("5", "this thread"), ("1.5", "channel"), ("0.5", "server"), ("gnmt", "default")]
    assert [settings[name] for name in ("size", "alpha", "coverage", "scoring")] == expected
    assert shown(await scene.command("beam", by=owner, where=thread, reset="size"))["size"] == ("3", "channel")
    settings = shown(await scene.command("beam", by=owner, reset="all"))
    assert [settings["size"], settings["alpha"]] == [("2", "server"), ("1.0", "server")]
    other = scene.server.add_guild()
    assert shown(await scene.command("beam", by=other.owner, where=other.general))["size"] == ("4", "default")


async def test_a_nearer_length_outranks_an_inherited_one_that_conflicts(scene):
    await scene.command("beam", by=scene.admin, scope="server", min_length=10)
    settings = shown(await scene.command("beam", by=scene.moderator, max_length=5))
    assert settings["max_length"] == ("5", "channel") and settings["min_length"][1] == "default"
    assert await scene.answers() and len(await scene.logged()) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 17}, "`size` must be a whole number from 1 to 16."),
        ({"size": 0}, "`size` must be a whole number from 1 to 16."),
        ({"size": 2, "alpha": 2.5}, "`alpha` must be a number from 0 to 2."),
        ({"min_length": 9, "max_length": 3}, EN("beam.lengths")),
        ({"model": "../elsewhere"}, "`model` must be one of: tiny-model0."),
    ],
)
async def test_a_value_out_of_range_gets_the_range_and_changes_nothing(scene, options, message):
    assert (await scene.command("beam", by=scene.moderator, **options)).content == message
    assert {source for _, source in shown(await scene.command("beam")).values()} == {"default"}


async def test_a_model_is_offered_and_chosen_by_its_label_and_never_its_path(scene, tiny_model):
    choices = await scene.server.autocomplete(scene.member, scene.channel, "beam", model="TINY")
    assert choices == [{"name": tiny_model.name, "value": tiny_model.name}]
    answer = await scene.command("beam", by=scene.moderator, model=tiny_model.name)
    assert shown(answer)["model"] == (tiny_model.name, "channel")
    others = [await scene.beams(await scene.ask()), await scene.command("review", by=scene.admin)]
    assert all(tiny_model.name in each.text and tiny_model.parent.name not in each.text for each in [answer, *others])


async def test_beam_refuses_a_change_without_the_right(scene):
    await scene.command("beam", by=scene.moderator, size=2)
    for change in ({"size": 8}, {"reset": "all"}):
        assert (await scene.command("beam", **change)).content == EN("common.needs_manage_channels")
        refusal = await scene.command("beam", by=scene.moderator, scope="server", **change)
        assert refusal.content == EN("common.needs_manage_guild")
    elsewhere = scene.guild.add_channel()
    elsewhere.overwrite(scene.moderator, manage_channels=False)
    refusal = await scene.command("beam", by=scene.moderator, where=elsewhere, size=8)
    assert refusal.content == EN("common.needs_manage_channels")
    assert shown(await scene.command("beam"))["size"] == ("2", "channel")


async def test_admin_refuses_a_member_without_manage_server(scene):
    for options in ({}, {"paused": True}):
        assert (await scene.command("admin", by=scene.moderator, **options)).content == EN("common.needs_manage_guild")
    assert await rules(scene) == Rules()


async def test_admins_pause_the_bot_in_their_server_alone(scene):
    other = scene.server.add_guild()
    assert "paused" in (await scene.command("admin", by=scene.admin, paused=True)).text
    assert not await scene.answers() and await scene.answers(by=other.owner, where=other.general)
    await scene.command("admin", by=scene.admin, paused=False)
    assert await scene.answers()


async def test_admins_confine_the_bot_to_channels_with_their_threads(scene):
    lounge, garden = scene.guild.add_channel(), scene.guild.add_channel(kind="forum")
    await scene.command("admin", by=scene.admin, allow=lounge)
    summary = await scene.command("admin", by=scene.admin, allow=garden)
    assert lounge.mention in summary.text and garden.mention in summary.text
    places = (scene.channel, lounge, garden.add_thread())
    assert [await scene.answers(where=place) for place in places] == [False, True, True]
    await scene.command("admin", by=scene.admin, disallow=garden)
    assert (await scene.command("admin", by=scene.admin, disallow=lounge)).content == EN("admin.last_channel")
    refusal = await scene.command("admin", by=scene.admin, disallow=garden)
    assert refusal.content == EN("admin.not_listed", channel=garden.mention)
    assert [await scene.answers(where=place) for place in places] == [False, True, False]
    await scene.command("admin", by=scene.admin, everywhere=True)
    assert await scene.answers()


async def test_admins_ignore_a_member(scene):
    assert scene.member.mention in (await scene.command("admin", by=scene.admin, ignore=scene.member)).text
    assert not await scene.answers() and await scene.answers(by=scene.moderator)
    await scene.command("admin", by=scene.admin, unignore=scene.member)
    assert await scene.answers()


async def test_admin_refuses_what_the_bot_cannot_do(scene):
    scene.channel.overwrite(scene.server.bot_user, send_messages=False)
    cases = [
        ({"answer_all": True}, EN("admin.needs_intent")),
        ({"reports": scene.channel}, EN("admin.cannot_post", channel=scene.channel.mention)),
        ({"keep_days": 91}, "`keep_days` must be a whole number from 1 to 90."),
    ]
    for options, message in cases:
        assert (await scene.command("admin", by=scene.admin, **options)).content == message
    assert await rules(scene) == Rules()


async def test_a_member_at_the_rate_limit_is_told_once_and_answered_a_minute_later(scene, monkeypatch):
    now = 0
    monkeypatch.setattr(scene.service, "limiter", Limiter(2, clock=lambda: now))
    assert await scene.answers() and await scene.answers()
    assert (await scene.ask("おはよう")).content == JA("common.too_fast")
    now = 59
    assert not await scene.answers() and await scene.answers(by=scene.admin)
    now = 60
    assert await scene.answers()
    assert len(await scene.logged()) == 3


async def test_direct_messages_are_off_by_default(scene):
    direct = scene.server.dm(scene.member)
    assert not await scene.answers(where=direct)
    for name, options in (("beam", {}), ("admin", {}), ("review", {}), ("compare", {"prompt": "やあ"})):
        assert (await scene.command(name, where=direct, **options)).content == EN("common.servers_only")
    offered = {command["name"] for command in scene.server.commands if 1 in (command["contexts"] or [])}
    assert offered == {"help", "privacy"}


@pytest.mark.parametrize("locale", ["en-GB", "ja"])
async def test_help_names_every_command_on_one_screen(scene, locale):
    text = (await scene.command("help", locale=locale)).text
    slash_commands = {command["name"] for command in scene.server.commands if command["type"] == 1}
    assert set(re.findall(r"`/([\w-]+)", text)) == slash_commands - {"help"}
    assert (JA if locale == "ja" else EN)("beams.name") in text and len(text.splitlines()) <= 20


async def test_every_command_and_option_is_described_in_japanese(scene):
    assert len(scene.server.commands) == 8
    for command in scene.server.commands:
        assert not command["name_localizations"]["ja"].isascii()
        for described in [command, *command.get("options", [])] if command["type"] == 1 else []:
            assert not described["description_localizations"]["ja"].isascii()


@pytest.mark.parametrize(("locale", "words"), [("ja", JA), ("fr", EN)])
async def test_answers_follow_the_members_language(scene, locale, words):
    owner = scene.guild.owner
    for name in ("beam", "admin", "review", "privacy"):
        assert (await scene.command(name, by=owner, locale=locale)).embeds[0]["title"] == words(f"{name}.title")
    assert (await scene.command("admin", locale=locale)).content == words("common.needs_manage_guild")
    assert words("compare.greedy") in (await scene.command("compare", prompt="やあ", locale=locale)).text
    panel = await scene.beams(await scene.ask(), locale=locale)
    assert (await scene.press(panel, words("beams.good"), locale=locale)).content == words("beams.rated")


async def test_the_report_channel_stays_until_it_is_unset(scene):
    for options, channel_id in (
        ({"reports": scene.channel}, scene.channel.id),
        ({"keep_days": 30}, scene.channel.id),
        ({"no_reports": True}, None),
    ):
        await scene.command("admin", by=scene.admin, **options)
        assert (await scene.store.preferences.rules(scene.guild.id)).report_channel == channel_id


async def test_deleting_the_only_allowed_channel_pauses_the_bot_and_clears_its_rules(scene):
    lounge = scene.guild.add_channel()
    await scene.command("admin", by=scene.admin, allow=lounge, reports=lounge)
    await scene.delete(lounge)
    assert (await scene.store.preferences.rules(scene.guild.id)).model_dump(exclude_defaults=True) == {"paused": True}
