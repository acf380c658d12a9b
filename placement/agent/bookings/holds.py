"""The agent's own objects in the member.

Watches only say when to look. What is acted on was listed after our last write, so no cache can make us buy twice.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple, NoReturn, TypeVar

from placement.agent.bookings import manifests
from placement.agent.bookings.manifests import REQUEST, Style
from placement.agent.bookings.pauses import FOR_EVER, NEW_SECONDS, Pauses, delay_of
from placement.agent.bookings.phases import Phase, read_phase
from placement.agent.bookings.rules import CapacityRequest
from placement.api.demand import Replica
from placement.api.names import Json, Ref
from placement.kube.client import Client
from placement.kube.errors import KubeError, NotFound, NotInstalled
from placement.kube.informer import Informer
from placement.kube.resource import POD, POD_TEMPLATE, KindLike

T = TypeVar("T")

# In the order of deletion: a request fails if its template goes first.
_KINDS: tuple[KindLike, ...] = (REQUEST, POD, POD_TEMPLATE)
_DISCOVER_SECONDS = 30
_AT_ONCE = 16


class _Part(NamedTuple):
    """What is kept of a request or a placeholder."""

    name: str
    uid: str
    replicas: int
    phase: Phase
    detail: str
    delay: str | None


class CapacityRequests:
    def __init__(self, client: Client, cluster: Ref, style: Style, *, on_change: Callable[[], None]) -> None:
        self.requests_served = False
        self._client, self._cluster, self._style, self._on_change = client, cluster, style, on_change
        self._selector = f"{manifests.AGENT_LABEL}={manifests.agent_id(cluster)}"
        self._pauses = Pauses(client, style.namespace, on_change)
        self._stale = set(_KINDS)
        self._records: list[CapacityRequest] = []
        self._parts: dict[KindLike, dict[str, list[_Part]]] = {kind: {} for kind in _KINDS}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for kind in _KINDS:
                group.create_task(self._watch(kind), name=f"watch our {kind.plural}")
            group.create_task(self._pauses.events.run(), name="watch scale-ups")

    def mark_stale(self) -> None:
        self._stale.update(_KINDS)

    async def read(self) -> dict[Ref, list[CapacityRequest]]:
        for kind in _KINDS:
            if kind in self._stale:
                self._stale.remove(kind)
                try:
                    await self._list(kind)
                except BaseException:
                    self._stale.add(kind)
                    raise
        found = defaultdict(list)
        for record in self._records:
            found[record.placement].append(self._with_parts(record))
        return dict(found)

    async def sweep(self) -> None:
        """Deletes what has lost its record, and placeholders that have ended."""
        recorded = {record.name for record in self._records}
        for kind in _KINDS:
            for name, parts in self._parts[kind].items():
                ended = [part for part in parts if kind == POD and not part.replicas]
                await self._delete(kind, ended if name in recorded else parts)

    async def pause(self, now: float, *, scaling_up: bool) -> float:
        """Pauses the placeholders whose nodes are coming, and lets the others ask. Returns when to do it again."""
        if not self._pauses.events.answered.is_set():
            return now + NEW_SECONDS
        new = {it.name: end for it in self._records if it.placeholders and (end := it.made_at + NEW_SECONDS) > now}
        parts = (part for name, parts in self._parts[POD].items() if name not in new for part in parts)
        served = self._pauses.served(scaling_up=scaling_up)
        wanted = {part: FOR_EVER if part.uid in served else None for part in parts if part.phase is Phase.WAITING}
        if wrong := [part for part, delay in wanted.items() if part.delay != delay]:
            self._stale.add(POD)
            await _for_each(wrong, lambda part: self._pauses.delay(part.name, wanted[part]))
        return min(new.values(), default=math.inf)

    async def make(self, hold: CapacityRequest, replica: Replica, lifetime: float) -> None:
        self.mark_stale()
        where = self._cluster, self._style
        await self._client.create(POD_TEMPLATE, manifests.template(hold, replica, *where))
        if not hold.placeholders:
            await self._client.create(REQUEST, manifests.request(hold, *where))
            return
        pods = [manifests.placeholder(hold, number, replica, *where, lifetime) for number in range(hold.count)]
        await _for_each(pods, partial(self._client.create, POD))

    async def release(self, hold: CapacityRequest) -> None:
        for kind in _KINDS:
            await self._delete(kind, self._parts[kind].get(hold.name, ()))

    async def trim(self, hold: CapacityRequest, number: int) -> None:
        """Those without a node go first: they would buy more."""
        live = [part for part in self._parts[POD].get(hold.name, ()) if part.replicas]
        await self._delete(POD, sorted(live, key=lambda part: part.phase is Phase.PROVISIONED)[:number])

    async def _delete(self, kind: KindLike, parts: Sequence[_Part]) -> None:
        async def delete(part: _Part) -> None:
            self._stale.add(kind)
            with suppress(NotFound):
                await self._client.delete(kind, self._style.namespace, part.name, uid=part.uid, grace_seconds=0)

        await _for_each(parts, delete)

    async def _list(self, kind: KindLike) -> None:
        parts, records = defaultdict(list), []
        try:
            async for page in self._client.pages(kind, self._style.namespace, label_selector=self._selector):
                for obj in page["items"]:
                    metadata = obj["metadata"]
                    name = metadata["labels"].get(manifests.HOLD_LABEL, "")
                    # A copy that somebody made has our labels, and another name.
                    stem = metadata["name"].rpartition("-")[0] if kind == POD else metadata["name"]
                    if stem != name or metadata.get("deletionTimestamp"):
                        continue
                    parts[name].append(_Part(metadata["name"], metadata["uid"], *_standing(kind, obj), delay_of(obj)))
                    if kind == POD_TEMPLATE and (record := manifests.read_template(obj)):
                        records.append(record)
            served = True
        except NotInstalled:
            if kind != REQUEST:
                raise
            served = False
        self._parts[kind] = dict(parts)
        if kind == REQUEST:
            self.requests_served = served
        elif kind == POD_TEMPLATE:
            self._records = records

    def _with_parts(self, record: CapacityRequest) -> CapacityRequest:
        parts = [it for it in self._parts[POD if record.placeholders else REQUEST].get(record.name, ()) if it.replicas]
        if not parts:
            return record
        slowest = next((part for part in parts if part.phase is not Phase.PROVISIONED), parts[0])
        return replace(record, count=sum(part.replicas for part in parts), phase=slowest.phase, detail=slowest.detail)

    async def _watch(self, kind: KindLike) -> NoReturn:
        def changed(*_: object) -> None:
            self._stale.add(kind)
            self._on_change()

        while kind == REQUEST and not await self._has_request_api():  # noqa: ASYNC110 (discovery has no watch)
            await asyncio.sleep(_DISCOVER_SECONDS)
        namespace, ours = self._style.namespace, self._selector
        await Informer(self._client, kind, changed, on_sync=changed, namespace=namespace, label_selector=ours).run()

    async def _has_request_api(self) -> bool:
        """Many clusters never have the API, which is nothing to warn of."""
        try:
            await self._client.api_version(REQUEST)
        except KubeError:
            return False
        return True


async def _for_each(items: Sequence[T], call: Callable[[T], Awaitable[object]]) -> None:
    for first in range(0, len(items), _AT_ONCE):
        for outcome in await asyncio.gather(*map(call, items[first : first + _AT_ONCE]), return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome


def _standing(kind: KindLike, obj: Json) -> tuple[int, Phase, str]:
    """For how many replicas it holds room, and how far that has got."""
    if kind == REQUEST:
        return sum(each["count"] for each in obj["spec"]["podSets"]), *read_phase(obj)
    if kind == POD_TEMPLATE or obj.get("status", {}).get("phase") in ("Failed", "Succeeded"):
        return 0, Phase.LAPSED, ""
    return 1, Phase.PROVISIONED if obj["spec"].get("nodeName") else Phase.WAITING, ""
