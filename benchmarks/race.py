"""beamchat against its peers, in turns, on the same weights, prompts, options and cores. `make bench` runs it."""

import argparse
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import psutil
from limits import limit

from beamchat.models.catalog import ENGLISH, find_model

HERE = Path(__file__).parent
LENGTH = 20
JAPANESE = (HERE.parent / "data/prompts/final.txt").read_text("utf-8").splitlines()
QUESTIONS = (HERE / "questions.txt").read_text("utf-8").splitlines()
SMALL_CELLS, LARGE_CELLS = [(1, 1), (1, 4), (1, 16), (16, 4)], [(1, 1), (1, 4), (1, 8), (8, 4)]  # requests, size
ROUNDS = {"bundled": 31, "base": 9, "smollm2": 7}
SLOW_PEERS, SLOW_ROUNDS = ("Transformers", "Article"), 3
OURS = ("Beamchat", "JsonLines", "BeamchatPool")
HOPELESS, PATIENCE_MS = 4, 8000  # a contestant has no more turns in a cell once it has used this time


class Runner:
    """A contestant's process. It is frozen between its turns, so that no idle thread of its own can spin."""

    def __init__(self, kind: str, cores: list[int], **settings) -> None:
        self.kind, command = kind, [sys.executable, HERE / "contestants.py", kind, json.dumps(settings)]
        pin = partial(os.sched_setaffinity, 0, cores)
        self.process = psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, preexec_fn=pin)

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_) -> None:
        for process in self.family():
            process.kill()
        self.process.communicate()

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def turn(self, *calls) -> list:
        """The result and the milliseconds of the last call."""
        for process in self.family():
            process.resume()
        for call in calls:
            self.process.stdin.write(json.dumps(call).encode() + b"\n")
            self.process.stdin.flush()
            answer = json.loads(self.process.stdout.readline())
        for process in self.family():
            process.suspend()
        return answer


def entrants(model: str, cores: int) -> list[tuple[str, dict]]:
    """Each peer in each of its settings. A cell counts a peer's best."""
    threads = dict.fromkeys([(1, 1), (cores, 1), (1, cores)])
    field = [("Beamchat", {}), ("JsonLines", {})] + [("BeamchatPool", {"workers": cores})] * (cores > 1)
    field += [("CTranslate2", {"intra": a, "inter": b, "mkl": mkl}) for a, b in threads for mkl in (False, True)]
    field += [("CTranslate2", {"inter": cores, "parts": 2 * cores})]  # a smaller batch may stay in the cache
    if model == "smollm2":
        field += [("OpenVino", {"threads": cores, "prefix_cache": cached}) for cached in (False, True)]
        field += [("Transformers", {"threads": cores, "dtype": dtype}) for dtype in ("float32", "bfloat16")]
    return field + [("Article", {})] * (model == "bundled")


def time_cell(runners: list[Runner], prompts: list[str], rounds: int, requests: int, *search) -> dict[str, float]:
    """Each timed call follows an untimed one on other prompts, which warms the caches that the last peer emptied."""
    times = {runner: [] for runner in runners}
    for number in range(rounds):
        if number == 2:  # a setting that is far behind its peer's best leaves the race
            best = {runner.kind: min(min(times[r]) for r in times if r.kind == runner.kind) for runner in runners}
            runners[:] = [runner for runner in runners if min(times[runner]) < HOPELESS * best[runner.kind]]
        timed = [prompts[(number * requests + n) % len(prompts)] for n in range(requests)]
        warm = [prompt[::-1] for prompt in timed]
        for runner in (runner for runner in runners if sum(times[runner]) < PATIENCE_MS):
            if runner.kind not in SLOW_PEERS:
                times[runner].append(runner.turn(["reply", warm, *search], ["reply", timed, *search])[1])
            elif number < SLOW_ROUNDS:
                times[runner].append(runner.turn(["reply", warm[:1], *search], ["reply", timed, *search])[1])
    kinds = dict.fromkeys(runner.kind for runner in runners)
    return {kind: min(median(times[runner]) for runner in runners if runner.kind == kind) for kind in kinds}


def check(start, prompts: list[str], random: bool) -> dict:
    """That both engines do the same work.

    Real weights are compared at natural lengths: to force one, CTranslate2 gives the end token's share to the others.
    """
    with (
        start("Beamchat", runtime="keras") as ours,
        start("CTranslate2", compute_type="float32", suppress=random) as theirs,
    ):
        replies = [runner.turn(["reply", prompts[:8], 4, LENGTH if random else None])[0] for runner in (ours, theirs)]
    with start("Beamchat") as ours, start("CTranslate2") as theirs:
        counts = [runner.turn(["count", prompts[:8], 4, LENGTH])[0] for runner in (ours, theirs)]
        forced = list(zip(prompts[:8], prompts[8:], strict=False))
        scores = [sum(runner.turn(["score", *pair])[0] for pair in forced) for runner in (ours, theirs)]
    same = sum(a == b for a, b in zip(*replies, strict=True))
    assert counts[0] == counts[1] == [LENGTH] * 8, counts
    assert abs(scores[0] / scores[1] - 1) < 0.03, scores
    assert same >= 7, replies
    return {"same float32 replies of 8": same, "int8 scores": [round(score, 1) for score in scores]}


def race(work: Path, model: str, cores: list[int], arguments: argparse.Namespace):
    name = {"bundled": "ja", "base": str(work / "base"), "smollm2": ENGLISH}[model]
    cells, prompts = (LARGE_CELLS, QUESTIONS) if model == "smollm2" else (SMALL_CELLS, JAPANESE)
    start = partial(Runner, cores=cores, model=name, exports=str(work / model))
    if len(cores) == 1 and not arguments.quick:
        yield {"model": model, "check": check(start, prompts, model == "base")}
    with ExitStack() as stack:
        runners = []
        for kind, settings in entrants(model, len(cores)):
            if not arguments.quick or kind not in (*SLOW_PEERS, "OpenVino"):
                runners.append(stack.enter_context(start(kind, **settings)))
                bursts = 300 if kind == "JsonLines" and model == "bundled" else 1  # until its workers are up
                runners[-1].turn(*[["reply", prompts[: 4 if bursts > 1 else 1], 1, LENGTH]] * bursts)
                if kind not in OURS:
                    assert runners[-1].turn(["count", prompts[:1], 2, LENGTH])[0] == [LENGTH], (kind, settings)
        rounds = ROUNDS[model] // (3 if arguments.quick else 1)
        for requests, size in cells:
            cell = {"model": model, "cores": len(cores), "requests": requests, "size": size}
            tokens = requests * runners[0].turn(["prompt_length", prompts])[0]
            floor = limit(find_model(name), len(cores), requests, size, LENGTH, tokens)
            yield cell | {"forced": time_cell(runners, prompts, rounds, requests, size, LENGTH), "limit": floor}
            if model != "base" and size == 4 and not arguments.quick:  # random weights have no natural length
                fast = [runner for runner in runners if runner.kind not in SLOW_PEERS]
                yield cell | {"natural": time_cell(fast, prompts, rounds, requests, size, None)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the folder that exports.py filled")
    parser.add_argument("--models", nargs="+", choices=ROUNDS, default=list(ROUNDS))
    parser.add_argument("--cores", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--quick", action="store_true", help="CTranslate2 alone, fewer rounds and no checks")
    arguments = parser.parse_args()
    allowed = sorted(os.sched_getaffinity(0))
    for model in arguments.models:
        for count in (count for count in arguments.cores if count <= len(allowed)):
            for result in race(arguments.work.absolute(), model, allowed[:count], arguments):
                print(json.dumps(result), flush=True)
