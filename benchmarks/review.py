"""Time each page and filter of `beamchat web` on a large log, while a real conversation keeps replying into it.

python benchmarks/review.py FOLDER [EXCHANGES]

The first run fills FOLDER with a million exchanges, recombined from the model-written dialogues.
"""

import asyncio
import json
import os
import sys
import time
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path
from random import Random
from statistics import median, quantiles

import aiohttp
import psutil

from beamchat.bot.config import Config
from beamchat.bot.conversation import Prompt, open_conversation
from beamchat.bot.store import Place
from beamchat.bot.store.database import open_database
from beamchat.bot.store.records import DAY
from beamchat.engine import Options

KEY = "ab" * 32
BEAMCHAT = Path(sys.executable).with_name("beamchat")
BASE_ID = 10**18
COLUMNS = (
    *("guild_id", "channel_id", "user_id", "prompt_message_id", "reply_message_id", "created_at"),
    *("options", "latency_ms", "prompt", "candidates"),
)


def varied_rows(total: int):
    """A few servers, channels and members are busy and most are not, as on Discord."""
    random, files = Random(0), sorted((Path(__file__).parents[1] / "data/model-written").glob("*.jsonl"))
    pairs = [json.loads(line)[:2] for file in files for line in file.read_text("utf-8").splitlines()]
    settings = [Options(size=s, alpha=a).model_dump_json(exclude={"model"}) for s in (1, 4, 8) for a in (0.6, 1)]
    start = time.time() - 89 * DAY
    for index in range(total):
        (prompt, reply), *others = random.choices(pairs, k=4)
        guild = int(random.paretovariate(1))
        channel, member = guild * 100 + int(random.paretovariate(1)) % 100, int(random.paretovariate(0.3)) % 50_000
        texts = [reply, *(other for _, other in others)]
        candidates = [{"text": text, "score": -4 - rank - random.random()} for rank, text in enumerate(texts)]
        yield (
            *(BASE_ID + number for number in (guild, channel, member, 2 * index, 2 * index + 1)),
            start + 89 * DAY * (index / total) ** 0.7,
            random.choice(settings),
            random.lognormvariate(2, 0.6),
            prompt + (f" {others[0][0]}" if index % 3 == 0 else ""),
            json.dumps(candidates, ensure_ascii=False),
        )


async def fill(config: Config, total: int) -> None:
    config.data_dir.mkdir(exist_ok=True)
    async with open_database(config.database, KEY) as database:
        await database.run("PRAGMA cache_size = -500000")
        await database.run("BEGIN")
        rows, values = varied_rows(total), f"(0, 'ja', 0{', ?' * len(COLUMNS)})"
        while batch := list(islice(rows, 2000)):
            await database.run(
                f"INSERT INTO log (private_thread, model, chosen, {', '.join(COLUMNS)}) "
                f"VALUES {', '.join([values] * len(batch))}",
                *(value for row in batch for value in row),
            )
        await database.run(
            "INSERT INTO ratings SELECT id, user_id, iif(id % 7 < 5, 1, -1) FROM exchanges WHERE id % 20 = 0"
        )
        await database.run(
            "INSERT INTO reports (guild_id, channel_id, reply_message_id, created_at) "
            "SELECT guild_id, channel_id, reply_message_id, created_at FROM exchanges WHERE id % 1999 = 0"
        )
        await database.run("COMMIT")


def pages() -> list[str]:
    day = f"{datetime.now(UTC) - timedelta(60):%Y-%m-%d}"
    filters = [
        *(f"guild={BASE_ID + guild}" for guild in (1, 300)),
        *(f"channel={BASE_ID + channel}" for channel in (101, 4003)),
        *(f"member={BASE_ID + member}" for member in (1, 777)),
        *(f"text={text}" for text in ("ありがとう", "ペットロス", "だねだよね", "どこにもない言葉", "nowhere")),
        *(f"text={text}" for text in ("ね", "猫", "鰯", "龘", "試験", "ねね")),
        *(f"since={day}&until={day}", "until=2001-01-01", "rating=bad", "reported=on", "before=1000"),
        f"guild={BASE_ID + 300}&text=ありがとう",
        f"guild={BASE_ID + 1}&member={BASE_ID + 40}&rating=bad",
        f"channel={BASE_ID + 205}&rating=good&text=おめでとう",
        f"member={BASE_ID + 1}&reported=on&text=どうしたの&since={day}",
        f"member={BASE_ID + 2}&channel={BASE_ID + 102}&rating=bad&text=だね",
        f"guild={BASE_ID + 1}&channel={BASE_ID + 201}",
    ]
    return [
        "",
        *(f"?{query}" for query in filters),
        "reports",
        "bans",
        "plots",
        "exchange/500",
        "playground?prompt=やあ",
    ]


async def keep_replying(config: Config, started: asyncio.Event, times: list[float]) -> None:
    async def post(_: str) -> None:
        pass

    async with open_conversation(config) as conversation:
        started.set()
        for member in count():
            began = time.perf_counter()
            await conversation.answer(Prompt(Place(BASE_ID + 1, BASE_ID + 101), member, "今日は寒いね"), post)
            times.append((time.perf_counter() - began) * 1000)
            await asyncio.sleep(0.05)


async def main(folder: str, total: str = "1000000") -> None:
    os.environ |= {"BEAMCHAT_DATA_DIR": folder, "BEAMCHAT_DB_KEY": KEY, "BEAMCHAT_WORKERS": "1"}
    config = Config.load()
    if not config.database.exists():
        await fill(config, int(total))
        print("Filled. Run it again to measure.")
        return
    started, replies = asyncio.Event(), []
    bot = asyncio.create_task(keep_replying(config, started, replies))
    web = await asyncio.create_subprocess_exec(BEAMCHAT, "web", "--port", "0", stdout=asyncio.subprocess.PIPE)
    try:
        link = (await web.stdout.readline()).split()[-1].decode()
        await started.wait()
        async with aiohttp.ClientSession(raise_for_status=True) as browser:
            print("first  median (ms)")
            for page in pages():
                times = []
                for _ in range(5):
                    began = time.perf_counter()
                    await (await browser.get(link + page)).read()
                    times.append((time.perf_counter() - began) * 1000)
                print(f"{times[0]:5.0f} {median(times):7.0f}  /{page}")
    finally:
        web.terminate()
        await web.wait()
    began, peak = time.perf_counter(), 0
    export = psutil.Popen([BEAMCHAT, "logs", "export", "--format", "csv"], stdout=asyncio.subprocess.DEVNULL)
    while export.poll() is None:
        peak = max(peak, export.memory_info().rss)
        await asyncio.sleep(0.2)
    print(f"export: {time.perf_counter() - began:.0f} s, at most {peak / 1e6:.0f} MB")
    print(f"{len(replies)} replies meanwhile: p50 {median(replies):.0f} ms, p99 {quantiles(replies, n=100)[-1]:.0f} ms")
    bot.cancel()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
