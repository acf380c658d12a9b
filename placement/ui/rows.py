"""A hub as the page gets it: one row of JSON for each cluster, Placement and quota, encoded once per change."""

from collections.abc import Container, Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import orjson

from placement.api.names import PROFILE, Json, Ref
from placement.api.status import READY, condition_of
from placement.api.text import clip
from placement.engine.fleet.cluster import Cluster
from placement.engine.fleet.resources import UsageKey, shape_of
from placement.engine.workload import Workload, usage_key
from placement.hub.explanation import TERMINATING
from placement.hub.holds import frozen_by
from placement.hub.ledger import ClusterLedger, ledger_of
from placement.hub.quotas import quotas_in
from placement.hub.records import Record, freeze
from placement.ui.copy import Copy
from placement.ui.waits import failovers_of, holds_of, next_write


class Key(NamedTuple):
    table: Literal["clusters", "placements", "quotas"]
    ref: Ref


class _Row(NamedTuple):
    source: object
    """What it was made from."""
    encoded: bytes


class Rows:
    def __init__(self, copy: Copy) -> None:
        self.numbers: dict[Ref, int] = {}
        """Placements name clusters by these. A number is never given to another cluster."""
        self.histories: dict[Ref, bytes] = {}
        """Too much to send unasked."""
        self._copy, self._hub, self._is_tenants = copy, copy.hub, copy.tenant is not None
        self._rows: dict[Key, _Row] = {}
        self._unobserved: dict[Ref, tuple[object, float]] = {}
        """What the scheduler had last observed, and when that was first seen to be outdated."""

    def keys(self) -> set[Key]:
        return set(self._rows)

    def encode(self, keys: Iterable[Key]) -> Json:
        """By table and name. A row that is gone is null."""
        tables: Json = {"clusters": {}, "placements": {}, "quotas": {}}
        for key in keys:
            row = self._rows.get(key)
            tables[key.table][str(key.ref)] = orjson.Fragment(row.encoded) if row else None
        return tables

    def refresh(self, now: float, changed: set[Key]) -> Iterator[None]:
        """Adds to `changed`. It works in small pieces, between which the hub may change."""
        hub, unseen = self._hub, self.keys()

        def is_stale(key: Key, source: object) -> bool:
            unseen.discard(key)
            return key not in self._rows or self._rows[key].source != source

        def store(key: Key, source: object, row: Json) -> None:
            before, encoded = self._rows.get(key), freeze(row)
            self._rows[key] = _Row(source, encoded)
            if not before or before.encoded != encoded:
                changed.add(key)

        yield from hub.catch_up()
        yield from hub.work_off_changes()
        hub.take_woken()  # nothing is decided here, so they would only pile up
        with_pods: set[UsageKey] = set()
        ill_since: dict[Ref, float] = {}
        for ledger in ledger_of(hub, now):
            if since := ledger.cluster.unhealthy_since:
                for ref in hub.index.placements_on(ledger.cluster.ref):
                    ill_since[ref] = min(since, ill_since.get(ref, since))
            with_pods.update(ledger.cluster.readiness)
            source = (
                ledger.cluster,
                ledger.source,
                ledger.resources,
                self._symptom(ledger.cluster),
                ledger.placements > 0,
            )
            if is_stale(key := Key("clusters", ledger.cluster.ref), source):
                store(key, source, self._cluster(ledger))
            yield
        for ref in list(hub.placements):
            health = self._health(ref, with_pods)
            inputs = hub.placements.get(ref), hub.index.selection(ref), hub.slices.of(ref), health, ill_since.get(ref)
            if ref in hub.placements and is_stale(key := Key("placements", ref), inputs):
                store(key, inputs, self._placement(ref, health, ill_since.get(ref), now))
            yield
        for use in quotas_in(hub):
            if is_stale(key := Key("quotas", Ref(use.namespace, str(use.grant))), use):
                limits = [
                    {"name": name, "hard": it.hard / 1000, "used": it.used / 1000} for name, it in use.resources.items()
                ]
                store(key, use, {"grant": str(use.grant), "resources": limits})
        for ref, number in self.numbers.items():
            is_missing = ref not in hub.inventory.clusters and hub.index.placements_on(ref)
            if is_missing and is_stale(key := Key("clusters", ref), None):
                store(key, None, {"number": number, "unseen" if self._is_tenants else "deleted": True})
        for key in unseen:
            del self._rows[key]
            if key.table == "placements":
                self.histories.pop(key.ref, None)
                self._unobserved.pop(key.ref, None)
        changed |= unseen

    def _number(self, cluster: Ref) -> int:
        return self.numbers.setdefault(cluster, len(self.numbers))

    def _runs(self, clusters: Iterable[Ref]) -> list[int]:
        return runs(map(self._number, clusters))

    def _cluster(self, ledger: ClusterLedger) -> Json:
        cluster = ledger.cluster
        notes = {key: f" ({each})" for key, each in cluster.maintenance.items() if str(each)}
        fields = {
            "labels": dict(cluster.labels),
            "properties": dict(cluster.properties),
            "version": cluster.version,
            "illness": cluster.unhealthy_reason,
            "symptom": self._symptom(cluster),
            "illSince": cluster.unhealthy_since,
            "unprobed": not cluster.probed,
            "inUse": not cluster.probed and ledger.placements > 0,
            "terminating": cluster.terminating,
            "unreadable": cluster.unreadable,
            "taints": [f"{taint}:{taint.effect}{notes.get(taint.key, '')}" for taint in cluster.taints],
            "capacity": ledger.source != "unknown" and ledger.source,
            "grows": any(group.to_come for group in (cluster.capacity and cluster.capacity.nodes) or ()),
            "resources": [
                {"name": name, "promised": promised / 1000, "free": free / 1000}
                for name, (promised, free) in ledger.resources.items()
            ],
        }
        return {"number": self._number(cluster.ref)} | {name: value for name, value in fields.items() if value}

    def _symptom(self, cluster: Cluster) -> str:
        """What the condition that makes it unhealthy says, which the engine does not keep."""
        if not cluster.unhealthy_reason:
            return ""
        status = self._copy.objects_of([cluster.ref]).get((PROFILE, cluster.ref), {}).get("status") or {}
        condition = condition_of(status, cluster.unhealthy_reason.partition("=")[0])
        return clip(": ".join(str(condition[it]) for it in ("reason", "message") if condition.get(it)), 300)

    def _health(self, ref: Ref, with_pods: Container[UsageKey]) -> dict[str, list[Ref]]:
        """The selected clusters by their word. Each refresh runs this for all, so it parses no status."""
        hub, spec = self._hub, record.spec if (record := self._hub.placements.get(ref)) else None
        if not (spec and (hub.index.reports.name(ref) or usage_key(ref, spec) in with_pods)):
            return {}
        workload = Workload(ref, spec, hub.index.reports, hub.inventory.fleet_of(hub.inventory.columns()))
        alike, shares = dict[str, list[Ref]](), self._shares(ref)
        for cluster in hub.index.selection(ref).clusters:
            if word := workload.word(cluster, shares.get(cluster, 0)):
                alike.setdefault(word.health, []).append(cluster)
        return alike

    def _shares(self, ref: Ref) -> dict[Ref, int]:
        shares = (share for each in self._hub.slices.of(ref) if each.part.replicas for share in each.part.shares())
        return {cluster: replicas for cluster, replicas in shares if replicas is not None}

    def _unobserved_since(self, record: Record, now: float) -> float | None:
        """An edit carries no time, so it counts from when it was first seen here."""
        known, observed = self._unobserved.pop(record.ref, None), (record.uid, record.observed_generation)
        if record.observed_generation == record.generation:
            return None
        since = known[1] if known and known[0] == observed else now if record.stored_status else record.created
        self._unobserved[record.ref] = observed, since
        return since

    def _placement(self, ref: Ref, health: dict[str, list[Ref]], ill_since: float | None, now: float) -> Json:
        record, selected = self._hub.placements[ref], set(self._hub.index.selection(ref).clusters)
        status = record.status
        ready = {"reason": "Terminating", "message": TERMINATING} if record.terminating else condition_of(status, READY)
        demand = next((each.part.demand for each in self._hub.slices.of(ref) if each.part.demand), None)
        self.histories.pop(ref, None)
        if history := status.get("history"):
            self.histories[ref] = bytes(memoryview(orjson.dumps(history)))
        inventories = () if record.terminating or frozen_by(status) else status.get("inventories") or ()
        details: Json = {
            "holds": list(holds_of(record, status, selected, set(health.get("Healthy", ())), self._runs)),
            "failovers": list(failovers_of(record, status, selected, self._runs)),
            "outages": [each["namespace"] for each in inventories if each.get("outage")],
            "replicas": {str(self._number(cluster)): replicas for cluster, replicas in self._shares(ref).items()},
            "requests": {name: amount / 1000 for name, amount in shape_of(demand).requests},
            "workload": {word: self._runs(clusters) for word, clusters in health.items()},
        }
        if not record.terminating:
            times = self._unobserved_since(record, now), next_write(record, status, details, ill_since)
            details["writeDue"] = min(filter(None, times), default=None)
        return {
            "ready": record.ready and not record.terminating,
            "current": record.terminating or status.get("observedGeneration") == record.generation,
            "reason": ready.get("reason", ""),
            "message": ready.get("message", ""),
            "selected": self._runs(selected),
        } | {name: value for name, value in details.items() if value}


def runs(numbers: Iterable[int]) -> list[int]:
    """As start, end, start, end, …, each end excluded. So a whole fleet takes two numbers."""
    ordered = np.fromiter(numbers, dtype=np.int64)
    edges: list[int] = np.setxor1d(ordered, ordered + 1).tolist() if len(ordered) else []
    return edges
