"""The log: parents, and deletions that leave no text in any page."""

import random
import re
from dataclasses import replace

import pytest
from bots import exchange_in
from pages import plaintext

from beamchat.bot.config import Config
from beamchat.bot.store import Place, open_store

HERE = Place(1, 3, 2)


@pytest.fixture
def config():
    return Config.load()


@pytest.fixture
async def log(config):
    async with open_store(config) as store:
        await store._disk.run("PRAGMA synchronous = OFF")  # the same bytes, without waiting for the disk
        yield store.log


async def add(log, place=HERE, **fields):
    exchange = exchange_in(place, **fields)
    await log.add(exchange)
    return await log.by_reply(place, exchange.reply_message_id)


async def test_a_conversation_ends_in_that_persons_last_in_that_channel_since_a_time(log):
    first = await add(log, created_at=100)
    last = await add(log, created_at=200, parent_id=first.id)
    await add(log, created_at=300, user_id=2)
    await add(log, Place(1, 2), created_at=300)
    assert await log.conversation(HERE, 1, since=200, length=9) == [first, last]
    assert await log.conversation(HERE, 1, since=201, length=9) == []


async def test_a_chain_follows_parents_and_ends_where_one_was_deleted(log):
    chain = [await add(log)]
    for _ in range(4):
        await add(log, parent_id=chain[-1].id)  # a branch
        chain.append(await add(log, parent_id=chain[-1].id))
    assert await log.chain(chain[-1].id, 9) == chain and await log.chain(chain[-1].id, 2) == chain[-2:]
    await log.forget("reply_message_id", [chain[2].reply_message_id])
    assert await log.chain(chain[-1].id, 9) == [replace(chain[3], parent_id=None), chain[4]]
    assert (await add(log, parent_id=chain[2].id)).parent_id is None


async def test_a_prompt_is_logged_once(log, config):
    first = await add(log)
    assert await add(log, prompt="second copy", prompt_message_id=first.prompt_message_id) is None
    assert await log.of_person(1) == [first] and b"second copy" not in plaintext(config)


@pytest.mark.parametrize(
    "column", ["guild_id", "channel_id", "parent_channel_id", "user_id", "prompt_message_id", "reply_message_id"]
)
async def test_a_deleted_exchange_is_in_no_page_of_the_database_or_its_log(log, config, column):
    texts = ["秘密の質問", "秘密の返事", "秘密の候補"]
    doomed = await add(log, prompt=f"\0{texts[0]}" * 800, replies=texts[1:])  # it spills into overflow pages
    kept = await add(log, Place(7, 9, 8), user_id=2, prompt="残る質問", parent_id=doomed.id)
    assert all(text.encode() in plaintext(config) for text in texts)
    assert await log.forget(column, [(vars(doomed) | vars(doomed.place))[column]]) == [doomed.reply_message_id]
    assert "秘密".encode() not in plaintext(config) and kept.prompt.encode() in plaintext(config)


@pytest.mark.slow
async def test_after_a_long_churn_the_pages_hold_exactly_the_live_texts(log, config):
    chance, live = random.Random(0), {}

    def text(number):
        return f"あ<text {number}>" * chance.choices([1, 3, 20, 300], [10, 10, 4, 1])[0]

    def drop(is_gone):
        for number in [number for number, exchange in live.items() if is_gone(exchange)]:
            del live[number]

    for now in range(5000):
        fields = {"user_id": chance.randrange(100), "created_at": now, "parent_id": now}
        place, replies = Place(chance.randrange(2), chance.randrange(60)), [text(now), text(now)]
        live[now] = await add(log, place, prompt=text(now), replies=replies, **fields)
        some, roll = chance.choice(list(live.values())), chance.random()
        if roll < 0.2:
            await log.choose(some, 1)
            await log.rate(some, 1, 1)
        elif roll < 0.4:
            await log.forget("prompt_message_id", [some.prompt_message_id])
            del live[some.created_at]
        elif roll < 0.41:
            await log.forget("user_id", [some.user_id])
            drop(lambda exchange, some=some: exchange.user_id == some.user_id)
        if now % 100 == 99:
            before = now + 1 if now == 3999 else now - 900  # once, everything
            for guild_id in range(2):
                await log.expire(guild_id, before)
            drop(lambda exchange, before=before: exchange.created_at < before)
            pages = plaintext(config)
            assert {int(number) for number in set(re.findall(rb"<text (\d+)>", pages))} == set(live)
    stored = [exchange for user_id in range(100) for exchange in await log.of_person(user_id)]
    assert {exchange.created_at: exchange.prompt for exchange in stored} == {n: each.prompt for n, each in live.items()}
    assert len(live) > 300
