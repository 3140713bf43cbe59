"""A burst of mentions while workers are killed, with the bundled model."""

import asyncio

import psutil
import pytest
from bots import Scene, config_in, until

from beamchat.bot.standalone import StandaloneBot
from beamchat.bot.text import literal

pytestmark = pytest.mark.slow

PROMPTS = ["おはよう", "今日は何してた？", "お腹すいた", "猫が好き", "明日は雨かな"]


@pytest.mark.parametrize("workers", [1, 2])
async def test_200_mentions_at_40_a_second_each_get_one_reply_though_a_worker_is_killed_twice(
    offline, tmp_path, cache_dir, workers
):
    scenes = [Scene(offline.server) for _ in range(4)]
    askers = [(scene, scene.guild.add_member()) for _ in range(50) for scene in scenes]
    async with offline.running(StandaloneBot(config_in(tmp_path, model="ja", cache_dir=cache_dir, workers=workers))):
        worker, clock = offline.conversation.pool.workers[0], asyncio.get_running_loop().time
        prompts, started = [], clock()
        for number, (scene, member) in enumerate(askers):
            await asyncio.sleep(started + number / 40 - clock())
            if number in (40, 160):
                await until(lambda: worker.ready)
                victim = psutil.Process(worker.link.process.pid)
                victim.suspend()  # so that it dies with requests in hand
            prompts.append(await scene.mention_now(PROMPTS[number % len(PROMPTS)], by=member))
            if number in (45, 165):
                victim.kill()
        await offline.quiet()
        for prompt in prompts:
            (reply,), (exchange,) = offline.replies_to(prompt), await offline.logged(prompt.author)
            assert reply.content == literal(exchange.reply) and exchange.options.model == "ja"
        assert len(offline.server.sent) == 200 and worker.restarts == 2
