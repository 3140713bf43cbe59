"""`beamchat run` against the loopback Discord, from a mention to its posted reply. The loopback shares the cores."""

import argparse
import asyncio
import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import discord
import psutil

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))

from loopback import Discord, point_at, schema  # noqa: E402
from loopback.messages import Message  # noqa: E402

from beamchat.bot.config import Config  # noqa: E402
from beamchat.bot.locales import catalog  # noqa: E402
from beamchat.bot.store import open_store  # noqa: E402

JAPANESE = (ROOT / "data/prompts/final.txt").read_text("utf-8").splitlines()
ENGLISH = (ROOT / "benchmarks/questions.txt").read_text("utf-8").splitlines()
NOTICES = {text for language in ("en", "ja") for text in catalog(language)["notice"].values()}
SERVERS, MEMBERS = 50, 20


def run_bot(url: str) -> None:
    """The real command, with a probe that prints the event loop's worst lag since the last SIGUSR1."""
    from beamchat.bot.cli import main
    from beamchat.bot.standalone import StandaloneBot

    lags, tasks = [0.0], []

    async def probe() -> None:
        asyncio.get_running_loop().add_signal_handler(
            signal.SIGUSR1, lambda: print("lag", lags.pop() if lags else 0, flush=True)
        )
        while True:
            began = time.perf_counter()
            await asyncio.sleep(0.01)
            lags[:] = [max([*lags, time.perf_counter() - began - 0.01])]

    async def on_ready(_) -> None:
        tasks.append(asyncio.create_task(probe()))

    StandaloneBot.on_ready, sys.argv[1:] = on_ready, ["run"]
    with point_at(url):
        main()


def run_echo(url: str) -> None:
    """The least that any discord.py bot does, which shows what the library and the loopback cost."""
    client = discord.Client(intents=discord.Intents(guilds=True, messages=True), max_messages=None)

    @client.event
    async def on_message(message: discord.Message) -> None:
        if not message.author.bot:
            await message.reply("こだま")

    with point_at(url):
        client.run(os.environ["DISCORD_TOKEN"], log_level=logging.ERROR)


class Trial:
    def __init__(self, server: Discord) -> None:
        self.server, self.numbers = server, count()
        guilds = [server.add_guild() for _ in range(SERVERS)]
        self.people = [(guild.general, guild.add_member(f"member {n}")) for n in range(MEMBERS) for guild in guilds]

    @asynccontextmanager
    async def running(self, role: str = "--as-bot"):
        environment = os.environ | {"DISCORD_TOKEN": self.server.token, "BEAMCHAT_RATE_LIMIT": "1000000"}
        command = sys.executable, __file__, role, self.server.url
        self.bot = await asyncio.create_subprocess_exec(*command, env=environment, stdout=asyncio.subprocess.PIPE)
        try:
            await self.server.connected()
            await asyncio.sleep(2)
            yield
        finally:
            self.bot.terminate()
            await self.bot.wait()

    async def load(self, prompts: list[str], mentions: int, rate: float) -> dict[int, float]:
        """Mention the bot at a steady rate, whether or not it keeps up. Returns each prompt's wait, in ms."""
        sent, waits, began = {}, {}, time.perf_counter()

        async def collect() -> None:
            while len(waits) < mentions:
                reply = await self.server.rest.unread.get()
                assert reply.reply_to.id not in waits, "a doubled reply"
                assert reply.content not in NOTICES, reply.content
                waits[reply.reply_to.id] = (time.perf_counter() - sent[reply.reply_to.id]) * 1000

        collecting = asyncio.create_task(collect())
        for index in range(mentions):
            await asyncio.sleep(began + index / rate - time.perf_counter())
            number = next(self.numbers)
            message = Message(*self.people[number % len(self.people)])
            message.content = f"{self.server.bot_user.mention} {prompts[(number + number // 1000) % len(prompts)]}"
            message.parse_mentions()
            sent[message.id] = time.perf_counter()
            message.post()
        await asyncio.wait_for(collecting, 120)
        for kept in (self.server.sent, self.server.requests, self.server.world.messages, self.server.rest.nonces):
            kept.clear()
        return waits

    async def measure(self, name: str, prompts: list[str], mentions: int, rate: float, kills: int = 0) -> dict:
        await self.lag()
        peak, loading = 0, asyncio.create_task(self.load(prompts, mentions, rate))
        for tick in count(1):
            if (await asyncio.wait([loading], timeout=0.5))[0]:
                break
            peak = max(peak, await asyncio.to_thread(self.memory))
            if tick % 3 == 0 and tick <= 3 * kills:
                psutil.Process(self.bot.pid).children()[0].kill()
        waits = loading.result()
        p50, p99, lag = median(waits.values()), quantiles(waits.values(), n=100)[-1], await self.lag()
        print(
            f"{name:40} p50 {p50:7.1f} ms   p99 {p99:7.1f} ms   worst lag {lag:4.0f} ms   peak {peak:4.0f} MB",
            flush=True,
        )
        return waits

    async def lag(self) -> float:
        self.bot.send_signal(signal.SIGUSR1)
        while not (line := await self.bot.stdout.readline()).startswith(b"lag"):
            assert line, "the bot has stopped"
        return float(line.split()[1]) * 1000

    def memory(self) -> float:
        """Resident memory, summed over the process tree, so shared pages count once for each process."""
        bot, total = psutil.Process(self.bot.pid), 0
        for process in (bot, *bot.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total / 1e6

    async def engine_times(self) -> dict[int, float]:
        async with open_store(Config.load()) as store:
            logged = [each for _, member in self.people for each in await store.log.of_person(member.id)]
        return {exchange.prompt_message_id: exchange.latency_ms for exchange in logged}


async def main(arguments: argparse.Namespace) -> None:
    schema.violation = lambda *_: None  # checking a body takes longer than a reply does
    async with Discord(timeout=120) as server, (trial := Trial(server)).running("--as-echo"):
        await trial.load(JAPANESE, 100, 50)
        waits = await trial.load(JAPANESE, 100, 10)
        print(f"{'a bare echo bot, 10 a second':40} p50 {median(waits.values()):7.1f} ms", flush=True)
    async with Discord(timeout=120) as server, (trial := Trial(server)).running():
        await trial.load(JAPANESE, 100, 50)
        if arguments.soak:
            for tenth in range(1, 11):
                await trial.measure(
                    f"soak, to {tenth * arguments.soak // 10:,}", JAPANESE, arguments.soak // 10, arguments.rate
                )
            return
        waits = await trial.measure("10 a second", JAPANESE, 300, 10)
        engine = await trial.engine_times()
        print(
            f"{'  of that, outside the engine':40} p50 {median(ms - engine[key] for key, ms in waits.items()):7.1f} ms"
        )
        await trial.measure("40 a second, a worker killed twice", JAPANESE, 200, 40, kills=2)
        assert len(await trial.engine_times()) == 600, "some got no reply from the model"
        for rate in (100, 150):
            await trial.measure(f"{rate} a second", JAPANESE, 10 * rate, rate)
        await trial.load(ENGLISH, 4, 100)
        await trial.measure("English, 1 a second", ENGLISH, 24, 1)
        await trial.measure("English, 4 a second", ENGLISH, 96, 4)
        await trial.measure("1 in 10 English, 20 a second", [p for q in ENGLISH for p in (q, *JAPANESE[:9])], 400, 20)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soak", type=int, metavar="MENTIONS", help="only this many, at a steady rate")
    parser.add_argument("--rate", type=float, default=50, help="the soak's mentions a second")
    parser.add_argument("--as-bot", help=argparse.SUPPRESS)
    parser.add_argument("--as-echo", help=argparse.SUPPRESS)
    if (arguments := parser.parse_args()).as_bot:
        run_bot(arguments.as_bot)
    elif arguments.as_echo:
        run_echo(arguments.as_echo)
    else:
        with TemporaryDirectory() as folder:
            os.chdir(folder)  # away from any .env
            os.environ.update(BEAMCHAT_DATA_DIR=folder, BEAMCHAT_DB_KEY="0" * 64)
            subprocess.run([Path(sys.executable).with_name("beamchat"), "doctor", "--prepare"], capture_output=True)
            asyncio.run(main(arguments))
