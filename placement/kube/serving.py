"""The HTTP side of a controller: probes, metrics, and any routes of its own."""

import asyncio
import os
import ssl
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import Gauge, generate_latest

from placement.kube.errors import BadConfig, KubeError

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_LONGEST_WAIT = Gauge(
    "placement_loop_longest_wait_seconds", "The longest that a timer has had to wait for the event loop."
)
_PROBE_SECONDS = 0.01


async def _metrics(_: web.Request) -> web.Response:
    return web.Response(body=generate_latest(), headers={"Content-Type": _METRICS_TYPE})


METRICS = web.get("/metrics", _metrics)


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
        probing = _LoopProbe()
        try:
            yield address
        finally:
            probing.cancel()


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


class _LoopProbe:
    """A timer's own callback, as a task would be woken only a round of the loop later."""

    def __init__(self) -> None:
        self._longest = 0.0
        self._ring(time.monotonic())

    def cancel(self) -> None:
        self._timer.cancel()

    def _ring(self, due: float) -> None:
        now = time.monotonic()
        if now - due > self._longest:
            self._longest = now - due
            _LONGEST_WAIT.set(self._longest)
        self._timer = asyncio.get_running_loop().call_later(_PROBE_SECONDS, self._ring, now + _PROBE_SECONDS)


def parse_listen(listen: str) -> tuple[str | None, int]:
    """The host, which is None for all addresses, and the port."""
    host, colon, port = listen.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 2**16):
        raise BadConfig(f"cannot listen on {listen!r}: write HOST:PORT, or :PORT for all addresses")
    return host.strip("[]") or None, int(port)
