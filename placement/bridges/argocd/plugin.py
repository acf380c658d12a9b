"""The one route that Argo CD calls."""

import asyncio
import logging
from http import HTTPStatus
from itertools import count

import orjson
from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from prometheus_client import Counter

from placement.api.names import Json
from placement.api.text import clip
from placement.bridges.argocd.cache import Cache
from placement.bridges.argocd.errors import Refusal, Unsettled
from placement.bridges.argocd.keeper import Keeper
from placement.bridges.argocd.parameters import as_clusters_generator, check_granted, parameters, refs_of
from placement.bridges.argocd.query import Query, parse_query
from placement.bridges.argocd.tokens import ALL, Tokens
from placement.decisions import Selected
from placement.kube.errors import KubeError

log = logging.getLogger(__name__)

PATH = "/api/v1/getparams.execute"
HOLD_SECONDS = 3.0
"""How long a request waits for a decision to become whole."""

_REQUESTS = Counter("placement_argocd_requests_total", "Answers to Argo CD.", ["code"])
_RECHECK_SECONDS = 0.05
_TRIES_BEFORE_REWATCH = 4


class Plugin:
    def __init__(self, cache: Cache, tokens: Tokens, name_format: str, keeper: Keeper | None) -> None:
        self._cache, self._tokens, self._name_format, self._keeper = cache, tokens, name_format, keeper
        self.route = web.post(PATH, self._handle)
        logging.getLogger("aiohttp.server").addFilter(_quotes_no_request)

    async def _handle(self, request: web.Request) -> web.Response:
        body: Json
        try:
            status, body = HTTPStatus.OK, {"output": {"parameters": await self._answer(request)}}
        except Refusal as refusal:
            status, body = refusal.status, {"message": clip(str(refusal))}
            level = logging.DEBUG if status == HTTPStatus.UNAUTHORIZED else logging.INFO
            log.log(level, "answered %d: %s", status, body["message"])
        _REQUESTS.labels(status.value).inc()
        headers = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else None
        return web.Response(status=status, body=orjson.dumps(body), content_type="application/json", headers=headers)

    async def _answer(self, request: web.Request) -> list[Json]:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        scopes = self._tokens.scopes(token.strip()) if scheme.lower() == "bearer" else set()
        if not scopes:
            raise Refusal(HTTPStatus.UNAUTHORIZED, "unknown token: check the Secret that the plugin's ConfigMap names")
        try:
            query = parse_query(await request.read())
        except web.HTTPRequestEntityTooLarge:
            message = f"the request is over {request.client_max_size} bytes"
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message) from None
        if scopes.isdisjoint({ALL, query.subject.namespace}):
            raise Refusal(HTTPStatus.FORBIDDEN, f"the token does not open namespace {query.subject.namespace}")
        return await self._when_settled(query, needs_grant=ALL not in scopes)

    async def _when_settled(self, query: Query, needs_grant: bool) -> list[Json]:
        obstacle = Unsettled("this replica cannot confirm its decision with the hub")
        try:
            async with asyncio.timeout(HOLD_SECONDS):
                while True:
                    try:
                        return await self._rows(query, needs_grant)
                    except Unsettled as error:
                        obstacle = error
                    await asyncio.sleep(_RECHECK_SECONDS)
        except TimeoutError:
            raise obstacle from None

    async def _rows(self, query: Query, needs_grant: bool) -> list[Json]:
        """Argo CD would take an old answer for the latest, and delete what another replica's answer had made."""
        self._select(query)  # from here on the key is one that the hub has, and so is fit for a selector
        try:
            for attempt in count():
                if await self._cache.is_current(query.subject):
                    break
                await (asyncio.sleep(_RECHECK_SECONDS) if attempt < _TRIES_BEFORE_REWATCH else self._cache.catch_up())
            selected, lineage = self._select(query), self._cache.decisions.lineage(query.subject)
            # A label can name or select an Application. Only clusters that are known have names fit for a selector.
            await self._cache.refresh_clusters([ref for ref in refs_of(selected) if self._cache.clusters.get(ref)])
        except KubeError as error:
            raise Unsettled(f"cannot confirm the decision with the hub: {error}") from None
        if needs_grant:
            check_granted(query.subject.namespace, selected, self._cache.clusters)
        if query.as_clusters:
            rows = as_clusters_generator(selected, self._cache.clusters)
        else:
            rows = parameters(selected, self._cache.clusters, self._name_format)
        try:
            if self._keeper:
                await self._keeper.make_safe(query, lineage, refs_of(selected))
        except KubeError as error:
            raise Unsettled(f"cannot keep the Applications that the decision does not know of: {error}") from None
        return rows

    def _select(self, query: Query) -> list[Selected]:
        if problem := self._cache.problem():
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, problem)
        return self._cache.decisions.select(query)


def _quotes_no_request(record: logging.LogRecord) -> bool:
    """aiohttp logs the line that it could not parse, which may hold a token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
