"""The pool, with real worker processes."""

import asyncio
import json
import subprocess
import sys

import psutil
import pytest

from beamchat.engine import BeamchatError, Engine, Pool
from beamchat.engine.messages import MAX_BATCH
from beamchat.engine.pool import Worker

PATIENCE = 180  # seconds before a hang becomes a failure

HOST = """
import asyncio, json, os, sys
from beamchat.engine import Pool

print("started", flush=True)

async def main():
    async with Pool(sys.argv[1], workers=2, cache_dir=sys.argv[2]) as pool:
        reply = await pool.reply("おはよう")
        print(json.dumps([reply.text, [worker.process.pid for worker in pool.workers]]), flush=True)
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
    """The prompts of each batch that a worker is given, warm-ups aside."""
    given, answer = asyncio.Queue(), Worker.answer

    def note_and_answer(worker, requests):
        if prompts := [request.context[-1] for request in requests if request.context[-1]]:
            given.put_nowait(prompts)
        return answer(worker, requests)

    monkeypatch.setattr(Worker, "answer", note_and_answer)
    return given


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
    assert [len(batch) for batch in drained(batches)] == [MAX_BATCH, 4]
    for reply, (prompt, options) in zip(replies, requests, strict=True):
        alone = engine.reply(prompt, **options)
        assert (reply.text, reply.options) == (alone.text, alone.options)
        assert [c.score for c in reply.candidates] == pytest.approx([c.score for c in alone.candidates], abs=1e-3)


async def test_a_burst_is_shared_between_workers_and_no_process_is_left(make_pool, batches):
    before = children()
    async with make_pool(workers=2) as pool:
        assert {worker.process.pid for worker in pool.workers} <= children() - before
        await all_of(*(pool.reply("猫") for _ in range(8)))
    assert 1 < len(drained(batches)) < 8
    assert children() == before


async def test_a_bad_request_fails_alone_and_the_worker_lives_on(make_pool, engine):
    async with make_pool() as pool:
        process = pool.workers[0].process
        asked = pool.reply("猫", model="missing"), pool.reply("猫", size=99), pool.reply("猫\n\ud83d")
        unknown, too_wide, reply = await all_of(*asked, return_exceptions=True)
        assert pool.workers[0].process is process
    assert isinstance(unknown, BeamchatError) and "Unknown model 'missing'" in str(unknown)
    assert isinstance(too_wide, BeamchatError) and "from 1 to 16" in str(too_wide)
    assert reply.text == engine.reply("猫\n\ud83d").text


async def test_a_worker_killed_while_idle_is_replaced(make_pool, engine):
    before = children()
    async with make_pool() as pool:
        pool.workers[0].process.kill()
        await pool.workers[0].process.wait()
        (reply,) = await all_of(pool.reply("猫"))
    assert reply.text == engine.reply("猫").text
    assert children() == before


async def test_a_worker_killed_while_replying_loses_no_request(make_pool, engine, batches):
    prompts = ["猫", "おはよう", "雪国"]
    async with make_pool() as pool:
        process = pool.workers[0].process
        psutil.Process(process.pid).suspend()
        replies = asyncio.ensure_future(all_of(*map(pool.reply, prompts)))
        assert await batches.get() == prompts
        process.kill()
        assert [reply.text for reply in await replies] == [engine.reply(prompt).text for prompt in prompts]


async def test_cancelled_callers_do_not_disturb_the_others(make_pool, engine, batches):
    async with make_pool() as pool:
        process = psutil.Process(pool.workers[0].process.pid)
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
        psutil.Process(pool.workers[0].process.pid).suspend()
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
    assert "Traceback" not in result.stderr


def test_neither_the_host_nor_its_workers_import_tensorflow(run_host, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")  # each process lists its imports on stderr
    imported = [line.rpartition("|")[2].strip() for line in run_host().stderr.splitlines()]
    assert imported.count("ai_edge_litert.interpreter") == 2
    assert not {name.partition(".")[0] for name in imported} & {"tensorflow", "keras"}


def test_workers_leave_quietly_when_their_host_crashes(run_host):
    result = run_host("crash")  # which returns only once no worker holds stderr open
    assert len(json.loads(result.stdout.splitlines()[-1])[1]) == 2
    assert "Traceback" not in result.stderr
