"""The loopback Discord, driven by a tiny real bot."""

import asyncio
import io
import sys
from pathlib import Path

import discord
import pytest
from bots import PATIENCE, loopback
from discord import app_commands, ui
from discord.http import Route
from loopback import schema


class Note(ui.Modal, title="Note"):
    old_style = ui.TextInput(label="Title", default="untitled")
    new_style = ui.Label(text="Body", component=ui.TextInput())

    async def on_submit(self, interaction):
        await interaction.response.edit_message(content=f"{self.old_style}: {self.new_style.component}")


class Panel(ui.View):
    @ui.button(label="Next")
    async def next(self, interaction, button):
        await interaction.response.defer()
        await interaction.edit_original_response(content="page 2")

    @ui.button(label="Write")
    async def write(self, interaction, button):
        await interaction.response.send_modal(Note())

    @ui.select(options=[discord.SelectOption(label="Japanese", value="ja")])
    async def language(self, interaction, select):
        await interaction.response.send_message(select.values[0], ephemeral=True)


def make_bot(kind=discord.Client, **intents):
    bot = kind(intents=discord.Intents.default() | discord.Intents(**intents))
    bot.tree = app_commands.CommandTree(bot)
    bot.heard = asyncio.Queue()

    @bot.event
    async def on_message(message):
        if message.author != bot.user:
            bot.heard.put_nowait(message)
        if message.content.endswith("hello"):
            await message.reply("hi", nonce=message.id)

    @bot.tree.command()
    @app_commands.default_permissions(manage_guild=True)
    async def beam(interaction, size: int, word: str = ""):
        await interaction.response.defer(ephemeral=True)
        embed = discord.Embed(title=f"size {size}", description=interaction.locale.value)
        await interaction.followup.send(embed=embed, file=discord.File(io.BytesIO(b"data"), "beams.txt"))

    @beam.autocomplete("word")
    async def complete(interaction, typed):
        return [app_commands.Choice(name=typed + "!", value=typed)]

    @bot.tree.command()
    async def panel(interaction):
        await interaction.response.send_message("page 1", view=Panel())

    admin = app_commands.Group(name="admin", description="Admin")
    bot.tree.add_command(admin)

    @admin.command()
    async def show(interaction, member: discord.Member, channel: discord.TextChannel, on: bool):
        allowed = interaction.permissions.manage_guild, interaction.app_permissions.embed_links
        await interaction.response.send_message(f"{member.name} {channel.name} {on} {allowed}")

    @bot.tree.context_menu(name="Quote this")
    async def quote(interaction, message: discord.Message):
        await interaction.response.send_message(message.content)

    return bot


@pytest.fixture
async def discord_():
    async with loopback() as server:
        yield server


@pytest.fixture
def guild(discord_):
    return discord_.add_guild(locale="ja")


@pytest.fixture
def alice(guild):
    return guild.add_member("alice")


@pytest.fixture
async def bot(discord_, guild):
    async with discord_.running(make_bot()) as client:
        yield client


async def refusal(request):
    with pytest.raises(discord.HTTPException) as caught:
        await request
    return caught.value.code


async def test_routes_are_restored():
    before = Route.BASE, discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY
    async with loopback() as discord_:
        assert Route.BASE.startswith(discord_.url)
    assert before == (Route.BASE, discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY)


async def test_wrong_token_and_disallowed_intent(discord_):
    async with make_bot() as bot:
        with pytest.raises(discord.LoginFailure):
            await bot.login("wrong")
    with pytest.raises(discord.PrivilegedIntentsRequired):
        async with discord_.running(make_bot(message_content=True)):
            pass


async def test_bots_come_and_go(discord_, guild, alice):
    for kind in (discord.Client, discord.AutoShardedClient, discord.Client):
        async with discord_.running(make_bot(kind)) as bot:
            assert bot.guilds[0].self_role.id == guild.bot_role.id
            assert bot.guilds[0].preferred_locale is discord.Locale.japanese
            prompt = await discord_.say(alice, discord_.dm(alice), "hello")
            assert (await discord_.next_message()).reply_to is prompt


async def test_a_bot_in_another_process(discord_, guild, alice):
    script = (
        "import sys, loopback, test_loopback; loopback.point_at(sys.argv[1]); test_loopback.make_bot().run(sys.argv[2])"
    )
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, discord_.url, discord_.token, cwd=Path(__file__).parent
    )
    try:
        await discord_.connected()
        panel = await discord_.command(alice, guild.general, "panel")
        assert (await discord_.press(alice, panel, "Next")).content == "page 2"
    finally:
        process.kill()
        await process.wait()


async def test_content_is_blank_without_the_intent(discord_, guild, alice, bot):
    async def heard(text, **options):
        await discord_.say(alice, guild.general, text, **options)
        return await bot.heard.get()

    await bot.get_channel(guild.general.id).send("ours")
    ours = await discord_.next_message()
    answer = await discord_.command(alice, guild.general, "panel")
    assert (await heard(f"<@!{bot.user.id}> x")).mentions == [bot.user]
    reply = await heard("x", reply_to=ours)
    assert (reply.content, reply.reference.resolved.content) == ("x", "")
    assert not (await heard("x", reply_to=ours, ping=False)).content
    assert not (await heard("x", reply_to=answer)).content
    role = await heard(f"{guild.bot_role.mention} @everyone")
    assert (role.content, role.role_mentions, role.mention_everyone) == ("", [role.guild.self_role], True)
    assert (await heard("x", webhook=True)).webhook_id


async def test_privileged_intents():
    intents = {"message_content": True, "members": True}
    async with loopback(privileged=discord.Intents(**intents)) as discord_:
        guild = discord_.add_guild()
        async with discord_.running(make_bot(**intents)) as bot:
            assert bot.guilds[0].owner.id == guild.owner.id
            await discord_.say(guild.owner, guild.general, "x")
            assert (await bot.heard.get()).content == "x"


async def test_a_nonce_stops_the_second_reply(discord_, guild, alice, bot):
    prompt = await discord_.say(alice, guild.general, f"{discord_.bot_user.mention} hello")
    assert (await discord_.next_message()).body["nonce"] == str(prompt.id)
    await discord_.redeliver(prompt)
    assert bot.heard.qsize() == 2
    again = await bot.get_channel(guild.general.id).send("again", nonce=prompt.id)
    assert [message.id for message in discord_.sent] == [again.id]


async def test_limits_and_pings(discord_, guild, bot):
    channel = bot.get_channel(guild.general.id)
    assert await refusal(channel.send(" ")) == 50006
    assert await refusal(channel.send("x" * 2001)) == 50035
    assert await refusal(channel.send(embeds=[discord.Embed(description="x" * 3001)] * 2)) == 50035
    discord_.fail_next("POST", "/messages$", 400, 200000)
    assert await refusal(channel.send("x")) == 200000
    discord_.fail_next("POST", "/messages$", 429)
    message = await channel.send("@everyone", allowed_mentions=discord.AllowedMentions.none())
    assert discord_.sent[0].pings == []
    await message.edit(content="@everyone!")
    assert discord_.sent[0].pings == ["everyone"]


async def test_permissions_and_deleted_messages(discord_, guild, alice, bot):
    channel = bot.get_channel(guild.general.id)
    prompt = await discord_.say(alice, guild.general, "x")
    message = await channel.fetch_message(prompt.id)
    assert await refusal(message.delete()) == 50013
    await discord_.delete(prompt)
    assert await refusal(message.fetch()) == 10008
    assert await refusal(message.reply("x")) == 50035
    await channel.send("x", reference=message.to_reference(fail_if_not_exists=False))
    for permission, code in {"read_message_history": 160002, "send_messages": 50013, "view_channel": 50001}.items():
        guild.general.overwrite(discord_.bot_user, **{permission: False})
        await discord_.settle()
        assert not getattr(channel.permissions_for(channel.guild.me), permission)
        assert await refusal(message.reply("x")) == code
    assert await refusal(channel.typing()) == 50001


async def test_threads(discord_, guild, alice):
    post = guild.add_channel(kind="forum").add_thread()
    voice = guild.add_channel(kind="voice")
    archived = guild.general.add_thread(archived=True)
    private = guild.general.add_thread(private=True, members=[alice])
    async with discord_.running(make_bot()) as bot:
        assert [thread.id for thread in bot.guilds[0].threads] == [post.id]
        assert (await bot.fetch_channel(archived.id)).archived
        assert await refusal(bot.fetch_channel(private.id)) == 50001
        for channel in (post, voice, archived, private):
            await discord_.say(alice, channel, f"{discord_.bot_user.mention} hello")
            assert (await discord_.next_message()).channel is channel
        thread = bot.get_channel(private.id)
        assert (await thread.fetch_member(alice.id)).id == alice.id
        assert await refusal(thread.fetch_member(guild.owner.id)) == 10007
        private.edit(archived=True, locked=True)
        assert await refusal(thread.get_partial_message(discord_.sent[-1].id).edit(content="x")) == 50083
        assert await refusal(thread.send("x")) == 160005


async def test_removals_are_announced(discord_, guild, alice, bot):
    async def event(name, action):
        return (await asyncio.gather(bot.wait_for(name, timeout=PATIENCE), action))[0]

    thread = guild.general.add_thread()
    messages = [await discord_.say(alice, guild.general, text) for text in "abc"]
    assert (await event("raw_message_delete", discord_.delete(messages[0]))).message_id == messages[0].id
    assert len((await event("raw_bulk_message_delete", discord_.bulk_delete(messages[1:]))).message_ids) == 2
    assert (await event("raw_thread_delete", discord_.delete(thread))).thread_id == thread.id
    assert (await event("guild_channel_delete", discord_.delete(guild.general))).id == guild.general.id
    assert (await event("guild_remove", discord_.remove_bot(guild))).id == guild.id


async def test_sync(discord_, bot):
    await bot.tree.sync()
    first = await bot.http.get_global_commands(bot.application_id)
    await bot.tree.sync()
    assert await bot.http.get_global_commands(bot.application_id) == first
    assert discord_.syncs == 2
    assert first[0]["default_member_permissions"] == "32"
    assert "required" not in first[0]["options"][1]
    assert len(await bot.tree.fetch_commands()) == 4


async def test_commands(discord_, guild, alice, bot):
    answer = await discord_.command(alice, guild.general, "beam", locale="ja", size=4)
    assert (answer.text, answer.files) == ("size 4\nja", {"beams.txt": b"data"})
    assert answer.deferred and answer.ephemeral
    assert await discord_.autocomplete(alice, guild.general, "beam", word="a") == [{"name": "a!", "value": "a"}]
    admin = guild.add_member("admin", discord.Permissions(manage_guild=True))
    guild.general.overwrite(discord_.bot_user, embed_links=False)
    answer = await discord_.command(admin, guild.general, "admin show", member=alice, channel=guild.general, on=True)
    assert answer.content == "alice general True (True, False)"
    message = await discord_.say(alice, guild.general, "secret")
    assert (await discord_.context_menu(alice, message, "Quote this")).content == "secret"


@pytest.mark.parametrize("in_dm", [False, True])
async def test_components(discord_, guild, alice, bot, in_dm):
    panel = await discord_.command(alice, discord_.dm(alice) if in_dm else guild.general, "panel")
    assert (await discord_.press(alice, panel, "Next")).content == "page 2"
    assert (panel.content, panel.message.content) == ("page 1", "page 2")
    assert (await discord_.choose(alice, panel, "Japanese")).content == "ja"
    modal = await discord_.press(alice, panel, "Write")
    assert (await discord_.submit(alice, modal, {"Body": "text"})).content == "untitled: text"


async def test_an_interaction_takes_one_timely_answer(discord_, guild, alice, bot):
    async def answer_again():
        interaction = list(discord_.interactions.values())[-1]
        route = Route("POST", f"/interactions/{interaction.id}/{interaction.token}/callback")
        await bot.http.request(route, json={"type": 5})

    await discord_.command(alice, guild.general, "panel")
    assert await refusal(answer_again()) == 40060
    discord_.answer_deadline = 0
    with pytest.raises(TimeoutError):
        await discord_.command(alice, guild.general, "unknown")
    assert await refusal(answer_again()) == 10062


async def test_an_unknown_route_fails_the_test():
    with pytest.raises(AssertionError, match="unknown route"):
        async with loopback() as discord_, discord_.running(make_bot()) as bot:
            await refusal(bot.fetch_invite("code"))


@pytest.mark.skipif(not schema.SPEC.exists(), reason="no copy of Discord's OpenAPI description")
async def test_a_malformed_body_fails_the_test():
    with pytest.raises(AssertionError, match="tts"):
        async with loopback() as discord_, discord_.running(make_bot()) as bot:
            route = Route("POST", f"/channels/{discord_.add_guild().general.id}/messages")
            assert await refusal(bot.http.request(route, json={"content": "x", "tts": "no"})) == 50035
