"""Follows the hub."""

import asyncio
from collections.abc import Callable, Collection, Iterable
from typing import NoReturn

from placement.api import names
from placement.api.names import Json, Kind, Ref, shorten
from placement.bridges.argocd.clusters import Clusters
from placement.bridges.argocd.decisions import Decisions
from placement.bridges.argocd.query import By, Subject
from placement.decisions.reader import decision_key
from placement.kube.client import Client
from placement.kube.informer import Change
from placement.kube.informer_group import InformerGroup

# A replica whose watch has stalled refreshes no ApplicationSet until it notices.
_SLICE_SILENCE_SECONDS = 8
_SWEEP_SECONDS = 30
_OF_A_CLUSTER = (names.PROFILE, names.MEMBER)
KINDS = tuple(kind for kind in names.HUB_KINDS if kind != names.REPORT)
_MOST_READ = 25
"""For more clusters than this, a new watch is cheaper than a request for each. It takes about a second."""
_LABELS = {
    By.PLACEMENT: names.DECISION_KEY_LABEL,
    By.DECISION_KEY: names.DECISION_KEY_LABEL,
    By.PLACEMENT_KEY: names.PLACEMENT_KEY_LABEL,
}


class Cache:
    def __init__(self, client: Client, access_provider: str | None = None) -> None:
        self.decisions, self.clusters = Decisions(), Clusters(access_provider)
        self.on_decision: list[Callable[[set[Subject]], None]] = []
        self.on_sync: list[Callable[[], None]] = []
        self.on_fleet: list[Callable[[], None]] = []
        self.also_named: Callable[[], set[Ref]] = set
        self._client, self._stopped = client, False
        self._informers = InformerGroup(client, self._take, lambda _: _call(self.on_sync))
        self._slices = self._informers.add(names.DECISION, silence_seconds=_SLICE_SILENCE_SECONDS)
        self._others = {kind: self._informers.add(kind) for kind in KINDS if kind != names.DECISION}
        self._versions: dict[tuple[Kind, Ref], int] = {}  # of profiles and Members

    def problem(self) -> str | None:
        """Why it cannot be believed."""
        if self._stopped:
            return "this replica is stopping"
        problem = self._informers.problem()
        return f"cannot follow the hub: {problem}" if self._informers.errors else problem

    async def is_current(self, subject: Subject) -> bool:
        """Whether the subject's slices are those that the hub has now. A watch can lag or stall without an error."""
        label = _LABELS[subject.by]
        selector = f"{label}={shorten(subject.key)}"
        listed = await self._client.list(names.DECISION, subject.namespace, label_selector=selector)
        if subject.by == By.DECISION_KEY:  # slices without the label are found by their names
            keyless = await self._client.list(names.DECISION, subject.namespace, label_selector=f"!{label}")
            listed += [obj for obj in keyless if decision_key(obj) == subject.key]
        return self.decisions.agrees_with(subject, listed)

    async def catch_up(self) -> None:
        await self._slices.catch_up()

    async def catch_up_with_all(self) -> None:
        await self._informers.catch_up()

    async def refresh_clusters(self, refs: Collection[Ref]) -> None:
        """Returns once these clusters' profiles and Members are no older than the hub's were at the call."""
        if len(refs) > _MOST_READ:
            await asyncio.gather(*(self._others[kind].catch_up() for kind in _OF_A_CLUSTER))
        else:
            await asyncio.gather(*(self._read(kind, ref) for ref in refs for kind in _OF_A_CLUSTER))

    async def _read(self, kind: Kind, ref: Ref) -> None:
        before = self._versions.get((kind, ref))
        listed = await self._client.list(kind, ref.namespace, field_selector=f"metadata.name={ref.name}")
        known = self._versions.get((kind, ref))
        if listed and int(listed[0]["metadata"]["resourceVersion"]) > (known or 0):
            self._take_cluster(kind, ref, listed[0])
        elif not listed and known is not None and known == before:
            self._take_cluster(kind, ref, None)

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._informers.run())
            try:
                await self._sweep()
            finally:
                self._stopped = True

    async def _sweep(self) -> NoReturn:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            if self.clusters.any_deleted and not self.problem():
                self.clusters.forget_deleted(but=self.decisions.named_clusters() | self.also_named())

    def _take(self, change: Change[Kind]) -> None:
        kind, ref, obj = change.kind, Ref(*change.key), change.obj
        if kind == names.DECISION:
            _call(self.on_decision, self.decisions.set_slice(ref, obj))
        elif kind == names.PLACEMENT:
            _call(self.on_decision, self.decisions.set_placement(ref, obj))
        else:
            self._take_cluster(kind, ref, obj)

    def _take_cluster(self, kind: Kind, ref: Ref, obj: Json | None) -> None:
        self._versions.pop((kind, ref), None)
        if obj and kind in _OF_A_CLUSTER:
            self._versions[kind, ref] = int(obj["metadata"]["resourceVersion"])
        self.clusters.take(kind, ref, obj)
        _call(self.on_fleet)


def _call(listeners: Iterable[Callable[..., None]], *arguments: object) -> None:
    for listener in listeners:
        listener(*arguments)
