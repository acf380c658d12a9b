"""What is promised on every cluster.

A claim is entered when it is decided, and the one that it replaces stays until the write is confirmed. So at no
moment does the ledger show less than the slices may hold.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from placement.api.decision import Decision
from placement.api.job import JobTerms
from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.engine.capacity.account import PLENTY, Account, Book, Claim
from placement.engine.fleet.cluster import CAPACITY, Cluster
from placement.engine.fleet.columns import Columns, Integers, Mask, Positions
from placement.engine.fleet.resources import ONE, PODS, Capacity, Shape, UsageKey, shape_of

_LARGEST = 2**62
_MOST_TAKEN = 2**58
_CACHED_SHAPES = 128
_ACCOUNTS_A_PIECE = 100


def claims_of(placement: Ref, key: str, decision: Decision) -> dict[Ref, Claim]:
    shape = shape_of(decision.demand)
    shares = decision.replicas.items() if shape.requests else ()
    return {cluster: Claim(placement, key, shape, replicas) for cluster, replicas in shares if replicas}


class Promised(NamedTuple):
    """How much of one resource a namespace is promised."""

    present: Integers
    missing: Counter[str]
    """On the clusters without a profile, by inventory."""

    def add(self, cluster: Ref, amount: int, columns: Columns) -> None:
        if (position := columns.position_of.get(cluster)) is None:
            self.missing[cluster.namespace] += amount
        else:
            self.present[position] += amount


class Ledger:
    """Every Placement's claims, by cluster."""

    def __init__(self) -> None:
        self._books: dict[Ref, Book] = {}
        self._clusters: dict[Ref, frozenset[Ref]] = {}
        self._freed: dict[Ref, set[str]] = {}
        self._usage = UsageTable(Columns(()), self._books, {})
        self._in_namespace: dict[str, set[Ref]] = {}
        self._totals: dict[str, dict[str, Promised]] = {}  # for quotas: by namespace and resource
        self._totalled = Columns(())
        self.changed_namespaces: set[str] = set()
        """Those with a quota whose promises have changed. The hub empties it."""
        self.jobs: dict[Ref, JobTerms] = {}
        self.exempt: set[Ref] = set()
        """The jobs that Kueue's quota covers, and so no grant's."""

    def set_job(self, placement: Ref, spec: PlacementSpec | None) -> None:
        before, job = self.jobs.pop(placement, None), spec.job if spec else None
        if job:
            self.jobs[placement] = job
        exempt = bool(job and spec and spec.demand and spec.demand.replicas <= job.reserved)
        if exempt != (placement in self.exempt):
            for cluster in self.clusters_of(placement):
                self._count(placement, cluster, -1)
            self.exempt ^= {placement}
            for cluster in self.clusters_of(placement):
                self._count(placement, cluster, 1)
        if job and (not before or job.running != before.running):
            self.note_contested(placement)

    def taken_by(self, placement: Ref, cluster: Ref) -> dict[str, int]:
        """For quotas. Of a claim and the one that it is about to replace, the larger counts."""
        taken: dict[str, int] = {}
        if placement in self.exempt:
            return taken
        for claim in self._books[cluster].claims.get(placement, ()) if cluster in self._books else ():
            taken |= {
                name: max(taken.get(name, 0), min(each * claim.replicas, _MOST_TAKEN))
                for name, each in claim.shape.takes
            }
        return taken

    def promised_to(self, namespace: str, resource: str, columns: Columns) -> Promised:
        """Once asked for, it is kept up to date."""
        if columns.refs is not self._totalled.refs:
            self._totalled, self._totals = columns, {name: {} for name in self._totals}
        if resource not in (totals := self._totals.setdefault(namespace, {})):
            totals[resource] = Promised(np.zeros(columns.size, dtype=np.int64), Counter())
            for placement in self._in_namespace.get(namespace, ()):
                for cluster in self._clusters[placement]:
                    totals[resource].add(cluster, self.taken_by(placement, cluster).get(resource, 0), columns)
        return totals[resource]

    def _count(self, placement: Ref, cluster: Ref, sign: int) -> None:
        if placement.namespace in self._totals:
            self.changed_namespaces.add(placement.namespace)
            taken = self.taken_by(placement, cluster)
            for resource, totals in self._totals[placement.namespace].items():
                totals.add(cluster, sign * taken.get(resource, 0), self._totalled)

    def recall_ids(self, member_ids: Mapping[Ref, str]) -> None:
        """Takes member ids from a status, for profiles that may have been deleted before this process started."""
        if unknown := {ref: it for ref, it in member_ids.items() if ref not in self._usage.member_ids}:
            self._usage = UsageTable(Columns(()), self._books, self._usage.member_ids | unknown)

    def clusters_of(self, placement: Ref) -> Collection[Ref]:
        return self._clusters.get(placement, ())

    def claimed_clusters(self) -> Collection[Ref]:
        return self._books.keys()

    def promise(self, placement: Ref, claims: Mapping[Ref, Claim], *, confirmed: bool) -> list[Ref]:
        """Until it is confirmed, what the Placement had before counts too. Returns where it takes more."""
        grown: list[Ref] = []
        if job := self.jobs.get(placement):
            claims = {cluster: claim for cluster, claim in claims.items() if cluster.name not in job.lapsed}
        if not claims and placement not in self._clusters:
            return grown
        touched, held = {*claims, *self._clusters.pop(placement, ())}, set()
        for cluster in touched:
            book = self._books.get(cluster) or Book()
            before, new = book.claims.get(placement, ()), claims.get(cluster)
            after = tuple(claim for claim in before if not confirmed and not (new and new.covers(claim)))
            if new and not any(claim.covers(new) for claim in after):
                after += (new,)
            if new and not any(claim.covers(new) for claim in before):
                grown.append(cluster)
            if after != before:
                self._count(placement, cluster, -1)
                book.enter(placement, after)
                self._books[cluster] = book
                self._count(placement, cluster, 1)
                if not book.claims:
                    del self._books[cluster]
                self._usage.note(cluster, {claim.usage_key for claim in (*before, *after)})
                for old in before:
                    if not any(claim.shape == old.shape and claim.covers(old) for claim in after):
                        self.note_freed(cluster, old.shape)
            if after:
                held.add(cluster)
        if held:
            self._clusters[placement] = frozenset(held)
            self._in_namespace.setdefault(placement.namespace, set()).add(placement)
        elif (neighbours := self._in_namespace.get(placement.namespace)) is not None:
            neighbours.discard(placement)
            if not neighbours:
                del self._in_namespace[placement.namespace]
        return grown

    def note_freed(self, cluster: Ref, shape: Shape) -> None:
        self._freed.setdefault(cluster, set()).update(shape.needs)

    def note_contested(self, placement: Ref) -> None:
        """Has preemptors look again, as a Placement has become a possible victim or has ceased to be one."""
        for cluster in self.clusters_of(placement):
            for claim in self._books[cluster].claims[placement]:
                self.note_freed(cluster, claim.shape)

    @property
    def has_freed(self) -> bool:
        return bool(self._freed)

    def take_freed(self) -> dict[Ref, set[str]]:
        """The resources of each cluster that have been given up since the last call."""
        freed, self._freed = self._freed, {}
        return freed

    def over(self, columns: Columns) -> "UsageTable":
        self._usage = self._usage.moved_to(columns)
        return self._usage


def _stated_requests(shape: Shape) -> Sequence[tuple[str, int]]:
    """The shape's requests, to compare with a Member's stated capacity. Empty if no such capacity can hold it."""
    return shape.requests if not shape.node_selector and all(it < _LARGEST for _, it in shape.requests) else ()


class _Table(NamedTuple):
    """A cached number for each cluster."""

    values: Integers
    seen: Integers
    """The version of each account that its value is from."""


class UsageTable:
    """The ledger in the order of some columns. What it has worked out is patched where an account changes."""

    def __init__(self, columns: Columns, books: Mapping[Ref, Book], departed: Mapping[Ref, str]) -> None:
        self._columns, self._books = columns, books
        self._capacities = _capacities(columns)
        self.member_ids = {each.ref: each.member_id for each in columns.clusters if each.member_id}
        # A deleted profile's claims still count against its twins, until it has left the decisions.
        self.member_ids |= {ref: it for ref, it in departed.items() if ref in books and ref not in columns.position_of}
        self._twins: dict[str, list[Ref]] = {}
        for ref, member_id in self.member_ids.items():
            self._twins.setdefault(member_id, []).append(ref)
        self._accounts: dict[int, Account] = {}
        self._versions = np.zeros(columns.size, dtype=np.int64)
        self._free: dict[str, _Table] = {}
        self._rooms: dict[Shape, _Table] = {}
        self._classify()

    def moved_to(self, columns: Columns) -> "UsageTable":
        capacities = _capacities(columns)
        if capacities is self._capacities:
            return self
        same_ids = all(self.member_ids.get(each.ref) == each.member_id for each in columns.clusters)
        if columns.refs is not self._columns.refs or not same_ids:
            return UsageTable(columns, self._books, self.member_ids)
        for ref, old, new in zip(columns.refs, self._capacities, capacities, strict=True):
            if old is not new:
                self._forget(ref)
        self._columns, self._capacities = columns, capacities
        self._classify()
        return self

    def note(self, cluster: Ref, keys: Collection[UsageKey]) -> None:
        """The cluster's claims with these keys have changed."""
        for position in self._columns.positions(self.profiles_of(cluster)):
            self._versions[position] += 1
            if account := self._accounts.get(position):
                account.note(keys, self._books_of(position))

    def _forget(self, cluster: Ref) -> None:
        for position in self._columns.positions(self.profiles_of(cluster)):
            self._accounts.pop(position, None)
            self._versions[position] += 1

    def same_as(self, position: int) -> list[Ref]:
        """The profiles of that cluster."""
        return self.profiles_of(self._columns.refs[position])

    def account(self, position: int) -> Account:
        if position not in self._accounts:
            self._accounts[position] = Account(self._capacities[position], self._books_of(position))
        return self._accounts[position]

    def _books_of(self, position: int) -> list[Book]:
        return [self._books[ref] for ref in self.same_as(position) if ref in self._books]

    def rooms(self, shape: Shape) -> Integers:
        """How many replicas of a new Placement fit on each cluster: row 0 on existing nodes, row 1 with headroom."""
        rooms = np.zeros((2, self._columns.size), dtype=np.int64)
        if stated := _stated_requests(shape):
            fits = [self._free_of(name).values // amount for name, amount in stated]
            if self._stating_pods.any() and PODS not in shape.needs:
                fits.append(np.where(self._stating_pods, self._free_of(PODS).values // ONE, PLENTY))
            rooms[:] = np.minimum(np.minimum.reduce(fits), PLENTY)
        if len(self._reporting):
            rooms[:, self._reporting] = self._reported_rooms(shape).values[:, self._reporting]
        return rooms

    def suiting(self, shape: Shape) -> Mask:
        """The clusters that have some node for the shape, however full."""
        suits = np.full(self._columns.size, not shape.node_selector)
        for position in self._reporting.tolist():
            nodes = (capacity := self._capacities[position]) and capacity.nodes
            suits[position] = any(shape.may_use(group.pool) for group in nodes or ())
        return suits

    def warm(self, shape: Shape) -> Iterator[None]:
        """Works out in pieces what `rooms` reads. The ledger may change between them."""
        for _ in range(self._columns.size // _ACCOUNTS_A_PIECE):
            tables = [self._free_of(name, _ACCOUNTS_A_PIECE) for name, _ in _stated_requests(shape)]
            if len(self._reporting):
                tables.append(self._reported_rooms(shape, _ACCOUNTS_A_PIECE))
            if all(np.array_equal(seen, self._versions) for _, seen in tables):
                return
            yield

    def _classify(self) -> None:
        self.known: Mask = np.array([it is not None and not it.stale for it in self._capacities], dtype=bool)
        self.reporting: Mask = np.array(
            [it is not None and it.nodes is not None for it in self._capacities], dtype=bool
        )
        self._stating_pods = np.array([it is not None and PODS in it.stated for it in self._capacities], dtype=bool)
        self._reporting, self._stating = self.reporting.nonzero()[0], (self.known & ~self.reporting).nonzero()[0]
        for free, _ in self._free.values():
            free[~self.known] = 0

    def _free_of(self, resource: str, most: int | None = None) -> _Table:
        """How much of one resource is free on each cluster that has a stated capacity and no agent's report."""
        if resource not in self._free:
            if len(self._free) >= _CACHED_SHAPES:
                self._free.clear()
            self._free[resource] = self._blank(self._columns.size)
        free, seen = table = self._free[resource]
        for position in self._behind(seen, self._stating, most):
            account = self.account(position)
            stated = account.capacity.stated.get(resource, 0) if account.capacity else 0
            free[position] = min(max(0, stated - account.promised.get(resource, 0)), _LARGEST)
        return table

    def _reported_rooms(self, shape: Shape, most: int | None = None) -> _Table:
        rooms, seen = table = self._rooms.pop(shape, None) or self._blank(2, self._columns.size)
        for position in self._behind(seen, self._reporting, most):
            rooms[:, position] = self.account(position).room(shape)
        self._rooms[shape] = table
        if len(self._rooms) > _CACHED_SHAPES:
            del self._rooms[next(iter(self._rooms))]
        return table

    def _blank(self, *dimensions: int) -> _Table:
        return _Table(np.zeros(dimensions, dtype=np.int64), np.full(self._columns.size, -1))

    def _behind(self, seen: Integers, among: Positions, most: int | None) -> list[int]:
        """Those whose account has changed since `seen`, which is brought up to date for them."""
        changed = (seen != self._versions).nonzero()[0][:most]
        seen[changed] = self._versions[changed]
        positions: list[int] = np.intersect1d(changed, among, assume_unique=True).tolist() if len(changed) else []
        return positions

    def profiles_of(self, cluster: Ref) -> list[Ref]:
        return self._twins[self.member_ids[cluster]] if cluster in self.member_ids else [cluster]


def _capacities(columns: Columns) -> list[Capacity | None]:
    """Twins share a fresh report, else a stale one; and the lowest stated amounts."""

    def worth(cluster: Cluster) -> tuple[bool, bool, float]:
        capacity = cluster.capacity or Capacity()
        return capacity.nodes is None, capacity.stale, cluster.created

    def build() -> list[Capacity | None]:
        shared: dict[str | None, Capacity | None] = {}
        for cluster in sorted((each for each in columns.clusters if each.member_id and each.capacity), key=worth):
            if (best := shared.setdefault(cluster.member_id, cluster.capacity)) and best is not cluster.capacity:
                caps = cluster.capacity.stated if cluster.capacity else {}
                lower = {name: cap for name, cap in caps.items() if cap < best.stated.get(name, cap + 1)}
                shared[cluster.member_id] = replace(best, stated={**best.stated, **lower}) if lower else best
        return [shared.get(cluster.member_id, cluster.capacity) for cluster in columns.clusters]

    return columns.cached("capacities", [CAPACITY], build)
