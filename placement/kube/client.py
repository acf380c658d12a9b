"""The verbs of the Kubernetes API, with dicts in and dicts out."""

import asyncio
import builtins
import copy
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, nullcontext
from itertools import repeat
from operator import or_
from typing import Self
from urllib.parse import urlencode

import orjson

from placement.kube.discovery import Discovery
from placement.kube.errors import Gone, NotServed
from placement.kube.refusals import Action, refusal
from placement.kube.resource import ACCESS_REVIEW, Json, KindLike, Resource
from placement.kube.transport import Fence, Request, Transport

_METHODS = {"get": "GET", "list": "GET", "create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE"}
_JSON = "application/json"
_MERGE_PATCH = "application/merge-patch+json"
_APPLY_PATCH = "application/apply-patch+yaml"
_LIST_RESTARTS = 2
_FIRST_PAGE = 16
MOST_A_PAGE = 5000
_SMALL_PAGE_BYTES, _LARGE_PAGE_BYTES = 500_000, 12_000_000


class Client:
    """Made by `connect`.

    An object that states its apiVersion is written at that version; any other at the best one served.
    `fence` is called right before each attempt at a write. It returns the seconds that the write may take,
    or raises NotLeader.
    """

    def __init__(self, transport: Transport, max_in_flight: int) -> None:
        self.namespace = transport.namespace
        self.server = transport.server
        self.fence: Fence | None = None
        self._transport = transport
        self._discovery = Discovery(transport)
        self._slot: AbstractAsyncContextManager[None] = asyncio.Semaphore(max_in_flight)

    def direct(self) -> Self:
        """A client on the same connection that has no fence and never waits for a slot: for leases and watches."""
        client = copy.copy(self)
        client.fence = None
        client._slot = nullcontext()
        return client

    def fenced_by(self, fence: Fence) -> Self:
        """A client on the same connection whose writes must pass this fence too."""
        client = copy.copy(self)
        client.fence = lambda: min(fence(), self.fence()) if self.fence else fence()
        return client

    async def api_version(self, kind: KindLike) -> str:
        return (await self._discovery.resource(kind)).api_version

    async def server_version(self) -> str:
        answer = await self._transport.call(Request(Action("get", "version"), "GET", "/version"))
        return str(answer["gitVersion"])

    async def get(self, kind: KindLike, namespace: str, name: str) -> Json:
        return await self._call("get", kind, namespace or self.namespace, name)

    async def list(
        self, kind: KindLike, namespace: str = "", *, label_selector: str = "", field_selector: str = ""
    ) -> builtins.list[Json]:
        restarts = 0
        while True:
            pages = self.pages(kind, namespace, label_selector=label_selector, field_selector=field_selector)
            try:
                return [item async for page in pages for item in page["items"]]
            except Gone:
                restarts += 1
                if restarts > _LIST_RESTARTS:
                    raise

    async def pages(
        self,
        kind: KindLike,
        namespace: str = "",
        *,
        label_selector: str = "",
        field_selector: str = "",
        size: int = MOST_A_PAGE,
    ) -> AsyncGenerator[Json, None]:
        """The pages of one consistent list. If the iteration ends without an error, the list was complete.

        A page's `items` can be gone through once. Pages grow with what has been listed, up to `size` objects: each
        costs the server a pass over all objects, and the client its size in memory.
        """
        listed = 0
        query = {"labelSelector": label_selector, "fieldSelector": field_selector, "limit": str(min(size, _FIRST_PAGE))}
        while True:
            page = await self._call("list", kind, namespace, None, query=query)
            page["items"] = map(or_, page["items"], repeat({"apiVersion": page["apiVersion"], "kind": kind.kind}))
            query["continue"] = page["metadata"].get("continue")
            if page["count"]:
                listed += page["bytes"]
                allowed = min(max(_SMALL_PAGE_BYTES, listed // 2), _LARGE_PAGE_BYTES)
                query["limit"] = str(max(1, min(size, allowed * page["count"] // page["bytes"])))
            yield page
            if not query["continue"]:
                return

    @asynccontextmanager
    async def watch(
        self,
        kind: KindLike,
        namespace: str,
        resource_version: str,
        *,
        seconds: int,
        silence: float,
        label_selector: str = "",
        field_selector: str = "",
    ) -> AsyncIterator[AsyncIterator[Json]]:
        """One watch, which the server ends after `seconds`. Reading raises TimeoutError after `silence` of nothing."""
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": resource_version,
            "timeoutSeconds": str(seconds),
            "labelSelector": label_selector,
            "fieldSelector": field_selector,
        }
        resource = await self._discovery.resource(kind)
        action = Action("watch", kind.plural, kind.group, namespace if resource.namespaced else "")
        request = Request(action, "GET", resource.path(namespace) + _query_string(query))
        async with (
            self._transport.stream(request, silence) as lines,
            aclosing(_raising_errors(lines, self.server, action)) as events,
        ):
            yield events

    async def create(self, kind: KindLike, obj: Json, *, subresource: str = "", dry_run: bool = False) -> Json:
        namespace, name = self._address(obj)
        return await self._call(
            "create", kind, namespace, name if subresource else None, subresource, obj=obj, dry_run=dry_run
        )

    async def replace(self, kind: KindLike, obj: Json, *, subresource: str = "", dry_run: bool = False) -> Json:
        return await self._call("update", kind, *self._address(obj), subresource, obj=obj, dry_run=dry_run)

    async def patch(
        self,
        kind: KindLike,
        namespace: str,
        name: str,
        merge_patch: Json,
        *,
        subresource: str = "",
        dry_run: bool = False,
    ) -> Json:
        namespace = namespace or self.namespace
        return await self._call(
            "patch", kind, namespace, name, subresource, body=merge_patch, content_type=_MERGE_PATCH, dry_run=dry_run
        )

    async def apply(
        self,
        kind: KindLike,
        obj: Json,
        *,
        field_manager: str,
        force: bool = True,
        subresource: str = "",
        dry_run: bool = False,
    ) -> Json:
        namespace, name = self._address(obj)
        query = {"fieldManager": field_manager, "force": "true" if force else ""}
        return await self._call(
            "patch",
            kind,
            namespace,
            name,
            subresource,
            obj=obj,
            content_type=_APPLY_PATCH,
            query=query,
            dry_run=dry_run,
        )

    async def delete(
        self,
        kind: KindLike,
        namespace: str,
        name: str,
        *,
        uid: str | None = None,
        resource_version: str | None = None,
        grace_seconds: int | None = None,
    ) -> None:
        options = {
            "preconditions": {"uid": uid, "resourceVersion": resource_version},
            "gracePeriodSeconds": grace_seconds,
        }
        await self._call("delete", kind, namespace or self.namespace, name, body=options)

    async def delete_all(self, kind: KindLike, namespace: str, *, label_selector: str = "") -> None:
        await self._call("delete", kind, namespace or self.namespace, None, query={"labelSelector": label_selector})

    async def allowed(
        self, verb: str, kind: KindLike, namespace: str = "", subresource: str = "", name: str = ""
    ) -> bool:
        attributes = {
            "verb": verb,
            "group": kind.group,
            "resource": kind.plural,
            "subresource": subresource,
            "namespace": namespace,
            "name": name,
        }
        review = {"spec": {"resourceAttributes": attributes}}
        answer = await self._call("create", ACCESS_REVIEW, "", None, obj=review, fenced=False)
        return bool(answer["status"]["allowed"])

    def forget_version(self, kind: KindLike) -> None:
        """Have the next call discover the kind again."""
        self._discovery.forget(kind)

    def _address(self, obj: Json) -> tuple[str, str]:
        metadata = obj.get("metadata") or {}
        return metadata.get("namespace") or self.namespace, metadata.get("name") or ""

    async def _call(
        self,
        verb: str,
        kind: KindLike,
        namespace: str,
        name: str | None,
        subresource: str = "",
        *,
        obj: Json | None = None,
        body: Json | None = None,
        content_type: str = _JSON,
        query: dict[str, str] | None = None,
        dry_run: bool = False,
        fenced: bool = True,
    ) -> Json:
        method = _METHODS[verb]
        suffix = _query_string({**(query or {}), "dryRun": "All"} if dry_run else query)
        fenced = fenced and method != "GET" and not dry_run

        async def send(resource: Resource) -> Json:
            content = body
            if obj is not None:
                content = {"apiVersion": resource.api_version, "kind": kind.kind, **obj}
                resource = _at_stated_version(resource, kind, content["apiVersion"])
            label = f"{kind.plural}/{subresource}" if subresource else kind.plural
            action = Action(verb, label, kind.group, namespace if resource.namespaced else "")
            target = resource.path(namespace, name, subresource) + suffix
            if content is None:
                request = Request(action, method, target)
            else:
                request = Request(action, method, target, orjson.dumps(content), content_type)
            async with self._slot:
                return await self._transport.call(request, self.fence if fenced else None)

        known = await self._discovery.resource(kind)
        try:
            return await send(known)
        except NotServed:
            self._discovery.forget(kind)
            current = await self._discovery.resource(kind)
            if current == known:
                raise
        return await send(current)


async def _raising_errors(events: AsyncIterator[Json], server: str, action: Action) -> AsyncGenerator[Json, None]:
    async for event in events:
        if event.get("type", "ERROR") == "ERROR":
            status = event.get("object") or {}
            raise refusal(server, action, status.get("code", 500), status)
        yield event


def _at_stated_version(resource: Resource, kind: KindLike, api_version: str) -> Resource:
    if api_version == resource.api_version:
        return resource
    group, _, version = str(api_version).rpartition("/")
    # A subresource may take another group's kind, such as an Eviction. Other mismatches are the server's to refuse.
    return resource._replace(api_version=api_version) if group == kind.group and version.isalnum() else resource


def _query_string(query: dict[str, str] | None) -> str:
    encoded = urlencode({name: value for name, value in query.items() if value}) if query else ""
    return f"?{encoded}" if encoded else ""
