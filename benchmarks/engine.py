"""Time a reply through each interface, a warm start, and one worker's memory, and what one core serves.

python benchmarks/engine.py
"""

import asyncio
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median, quantiles

import psutil

from beamchat.engine import Engine, Pool
from beamchat.models.catalog import ENGLISH

BEAMCHAT = Path(sys.executable).with_name("beamchat")
PROMPTS = (Path(__file__).parents[1] / "data/prompts/final.txt").read_text("utf-8").splitlines()
QUESTIONS = Path(__file__).with_name("questions.txt").read_text("utf-8").splitlines()


def timed(work, *args, **options) -> float:
    began = time.perf_counter()
    work(*args, **options)
    return (time.perf_counter() - began) * 1000


def report(name: str, times: list[float]) -> None:
    print(f"{name:44} median {median(times):7.1f} ms   p90 {quantiles(times, n=10)[-1]:7.1f} ms")


def time_jsonl() -> None:
    with subprocess.Popen([BEAMCHAT, "reply", "--jsonl"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(prompt: str) -> None:
            process.stdin.write(json.dumps({"context": [prompt]}).encode() + b"\n")
            process.stdin.flush()
            process.stdout.readline()

        ask("やあ")
        report("beamchat reply --jsonl, size 4", [timed(ask, prompt) for prompt in PROMPTS])


async def time_pool() -> None:
    async with Pool() as pool:
        times = []
        for prompt in PROMPTS:
            began = time.perf_counter()
            await pool.reply(prompt)
            times.append((time.perf_counter() - began) * 1000)
        report("Pool.reply, size 4", times)
        worker = psutil.Process(pool.workers[0].link.process.pid)
        print(f"one worker after those: {worker.memory_info().rss / 1e6:.0f} MB")
        began = time.perf_counter()
        await asyncio.gather(*(pool.reply(prompt) for prompt in PROMPTS * 10))
        rate = 10 * len(PROMPTS) / (time.perf_counter() - began)
        print(f"a burst: {rate:.0f} replies a second, then {worker.memory_info().rss / 1e6:.0f} MB a worker")


async def time_one_worker() -> None:
    async with Pool(workers=1) as pool:
        larger = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
        chats = [PROMPTS[at - 3 : at] for at in range(3, len(PROMPTS))]
        for model, contexts in (("ja", chats * 5), (ENGLISH, QUESTIONS * 2), (larger, QUESTIONS)):
            await pool.reply(contexts[0], model=model)
            began = time.perf_counter()
            await asyncio.gather(*(pool.reply(context, model=model) for context in contexts))
            print(f"one core, {model}: {len(contexts) / (time.perf_counter() - began):.1f} replies a second")
        long, times = asyncio.create_task(pool.reply(QUESTIONS[0], min_length=250)), []
        while not (await asyncio.wait([long], timeout=0.05))[0]:
            began = time.perf_counter()
            await pool.reply(PROMPTS[len(times) % len(PROMPTS)])
            times.append((time.perf_counter() - began) * 1000)
        report("Pool.reply, beside a long English reply", times)


if __name__ == "__main__":
    engine = Engine()
    engine.reply("やあ")
    for size in (1, 4, 16):
        report(f"Engine.reply, size {size}", [timed(engine.reply, prompt, size=size) for prompt in PROMPTS])
    report("Engine.reply, size 4, 4,000 characters", [timed(engine.reply, (p * 4000)[:4000]) for p in PROMPTS])
    time_jsonl()
    asyncio.run(time_pool())
    asyncio.run(time_one_worker())
    for command in ("--help", "reply", "chat", "compare", "logs", "doctor"):
        run = {"input": "おはよう\n".encode(), "capture_output": True, "check": True}
        report(
            f"beamchat {command}, start to exit", [timed(subprocess.run, [BEAMCHAT, command], **run) for _ in range(7)]
        )
