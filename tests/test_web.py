"""`beamchat web`: who it answers, and its pages in a real browser."""

import re
import shutil
from dataclasses import replace

import aiohttp
import psutil
import pytest
from bots import exchange_in
from playwright.async_api import async_playwright, expect
from yarl import URL

from beamchat.bot.conversation import Prompt, open_conversation
from beamchat.bot.store import NO_GUILD, Place, open_store
from beamchat.bot.store.search import Filters
from beamchat.bot.web import open_site
from beamchat.engine import BeamchatError

PLACE = Place(10, 20)
MARKUP = '<img src=x onerror="document.title=1"></p><b>{{ 7 * 7 }}'


@pytest.fixture
async def store(bot_config):
    """A second connection, as a running bot would have."""
    async with open_store(bot_config) as store:
        yield store


@pytest.fixture
async def link(bot_config, store):
    async with open_site(bot_config, 0) as link:
        yield link


@pytest.fixture
async def fetch(link):
    async with aiohttp.ClientSession() as session:

        async def fetch(path="", method="GET", **request):
            async with session.request(method, URL(link).join(URL(path)), allow_redirects=False, **request) as response:
                return response.status, await response.text()

        yield fetch


@pytest.fixture
async def page(link):
    """Fails a test in which the page reached for anything but its own server, or broke its content policy."""
    async with async_playwright() as playwright:
        chromium = shutil.which("chromium") or pytest.fail("Install Chromium, and put it on PATH.")
        page = await (await playwright.chromium.launch(executable_path=chromium)).new_page(locale="en-US")
        requested, problems = [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("dialog", lambda dialog: dialog.accept())
        expect.set_options(timeout=120_000)  # the first search may compile the model
        page.set_default_timeout(120_000)
        yield page
        assert [url for url in requested if not url.startswith((link, "data:"))] == [] and problems == []


async def converse(config, *prompts):
    async def post(_):
        return None

    async with open_conversation(config) as conversation:
        return [await conversation.answer(Prompt(PLACE, 1, prompt), post) for prompt in prompts]


@pytest.mark.parametrize("path", ["/", "/wrong/", "/wrong/static/style.css", "/static/style.css", "/é/"])
async def test_nothing_is_served_without_the_token(fetch, path):
    assert (await fetch(path))[0] == 403


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:9000", 200), ("[::1]:9000", 200), ("other.test", 403), ("localhost.other.test:80", 403)],
)
async def test_only_loopback_names_are_answered_on_any_port(fetch, host, status):
    assert (await fetch(headers={"Host": host}))[0] == status


async def test_a_change_needs_our_own_origin(fetch, link, store):
    await store.log.add(exchange_in(PLACE))
    for headers in ({}, {"Origin": "null"}, {"Origin": "http://other.test"}, {"Origin": "http://127.0.0.1:1"}):
        assert (await fetch("exchange/1/delete", "POST", headers=headers))[0] == 403
    assert await store.finder.page(Filters(), 1)
    assert (await fetch("exchange/1/delete", "POST", headers={"Origin": str(URL(link).origin())}))[0] == 303
    assert not await store.finder.page(Filters(), 1)


async def test_it_listens_on_loopback_alone_and_starts_a_worker_when_first_needed(fetch, link, bot_config):
    ours = psutil.Process()
    assert [c.laddr.ip for c in ours.net_connections() if c.laddr.port == URL(link).port] == ["127.0.0.1"]
    before = len(ours.children())
    assert [(await fetch(path))[0] for path in ("", "reports", "bans", "plots", "playground")] == [200] * 5
    assert len(ours.children()) == before
    assert [(await fetch(f"playground?prompt={prompt}"))[0] for prompt in "ab"] == [200] * 2
    assert len(ours.children()) == before + 1
    with pytest.raises(BeamchatError, match="--port"):
        async with open_site(bot_config, URL(link).port):
            pass


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("?since=yesterday", "must be a date"),
        ("?member=" + "9" * 30, "Discord id"),
        ("?text=" + "a" * 101, "100 characters"),
        ("playground?size=99", "from 1 to 16"),
        ("exchange/7", "no longer in the log"),
    ],
)
async def test_bad_input_names_its_cause(fetch, path, cause):
    status, text = await fetch(path)
    assert status == 400 and cause in text


async def test_a_direct_message_is_never_in_the_log_and_its_report_holds_no_prompt(fetch, store):
    private = exchange_in(Place(NO_GUILD, 5), prompt="secret prompt", replies=["secret reply"])
    await store.log.add(private)
    await store.reports.add(private.place, private.reply_message_id, 1)
    assert [path for path in ("", "?guild=0", "?channel=5", "exchange/1") if "secret" in (await fetch(path))[1]] == []
    assert "secret prompt" not in (await fetch("reports"))[1]


async def test_a_replay_says_when_the_search_now_differs(fetch, store, bot_config):
    _, second = await converse(bot_config, "おはよう", "元気？")
    assert "other candidates" not in (await fetch("exchange/2"))[1]
    await store.remedies.ban(PLACE.guild_id, second.reply, 1)
    assert "other candidates" in (await fetch("exchange/2"))[1]
    await store.log.add(replace(second, options=second.options.model_copy(update={"model": "sold"})))
    assert "sold is no longer on offer" in (await fetch("exchange/3"))[1]


async def test_a_replay_says_when_another_candidate_was_sent(fetch, store, bot_config):
    await converse(bot_config, "おはよう")
    await store.log.choose(await store.finder.get(Filters(), 1), 2)
    assert "Candidate #3 was sent" in (await fetch("exchange/1"))[1]


async def test_going_back_from_a_refused_action_leads_to_its_exchange(link):
    headers = {"Origin": str(URL(link).origin()), "Referer": f"{link}exchange/1/ban"}
    async with aiohttp.request("POST", f"{link}language/ja", headers=headers, allow_redirects=False) as response:
        assert response.headers["Location"] == f"{link}exchange/1"


@pytest.mark.slow
async def test_finding_a_reply_and_acting_on_it(page, link, store, bot_config):
    (exchange,) = await converse(bot_config, MARKUP + "猫")
    for number in range(30):
        await store.log.add(exchange_in(PLACE, 2, f"filler {number}", [MARKUP]))
    await page.goto(link)
    await expect(page.locator("article")).to_have_count(25)
    await expect(page.locator(".reply").first).to_have_text(MARKUP)
    await page.get_by_role("link", name="Older").click()
    await expect(page.locator("article")).to_have_count(6)

    await page.get_by_label("Text").fill("猫")
    await page.get_by_role("button", name="Search").click()
    await expect(page.locator(".prompt")).to_have_text([MARKUP + "猫"])
    assert await page.title() == "beamchat"
    await page.get_by_role("button", name="Bad 0").click()
    await expect(page.get_by_role("button", name="Bad 1")).to_be_visible()

    await page.get_by_role("link", name="Inspect").click()
    await expect(page.locator(".candidates span")).to_have_text([each.text for each in exchange.candidates])
    await expect(page.locator(".tree g.wins.finished")).to_have_count(1)
    await page.get_by_label("The right reply").fill(MARKUP)
    await page.get_by_role("button", name="Correct").click()
    await expect(page.locator(".reply")).to_have_text([MARKUP])
    assert await store.remedies.correction(PLACE.guild_id, exchange.prompt) == MARKUP

    await page.goto(f"{link}exchange/1")
    await page.get_by_label("A phrase").fill("ばか")
    await page.get_by_role("button", name="Ban phrase").click()
    await expect(page.locator(".reply")).to_have_text(["ばか"])
    await page.get_by_role("button", name="Undo").click()
    await expect(page.locator("article")).to_have_count(0)

    await page.get_by_role("link", name="Plots").click()
    await expect(page.locator(".share")).to_contain_text("0% good of 1")
    await page.goto(f"{link}exchange/1")
    await page.get_by_role("button", name="Delete").click()
    await expect(page).to_have_url(link)
    assert await store.finder.get(Filters(), 1) is None


@pytest.mark.slow
async def test_the_playground_follows_its_sliders(page, link):
    await page.goto(f"{link}playground")
    await page.get_by_label("Prompt").fill("おはよう")
    await expect(page.locator(".candidates li")).to_have_count(4)
    await page.locator("[name=size]").fill("2")
    await expect(page.locator(".candidates li")).to_have_count(2)
    scores = await page.locator(".candidates code").all_inner_texts()
    await page.locator("[name=alpha]").fill("2")
    await expect(page.locator(".candidates code")).not_to_have_text(scores)
    await expect(page).to_have_url(re.compile("size=2&alpha=2"))


@pytest.mark.slow
async def test_each_page_speaks_japanese_and_fits_a_phone(page, link, store, bot_config):
    await converse(bot_config, "long" * 200)
    await store.reports.add(PLACE, 99, 1)
    await page.set_viewport_size({"width": 360, "height": 700})
    await page.goto(link)
    await page.get_by_role("button", name="日本語").click()
    await expect(page.locator("html")).to_have_attribute("lang", "ja")
    for path in ("", "exchange/1", "reports", "corrections", "bans", "playground?prompt=a", "plots"):
        await page.goto(link + path)
        await expect(page.get_by_role("link", name="グラフ")).to_be_visible()
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360, path
