"""The page's files, and the three requests that it makes."""

import asyncio
from contextlib import aclosing, suppress
from functools import partial
from pathlib import Path

import orjson
from aiohttp import web
from pydantic import BaseModel, ValidationError

from placement.api.names import Ref
from placement.hub.what_if import Trouble
from placement.ui import answers
from placement.ui.forked import NoAnswerError, in_a_copy
from placement.ui.state import PageState

_STATIC = Path(__file__).parent / "static"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class _WhatIf(BaseModel):
    trouble: Trouble = "deletion"
    without: list[str]


class Routes:
    def __init__(self, page: PageState) -> None:
        self._page = page
        self._one_copy = asyncio.Lock()

    def page(self, root: str) -> list[web.RouteDef]:
        files = [path for path in _STATIC.iterdir() if path.suffix in _TYPES]
        return [
            *(web.get(f"{root}/{path.name}".removesuffix("index.html"), partial(_file, path)) for path in files),
            web.get(f"{root}/api/rows", self._rows, allow_head=False),
            web.get(f"{root}/api/why", self._why),
            web.post(f"{root}/api/what-if", self._what_if),  # only because the list can be too long for a URL
        ]

    def probes(self) -> list[web.RouteDef]:
        return [web.get("/healthz", _alive), web.get("/readyz", self._ready)]

    async def _rows(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        with suppress(ConnectionError):
            async with aclosing(self._page.updates()) as updates:
                async for update in updates:
                    await response.write(b"retry: 1000\ndata: " + update + b"\n\n")
        return response

    async def _why(self, request: web.Request) -> web.Response:
        placement, cluster = (Ref.parse(request.query.get(name, "")) for name in ("placement", "cluster"))
        if not all((*placement, *cluster)):
            raise web.HTTPBadRequest(text="give placement and cluster, each as NAMESPACE/NAME")
        self._require_current()
        hub, now = self._page.copy.hub, self._page.copy.now()
        await self._page.turns.run(hub.prepare(placement, now))
        if placement not in hub.placements:
            raise web.HTTPNotFound(text=f"there is no Placement {placement}")
        return _json(orjson.dumps(answers.why(self._page.copy, placement, cluster, now)))

    async def _what_if(self, request: web.Request) -> web.Response:
        try:
            asked = _WhatIf.model_validate_json(await request.read())
        except ValidationError:
            raise web.HTTPBadRequest(text='send {"without": ["NAMESPACE/NAME", ...]}') from None
        page = self._page

        def work() -> bytes:
            return orjson.dumps(
                answers.what_if(
                    page.copy, asked.trouble, set(map(Ref.parse, asked.without)), page.rows.numbers, page.copy.now()
                )
            )

        async with self._one_copy:
            self._require_current()
            try:
                return _json(await in_a_copy(work))
            except NoAnswerError as error:
                raise web.HTTPInternalServerError(text=str(error)) from None

    async def _ready(self, request: web.Request) -> web.Response:
        self._require_current()
        return await _alive(request)

    def _require_current(self) -> None:
        if not self._page.is_current:
            raise web.HTTPServiceUnavailable(text=self._page.problem or "the hub is still being read")


async def _alive(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _file(path: Path, _: web.Request) -> web.Response:
    return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8")


def _json(body: bytes) -> web.Response:
    return web.Response(body=body, content_type="application/json")
