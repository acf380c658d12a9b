"""The page's files, and the requests that it makes."""

import asyncio
from contextlib import aclosing, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import orjson
from aiohttp import WSMsgType, web
from pydantic import BaseModel, Field, ValidationError

from placement.api.names import Ref
from placement.hub.what_if import Trouble, divide
from placement.ui import answers
from placement.ui.forked import MOST_COPIES, NoAnswerError, in_copies
from placement.ui.state import PageState
from placement.ui.timeline import Timeline

_STATIC = Path(__file__).parent / "static"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

Body = TypeVar("Body", bound=BaseModel)


class _WhatIf(BaseModel):
    trouble: Trouble
    clusters: list[str]


class _History(BaseModel):
    placements: list[str] | None = None
    clusters: list[str] | None = None
    most: int = Field(100, ge=1)


class Routes:
    def __init__(self, page: PageState) -> None:
        self._page = page
        self._one_at_a_time = asyncio.Lock()

    def page(self, root: str) -> list[web.RouteDef]:
        files = [path for path in _STATIC.iterdir() if path.suffix in _TYPES]
        return [
            *(web.get(f"{root}/{path.name}".removesuffix("index.html"), partial(_file, path)) for path in files),
            web.get(root, _with_slash),
            web.get(f"{root}/api/rows", self._rows, allow_head=False),
            web.get(f"{root}/api/why", self._why),
            # Posted only because the lists can be too long for a URL.
            web.post(f"{root}/api/what-if", self._what_if),
            web.post(f"{root}/api/history", self._history),
        ]

    def probes(self) -> list[web.RouteDef]:
        return [web.get("/healthz", _alive), web.get("/readyz", self._ready)]

    async def _rows(self, request: web.Request) -> web.StreamResponse:
        """A WebSocket, as a browser has only six HTTP connections for all its tabs."""
        socket = web.WebSocketResponse(compress=False)
        await socket.prepare(request)

        async def send() -> None:
            with suppress(ConnectionError):
                async with aclosing(self._page.updates()) as updates:
                    async for update in updates:
                        await socket.send_frame(update, WSMsgType.TEXT)

        async with asyncio.TaskGroup() as tasks:
            sending = tasks.create_task(send())
            await socket.receive()  # the page says nothing but goodbye
            sending.cancel()
        return socket

    async def _why(self, request: web.Request) -> web.Response:
        placement, cluster = (Ref.parse(request.query.get(name, "")) for name in ("placement", "cluster"))
        if not all((*placement, *cluster)):
            raise web.HTTPBadRequest(text="give placement and cluster, each as NAMESPACE/NAME")
        self._require_engine()
        copy, now = self._page.copy, self._page.copy.now()
        await self._page.turns.run(copy.hub.prepare(placement, now))
        if placement not in copy.hub.placements:
            raise web.HTTPNotFound(text=f"there is no Placement {placement}")
        return _json(orjson.dumps(answers.why(copy, placement, cluster, now)))

    async def _what_if(self, request: web.Request) -> web.Response:
        asked, page = await _body(request, _WhatIf), self._page
        clusters = set(map(Ref.parse, asked.clusters))

        def work(part: set[Ref], now: float) -> bytes:
            others = page.copy.hub.placements.keys() - part
            return orjson.dumps(answers.what_if(page.copy, asked.trouble, clusters, page.rows.numbers, now, others))

        async with self._one_at_a_time:
            self._require_engine()
            parts, now = divide(page.copy.hub, clusters, MOST_COPIES), page.copy.now()
            try:
                found = await in_copies([partial(work, part, now) for part in parts])
            except NoAnswerError as error:
                raise web.HTTPInternalServerError(text=str(error)) from None
        return _json(
            orjson.dumps({"placements": dict(sorted(it for each in found for it in orjson.loads(each).items()))})
        )

    async def _history(self, request: web.Request) -> web.Response:
        asked, histories = await _body(request, _History), self._page.rows.histories
        refs = histories if asked.placements is None else map(Ref.parse, asked.placements)
        timeline = Timeline(asked.clusters)
        await self._page.turns.run(timeline.read({ref: histories[ref] for ref in refs if ref in histories}))
        return _json(orjson.dumps(timeline.latest(asked.most)))

    async def _ready(self, request: web.Request) -> web.Response:
        self._require_current()
        return await _alive(request)

    def _require_current(self) -> None:
        if not self._page.is_current:
            raise web.HTTPServiceUnavailable(text=self._page.problem or "the hub is still being read")

    def _require_engine(self) -> None:
        if self._page.copy.tenant:
            raise web.HTTPForbidden(text="that needs the right to read the whole hub")
        self._require_current()


async def _body(request: web.Request, model: type[Body]) -> Body:
    try:
        return model.model_validate_json(await request.read())
    except ValidationError as error:
        first = error.errors()[0]
        raise web.HTTPBadRequest(text=f"{'.'.join(map(str, first['loc'])) or 'the body'}: {first['msg']}") from None


async def _alive(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _with_slash(request: web.Request) -> web.Response:
    """A terminal or a chat may leave it out of the link."""
    raise web.HTTPFound(f"{request.path}/")


async def _file(path: Path, _: web.Request) -> web.Response:
    return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8")


def _json(body: bytes) -> web.Response:
    return web.Response(body=body, content_type="application/json")
