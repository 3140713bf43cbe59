"""The finder and its tallies against plain Python, over a log that has seen swaps, ratings and deletions."""

import random
import re
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import pytest_asyncio
from bots import DAY, config_in, exchange_in
from pages import plaintext

from beamchat.bot.store import NO_GUILD, Place, open_store, search
from beamchat.bot.store.grams import all_grams
from beamchat.bot.store.search import NEWEST, RATINGS, Filters
from beamchat.engine import Options

pytestmark = pytest.mark.asyncio(loop_scope="module")

DIRECT, TERMINAL = Place(NO_GUILD, 99), Place(NO_GUILD, -5)
PLACES = [Place(1, 10), Place(1, 11), Place(1, 12, 11), Place(1, 13, 11, True), Place(2, 20), DIRECT, TERMINAL]
WORDS = [
    *("猫", "犬", "猫舌", "おはよう", "おやすみ", "😀", "a", "B", "Ab", "hello", "HELLO", "é", "É", "１"),
    *('"', '""', "'", "*", "%", "_", "\\", "^", "-", "(", " ", "\n", " OR ", " AND ", "NOT", "NEAR(a b)", "text:"),
]


def day_of(exchange):
    return datetime.fromtimestamp(exchange.created_at, UTC).date()


def lower(text):
    return re.sub("[A-Z]+", lambda letters: letters[0].lower(), text)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def churned(tmp_path_factory):
    chance, live, ratings, reported = random.Random(0), {}, {}, set()

    def text():
        return "".join(chance.choices(WORDS, k=chance.randint(1, 5)))

    async with open_store(config_in(tmp_path_factory.mktemp("search"))) as store:
        await store._disk.run("PRAGMA synchronous = OFF")
        for number in range(1, 3001):
            (place,) = chance.choices(PLACES, [20, 5, 3, 1, 10, 3, 1])
            live[number] = exchange_in(
                *(place, int(chance.expovariate(0.2)), text(), [text(), text()]),
                id=number,
                created_at=(20_000 + number // 200) * DAY + chance.choice([-1, 0, 0.5, DAY / 2]),  # not quite in order
                latency_ms=chance.uniform(0, 30),
                options=Options(model="ja", size=chance.choice([2, 4])),
            )
            await store.log.add(live[number])
            some, roll = chance.choice([*live.values()][-chance.choice([5, 3000]) :]), chance.random()
            if roll < 0.4:
                user_id, rating = chance.randrange(3), chance.choice([1, -1])
                await store.log.rate(some, user_id, rating)
                ratings.setdefault(some.id, {})[user_id] = rating
            elif roll < 0.5:
                await store.log.choose(some, 1 - some.chosen)
                live[some.id] = replace(some, chosen=1 - some.chosen)
                ratings.pop(some.id, None)
            elif roll < 0.55:
                await store.reports.add(some.place, some.reply_message_id, chance.randrange(2))
                reported.add(some.id)
            elif roll < 0.65:
                await store.log.forget("id", [live.pop(some.id).id])
            if number == 1500:
                await store.log.forget("user_id", [2])
                live = {key: exchange for key, exchange in live.items() if exchange.user_id != 2}
                ratings = {key: {by: r for by, r in given.items() if by != 2} for key, given in ratings.items()}
        yield SimpleNamespace(store=store, live=live, ratings=ratings, reported=reported)


def naive(churned, wanted):
    def matches(exchange):
        place = exchange.place
        return (
            place != DIRECT
            and wanted.guild in (None, place.guild_id)
            and wanted.channel in (None, *place.channels)
            and wanted.member in (None, exchange.user_id)
            and (not wanted.since or day_of(exchange) >= wanted.since)
            and (not wanted.until or day_of(exchange) <= wanted.until)
            and (not wanted.rating or RATINGS[wanted.rating] in churned.ratings.get(exchange.id, {}).values())
            and (not wanted.reported or exchange.id in churned.reported)
            and (wanted.readable_channels is None or place.channels[-1] in wanted.readable_channels)
            and place.channel_id not in wanted.closed_threads
            and (not wanted.text or lower(wanted.text) in lower(f"{exchange.prompt}\n{exchange.reply}"))
        )

    return [exchange.id for exchange in churned.live.values() if matches(exchange)]


def any_filters(chance, exchange):
    text = chance.choice([exchange.prompt, exchange.reply, exchange.candidates[1].text])
    start = chance.randrange(len(text))
    choices = [
        {"guild": exchange.place.guild_id},
        {"channel": chance.choice(exchange.place.channels)},
        {"member": exchange.user_id},
        {"text": text[start : start + chance.choice([1, 2, 3, 8])]},
        {"since": day_of(exchange)},
        {"until": day_of(exchange)},
        {"rating": chance.choice(list(RATINGS))},
        {"reported": True},
        {"readable_channels": chance.sample([10, 11, 20], chance.randrange(3)), "closed_threads": [13]},
    ]
    return Filters(
        **{name: value for each in chance.sample(choices, chance.randrange(4)) for name, value in each.items()}
    )


@pytest.mark.parametrize("batch", [7, 200])
async def test_any_page_in_either_direction(churned, monkeypatch, batch):
    monkeypatch.setattr(search, "BATCH", batch)
    chance, filled = random.Random(batch), 0
    for _ in range(200):
        filters = any_filters(chance, chance.choice(list(churned.live.values())))
        ids, count = naive(churned, filters), chance.choice([1, 5, 30])
        past = chance.choice([0, NEWEST, *chance.sample(range(3000), 4)])
        older = await churned.store.finder.page(filters, count, past)
        assert [each.id for each in older] == [each for each in ids[::-1] if each < past][:count], filters
        newer = await churned.store.finder.page(filters, count, past, newer=True)
        assert [each.id for each in newer] == [each for each in ids if each > past][:count], filters
        filled += bool(older and newer)
    assert filled > 50


@pytest.mark.parametrize("text", [*WORDS, "猫*", 'a"', '"a"', "a OR B", "鳥", "鳥鳥鳥"])
async def test_a_word_is_plain_text(churned, text):
    found = await churned.store.finder.page(Filters(text=text), 50)
    assert [exchange.id for exchange in found] == naive(churned, Filters(text=text))[::-1][:50]


@pytest.mark.parametrize("text", ["µ", "ς", "İ", "ΑΣ"])
async def test_a_short_word_is_found_however_its_letters_fold(tmp_path, text):
    async with open_store(config_in(tmp_path)) as store:
        await store.log.add(exchange_in(PLACES[0], prompt=f"5 {text}s"))
        assert await store.finder.page(Filters(text=text), 1)


async def test_every_exchange_but_direct_messages_comes_once_in_order(churned):
    finder = churned.store.finder
    assert [exchange.id async for exchange in finder.every(Filters())] == naive(churned, Filters())
    direct = next(exchange for exchange in churned.live.values() if exchange.place == DIRECT)
    assert await finder.get(Filters(), direct.id) is None
    assert await finder.page(Filters(guild=NO_GUILD, channel=DIRECT.channel_id), 1) == []


async def test_getting_one_exchange_looks_at_no_other(churned, monkeypatch):
    finder, ids, seen = churned.store.finder, churned.store.finder._ids, set()

    async def watched(*arguments):
        seen.update(found := await ids(*arguments))
        return found

    monkeypatch.setattr(finder, "_ids", watched)
    filters = Filters(guild=1, readable_channels=[11], closed_threads=[13])
    readable = naive(churned, filters)
    for wanted in (0, *range(2900, 3002), NEWEST, NEWEST + 1):
        seen.clear()
        found = await finder.get(filters, wanted)
        assert (found and found.id) == (wanted if wanted in readable else None) and seen <= {wanted}


async def test_tallies_equal_a_recount(churned):
    tallies, live = churned.store.finder.tallies, churned.live.values()
    assert await tallies("day") == Counter(str(day_of(exchange)) for exchange in live)
    assert await tallies("latency") == Counter(int(exchange.latency_ms) for exchange in live)
    for kind, wanted in RATINGS.items():
        rated = [each for each in live for rating in churned.ratings.get(each.id, {}).values() if rating == wanted]
        assert await tallies(kind) == Counter(f"ja size:{each.options.size} alpha:0.6 gnmt" for each in rated)


async def test_a_deleted_text_leaves_the_index_and_no_piece_of_it_is_in_any_page(tmp_path):
    chance, config = random.Random(2), config_in(tmp_path)
    alphabet = [chr(code) for code in range(0x4E00, 0x9FA0)]

    def pairs(text):
        return set(re.findall("(?=([\u4e00-\u9fa0]{2}))", text))

    async with open_store(config) as store:
        await store._disk.run("PRAGMA synchronous = OFF")
        await store._disk.run("CREATE VIRTUAL TABLE temp.terms USING fts5vocab (main, search, row)")
        live, deleted = {}, []
        for number in range(1, 1501):
            prompt, reply = ("".join(chance.choices(alphabet, k=12)) for _ in range(2))
            live[number] = f"{prompt}\n{reply}"
            await store.log.add(exchange_in(PLACES[0], 1, prompt, [reply]))
            if chance.random() < 0.4:
                doomed = chance.choice(list(live)[-chance.choice([5, 50, 5000]) :])
                deleted.append(live.pop(doomed))
                await store.log.forget("id", [doomed])
        indexed = {row["term"]: row["doc"] for row in await store._disk.run("SELECT * FROM terms") if row["doc"]}
        assert indexed == Counter(gram for text in live.values() for gram in set(all_grams(text).split()))
        on_disk, kept = pairs(plaintext(config).decode(errors="replace")), pairs(" ".join(live.values()))
        assert kept <= on_disk and not pairs(" ".join(deleted)) & on_disk - kept


async def test_the_hashes_that_stored_indexes_hold_never_change():
    assert all_grams("A猫b") == "1be43 1eff9 1b210 22478 2212f 357d3"
