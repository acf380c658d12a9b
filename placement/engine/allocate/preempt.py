"""Finds the Placements to displace, so that one of higher priority fits.

A preemptor takes nothing here. It names victims, which leave at their own pace, and reserves the room, so that
nobody behind it in line slips in first. It is added once the ledger shows the room.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, islice
from typing import NamedTuple

from placement.api.names import Ref, shorten
from placement.engine.allocate.allocation import Allocation
from placement.engine.capacity.account import Claim
from placement.engine.capacity.ledger import UsageTable
from placement.engine.causes import Cause
from placement.engine.filters.fit import Fit, reserved_against
from placement.engine.fleet.columns import Mask
from placement.engine.fleet.resources import Shape, UsageKey
from placement.engine.index import Reservation
from placement.engine.request import Tenure

VACATE_SECONDS = 600
"""How long pods that belong to no decision are expected to end by themselves."""
_MAX_SETS_TRIED = 200
_CLUSTERS_TRIED = 64
"""Victims are compared on this many clusters, and on more only if those are not enough."""
_FEW_CANDIDATES = 32


@dataclass(frozen=True)
class Preemption:
    """The room that a preemptor waits for, by cluster."""

    reservations: dict[Ref, Reservation] = field(default_factory=dict)
    vacating_since: float | None = None


class _Option(NamedTuple):
    """The room that displacing others would give on one cluster, and at what cost."""

    cost: tuple[int, ...]
    position: int
    room: int


def preempt(allocation: Allocation, allocate_with: Callable[[Fit], Allocation]) -> Preemption:
    """`allocate_with` allocates again, supposing more room."""
    request, fit, columns = allocation.request, allocation.fit, allocation.columns
    if request.spec.preemption == "Never" or fit is None or fit.usage is None or not allocation.falls_short:
        return Preemption()
    since, now = request.memory.vacating_since, allocation.filtered.now
    patient = since is None or now < since + VACATE_SECONDS
    finder = _Finder(allocation, fit, fit.usage, count_vacating=patient)
    in_use = columns.mask_of(allocation.filtered.index.ledger.claimed_clusters()) | fit.usage.reporting
    contested = allocation.filtered.eligible_but_for(Cause.NO_ROOM) & in_use
    awaited = contested & columns.mask_of(allocation.filtered.index.reserved_by(request.ref))
    options: list[_Option] = []

    def supposing(first: int) -> Allocation:
        room = fit.room.copy()
        room[[option.position for option in options[:first]]] = [option.room for option in options[:first]]
        return allocate_with(replace(fit, room=room))

    best, batches = allocation, finder.batches(awaited, contested & ~awaited)
    while best.falls_short:
        if not (more := next(batches, None)):
            return Preemption(vacating_since=None if patient else since)
        options = sorted([*options, *more], key=lambda option: option.cost)
        best = supposing(len(options))
    too_few, enough = 0, len(options)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if (tried := supposing(middle)).falls_short:
            too_few = middle
        else:
            enough, best = middle, tried
    reservations = finder.reservations(best, options[:enough])
    only_pods = not any(each.victims for each in reservations.values())
    return Preemption(reservations, since if not patient else (since or now) if only_pods else None)


class _Finder:
    """Finds one preemptor's victims, cluster by cluster."""

    def __init__(self, allocation: Allocation, fit: Fit, usage: UsageTable, *, count_vacating: bool) -> None:
        self._allocation, self._fit, self._usage = allocation, fit, usage
        self._fleet, self._index = allocation.filtered.fleet, allocation.filtered.index
        self._request, self._count_vacating = allocation.request, count_vacating
        self._peers = {
            Ref(self._request.ref.namespace, each.with_) for each in allocation.request.spec.affinity if each.with_
        }
        self._known: dict[int, dict[Ref, int | None]] = {}
        self._chosen: dict[tuple[int, int], list[Ref]] = {}  # by cluster and room
        self._given: dict[int, tuple[Collection[UsageKey], Collection[Claim]]] = {}

    def batches(self, awaited: Mask, others: Mask) -> Iterator[list[_Option]]:
        """First the clusters that it waits for already, so that it looks no further while those will do."""
        ranking = self._allocation.ranking
        if known := list(filter(None, map(self._option, ranking.best(awaited.nonzero()[0]).tolist()))):
            yield known
        ranked = ranking.best(others.nonzero()[0]).tolist()
        if len(ranked) > _CLUSTERS_TRIED:
            ranked.sort(key=self._least_priority)
        found, tried = filter(None, map(self._option, ranked)), 0
        while batch := list(islice(found, max(_CLUSTERS_TRIED, tried))):
            tried += len(batch)
            yield batch

    def _least_priority(self, position: int) -> float:
        specs = ((ref.namespace, self._index.running_spec(ref)) for ref in self._usage.account(position).placements())
        asked = {(namespace, spec.priority if spec else 0) for namespace, spec in specs}
        return min((self._fleet.priority_on(position, *each) for each in asked), default=math.inf)

    def _option(self, position: int) -> _Option | None:
        """What displacing others here would gain, and at what cost."""
        fit, has = self._fit, int(self._fit.room[position])
        wanted = max(has + self._allocation.short_of, fit.least) if fit.demand.divided else fit.least
        wanted = min(wanted, int(fit.ceiling[position]))
        if has >= wanted:
            return None
        room = min(wanted, self._room(position, list(self._candidates(position))))
        if room <= has or room < fit.least:
            return None
        self._chosen[position, room], cost = self._victims(position, room)
        return _Option((wanted - room, *cost), position, room)

    def reservations(self, supposed: Allocation, options: Sequence[_Option]) -> dict[Ref, Reservation]:
        request, fit, reservations = self._request, self._fit, {}
        key, needed = shorten(request.spec.placement_key or request.ref.name), self._allocation.short_of
        for _, position, room in options:
            if not supposed.chosen[position]:
                continue
            if fit.demand.divided:
                room = max(min(room, int(fit.room[position]) + needed), fit.least)
                needed -= room - int(fit.room[position])
            claim = Claim(request.ref, key, fit.shape, room - int(self._allocation.shares[position]))
            priority = self._priority(position, request.ref)
            chosen = self._chosen.get((position, room)) or self._victims(position, room)[0]
            victims = self._shares_kept(position, room, chosen)
            reservations[supposed.columns.refs[position]] = Reservation(claim, priority, victims)
        # Free room that it cannot take yet, as under minCount, is reserved too. Or a victim would move there.
        for position in (supposed.shares > self._allocation.shares).nonzero()[0].tolist():
            claim = Claim(
                request.ref, key, fit.shape, int(supposed.shares[position] - self._allocation.shares[position])
            )
            free = Reservation(claim, self._priority(position, request.ref), {})
            if supposed.shares[position] <= fit.room[position]:
                reservations.setdefault(supposed.columns.refs[position], free)
        return reservations

    def _candidates(self, position: int) -> dict[Ref, int | None]:
        """The Placements that may be displaced from this cluster, with their priorities. None: it leaves anyway."""
        if position in self._known:
            return self._known[position]
        account, own = self._usage.account(position), self._priority(position, self._request.ref)
        candidates = self._known[position] = {}
        for ref in sorted(account.placements() - {self._request.ref, *self._peers}):
            if ref in self._index.foreign:
                continue
            spec = self._index.spec(ref)
            is_stuck = spec is None or spec.suspend or spec.disruption.needs_approval or ref in self._index.frozen
            if is_stuck and not self._can_be_evicted(ref, position):
                continue
            if (priority := self._priority(position, ref)) < own:
                going = not self._index.selection(ref).leaving.isdisjoint(self._usage.same_as(position))
                named = not self._index.displaced_from(ref).isdisjoint(self._usage.same_as(position))
                candidates[ref] = None if going or named else priority
        return candidates

    def _can_be_evicted(self, victim: Ref, position: int) -> bool:
        held = set(self._index.ledger.clusters_of(victim)).intersection(self._usage.same_as(position))
        limits = self._index.tenures.get(victim, Tenure()).limits
        by_grant = (self._fleet.hold_limit(at, victim.namespace) for at in self._fleet.columns.positions(held))
        return any(ref.namespace in limits for ref in held) or any(limit is not None for limit in by_grant)

    def _victims(self, position: int, replicas: int) -> tuple[list[Ref], tuple[int, ...]]:
        """The fewest that make room, and of those the least important. Younger ones go before older."""
        candidates = self._candidates(position)
        going = [ref for ref, priority in candidates.items() if priority is None]
        priorities = {ref: priority for ref, priority in candidates.items() if priority is not None}
        others = sorted(priorities, key=lambda ref: (priorities[ref], -self._index.created(ref)))

        def suffice(leaving: Sequence[Ref]) -> bool:
            return self._room(position, leaving, least=replicas) >= replicas

        tried = islice(_sets(others), _MAX_SETS_TRIED if len(going) <= _FEW_CANDIDATES else 1)
        victims = next((each for each in tried if suffice([*going, *each])), None)
        if victims is None:
            # There are too many candidates to try every set. Spare as many as possible, small and important ones first.
            gain = {ref: self._room(position, [*going[:_FEW_CANDIDATES], ref]) for ref in others}
            needed = self._needed(position, sorted(others, key=lambda ref: -gain[ref])[::-1], going, suffice)
            victims = [ref for ref in others if ref in needed]
        going = list(self._needed(position, going[::-1], victims, suffice))
        ranks = [priorities[ref] for ref in victims]
        return [*going, *victims], (len(victims), max(ranks, default=0), sum(ranks))

    def _needed(
        self, position: int, order: Sequence[Ref], beside: Sequence[Ref], suffice: Callable[[Sequence[Ref]], bool]
    ) -> dict[Ref, None]:
        """Spares each in turn, if the rest suffice. Among many, that is tried for whole runs of them at once."""
        account, many = self._usage.account(position), len(order) > _FEW_CANDIDATES
        needed: dict[Ref, None] = {}
        smallest: list[Claim] = []
        at, run = 0, 1
        while at < len(order):
            claims = account.claims_of(order[at])
            is_larger = many and any(claim.covers(other) for claim in claims for other in smallest)
            if not is_larger and suffice([*beside, *needed, *order[at + run :]]):
                at, run = at + run, run * 2 if many else 1
            elif run > 1 and not is_larger:
                run //= 2
            else:
                needed[order[at]] = None
                smallest += claims if len(claims) == 1 and not is_larger else []
                at, run = at + 1, 1
        return needed

    def _shares_kept(self, position: int, replicas: int, victims: Sequence[Ref]) -> dict[Ref, int]:
        """A victim with divided replicas gives up only as many as are needed. The more important keep theirs first."""
        kept: list[Claim] = []
        no_room_for: set[Shape] = set()
        for ref in reversed(victims):
            spec, claims = self._index.running_spec(ref), self._usage.account(position).claims_of(ref)
            leaving = not self._index.selection(ref).leaving.isdisjoint(self._usage.same_as(position))
            if spec and spec.demand and spec.demand.divided and len(claims) == 1 and not leaving:
                if claims[0].shape in no_room_for:
                    continue

                def too_many(share: int, claim: Claim = claims[0]) -> bool:
                    return self._room(position, victims, [*kept, claim._replace(replicas=share)], replicas) < replicas

                share = bisect_left(range(1, claims[0].replicas + 1), True, key=too_many)
                if share >= max(1, spec.demand.min_per_cluster):
                    kept.append(claims[0]._replace(replicas=share))
                elif not share:
                    no_room_for.add(claims[0].shape)
        return dict.fromkeys(victims, 0) | {claim.placement: claim.replicas for claim in kept}

    def _room(self, position: int, without: Sequence[Ref], kept: Sequence[Claim] = (), least: int = 1) -> int:
        account = self._usage.account(position)
        if position not in self._given:
            unclaimed = account.unclaimed() if self._count_vacating else ()
            self._given[position] = unclaimed, reserved_against(self._request, position, self._fleet, self._index)
        vacated, reserved = self._given[position]
        return account.room(
            self._fit.shape,
            self._request.ref,
            without=without,
            vacated=vacated,
            reserved=[*reserved, *kept],
            least=least,
        ).in_all

    def _priority(self, position: int, ref: Ref) -> int:
        """A Placement's priority on this cluster, through whichever of the cluster's profiles is granted to it."""
        spec = self._request.spec if ref == self._request.ref else self._index.running_spec(ref)
        if len(same := self._usage.same_as(position)) > 1 and ref != self._request.ref:
            held = (it for it in same if it in self._index.ledger.clusters_of(ref))
            position = min(self._fleet.columns.positions(held), default=position)
        return self._fleet.priority_on(position, ref.namespace, spec.priority if spec else 0)


def _sets(least_important_first: Sequence[Ref]) -> Iterator[Sequence[Ref]]:
    """Smaller sets first, and of one size those whose most important member is least so."""
    yield ()
    for size in range(len(least_important_first)):
        for last, ref in enumerate(least_important_first):
            yield from ((*rest, ref) for rest in combinations(least_important_first[:last], size))
