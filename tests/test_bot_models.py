"""Two models behind `auto`: routing, waiting for one of them, and the options that only one has a use for."""

import shutil

import pytest
import pytest_asyncio
from bots import EN, JA, Scene, config_in, loopback, shown, until
from filelock import FileLock

from beamchat.bot.cogs import mentions
from beamchat.bot.standalone import StandaloneBot
from beamchat.bot.text import literal
from beamchat.bot.web.replay import Replayer
from beamchat.engine import Engine
from beamchat.engine.runtimes.compiled import cache_key
from beamchat.models.catalog import find_model

pytestmark = pytest.mark.asyncio(loop_scope="module")

JAPANESE, OTHER = "tiny-model0", "tiny-llama0"
QUESTION = "What is the capital of Japan?"


@pytest.fixture(scope="module")
def engine(tiny_model, tiny_pretrained, cache_dir):
    return Engine(model_ja=str(tiny_model), model_other=str(tiny_pretrained), cache_dir=cache_dir)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_bot(tmp_path_factory, engine, cache_dir):
    """It has a cache of its own, which these tests may damage."""
    folder, settings = tmp_path_factory.mktemp("bot"), engine.settings
    for name in settings.halves():
        key = cache_key(engine.responder(name).model)
        shutil.copytree(cache_dir / key, folder / "cache" / key)
    config = config_in(folder, model_ja=settings.model_ja, model_other=settings.model_other, cache_dir=folder / "cache")
    async with loopback() as server, server.running(StandaloneBot(config)) as bot:
        yield server, bot


async def replace_worker(scene):
    (worker,) = scene.conversation.pool.workers
    restarts = worker.restarts
    worker.link.process.kill()
    await until(lambda: worker.restarts > restarts and worker.ready)


class Compiling:
    """Plays another process that is compiling the other model, and holds its lock."""

    def __init__(self, config):
        self.folder = config.cache_dir / cache_key(find_model(config.model_other))
        self.aside, self.lock_file = self.folder.with_suffix(".aside"), self.folder.with_suffix(".lock")
        self.lock = FileLock(self.lock_file)
        self.lock.acquire()
        self.folder.rename(self.aside)

    def finish(self):
        if self.aside.exists():
            self.aside.rename(self.folder)
        self.lock.release()


@pytest_asyncio.fixture(loop_scope="module")
async def compiling(scene):
    compiling = Compiling(scene.service.config)
    await replace_worker(scene)  # this one may have the model loaded
    yield compiling
    compiling.finish()


async def waiting(scene, text=QUESTION, **how):
    """A prompt, and the message that tells it to wait."""
    prompt = await scene.mention_now(text, **how)
    await until(lambda: scene.replies_to(prompt))
    (notice,) = scene.replies_to(prompt)
    assert notice.content == EN("notice.preparing")
    return prompt, notice


async def chat_in_japanese(scene):
    prompt = await scene.mention_now("おはよう")
    await until(lambda: scene.replies_to(prompt))
    assert scene.replies_to(prompt)[0].content not in (JA("notice.sorry"), JA("notice.preparing"))


async def test_each_prompt_goes_to_its_half_which_sees_only_its_own_turns(scene, engine):
    for text in ("おはよう", QUESTION, "ok", "猫", "www"):
        await scene.ask(text)
    morning, question, ok, cat, _ = logged = await scene.logged()
    assert [exchange.options.model for exchange in logged] == [JAPANESE, OTHER, OTHER, JAPANESE, JAPANESE]
    for earlier, exchange, model in ((question, ok, "model_other"), (morning, cat, "model_ja")):
        alone = engine.reply([earlier.prompt, earlier.reply, exchange.prompt], model=getattr(engine.settings, model))
        assert exchange.candidates[0].score == pytest.approx(alone.candidates[0].score, abs=1e-3)


async def test_one_waiting_message_becomes_the_reply_while_the_same_person_chats_in_japanese(scene, compiling):
    prompt, notice = await waiting(scene)
    await chat_in_japanese(scene)
    assert notice.edits == []
    compiling.finish()
    await scene.quiet()
    _, exchange = await scene.logged()
    assert scene.replies_to(prompt) == [notice] and len(notice.edits) == 1 and notice.pings == []
    assert (notice.content, notice.id) == (literal(exchange.reply), exchange.reply_message_id)
    assert (await scene.ask(QUESTION)).edits == []


@pytest.mark.parametrize("chats_meanwhile", [False, True])
async def test_reset_reaches_a_prompt_that_waits_for_its_model_and_no_later_one(scene, compiling, chats_meanwhile):
    await waiting(scene)
    assert (await scene.server.command(scene.member, scene.channel, "reset")).content == EN("reset.done")
    if chats_meanwhile:
        await chat_in_japanese(scene)
    compiling.finish()
    await scene.quiet()
    await scene.ask(QUESTION)
    first, *_, last = await scene.logged()
    assert last.parent_id == (first.id if chats_meanwhile else None)


async def test_a_prompt_deleted_while_it_waits_takes_its_notice_with_it(scene, compiling):
    prompt, notice = await waiting(scene)
    await scene.server.delete(prompt)
    await until(lambda: all(each.withdrawn for each in scene.conversation._in_flight))
    compiling.finish()
    await scene.quiet()
    assert notice.deleted and notice.edits == [] and await scene.logged() == [] and scene.server.refused == []


async def test_a_worker_that_dies_meanwhile_holds_up_neither_language(scene, compiling):
    prompt, notice = await waiting(scene)
    await replace_worker(scene)
    await chat_in_japanese(scene)
    compiling.finish()
    await scene.quiet()
    assert scene.replies_to(prompt) == [notice] and notice.content == literal((await scene.logged())[-1].reply)


async def test_a_failure_turns_the_notice_into_an_apology_and_is_not_tried_again_at_once(scene, compiling, errors):
    _, notice = await waiting(scene)
    loop = compiling.lock_file.with_suffix(".loop")
    loop.symlink_to(compiling.lock_file)
    loop.replace(compiling.lock_file)  # now it cannot be opened; in one step, or the worker would make its own
    await scene.quiet()
    compiling.lock_file.unlink()
    compiling.finish()
    later = await scene.ask(QUESTION)
    assert notice.content == later.content == EN("notice.sorry") and later.edits == []
    assert ["Cannot write to the cache folder" in errors.pop() for _ in range(2)] == [True, True]
    await chat_in_japanese(scene)
    await replace_worker(scene)


async def test_a_wait_that_outlasts_the_bot_ends_in_an_apology(scene, compiling, monkeypatch):
    _, notice = await waiting(scene)
    monkeypatch.setattr(mentions.Mentions, "seconds_to_finish", 0.01)
    await scene.bot.remove_cog("BeamchatMentions")
    await scene.bot.add_cog(mentions.Mentions(scene.service))
    assert notice.content == EN("notice.sorry")
    compiling.finish()
    await until(lambda: not scene.conversation.pool.workers[0].jobs)


async def test_a_persona_reaches_the_other_half_and_leaves_japanese_alone(scene, engine):
    persona = "You are a *cat*.\n@everyone"
    settings = shown(await scene.command("beam", by=scene.moderator, persona=persona))
    assert settings["persona"] == (r"You are a \*cat\*. @everyone", "channel")
    await scene.ask(QUESTION)
    await scene.ask("おはよう")
    english, japanese = await scene.logged()
    with_it, without = (engine.reply(QUESTION, persona=each).candidates[0].score for each in (persona, None))
    assert english.candidates[0].score == pytest.approx(with_it, abs=1e-3) != without
    assert japanese.options.model == JAPANESE
    refusal = await scene.command("beam", by=scene.moderator, persona="x" * 501)
    assert refusal.content == EN("review.length", most=500)


async def test_autocomplete_offers_the_owners_models_and_nothing_else_is_accepted(scene, tiny_pretrained):
    async def offered(typed):
        return [
            each["value"] for each in await scene.server.autocomplete(scene.member, scene.channel, "beam", model=typed)
        ]

    assert await offered("") == ["auto", JAPANESE, OTHER] and await offered("LLAMA") == [OTHER]
    for name in ("ja", "hf:some/model", str(tiny_pretrained)):
        refusal = await scene.command("beam", by=scene.moderator, model=name)
        assert refusal.content == EN("beam.choices", name="model", choices=f"auto, {JAPANESE}, {OTHER}")
    await scene.command("beam", by=scene.moderator, model=OTHER)
    await scene.ask("おはよう")
    assert [exchange.options.model for exchange in await scene.logged()] == [OTHER]


@pytest.mark.parametrize(
    ("model", "name", "value", "default"), [(JAPANESE, "persona", "A cat.", "none"), (OTHER, "coverage", 0.5, "0.0")]
)
async def test_an_option_without_meaning_is_refused_and_an_inherited_one_does_not_apply(
    scene, model, name, value, default
):
    async def beam(**options):
        return await scene.command("beam", by=scene.guild.owner, **options)

    assert (await beam(model=model, **{name: value})).content == EN(f"beam.no_{name}")
    await beam(scope="server", **{name: value})
    assert shown(await beam(model=model))[name] == (default, "default")
    assert (await beam(**{name: value})).content == EN(f"beam.no_{name}")
    await scene.ask(QUESTION)
    assert [exchange.options.model for exchange in await scene.logged()] == [model]
    assert shown(await beam(reset="model", **{name: value}))[name][1] == "channel"


async def test_a_replay_sees_the_turns_and_the_persona_that_its_exchange_saw(scene):
    pinned = await Scene(scene.server).join(scene.bot)
    await scene.command("beam", by=scene.moderator, persona="A cat.")
    await pinned.command("beam", by=pinned.moderator, model=OTHER)
    async with Replayer(scene.service.config, scene.store) as replayer:
        for where in (scene, pinned):
            await where.ask("おはよう")
            await where.ask(QUESTION)
            for exchange in await where.logged():
                replayed = await replayer.replay(exchange)
                assert replayed.candidates[0].score == pytest.approx(exchange.candidates[0].score, abs=1e-3)
