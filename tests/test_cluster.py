"""The pool on two Ray nodes, both on 127.0.0.1."""

import asyncio
import os
import signal
import tempfile
from contextlib import suppress

import psutil
import pytest
from bots import PATIENCE, free_port, frozen, has_ended, until
from test_bot_run import RUN, first_reply, last_words, output, started, stopping

from beamchat.engine import BeamchatError, Engine, Pool

pytestmark = pytest.mark.slow

LOOPBACK = "127.0.0.1"


@pytest.fixture
def ray(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # else it swaps 127.0.0.1 for the machine's address
    ray = pytest.importorskip("ray")
    assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported too early to be kept on loopback."
    with tempfile.TemporaryDirectory() as folder:  # a short path, since it holds sockets
        monkeypatch.setenv("RAY_TMPDIR", folder)
        yield ray
        ray.shutdown()


@pytest.fixture
def cluster(ray, monkeypatch):
    from ray.cluster_utils import Cluster

    # Even with the dashboard and usage statistics off, this server would ask the clouds' metadata addresses who we are.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    cluster = Cluster()
    try:
        cluster.add_node(node_ip_address=LOOPBACK, include_dashboard=False)
        cluster.add_node(node_ip_address=LOOPBACK)
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


def where_is(ray, worker):
    """The node and the process of a worker's actor."""
    record = ray._private.state.actors(worker.link.actor._actor_id.hex())
    return record["Address"]["NodeID"], psutil.Process(record["Pid"])


def descendants(ask):
    """Each with its answer. Ray's short-lived helpers can end between being listed and being asked."""
    answers = {}
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            answers[process] = ask(process)
    return answers


async def test_both_nodes_serve_and_killing_one_loses_no_request(ray, cluster, tiny_model, cache_dir):
    engine, prompts = Engine(tiny_model, cache_dir=cache_dir), ["猫" * length for length in range(1, 41)]
    expected, (doomed,) = [engine.reply(prompt).text for prompt in prompts], cluster.worker_nodes

    async def ask():
        replies = await asyncio.wait_for(asyncio.gather(*map(pool.reply, prompts)), PATIENCE)
        assert [reply.text for reply in replies] == expected

    async with Pool(tiny_model, cache_dir=cache_dir, cluster=cluster.address, backlog=100) as pool:
        workers = {where_is(ray, worker)[0]: worker for worker in pool.workers}
        assert set(workers) == {cluster.head_node.node_id, doomed.node_id}
        family = [each for sockets in descendants(psutil.Process.net_connections).values() for each in sockets]
        assert {each.laddr.ip.removeprefix("::ffff:") for each in family} == {LOOPBACK}

        asking = asyncio.create_task(ask())
        await until(lambda: all(worker.jobs for worker in pool.workers))
        await asking

        victim = workers[doomed.node_id]
        _, process = where_is(ray, victim)
        process.suspend()
        asking = asyncio.create_task(ask())
        await until(lambda: victim.jobs)
        await asyncio.to_thread(cluster.remove_node, doomed, allow_graceful=False)
        with suppress(psutil.NoSuchProcess):
            process.kill()
        await asking
        assert not victim.ready
        await ask()

        returned = cluster.add_node(node_ip_address=LOOPBACK)
        await until(lambda: victim.ready)
        assert where_is(ray, victim)[0] == returned.node_id


@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
async def test_actors_end_with_the_bot_and_sigterm_finishes_their_replies(cluster, offline, bot_config, stop):
    async with started(offline.server, RUN, BEAMCHAT_RAY_ADDRESS=cluster.address) as process:
        await first_reply(offline)
        family = descendants(psutil.Process.cmdline)
        (actor,) = [each for each, command in family.items() if "".join(command).startswith("ray::Actor")]
        if stop == "SIGTERM":
            with frozen(actor):
                prompt = await offline.mention_now()
                os.killpg(process.pid, signal.SIGTERM)
                await stopping(offline)
            _, logged = await output(offline.server, process)
            assert "ERROR" not in logged and "SIGTERM received" not in logged, logged
            assert process.returncode == 0 and len(offline.replies_to(prompt)) == 1
    await until(lambda: has_ended(actor))


async def test_more_workers_than_the_cluster_has_cores_is_a_clear_error(cluster, tiny_model, cache_dir, monkeypatch):
    monkeypatch.setattr("beamchat.engine.cluster.SECONDS_FOR_CORE", 10)
    with pytest.raises(BeamchatError, match="no free core"):
        await Pool(tiny_model, cache_dir=cache_dir, cluster=cluster.address, workers=3).__aenter__()


@pytest.mark.parametrize("address", [f"{LOOPBACK}:{{}}", "no-port"])
async def test_a_wrong_address_is_a_clear_error(ray, offline, bot_config, address):
    address = address.format(free_port())
    async with started(offline.server, RUN, BEAMCHAT_RAY_ADDRESS=address, RAY_AUTH_MODE="disabled") as process:
        assert f"Cannot join the Ray cluster at {address}: " in await last_words(offline.server, process)
