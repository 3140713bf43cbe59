"""The bot goes on when Discord, the disk or a worker fails, and when it is flooded."""

import asyncio
import socket
from contextlib import closing

import aiohttp
import psutil
import pytest
from bots import EN, JA, Scene, free_port, loopback, shown, until
from discord.backoff import ExponentialBackoff
from prometheus_client.parser import text_string_to_metric_families

from beamchat.bot import conversation, posting
from beamchat.bot.cogs import mentions
from beamchat.bot.limiter import Limiter
from beamchat.bot.metrics import Metrics
from beamchat.bot.standalone import StandaloneBot
from beamchat.bot.store import database
from beamchat.bot.store.key import database_key
from beamchat.engine import BeamchatError
from beamchat.engine.links import ProcessLink
from beamchat.engine.messages import MAX_BATCH

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture(scope="module")
def bot_settings():
    return {"metrics_port": free_port()}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(posting, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(ExponentialBackoff, "delay", lambda _: 0.001)


async def metrics(scene):
    url = f"http://127.0.0.1:{scene.service.config.metrics_port}/metrics"
    async with aiohttp.ClientSession() as session, session.get(url) as response:
        families = text_string_to_metric_families(await response.text())
    return {" ".join([each.name, *each.labels.values()]): each.value for family in families for each in family.samples}


async def assert_answered_once(scene, *prompts):
    await scene.quiet()
    logged = {exchange.prompt_message_id: exchange.reply_message_id for exchange in await scene.logged()}
    assert [[reply.id for reply in scene.replies_to(each)] for each in prompts] == [[logged[p.id]] for p in prompts]


@pytest.mark.parametrize("refusals", [0, 2], ids=["a blip", "an outage"])
async def test_a_dropped_gateway_is_resumed_and_what_was_said_meanwhile_is_answered_once(scene, errors, refusals):
    server, gateway = scene.server, scene.server.gateway
    identifies, resumes = gateway.identifies, gateway.resumes
    with scene.stalled():
        before = await scene.mention_now()
        gateway.drop(refusals)
        meanwhile = await scene.mention_now()
        await until(lambda: (gateway.identifies, gateway.resumes) != (identifies, resumes))
    await server.connected()
    await assert_answered_once(scene, before, meanwhile, await scene.mention_now())
    assert gateway.identifies == identifies
    assert all("Attempting a reconnect" in errors.pop() for _ in range(refusals))


@pytest.mark.parametrize("statuses", [[429] * 6, [500], [502], [503] * 3], ids=lambda statuses: str(statuses[0]))
async def test_a_reply_outlasts_a_passing_refusal(scene, statuses):
    for status in statuses:
        scene.server.fail_next("POST", "/messages$", status)
    await assert_answered_once(scene, await scene.mention_now())
    assert [request.status for request in scene.server.refused] == statuses


async def test_a_connection_that_is_cut_after_the_message_was_stored_doubles_nothing(scene):
    scene.server.cut_next("POST", "/messages$")
    await assert_answered_once(scene, await scene.mention_now())
    assert sum(request.path.endswith("/messages") for request in scene.server.requests) == 2


async def test_deleting_our_reply_outlasts_a_passing_refusal(scene):
    reply = await scene.ask()
    scene.server.fail_next("DELETE", "/messages/", 503)
    await scene.delete(scene.prompt)
    assert reply.deleted


async def test_a_reply_that_is_given_up_is_logged_without_the_token(scene, monkeypatch, caplog):
    monkeypatch.setattr(posting, "RETRY_SECONDS", 0)
    scene.server.cut_next("POST", "/messages$", b"not HTTP\r\n\r\n")
    await scene.ask()
    assert f"Could not reply in channel {scene.channel.id}" in caplog.text and scene.server.token not in caplog.text


async def test_typing_that_meets_a_global_429_does_not_block_every_later_request(scene, monkeypatch):
    monkeypatch.setattr(mentions, "SECONDS_BEFORE_TYPING", 0)
    scene.server.fail_next("POST", "/typing", 429, retry_after=0.3, **{"global": True})
    with scene.stalled():
        prompt = await scene.mention_now()
        await until(lambda: scene.server.refused)
        await scene.server.delete(prompt)  # so that we are done with it while the limit lasts
    await scene.quiet()
    assert await scene.answers()


async def test_a_flood_shows_typing_only_so_often(scene, monkeypatch):
    monkeypatch.setattr(mentions, "SECONDS_BEFORE_TYPING", 0)
    monkeypatch.setattr(scene.service, "limiter", Limiter(1))
    with scene.stalled():
        for member in (scene.member, scene.moderator, scene.admin):
            await scene.mention_now(by=member)
        await until(lambda: len(scene.contexts) == 3 and scene.server.requests)
    await scene.quiet()
    assert sum(request.path.endswith("/typing") for request in scene.server.requests) == 1


async def test_a_request_that_kills_workers_gets_an_apology_and_its_neighbour_a_reply(scene, monkeypatch, errors):
    send, before = ProcessLink.send, await metrics(scene)
    monkeypatch.setattr(
        ProcessLink, "send", lambda to, line: to.process.kill() if b"poison" in line else send(to, line)
    )
    with scene.stalled():
        neighbour = await scene.mention_now()
        await until(lambda: scene.conversation.pool.workers[0].jobs)
        poison = await scene.mention_now("poison", by=scene.admin)
        await until(lambda: scene.replies_to(poison))
    await assert_answered_once(scene, neighbour)
    assert [reply.content for reply in scene.replies_to(poison)] == [EN("notice.sorry")]
    assert "stopped unexpectedly" in (logged := errors.pop()) and "poison" not in logged
    assert await scene.answers()
    assert (await metrics(scene))["beamchat_worker_restarts_total"] == before["beamchat_worker_restarts_total"] + 2


async def test_with_a_locked_database_it_replies_and_says_what_it_could_not_store(scene, monkeypatch, errors):
    for name in ("SECONDS_FOR_LOCK", "URGENT_SECONDS_FOR_LOCK"):
        monkeypatch.setattr(database, name, 0.05)
    config, before = scene.service.config, await metrics(scene)
    await scene.ask("前")
    with closing(database.unlock(config.database, database_key(config), "rw")) as other:
        other.execute("BEGIN EXCLUSIVE")
        await scene.delete(scene.prompt)
        assert f"message {scene.prompt.id} was not deleted" in (line := errors.pop()) and "\n" not in line
        await scene.ask("内緒")
        assert f"message {scene.prompt.id} in channel {scene.channel.id} was not stored" in (line := errors.pop())
        assert "locked" in line and "内緒" not in line
        refusal = await scene.command("beam", by=scene.moderator, size=2)
        assert refusal.deferred and refusal.content == EN("common.failed") and "locked" in errors.pop()
    await scene.ask("後")
    await scene.bot.get_cog("BeamchatDeletions").expire_old()
    assert await scene.prompts() == ["後"] and shown(await scene.command("beam"))["size"] == ("4", "default")
    assert (await metrics(scene))["beamchat_unstored_total"] == before["beamchat_unstored_total"] + 1


async def test_a_flood_is_told_that_we_are_busy_and_a_quiet_server_is_answered(scene, monkeypatch):
    quiet, pool = await Scene(scene.server).join(scene.bot), scene.conversation.pool
    monkeypatch.setattr(pool, "_backlog", 2)
    with scene.stalled():
        flood = [await scene.mention_now(by=scene.guild.add_member()) for _ in range(MAX_BATCH + 6)]
        await until(lambda: len(quiet.contexts) == len(flood))
        prompt = await quiet.mention_now()
        await until(lambda: len(scene.conversation._in_flight) == MAX_BATCH + 2)
        assert (await metrics(scene))["beamchat_waiting"] == 2
        notices = [reply.content for each in flood for reply in scene.replies_to(each)]
        assert set(notices) == {JA("notice.busy")}
    await assert_answered_once(quiet, prompt)
    assert sum(len(scene.replies_to(each)) for each in flood) == len(notices) + MAX_BATCH + 1
    assert (await metrics(scene))["beamchat_mentions_total busy"] >= 5


async def test_servers_whose_replies_pile_up_leave_room_for_another(scene, monkeypatch):
    monkeypatch.setattr(conversation, "MOST_UNANSWERED", 12)
    monkeypatch.setattr(conversation, "SERVER_SHARE", 0.5)
    *loud, quiet = [await Scene(scene.server).join(scene.bot) for _ in range(4)]
    with scene.stalled():
        for each in loud:
            prompts = [await each.mention_now() for _ in range(6)]
            await until(lambda each=each, prompts=prompts: any(map(each.replies_to, prompts)))
        prompt = await quiet.mention_now()
        await until(lambda: scene.conversation._unanswered[quiet.guild.id] or quiet.replies_to(prompt))
        assert scene.conversation._unanswered.total() <= 12
    await assert_answered_once(quiet, prompt)
    assert not scene.conversation._unanswered


async def test_metrics_are_served_on_loopback_and_hold_no_id_or_text(scene):
    before = await metrics(scene)
    await scene.ask("secret")
    after = await metrics(scene)
    for name in ("beamchat_mentions_total answered", "beamchat_reply_seconds_count"):
        assert after[name] == before.get(name, 0) + 1
    assert (after["beamchat_workers_ready"], after["beamchat_waiting"]) == (1, 0)
    assert not any(str(private) in str(after) for private in ("secret", scene.guild.id, scene.member.id))
    listening = {each.laddr for each in psutil.Process().net_connections() if each.status == psutil.CONN_LISTEN}
    assert {ip for ip, port in listening if port == scene.service.config.metrics_port} == {"127.0.0.1"}


async def test_a_metrics_port_that_is_taken_is_named_and_leaves_no_worker(bot_config):
    before = psutil.Process().children()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        bot = StandaloneBot(bot_config.model_copy(update={"metrics_port": taken.getsockname()[1]}))
        with pytest.raises(BeamchatError, match="BEAMCHAT_METRICS_PORT"):
            async with loopback() as server, server.running(bot):
                pass
    assert psutil.Process().children() == before


async def test_metrics_come_once_each_after_a_port_that_was_taken(scene):
    retried = Metrics()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(BeamchatError), retried.served(port, scene.conversation):
            pass
    with retried.served(port, scene.conversation):
        names = [family.name for family in retried._registry.collect()]
    assert "beamchat_waiting" in names and len(names) == len(set(names))


async def test_it_opens_as_many_shards_as_discord_asks_for_and_answers_on_each(bot_config, errors, monkeypatch):
    monkeypatch.setattr(StandaloneBot, "before_identify_hook", lambda *_, **__: asyncio.sleep(0))  # else 5 s a shard
    async with loopback(shards=3) as server:
        guilds = [server.add_guild() for _ in range(3)]
        assert {(guild.id >> 22) % 3 for guild in guilds} == {0, 1, 2}
        async with server.running(StandaloneBot(bot_config)) as bot:
            for guild in guilds:
                prompt = await server.say(guild.owner, guild.general, f"{server.bot_user.mention} おはよう")
                assert (await server.next_message()).reply_to is prompt
            assert server.identifies == len(bot.shards) == 3
