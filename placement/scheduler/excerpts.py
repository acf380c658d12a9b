"""Keeps each member's excerpts in step with the stored slices.

An excerpt follows from the slices and from the bookings that the Member reports, so a crash leaves nothing to recover.
An agent ends a booking only on a withdrawal, which stays in the excerpt for as long as the booking is reported.

Schedulers that share a namespace all keep its excerpts. They agree, as slices and excerpts arrive on one watch and
every write names the version that it replaces.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import orjson

from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.api.text import some
from placement.decisions import excerpts
from placement.decisions.excerpts import Ask, Asks
from placement.decisions.slices import Slice
from placement.hub.slices import placement_of
from placement.hub.state import HubState
from placement.kube.client import Client
from placement.kube.errors import NotFound, NotLeader
from placement.kube.index import Index
from placement.kube.queue import WorkQueue
from placement.kube.resource import without_managed_fields

log = logging.getLogger(__name__)

_WORKERS = 4
_MAX_BYTES = 240_000  # an object's annotations may have 256 KiB


class Address(NamedTuple):
    """Of one excerpt."""

    namespace: str
    cluster: Ref

    def __str__(self) -> str:
        return f"the excerpt of {self.namespace} for {self.cluster}"


class _Stored(NamedTuple):
    metadata: Json
    asks: Asks | None
    """None: it was edited."""


class Excerpts:
    """`take` is called after the hub has taken the same object. `namespaces` are those whose slices the hub has."""

    def __init__(
        self, client: Client, hub: HubState, namespaces: Sequence[str], *, may_write: Callable[[], bool]
    ) -> None:
        self._client, self._hub, self._namespaces, self._may_write = client, hub, namespaces, may_write
        self.queue: WorkQueue[Address] = WorkQueue("excerpts", tenant=lambda address: address.namespace)
        self._in_charge = False
        self._asking: Index[Ref, Address, Ref] = Index()  # the Placement of each slice that asks to provision
        self._stored: Index[Ref, Address, _Stored] = Index()
        self._booked: Index[Ref, Address, frozenset[Ref]] = Index()  # the Placements that each Member reports
        self._unsettled: Index[Address, Ref, None] = Index()  # by the Placements whose slices they wait for
        self._open: set[str] = set()  # namespaces that exist and are not being deleted

    async def run(self) -> None:
        await self.queue.run(self._reconcile, _WORKERS)

    def stand_by(self) -> None:
        self._in_charge = False

    def take_over(self) -> None:
        self._in_charge = True
        self._enqueue(self._addresses())

    def take(self, kind: Kind, ref: Ref, obj: Json | None) -> None:
        changed: set[Address] = set()
        if kind == names.DECISION:
            changed = self._take_slice(ref) | self._take_excerpt(ref, obj)
        elif kind == names.MEMBER:
            changed = self._take_member(ref, obj)
        elif kind == names.NAMESPACE:
            changed = self._take_namespace(ref.name, obj)
        elif kind == names.PLACEMENT:
            changed = set(self._unsettled.groups.get(ref, ()))
        self._enqueue(changed)

    def _enqueue(self, addresses: Iterable[Address]) -> None:
        for address in addresses if self._in_charge else ():
            self.queue.add(address)

    def _addresses(self) -> Iterable[Address]:
        return chain(self._asking.groups, self._stored.groups, self._booked.groups)

    def _take_slice(self, ref: Ref) -> set[Address]:
        stored = self._hub.slices.get(ref)
        placement = placement_of(stored) or Ref(ref.namespace, ref.name.rpartition("-")[0])
        if stored and _provisions(stored):
            changed = self._asking.put(ref, placement, (Address(ref.namespace, each) for each in stored.clusters))
        else:
            changed = self._asking.drop(ref)
        return changed.union(self._unsettled.groups.get(placement, ()))

    def _take_excerpt(self, ref: Ref, obj: Json | None) -> set[Address]:
        if obj is None:
            return self._stored.drop(ref)
        if not excerpts.is_excerpt_name(ref.name):
            return set()
        cluster = excerpts.cluster_of(obj)
        addresses = [Address(ref.namespace, cluster)] if cluster else self._stored.groups_of.get(ref, ())
        asks = excerpts.read(obj) if cluster and not obj.get("decisions") else None
        return self._stored.put(ref, _Stored(without_managed_fields(obj)["metadata"], asks), addresses)

    def _take_member(self, cluster: Ref, obj: Json | None) -> set[Address]:
        entries = ((obj or {}).get("status") or {}).get("bookings") or ()
        reported = (Ref(each["namespace"], each["placement"]) for each in entries)
        booked = frozenset(ref for ref in reported if not self._namespaces or ref.namespace in self._namespaces)
        if not booked:
            return self._booked.drop(cluster)
        if booked == self._booked.items.get(cluster):
            return set()
        return self._booked.put(cluster, booked, (Address(ref.namespace, cluster) for ref in booked))

    def _take_namespace(self, name: str, obj: Json | None) -> set[Address]:
        if (obj is not None and not obj["metadata"].get("deletionTimestamp")) == (name in self._open):
            return set()
        self._open ^= {name}
        return {each for each in self._addresses() if each.namespace == name} if self._in_charge else set()

    async def _reconcile(self, address: Address) -> None:
        if not self._in_charge:
            return
        if not self._may_write():
            raise NotLeader("the hub is not followed")
        ref = Ref(address.namespace, excerpts.excerpt_name(address.cluster))
        stored = self._stored.items.get(ref)
        asks = self._asks(address, (stored and stored.asks) or {})
        if stored is None:
            if asks and address.namespace in self._open:
                await self._client.create(names.DECISION, excerpts.render(*address, asks))
        elif asks and asks != stored.asks:
            body = excerpts.render(*address, asks)
            annotations = (stored.metadata.get("annotations") or {}) | body["metadata"]["annotations"]
            with suppress(NotFound):  # the watch will tell
                await self._client.replace(
                    names.DECISION, body | {"metadata": stored.metadata | {"annotations": annotations}}
                )
        elif not asks and not (stored.metadata.get("deletionTimestamp") and stored.asks == {}):
            await self._delete(address, ref, stored)

    async def _delete(self, address: Address, ref: Ref, stored: _Stored) -> None:
        uid, version = stored.metadata["uid"], stored.metadata["resourceVersion"]
        with suppress(NotFound):
            if stored.metadata.get("deletionTimestamp"):  # somebody's finalizer keeps it, so it must ask nothing
                body = excerpts.render(*address, {})
                await self._client.replace(names.DECISION, body | {"metadata": stored.metadata | body["metadata"]})
            else:
                await self._client.delete(names.DECISION, *ref, uid=uid, resource_version=version)

    def _asks(self, address: Address, before: Asks) -> Asks:
        namespace, cluster = address
        booked = {ref.name for ref in self._booked.items.get(cluster, ()) if ref.namespace == namespace}
        if namespace not in self._open:
            # The namespace takes its excerpts with it, so this is the last chance to withdraw.
            self._unsettled.drop(address)
            return dict.fromkeys(before)
        if not self._is_offered(address):
            booked &= before.keys()  # a member's word alone must not put an object into a stranger's namespace
        asks: dict[str, Ask | None] = {}
        unsettled = []
        for name in {ref.name for ref in self._asking.of(address)} | before.keys() | booked:
            placement = Ref(namespace, name)
            if ask := _ask_of(self._hub.slices.of(placement), cluster):
                asks[name] = ask
            elif not self._is_settled(placement):
                unsettled.append(placement)
                if name in before:
                    asks[name] = before[name]
            elif name in booked or before.get(name):
                asks[name] = None
        if unsettled:
            self._unsettled.put(address, None, unsettled)
        else:
            self._unsettled.drop(address)
        return _fitting(address, asks, before)

    def _is_offered(self, address: Address) -> bool:
        namespace, inventory = address.namespace, address.cluster.namespace
        labels, grants = self._hub.inventory.namespace_labels.get(namespace), self._hub.inventory.grants
        return namespace == inventory or any(
            grant and grant.admits(namespace, labels) for grant in grants.get(inventory, {}).values()
        )

    def _is_settled(self, placement: Ref) -> bool:
        """Whether a cluster that the slices lack has left. If they are damaged, the scheduler will restore them."""
        record = self._hub.placements.get(placement)
        if record is None or record.terminating:
            return True
        positions = [each.position for each in self._hub.slices.of(placement) if each.position]
        if not positions:
            return not (record.status or {}).get("revision")
        revision, _, total = max(positions)
        return {each.number for each in positions if each.revision == revision} >= set(range(total))


def _provisions(stored: Slice) -> bool:
    return bool(
        stored.position and not stored.terminating and stored.part.demand and _sets_provision(stored.part.demand)
    )


@lru_cache(maxsize=1024)
def _sets_provision(demand: str) -> bool:
    return bool(orjson.loads(demand).get("provision"))


def _ask_of(slices: Collection[Slice], cluster: Ref) -> Ask | None:
    """A cluster that moves between slices is in two for a moment, and the newer counts."""
    stated = [
        (each.revision, Ask(each.key, share, each.part.demand))
        for each in slices
        if each.key and each.part.demand and _provisions(each) and (share := dict(each.part.shares()).get(cluster))
    ]
    return max(stated)[1] if stated else None


def _fitting(address: Address, asks: Asks, before: Asks) -> Asks:
    """Entries that are there go first, so that a new Placement displaces no booking."""
    kept, room = {}, _MAX_BYTES
    for name in sorted(asks, key=lambda name: (name not in before, name)):
        if (size := excerpts.size_of(name, asks[name])) <= room:
            kept[name], room = asks[name], room - size
    if left_out := sorted(asks.keys() - kept.keys()):
        log.warning("%s is full: nothing is booked for %s", address, some(left_out))
    return kept
