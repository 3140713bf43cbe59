"""Each page and action. Jinja escapes every value, so people's text stays text."""

import re
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any, cast

from aiohttp import web
from aiohttp.typedefs import Handler
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...engine import BeamchatError, Options
from .. import moderation
from ..export import when
from ..filters import parse_filters
from ..locales import Refusal, Words
from ..store import Exchange, Store
from ..store.records import LONGEST_RETENTION_DAYS
from ..store.remedies import Kind
from ..store.search import NEWEST, RATINGS, Filters
from ..text import for_model
from .drawing import draw
from .replay import Replayer

PAGE = 25
OWNER = 0  # the user id of marks made here
ID = r"\d{1,18}"


class Pages:
    def __init__(self, store: Store, replayer: Replayer, root: str) -> None:
        self._store, self._replayer, self._root = store, replayer, root
        loader = FileSystemLoader(Path(__file__).with_name("templates"))
        self._templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        self._templates.filters["when"] = when
        self._templates.globals |= {"root": root, "draw": draw}

    def add_to(self, app: web.Application) -> None:
        app.middlewares.append(self._explain_errors)
        app.add_routes(
            [
                web.get("/", self.log),
                web.get(f"/exchange/{{id:{ID}}}", self.exchange),
                web.post(f"/exchange/{{id:{ID}}}/{{action:{moderation.ANY_ACTION}}}", self.act),
                web.get("/reports", self.reports),
                web.get("/{kind:corrections|bans}", self.remedies),
                web.post(f"/{{kind:corrections|bans}}/{{guild:\\d{{1,19}}}}/{{id:{ID}}}", self.undo),
                web.get("/playground", self.playground),
                web.get("/plots", self.plots),
                web.post("/language/{language:en|ja}", self.set_language),
            ]
        )

    async def log(self, request: web.Request) -> web.Response:
        found = await self._store.finder.page(parse_filters(request.query), PAGE + 1, _before(request))
        rows = [(exchange, await self._store.log.tally(exchange)) for exchange in found[:PAGE]]
        return self._render(request, "log", rows=rows, older=_older(request, found))

    async def exchange(self, request: web.Request) -> web.Response:
        exchange, reply, note = await self._find(request), None, None
        try:
            reply = await self._replayer.replay(exchange)
            if [each.text for each in reply.candidates] != [each.text for each in exchange.candidates]:
                note = _words(request)("web.differs")
            elif exchange.chosen:
                note = _words(request)("web.not_best", rank=exchange.chosen + 1)
        except (Refusal, BeamchatError) as error:
            note = _explain(request, error)
        tally = await self._store.log.tally(exchange)
        return self._render(request, "exchange", exchange=exchange, tally=tally, reply=reply, note=note)

    async def act(self, request: web.Request) -> web.Response:
        exchange, typed = await self._find(request), str((await request.post()).get("text", ""))
        match request.match_info["action"]:
            case "correct":
                await moderation.correct(self._store, exchange, typed)
                return _redirect(f"{self._root}corrections")
            case "ban":
                await moderation.ban(self._store, exchange.place.guild_id, typed)
                return _redirect(f"{self._root}bans")
            case "delete":
                await self._store.log.forget("id", [exchange.id])
                return (
                    _redirect(self._root) if "/exchange/" in request.headers.get("Referer", "") else self._back(request)
                )
            case rating:
                await self._store.log.rate(exchange, OWNER, RATINGS[rating])
                return self._back(request, f"#exchange-{exchange.id}")

    async def reports(self, request: web.Request) -> web.Response:
        found = await self._store.reports.newest(PAGE + 1, _before(request))
        return self._render(request, "reports", reports=found[:PAGE], older=_older(request, found))

    async def remedies(self, request: web.Request) -> web.Response:
        kind = cast(Kind, request.match_info["kind"])
        found = await self._store.remedies.newest(kind, None, _before(request), PAGE + 1)
        return self._render(request, "remedies", page=kind, remedies=found[:PAGE], older=_older(request, found))

    async def undo(self, request: web.Request) -> web.Response:
        path = request.match_info
        await self._store.remedies.undo(cast(Kind, path["kind"]), min(int(path["guild"]), NEWEST), int(path["id"]))
        return self._back(request)

    async def playground(self, request: web.Request) -> web.Response:
        typed = {name: request.query[name] for name in ("size", "alpha", "scoring", "plain") if name in request.query}
        options, prompt = Options.parse(typed), for_model(request.query.get("prompt", ""))
        reply = await self._replayer.trace([prompt], **typed) if prompt else None
        return self._render(request, "playground", options=options, reply=reply)

    async def plots(self, request: web.Request) -> web.Response:
        days, latency, good, bad = [
            await self._store.finder.tallies(kind) for kind in ("day", "latency", "good", "bad")
        ]
        today = datetime.now(UTC).date()
        span = min(LONGEST_RETENTION_DAYS, max(14, (today - date.fromisoformat(str(min(days, default=today)))).days))
        dates = [today - timedelta(back) for back in range(span, -1, -1)]
        under_power = Counter[int]()
        for ms, count in latency.items():
            under_power[max(1, int(ms).bit_length())] += count
        ratings = [(setting, good.get(setting, 0), bad.get(setting, 0)) for setting in good | bad]
        return self._render(
            request,
            "plots",
            use=[(f"{day:%m-%d}", days.get(str(day), 0)) for day in dates],
            latency=[(f"<{2**power}", under_power[power]) for power in range(1, max([8, *under_power]) + 1)],
            ratings=sorted(ratings, key=lambda row: -row[1] - row[2])[:PAGE],
        )

    async def set_language(self, request: web.Request) -> web.Response:
        response = self._back(request)
        response.set_cookie("beamchat-language", request.match_info["language"], samesite="Strict")
        return response

    @web.middleware
    async def _explain_errors(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except (Refusal, BeamchatError) as error:
            response = self._render(request, "error", message=_explain(request, error))
            response.set_status(400)
            return response

    async def _find(self, request: web.Request) -> Exchange:
        if exchange := await self._store.finder.get(Filters(), int(request.match_info["id"])):
            return exchange
        raise Refusal("review.gone")

    def _back(self, request: web.Request, anchor: str = "") -> web.Response:
        # A refused action is no page.
        came_from = re.sub(f"/({moderation.ANY_ACTION})$", "", request.headers.get("Referer", ""))
        return _redirect(
            (came_from if came_from.startswith(f"http://{request.host}{self._root}") else self._root) + anchor
        )

    def _render(self, request: web.Request, template: str, **values: Any) -> web.Response:
        common = {"say": _words(request), "query": request.query, "page": template}
        return web.Response(
            text=self._templates.get_template(f"{template}.html").render(common | values), content_type="text/html"
        )


def _words(request: web.Request) -> Words:
    return Words.for_locale(request.cookies.get("beamchat-language") or request.headers.get("Accept-Language", "")[:2])


def _explain(request: web.Request, error: Refusal | BeamchatError) -> str:
    return error.explain(_words(request)) if isinstance(error, Refusal) else str(error)


def _before(request: web.Request) -> int:
    typed = request.query.get("before", "")
    return int(typed) if re.fullmatch(ID, typed) else NEWEST


def _older(request: web.Request, found: list[Any]) -> str | None:
    """The next page's address, given one row more than a page holds."""
    return str(request.rel_url.update_query(before=found[PAGE - 1].id)) if len(found) > PAGE else None


def _redirect(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})
