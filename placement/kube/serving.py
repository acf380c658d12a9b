"""The HTTP side of a controller: probes, metrics, and any routes of its own."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from placement.kube.errors import BadConfig, KubeError
from placement.kube.pauses import LoopProbe, collect_regularly

METRICS = web.get("/metrics", make_aiohttp_handler(disable_compression=True))


@asynccontextmanager
async def serve(
    listen: str,
    ready: Callable[[], str | None],
    *,
    routes: Iterable[web.RouteDef] = (),
    ssl_context: ssl.SSLContext | None = None,
    max_body: int = 65536,
) -> AsyncIterator[str]:
    """Yields the bound "host:port". `ready` returns None, or why the process is not ready."""

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        problem = ready()
        return web.Response(text="ok\n") if problem is None else web.Response(status=503, text=f"{problem}\n")

    app = web.Application(client_max_size=max_body)
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), METRICS, *routes])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    async with listening(runner, *parse_listen(listen), ssl_context) as address:
        probing = LoopProbe()
        collecting = asyncio.create_task(collect_regularly(), name="collect garbage")
        try:
            yield address
        finally:
            probing.cancel()
            collecting.cancel()


@asynccontextmanager
async def listening(
    runner: web.AppRunner, host: str | None, port: int, ssl_context: ssl.SSLContext | None = None
) -> AsyncIterator[str]:
    """Yields the bound "host:port"."""
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, ssl_context=ssl_context).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or error
            where = f"{host or ''}:{port}"
            raise KubeError(f"cannot listen on {where} ({cause}): choose another address with --listen") from error
        host, port = min(runner.addresses, key=len)[:2]  # IPv4, if both are bound
        yield f"[{host}]:{port}" if ":" in str(host) else f"{host}:{port}"
    finally:
        await runner.cleanup()


def parse_listen(listen: str) -> tuple[str | None, int]:
    """The host, which is None for all addresses, and the port."""
    host, colon, port = listen.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 2**16):
        raise BadConfig(f"cannot listen on {listen!r}: write HOST:PORT, or :PORT for all addresses")
    return host.strip("[]") or None, int(port)
