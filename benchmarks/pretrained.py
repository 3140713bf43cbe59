"""An open model's first start, memory and latency, and what int8 costs it in perplexity.

python benchmarks/pretrained.py hf:HuggingFaceTB/SmolLM2-135M-Instruct
"""

import asyncio
import math
import sys
import time
from contextlib import suppress
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from beamchat.engine import Pool
from beamchat.engine.batch import Opening
from beamchat.engine.passes import Passes
from beamchat.engine.runtimes import load_runtime
from beamchat.models.catalog import find_model

QUESTIONS = Path(__file__).with_name("questions.txt").read_text("utf-8").splitlines()
PASSAGES, PASSAGE_TOKENS = 24, 128


def resident() -> float:
    """MB in this process and its children. A page that they share counts once for each."""
    total = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e6


async def peak_during(work) -> float:
    task, peak = asyncio.ensure_future(work), 0
    while not (await asyncio.wait([task], timeout=0.05))[0]:
        peak = max(peak, resident())
    task.result()
    return peak


async def serve(name: str, cache: Path) -> None:
    async with Pool(model_other=name, workers=2, cache_dir=cache) as pool:
        began = time.perf_counter()
        peak = await peak_during(asyncio.gather(*map(pool.reply, QUESTIONS[:2])))
        print(f"compiling: {time.perf_counter() - began:.0f} s, and {peak:.0f} MB at the peak")
        replies = [await pool.reply(question) for question in QUESTIONS]
        print(f"{QUESTIONS[0]} {replies[0].text} {replies[0].ms:.0f} ms")
        print(f"median of {len(replies)}: {median(reply.ms for reply in replies):.0f} ms, in {resident():.0f} MB")
        peak = await peak_during(asyncio.gather(*(pool.reply(q, max_length=8) for q in (*QUESTIONS, *QUESTIONS))))
        print(f"full batches in both workers: {peak:.0f} MB")


def perplexity(name: str, runtime: str, cache: Path) -> float:
    """On the openings of topics in Python's own reference manual."""
    model = find_model(name)
    passes = Passes(load_runtime(runtime, model, cache), model)
    texts = (model.chat.encode(text)[:PASSAGE_TOKENS] for _, text in sorted(topics.items()))
    passages = [tokens for tokens in texts if len(tokens) == PASSAGE_TOKENS][:PASSAGES]
    nats = -sum(
        passes.log_likelihood(Opening(first, passes.nothing, passes.nothing), rest) for first, *rest in passages
    )
    return math.exp(nats / PASSAGES / (PASSAGE_TOKENS - 1))


if __name__ == "__main__":
    find_model(name := sys.argv[1])
    with TemporaryDirectory() as folder:
        asyncio.run(serve(name, Path(folder)))
        int8, float32 = (perplexity(name, runtime, Path(folder)) for runtime in ("litert", "keras"))
    print(f"perplexity: {int8:.2f} in int8, {float32:.2f} in float32, {int8 / float32 - 1:+.1%}")
