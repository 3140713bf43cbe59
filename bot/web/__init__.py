"""The owner's pages, on loopback. They share only the database with a running bot."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from ...models.errors import BeamchatError
from ..config import Config
from ..store import open_store
from .pages import Pages
from .replay import Replayer

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'self'; base-uri 'self'",
    "Referrer-Policy": "same-origin",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


async def serve(config: Config, port: int) -> None:
    async with open_site(config, port) as link:
        print(f"Open {link}", flush=True)
        await asyncio.Event().wait()


@asynccontextmanager
async def open_site(config: Config, port: int) -> AsyncIterator[str]:
    """Yields the link. Its token is a path, not a cookie, which a browser would send to every port on this host."""
    token = secrets.token_urlsafe(24)
    async with open_store(config) as store, Replayer(config, store) as replayer:
        pages = web.Application()
        Pages(store, replayer, f"/{token}/").add_to(pages)
        pages.router.add_static("/static", Path(__file__).with_name("static"))
        site = web.Application(middlewares=[_guard(token)])
        site.add_subapp(f"/{token}", pages)
        runner = web.AppRunner(site, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, LOOPBACK_NAMES[0], port).start()
            except OSError as error:
                raise BeamchatError(
                    f"Cannot listen on port {port}: {error.strerror}. Choose another --port."
                ) from error
            yield f"http://{LOOPBACK_NAMES[0]}:{runner.addresses[0][1]}/{token}/"
        finally:
            await runner.cleanup()


def _guard(token: str) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Any port will do, since a tunnel may use another.
        if re.sub(r":\d+$", "", request.host).strip("[]") not in LOOPBACK_NAMES:
            raise web.HTTPForbidden(text="This page answers only to 127.0.0.1 and localhost.")
        origin = request.headers.get("Origin")
        if (origin or request.method not in ("GET", "HEAD")) and origin != f"http://{request.host}":
            raise web.HTTPForbidden(text="That request came from another site.")
        if not secrets.compare_digest(
            request.rel_url.raw_path[1:].partition("/")[0].encode(errors="replace"), token.encode()
        ):
            raise web.HTTPForbidden(text="Use the link that `beamchat web` printed.")
        response = await handler(request)
        response.headers.update(HEADERS)
        return response

    return guard
