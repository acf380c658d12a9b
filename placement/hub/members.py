"""Reads a Member: the administrator's spec and the agent's report."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from pydantic import ValidationError

from placement.api.inventory import MemberSpec
from placement.api.maintenance import Maintenance, maintenance_in, with_maintenance
from placement.api.names import RESTORE_ANNOTATION, Json, Ref
from placement.api.report import MemberStatus
from placement.api.times import parse_time
from placement.engine.fleet.cluster import Cluster
from placement.engine.fleet.resources import Booking, Capacity, Choice, Landed, Nodes, Pods, Pool, UsageKey, amounts


class Member(NamedTuple):
    """What a Member object adds to its profile."""

    spec: MemberSpec | None
    """None if it cannot be read."""
    capacity: Capacity | None = None
    bookings: Mapping[Ref, Booking] = {}
    reported_at: float | None = None
    expires: float | None = None
    readiness: Mapping[UsageKey, Pods] = {}
    maintenance: Mapping[str, Maintenance] = {}
    restore: str | None = None

    def gone_stale(self) -> "Member":
        return self._replace(capacity=replace(self.capacity, stale=True)) if self.capacity else self

    def laid_over(self, profile: Cluster) -> Cluster:
        if self.spec is None:
            return replace(profile, unreadable=True)
        return replace(
            profile,
            labels={**profile.labels, **self.spec.labels},
            properties={**profile.properties, **self.spec.properties},
            taints=with_maintenance(self.spec.taints, self.maintenance),
            maintenance=self.maintenance,
            restore=self.restore,
            capacity=self.capacity,
            bookings=self.bookings,
            readiness=self.readiness,
        )


def read_member(spec: MemberSpec | None, obj: Json, before: Member | None, now: float | None) -> Member:
    annotations = obj.get("metadata", {}).get("annotations") or {}
    member = _read_report(spec, obj, before, now)
    return member._replace(maintenance=maintenance_in(annotations), restore=annotations.get(RESTORE_ANNOTATION))


def _read_report(spec: MemberSpec | None, obj: Json, before: Member | None, now: float | None) -> Member:
    stated = amounts(spec.capacity) if spec else {}
    try:
        status = MemberStatus.model_validate(obj.get("status") or {})
    except ValidationError:
        return Member(spec, Capacity(stated, nodes=(), stale=True))
    bookings = {
        Ref(each.namespace, each.placement): Booking(
            each.state, each.replicas, parse_time(each.since) or 0, each.message
        )
        for each in status.bookings
    }
    if status.pools is None:
        return Member(spec, Capacity(stated) if stated else None, bookings)
    reported_at = parse_time(status.reported_at)
    expires = None if reported_at is None else reported_at + status.valid_seconds
    if before and before.reported_at is not None and reported_at is not None:
        # A report that we see arrive is fresh, whatever the agent's clock says.
        if reported_at == before.reported_at:
            expires = before.expires
        elif reported_at > before.reported_at and now is not None:
            expires = now + status.valid_seconds
    return Member(spec, _capacity(stated, status), bookings, reported_at, expires, _readiness(status))


def _readiness(status: MemberStatus) -> dict[UsageKey, Pods]:
    counted: dict[UsageKey, Pods] = {}
    for usage in status.usage:
        if usage.ready is not None and (usage.pods or usage.unbound):
            total, ready = counted.get(key := (usage.namespace, usage.placement_key), Pods(0, 0))
            counted[key] = Pods(total + usage.pods + usage.unbound, ready + usage.ready)
    return counted


def _capacity(stated: Mapping[str, int], status: MemberStatus) -> Capacity:
    pools: dict[str, Pool] = {}
    nodes: list[Nodes] = []
    for each in status.pools or ():
        taints = tuple((it.key, it.value, it.effect) for it in each.taints if it.effect != "PreferNoSchedule")
        tolerated = tuple((it.key, it.value, it.effect) for it in each.taints if it.tolerated_on_request)
        choices = tuple(Choice(it.key, it.operator, tuple(it.values)) for it in each.label_choices)
        pool = pools[each.name] = Pool(
            each.name, each.labels, taints, tolerated, choices, amounts(each.devices_per_node)
        )
        nodes += [Nodes(pool, group.count, amounts(group.free)) for group in each.nodes]
        nodes += [Nodes(pool, group.count, amounts(group.free), to_come=True) for group in each.headroom]
    landed: dict[UsageKey, tuple[Landed, ...]] = {}
    for usage in (each for each in status.usage if each.pods):
        key = usage.namespace, usage.placement_key
        landed[key] = (*landed.get(key, ()), Landed(pools.get(usage.pool), usage.pods, amounts(usage.requests)))
    unlabelled = sum((Counter(amounts(each.unlabelled)) for each in status.pools or ()), Counter[str]())
    return Capacity(stated, tuple(nodes), landed, unlabelled=unlabelled)
