"""The pool, with real worker processes."""

import asyncio
import json
import shutil
import subprocess
import sys
import time

import psutil
import pytest
from bots import until

from beamchat.engine import BeamchatError, Busy, Engine, Pool, supervision
from beamchat.engine.links import ProcessLink
from beamchat.engine.messages import MAX_BATCH
from beamchat.engine.supervision import Worker, WorkerDied

PATIENCE = 180  # seconds before a hang becomes a failure

HOST = """
import asyncio, json, os, sys
from beamchat.engine import Pool

print("started", flush=True)

async def main():
    async with Pool(sys.argv[1], workers=2, cache_dir=sys.argv[2]) as pool:
        reply = await pool.reply("おはよう")
        print(json.dumps([reply.text, [worker.link.process.pid for worker in pool.workers]]), flush=True)
        if "crash" in sys.argv:
            os._exit(0)

asyncio.run(main())
"""


@pytest.fixture(scope="module")
def engine(tiny_model, cache_dir):
    """Gives the expected replies, and fills the compile cache."""
    engine = Engine(str(tiny_model), cache_dir=cache_dir)
    engine.responder()
    return engine


@pytest.fixture
def make_pool(engine, tiny_model, cache_dir):
    return lambda workers=1, **settings: Pool(str(tiny_model), workers=workers, cache_dir=cache_dir, **settings)


@pytest.fixture
def run_host(engine, tiny_model, cache_dir, tmp_path):
    """Runs a script with no `__main__` guard. The workers share its stderr, so this also waits for them to go."""

    def run(*arguments):
        (tmp_path / "host.py").write_text(HOST, "utf-8")
        command = [sys.executable, tmp_path / "host.py", tiny_model, cache_dir, *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=PATIENCE, check=True)

    return run


@pytest.fixture
def batches(monkeypatch):
    """The prompts of each share that a worker is given, warm-ups aside."""
    given, give = asyncio.Queue(), Worker.give

    def note_and_give(worker, jobs):
        if prompts := [job.request.context[-1] for job in jobs if job.request.context[-1]]:
            given.put_nowait(prompts)
        give(worker, jobs)

    monkeypatch.setattr(Worker, "give", note_and_give)
    return given


def process_of(pool):
    return psutil.Process(pool.workers[0].link.process.pid)


def drained(queue):
    return [queue.get_nowait() for _ in range(queue.qsize())]


def children():
    return {child.pid for child in psutil.Process().children(recursive=True)}


def all_of(*awaitables, **options):
    return asyncio.wait_for(asyncio.gather(*awaitables, **options), PATIENCE)


async def test_waiting_requests_share_batches_and_each_gets_its_own_reply(make_pool, engine, batches):
    requests = [("猫" * n, {"size": n % 4 + 1, "max_length": 5}) for n in range(1, MAX_BATCH + 5)]
    async with make_pool() as pool:
        replies = await all_of(*(pool.reply(prompt, **options) for prompt, options in requests))
    first, *later = map(len, drained(batches))
    assert (first, sum(later)) == (MAX_BATCH, 4)  # the rest join as others leave
    for reply, (prompt, options) in zip(replies, requests, strict=True):
        alone = engine.reply(prompt, **options)
        assert (reply.text, reply.options) == (alone.text, alone.options)
        assert [c.score for c in reply.candidates] == pytest.approx([c.score for c in alone.candidates], abs=1e-3)


async def test_a_burst_is_shared_between_workers_and_no_process_is_left(make_pool, batches):
    before = children()
    async with make_pool(workers=2) as pool:
        assert {worker.link.process.pid for worker in pool.workers} <= children() - before
        await all_of(*(pool.reply("猫") for _ in range(8)))
    assert 1 < len(drained(batches)) < 8
    assert children() == before


async def test_a_bad_request_fails_alone_and_the_worker_lives_on(make_pool, engine):
    async with make_pool() as pool:
        process = pool.workers[0].link.process
        asked = pool.reply("猫", model="missing"), pool.reply("猫", size=99), pool.reply("猫\n\ud83d")
        unknown, too_wide, reply = await all_of(*asked, return_exceptions=True)
        assert pool.workers[0].link.process is process
    assert isinstance(unknown, BeamchatError) and "Unknown model 'missing'" in str(unknown)
    assert isinstance(too_wide, BeamchatError) and "from 1 to 16" in str(too_wide)
    assert reply.text == engine.reply("猫\n\ud83d").text


async def test_a_worker_killed_while_idle_is_replaced(make_pool, engine):
    before = children()
    async with make_pool() as pool:
        pool.workers[0].link.process.kill()
        await pool.workers[0].link.process.wait()
        (reply,) = await all_of(pool.reply("猫"))
    assert reply.text == engine.reply("猫").text
    assert children() == before


async def test_a_worker_killed_while_replying_loses_no_request(make_pool, engine, batches):
    prompts = ["猫", "おはよう", "雪国"]
    async with make_pool() as pool:
        process = pool.workers[0].link.process
        psutil.Process(process.pid).suspend()
        replies = asyncio.ensure_future(all_of(*map(pool.reply, prompts)))
        assert await batches.get() == prompts
        process.kill()
        assert [reply.text for reply in await replies] == [engine.reply(prompt).text for prompt in prompts]


async def test_a_worker_that_hangs_is_replaced_and_its_request_is_retried(make_pool, engine, monkeypatch, caplog):
    async with make_pool() as pool:
        hung = process_of(pool)
        link, patience = pool.workers[0].link, supervision.HANG_SECONDS
        close = link.close
        link.close = lambda: monkeypatch.setattr(supervision, "HANG_SECONDS", patience) or close()  # a start is slower
        hung.suspend()
        monkeypatch.setattr(supervision, "HANG_SECONDS", 0.1)
        (reply,) = await all_of(pool.reply("猫"))
        assert not hung.is_running()
    assert reply.text == engine.reply("猫").text and "said nothing" in caplog.text


async def test_an_idle_worker_is_not_silent(make_pool):
    link = await ProcessLink.open(make_pool().settings)
    try:
        for _ in range(2):
            assert json.loads(await asyncio.wait_for(link.receive(), PATIENCE)) == {"done": [], "preparing": []}
    finally:
        await link.close()


@pytest.mark.slow
async def test_a_request_that_kills_workers_is_tried_twice_and_fails_alone(make_pool, engine, batches, monkeypatch):
    send = ProcessLink.send
    monkeypatch.setattr(
        ProcessLink, "send", lambda to, line: to.process.kill() if b"poison" in line else send(to, line)
    )
    async with make_pool() as pool:
        cat, poison, snow = await all_of(*map(pool.reply, ["猫", "poison", "雪国"]), return_exceptions=True)
    assert isinstance(poison, WorkerDied)
    assert [cat.text, snow.text] == [engine.reply(prompt).text for prompt in ("猫", "雪国")]
    assert drained(batches) == [["猫", "poison", "雪国"], ["猫"], ["poison"], ["雪国"]]


async def test_a_worker_that_is_killed_again_as_it_starts_loses_no_request(make_pool, engine, monkeypatch):
    monkeypatch.setattr(supervision, "FIRST_PAUSE", 0.01)
    async with make_pool() as pool:
        (worker,), first = pool.workers, pool.workers[0].link
        first.process.kill()
        asking = asyncio.ensure_future(all_of(pool.reply("猫")))
        await until(lambda: worker.link not in (None, first))
        worker.link.process.kill()
        assert (await asking)[0].text == engine.reply("猫").text


@pytest.mark.slow
async def test_while_no_worker_can_start_requests_learn_why_and_later_it_recovers(
    engine, tiny_model, cache_dir, tmp_path, monkeypatch
):
    monkeypatch.setattr(supervision, "FIRST_PAUSE", 0.01)
    model = shutil.copytree(tiny_model, tmp_path / "model")
    async with Pool(model, workers=1, cache_dir=cache_dir) as pool:
        model.rename(tmp_path / "moved")
        process_of(pool).kill()
        with pytest.raises(BeamchatError, match="Unknown model"):
            await all_of(pool.reply("猫"))
        (tmp_path / "moved").rename(model)
        await until(lambda: pool.workers[0].ready)
        assert (await pool.reply("猫")).text == engine.reply("猫").text


async def test_under_overload_the_queue_is_bounded_and_only_the_flooder_is_refused(make_pool, batches):
    async with make_pool(backlog=6) as pool:

        def ask(server, member):
            return asyncio.create_task(pool.reply(f"{server} {member}", sender=(server, member), max_length=2))

        process_of(pool).suspend()
        flood = [ask("loud", "flooder") for _ in range(MAX_BATCH + 50)]
        await batches.get()
        others = [ask("loud", "neighbour"), ask("quiet", "one"), ask("quiet", "two")]
        await until(lambda: sum(task.done() for task in flood) == 50 - 3)
        assert pool.waiting == 6
        process_of(pool).resume()
        await all_of(*others)
        outcomes = await all_of(*flood, return_exceptions=True)
    assert [isinstance(outcome, Busy) for outcome in outcomes] == [False] * (MAX_BATCH + 3) + [True] * 47
    order = [prompt for batch in drained(batches) for prompt in batch]
    assert order == ["loud flooder", "quiet one", "loud neighbour", "quiet two", "loud flooder", "loud flooder"]


async def test_a_request_that_has_waited_too_long_is_not_started(make_pool, batches, monkeypatch):
    async with make_pool(backlog=6) as pool:
        monkeypatch.setattr("beamchat.engine.pool.LONGEST_WAIT", -1)
        with pytest.raises(Busy):
            await pool.reply("猫")
    assert batches.empty()


async def test_a_japanese_reply_overtakes_long_replies_of_the_other_model(
    engine, tiny_model, tiny_pretrained, cache_dir
):
    halves = {"model_ja": str(tiny_model), "model_other": str(tiny_pretrained)}
    async with Pool(workers=1, cache_dir=cache_dir, **halves) as pool:
        await pool.reply("Good morning", max_length=1)
        long = {"size": 16, "min_length": 256, "plain": True}
        english = [asyncio.create_task(pool.reply("Good morning", **long)) for _ in range(MAX_BATCH + 1)]
        await until(lambda: pool.workers[0].jobs)
        reply = await pool.reply("おはよう", max_length=3)
        assert reply.options.model == str(tiny_model) and not any(task.done() for task in english)
    await asyncio.gather(*english, return_exceptions=True)


async def test_cancelled_callers_do_not_disturb_the_others(make_pool, engine, batches):
    async with make_pool() as pool:
        process = process_of(pool)
        process.suspend()
        running, beside = (asyncio.create_task(pool.reply(prompt)) for prompt in ("running", "beside"))
        assert await batches.get() == ["running", "beside"]
        waiting = asyncio.create_task(pool.reply("waiting"))
        await asyncio.sleep(0)
        running.cancel()
        waiting.cancel()
        process.resume()
        replies = await all_of(beside, pool.reply("later"))
    assert [reply.text for reply in replies] == [engine.reply(prompt).text for prompt in ("beside", "later")]
    assert drained(batches) == [["later"]]


async def test_closing_fails_the_requests_that_are_left(make_pool, batches):
    before = children()
    async with make_pool() as pool:
        process_of(pool).suspend()
        callers = [asyncio.create_task(pool.reply("猫")) for _ in range(MAX_BATCH + 1)]
        await batches.get()
    assert {str(error) for error in await all_of(*callers, return_exceptions=True)} == {"The engine was shut down."}
    assert children() == before
    with pytest.raises(BeamchatError, match="not running"):
        await pool.reply("猫")


async def test_a_pool_that_cannot_load_its_model_says_so_and_leaves_no_process():
    before = children()
    with pytest.raises(BeamchatError, match="Unknown model 'missing'"):
        await Pool("missing", workers=2).__aenter__()
    assert children() == before


async def test_a_cluster_without_the_extra_is_a_clear_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "beamchat.engine.cluster", None)
    monkeypatch.delattr("beamchat.engine.cluster", raising=False)
    with pytest.raises(BeamchatError, match="needs beamchat's `ray` extra"):
        await Pool("ja", cluster="127.0.0.1:1").__aenter__()


def test_a_pool_needs_a_worker():
    with pytest.raises(BeamchatError, match="at least 1"):
        Pool(workers=0)


async def test_fault_a_forked_tensorflow_hangs(make_pool, tiny_model):
    # TensorFlow's threads are running in this process by the time that the worker starts.
    expected = Engine(str(tiny_model), runtime="keras").reply("猫", max_length=3)
    async with asyncio.timeout(PATIENCE), make_pool(runtime="keras") as pool:
        assert (await pool.reply("猫", max_length=3)).text == expected.text


def test_a_host_needs_no_main_guard(run_host, engine):
    result = run_host()
    started, answered = result.stdout.splitlines()
    assert (started, json.loads(answered)[0]) == ("started", engine.reply("おはよう").text)
    assert "started" not in result.stderr  # where a worker's own prints would go
    assert "Traceback" not in result.stderr and "Warning" not in result.stderr


def test_neither_the_host_nor_its_workers_import_tensorflow_or_ray(run_host, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")  # each process lists its imports on stderr
    imported = [line.rpartition("|")[2].strip() for line in run_host().stderr.splitlines()]
    assert imported.count("ai_edge_litert.compiled_model") == 2
    assert not {name.partition(".")[0] for name in imported} & {"tensorflow", "keras", "ray"}


def test_workers_leave_quietly_when_their_host_crashes(run_host):
    result = run_host("crash")  # which returns only once no worker holds stderr open
    assert len(json.loads(result.stdout.splitlines()[-1])[1]) == 2
    assert "Traceback" not in result.stderr


async def test_a_worker_is_not_taken_for_hung_when_our_own_loop_stood_still(make_pool, monkeypatch):
    async with make_pool() as pool:
        with monkeypatch.context() as briefly:  # on a busy machine, a start can outlast this limit
            briefly.setattr(supervision, "HANG_SECONDS", 2.5)
            await pool.reply("猫", max_length=1)  # so that the next wait begins under it
            time.sleep(3)  # noqa: ASYNC251  # as the terminal chat does while it waits for the keyboard
        await pool.reply("猫")
        assert pool.workers[0].restarts == 0
