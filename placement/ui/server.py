"""Serves the page, for a live hub or for one made from files."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from placement.kube.client import Client
from placement.kube.serving import METRICS, listening
from placement.ui import guard
from placement.ui.copy import Copy
from placement.ui.follow import follow
from placement.ui.routes import Routes
from placement.ui.state import PageState

_MAX_BODY = 8 * 2**20


@asynccontextmanager
async def live_page(client: Client, listen: str, *, tenant: str | None = None, flags: str = "") -> AsyncIterator[str]:
    """Yields the page's URL."""
    page = PageState(Copy(tenant), client.server, flags)
    async with page_of(page, listen) as url, asyncio.TaskGroup() as tasks:
        following = tasks.create_task(follow(client, page))
        yield url
        following.cancel()


@asynccontextmanager
async def page_of(page: PageState, listen: str) -> AsyncIterator[str]:
    """Yields the page's URL."""
    host, port = guard.loopback_address(listen)
    token, routes = secrets.token_hex(16), Routes(page)
    app = web.Application(middlewares=[guard.refuse_strangers, guard.require_token(token)], client_max_size=_MAX_BODY)
    app.on_response_prepare.append(guard.add_headers)
    app.add_routes([*routes.page(f"/{token}"), *routes.probes(), METRICS])
    # A stream never ends by itself, and a what-if that nobody waits for any more should.
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
    async with listening(runner, host, port) as address, asyncio.TaskGroup() as tasks:
        refreshing = tasks.create_task(page.run())
        yield f"http://{address}/{token}/"
        refreshing.cancel()
