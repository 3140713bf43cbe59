"""What the bot's tests share: a real bot on the loopback Discord, and a server with people in it."""

import asyncio
import logging
import re
import socket
import time
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from itertools import count

import psutil
import pytest
import pytest_asyncio
from discord import Intents, Permissions
from loopback import Discord

from beamchat.bot.config import Config
from beamchat.bot.locales import Words
from beamchat.bot.standalone import StandaloneBot
from beamchat.bot.store import Exchange
from beamchat.engine import Candidate, Options

EN, JA = Words("en"), Words("ja")
DAY = 24 * 60 * 60
PATIENCE = 180  # seconds; it bounds a wait that has failed, and the first start compiles the model
HANDLERS = ("discord.py: on_", "CommandTree-invoker", "discord-ui-")  # how discord.py names their tasks

_message_ids = count(1)


def loopback(**settings):
    return Discord(timeout=PATIENCE, answer_deadline=PATIENCE, **settings)


def config_in(folder, **settings):
    """Every field is given, so nothing comes from the developer's environment."""
    defaults = {name: field.get_default(call_default_factory=True) for name, field in Config.model_fields.items()}
    own = {"data_dir": folder / "data", "key_file": folder / "config" / "db.key", "workers": 1}
    return Config.model_construct(**defaults | own | settings)


def exchange_in(place, user_id=1, prompt="prompt", replies=("reply",), **fields):
    exchange = Exchange(
        place=place,
        user_id=user_id,
        prompt_message_id=next(_message_ids),
        reply_message_id=next(_message_ids),
        created_at=time.time(),
        prompt=prompt,
        candidates=tuple(Candidate(text, -1.0 - index) for index, text in enumerate(replies)),
        chosen=0,
        options=Options(model="ja"),
        latency_ms=5.0,
    )
    return replace(exchange, **fields)


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def shown(answer):
    """Each option's value and source, in an answer to `/beam`."""
    return {name: (value, source) for name, value, source in re.findall(r"`(\w+)` \*\*(.*)\*\* · (.*)", answer.text)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def frozen(process):
    process.suspend()
    try:
        yield
    finally:
        if process.is_running():
            process.resume()


def has_ended(process):
    """An orphan stays a zombie where nothing reaps it, as in a container."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Scene:
    """A new server with a `member`, a `moderator` who manages channels, and an `admin` who manages the server."""

    def __init__(self, server, **guild):
        self.server = server
        self.guild = server.add_guild(**guild)
        self.channel = self.guild.general
        self.member = self.guild.add_member("member")
        self.moderator = self.guild.add_member("moderator", Permissions(manage_channels=True))
        self.admin = self.guild.add_member("admin", Permissions(manage_guild=True))
        self.mention = server.bot_user.mention
        self.contexts = []  # what the model was given
        self.script = None  # texts to stand in for the model's candidates

    async def join(self, bot):
        self.bot, self.service = bot, bot.get_cog("Beamchat")
        self.conversation = await self.service.conversation()
        self.store, pool = self.conversation.store, self.conversation.pool

        async def watched(context, **options):
            self.contexts.append(context)
            reply = await type(pool).reply(pool, context, **options)
            scripted = tuple(Candidate(text, -1.0 - index) for index, text in enumerate(self.script or ()))
            return replace(reply, candidates=scripted or reply.candidates)

        pool.reply = watched
        await self.quiet()
        return self

    @asynccontextmanager
    async def running(self, bot):
        async with self.server.running(bot):
            yield await self.join(bot)

    def stalled(self):
        """Freeze the worker, so that a decode lasts as long as the block."""
        (worker,) = self.conversation.pool.workers
        return frozen(psutil.Process(worker.link.process.pid))

    async def quiet(self):
        """Wait until the bot has dealt with everything so far."""
        while True:
            await self.server.settle()
            busy = [task for task in asyncio.all_tasks() if task.get_name().startswith(HANDLERS)]
            if not busy:
                return
            await self.server.wait(asyncio.wait(busy), "A handler never finished")

    async def say(self, text, *, by=None, where=None, **how):
        """Post a message, and return all that the bot posted because of it."""
        before = len(self.server.sent)
        self.prompt = await self.server.say(by or self.member, where or self.channel, text, **how)
        await self.quiet()
        return self.server.sent[before:]

    async def mention_now(self, text="おはよう", *, by=None, where=None):
        """Post a mention and return it, without waiting for the reply."""
        return await self.server.say(by or self.member, where or self.channel, f"{self.mention} {text}")

    def replies_to(self, prompt):
        return [message for message in self.server.sent if message.reply_to is prompt]

    async def ask(self, text="おはよう", **how):
        (reply,) = await self.say(f"{self.mention} {text}", **how)
        return reply

    async def answers(self, **how):
        return bool(await self.say(f"{self.mention} おはよう", **how))

    async def command(self, name, /, *, by=None, where=None, **options):
        return await self._private(self.server.command(by or self.member, where or self.channel, name, **options))

    async def beams(self, reply, *, by=None, **how):
        return await self._private(self.server.context_menu(by or self.member, reply, "Show beams", **how))

    async def press(self, answer, label, *, by=None, **how):
        return await self._private(self.server.press(by or self.member, answer, label, **how))

    async def choose(self, answer, value, *, by=None):
        return await self._private(self.server.choose(by or self.member, answer, value))

    async def submit(self, form, text, *, by=None):
        return await self._private(self.server.submit(by or self.admin, form, text))

    async def opened(self, exchange=None):
        """An exchange as the admin sees it under `/review`: by default the member's last."""
        exchange = exchange or (await self.logged())[-1]
        return await self.choose(await self.command("review", by=self.admin), str(exchange.id), by=self.admin)

    async def form(self, label, opened=None):
        return await self.server.press(self.admin, opened or await self.opened(), label)

    async def delete(self, target):
        await self.server.delete(target)
        await self.quiet()

    async def logged(self, user=None):
        return await self.store.log.of_person((user or self.member).id)

    async def prompts(self, user=None):
        return [exchange.prompt for exchange in await self.logged(user)]

    async def _private(self, interaction):
        answer = await interaction
        await self.quiet()
        assert answer.ephemeral and not answer.pings
        return answer


@pytest.fixture
def errors():
    """Fails a test in which an error was logged: discord.py logs what a handler raises. Pop those that are meant."""
    found = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = lambda record: found.append(handler.format(record))
    logging.getLogger().addHandler(handler)
    yield found
    logging.getLogger().removeHandler(handler)
    assert found == []


@pytest.fixture(scope="module")
def bot_settings():
    """A file overrides this to give its shared bot other settings."""
    return {}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_bot(tmp_path_factory, tiny_model, cache_dir, bot_settings):
    config = config_in(tmp_path_factory.mktemp("bot"), model=str(tiny_model), cache_dir=cache_dir, **bot_settings)
    privileged = Intents(message_content=config.message_content)
    async with loopback(privileged=privileged) as server, server.running(StandaloneBot(config)) as bot:
        yield server, bot


@pytest_asyncio.fixture(loop_scope="module")
async def scene(shared_bot, errors):
    """A new server on the file's shared bot. Mark the file with `pytest.mark.asyncio(loop_scope="module")`."""
    server, bot = shared_bot
    server.requests.clear()
    scene = await Scene(server).join(bot)
    yield scene
    await scene.quiet()
    violations, server.violations = server.violations, []
    failures, server.rest.failures, server.rest.cuts = server.rest.failures + server.rest.cuts, [], []
    assert violations == [] and failures == []


@pytest.fixture
async def offline(errors):
    """A scene whose bot the test starts and stops, with `async with offline.running(bot)`."""
    async with loopback() as server:
        yield Scene(server)


@pytest.fixture
def bot_config(monkeypatch, tiny_model, cache_dir):
    """The settings for a test's own bot, which are in the environment too."""
    for name, value in {"MODEL": tiny_model, "CACHE_DIR": cache_dir, "WORKERS": 1}.items():
        monkeypatch.setenv(f"BEAMCHAT_{name}", str(value))
    return Config.load()
