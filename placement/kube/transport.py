"""Sends requests: bounded, timed, counted, and repeated only when that is safe.

A write is repeated only after an answer that proves it was not carried out, which is 401 or 429.
"""

import asyncio
import functools
import random
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from typing import NamedTuple, TypeAlias

import aiohttp
import msgspec
import orjson
from prometheus_client import Counter

from placement.kube.channel import PROXY_ERRORS, Channel
from placement.kube.errors import Unreachable
from placement.kube.refusals import Action, refusal
from placement.kube.resource import Json
from placement.kube.server_warnings import ServerWarnings

Fence: TypeAlias = Callable[[], float]

_REQUESTS = Counter("placement_api_requests_total", "Requests to the API server.", ["verb", "resource", "code"])
_ATTEMPTS = 5
_LONGEST_RETRY_AFTER = 10.0
_BROKEN = (aiohttp.ClientError, OSError, *PROXY_ERRORS)  # TimeoutError is an OSError


class Request(NamedTuple):
    action: Action
    method: str
    target: str  # path and query
    body: bytes | None = None
    content_type: str = ""


class _List(msgspec.Struct, rename="camel"):
    api_version: str
    metadata: Json
    items: list[msgspec.Raw] | None


class Transport:
    def __init__(self, channel: Channel, timeout: float) -> None:
        self.server = channel.server
        self.namespace = channel.namespace
        self._channel = channel
        self._timeout = timeout
        self._warnings = ServerWarnings()

    async def call(self, request: Request, fence: Fence | None = None) -> Json:
        _, body = await self._exchange(request, fence, streaming=False)
        return self._split(body, request.action) if request.action.verb == "list" else self._decode(body)

    @asynccontextmanager
    async def stream(self, request: Request, silence: float) -> AsyncIterator[AsyncIterator[Json]]:
        """One object for each line of the answer. Reading raises TimeoutError after `silence` seconds without one."""
        response, _ = await self._exchange(request, None, streaming=True, limit=silence)
        try:
            async with aclosing(self._lines(response.content, silence)) as lines:
                yield lines
        finally:
            response.close()

    async def _lines(self, content: aiohttp.StreamReader, silence: float) -> AsyncGenerator[Json, None]:
        while True:
            try:
                async with asyncio.timeout(silence):
                    line = await content.readline(max_line_length=sys.maxsize)
            except TimeoutError:
                raise
            except _BROKEN as error:
                raise self._channel.failure(error) from None
            if not line.endswith(b"\n"):  # the stream has ended, perhaps amid a line
                return
            if line != b"\n":
                yield self._decode(line)

    async def _exchange(
        self, request: Request, fence: Fence | None, *, streaming: bool, limit: float | None = None
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        action, reading = request.action, request.method == "GET"
        attempt = 0
        while True:
            attempt += 1
            generation = self._channel.generation
            seconds = min(self._timeout, fence() if fence else limit or self._timeout)
            try:
                response, body = await self._attempt(request, seconds, streaming)
            except _BROKEN as error:
                _counter(action.verb, action.resource, "error").inc()
                if reading and attempt == 1 and _was_hung_up_on(error):
                    continue
                raise self._channel.failure(error) from None  # aiohttp's errors can carry the request's headers
            code = response.status
            self._warnings.take(response.headers.getall("Warning", ()))
            _counter(action.verb, action.resource, code).inc()
            if code < 300:
                return response, body
            if attempt < _ATTEMPTS:
                if code == 401 and await self._channel.renew(generation):
                    continue
                if code == 429 or (reading and code >= 500 and "Retry-After" in response.headers):
                    await asyncio.sleep(_retry_after(response))
                    continue
            raise refusal(self.server, action, code, _status(body))

    async def _attempt(self, request: Request, seconds: float, streaming: bool) -> tuple[aiohttp.ClientResponse, bytes]:
        target = request.target
        if request.method != "GET":
            # The server then gives up when we do, and cannot carry out the write long after.
            target += f"{'&' if '?' in target else '?'}timeout={max(1, int(seconds * 1000))}ms"
        async with asyncio.timeout(seconds):
            response = await self._channel.open(request.method, target, request.body, request.content_type)
            return response, b"" if streaming and response.status < 300 else await response.read()

    def _split(self, body: bytes, action: Action) -> Json:
        """Each item is parsed when it is asked for. All at once they would hold the event loop, and much memory."""
        try:
            page = msgspec.json.decode(body, type=_List)
        except msgspec.DecodeError:
            self._decode(body)
            raise Unreachable(
                f"{self.server} answered a list of {action.resource} with something else: check the URL"
            ) from None
        items = page.items or []
        return {
            "apiVersion": page.api_version,
            "metadata": page.metadata,
            "items": (self._decode(memoryview(item)) for item in items),
            "count": len(items),
            "bytes": len(body),
        }

    def _decode(self, body: bytes | memoryview) -> Json:
        if (decoded := _parse(body)) is None:
            raise Unreachable(
                f"the answer of {self.server} was cut short or is not JSON: check that it is an API server"
            )
        return decoded


@functools.cache
def _counter(verb: str, resource: str, code: int | str) -> Counter:
    return _REQUESTS.labels(verb, resource, code)


def _was_hung_up_on(error: Exception) -> bool:
    """As happens when the server has closed a connection that lay idle."""
    hung_up = isinstance(error, aiohttp.ServerDisconnectedError | aiohttp.ClientOSError)
    return hung_up and not isinstance(error, aiohttp.ClientConnectorError)


def _retry_after(response: aiohttp.ClientResponse) -> float:
    header = response.headers.get("Retry-After", "")
    return min(float(header) if header.isdecimal() else 1.0, _LONGEST_RETRY_AFTER) + random.uniform(0, 0.1)


def _parse(body: bytes | memoryview) -> Json | None:
    try:
        decoded = orjson.loads(body)
    except orjson.JSONDecodeError:
        return None
    return decoded if isinstance(decoded, dict) else None


def _status(body: bytes) -> Json:
    """Anything but a Status comes from some gateway, and might echo the request's headers."""
    decoded = _parse(body)
    return decoded if decoded and decoded.get("kind") == "Status" else {}
