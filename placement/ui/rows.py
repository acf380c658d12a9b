"""A hub as the page gets it: one row of JSON for each cluster and each Placement, encoded once per change."""

from collections.abc import Container, Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import orjson

from placement.api.names import Json, Ref
from placement.api.quantity import format_milli
from placement.api.status import READY, REMOVALS_HELD, condition_of
from placement.engine.fleet.resources import UsageKey
from placement.engine.workload import Workload, usage_key
from placement.hub.holds import holds_in
from placement.hub.ledger import ClusterLedger, ledger_of
from placement.hub.state import HubState


class Key(NamedTuple):
    table: Literal["clusters", "placements"]
    ref: Ref


class _Row(NamedTuple):
    source: object
    """What it was made from."""
    encoded: bytes


class Rows:
    def __init__(self, hub: HubState) -> None:
        self.numbers: dict[Ref, int] = {}
        """Placements name clusters by these. A number is never given to another cluster."""
        self._hub = hub
        self._rows: dict[Key, _Row] = {}

    def keys(self) -> set[Key]:
        return set(self._rows)

    def encode(self, keys: Iterable[Key]) -> Json:
        """By table and name. A row that is gone is null."""
        tables: Json = {"clusters": {}, "placements": {}}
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
            before, encoded = self._rows.get(key), bytes(memoryview(orjson.dumps(row)))
            self._rows[key] = _Row(source, encoded)
            if not before or before.encoded != encoded:
                changed.add(key)

        yield from hub.catch_up()
        yield from hub.work_off_changes()
        hub.take_woken()  # nothing is decided here, so they would only pile up
        with_pods: set[UsageKey] = set()
        for ledger in ledger_of(hub, now):
            with_pods.update(ledger.cluster.readiness)
            source = ledger.cluster, ledger.source, ledger.resources
            if is_stale(key := Key("clusters", ledger.cluster.ref), source):
                store(key, source, self._cluster(ledger))
            yield
        for ref in list(hub.placements):
            health = self._health(ref, with_pods)
            inputs = hub.placements.get(ref), hub.index.selection(ref), hub.slices.of(ref), health
            if ref in hub.placements and is_stale(key := Key("placements", ref), inputs):
                store(key, inputs, self._placement(ref) | ({"workload": health} if health else {}))
            yield
        for ref, number in self.numbers.items():
            if (
                ref not in hub.inventory.clusters
                and hub.index.placements_on(ref)
                and is_stale(Key("clusters", ref), None)
            ):
                store(Key("clusters", ref), None, {"number": number, "deleted": True})
        for key in unseen:
            del self._rows[key]
        changed |= unseen

    def _number(self, cluster: Ref) -> int:
        return self.numbers.setdefault(cluster, len(self.numbers))

    def _cluster(self, ledger: ClusterLedger) -> Json:
        cluster = ledger.cluster
        resources = [
            {
                "name": name,
                "promised": format_milli(promised),
                "free": format_milli(free),
                "share": round(promised / max(promised + free, 1), 3),
            }
            for name, (promised, free) in ledger.resources.items()
        ]
        fields = {
            "labels": dict(cluster.labels),
            "properties": dict(cluster.properties),
            "version": cluster.version,
            "illness": cluster.unhealthy_reason,
            "unprobed": not cluster.probed,
            "terminating": cluster.terminating,
            "unreadable": cluster.unreadable,
            "taints": [f"{taint}:{taint.effect}" for taint in cluster.taints],
            "capacity": ledger.source != "unknown" and ledger.source,
            "resources": resources,
        }
        return {"number": self._number(cluster.ref)} | {name: value for name, value in fields.items() if value}

    def _health(self, ref: Ref, with_pods: Container[UsageKey]) -> dict[str, list[int]]:
        """The selected clusters by their word. Each refresh runs this for all, so it parses no status."""
        hub, spec = self._hub, record.spec if (record := self._hub.placements.get(ref)) else None
        if not (spec and (hub.index.reports.name(ref) or usage_key(ref, spec) in with_pods)):
            return {}
        workload, shares = (
            Workload(ref, spec, hub.index.reports, hub.inventory.fleet_of(hub.inventory.columns())),
            self._shares(ref),
        )
        alike: dict[str, list[int]] = {}
        for cluster in hub.index.selection(ref).clusters:
            if word := workload.word(cluster, shares.get(cluster, 0)):
                alike.setdefault(word.health, []).append(self._number(cluster))
        return {health: runs(numbers) for health, numbers in sorted(alike.items())}

    def _shares(self, ref: Ref) -> dict[Ref, int]:
        shares = (share for each in self._hub.slices.of(ref) if each.part.replicas for share in each.part.shares())
        return {cluster: replicas for cluster, replicas in shares if replicas is not None}

    def _placement(self, ref: Ref) -> Json:
        record, selection = self._hub.placements[ref], self._hub.index.selection(ref)
        status = record.status
        ready, held = condition_of(status, READY), condition_of(status, REMOVALS_HELD)
        holds = {cluster: hold for cluster, hold in holds_in(status).items() if cluster in selection.clusters}
        return {
            "ready": record.ready,
            "suspended": ready.get("reason") == "Suspended",
            "current": status.get("observedGeneration") == record.generation,
            "reason": ready.get("reason", ""),
            "message": ready.get("message", ""),
            "held": held["message"] if held.get("status") == "True" else "",
            "selected": runs(map(self._number, selection.clusters)),
            "waiting": runs(map(self._number, holds)),
            "falling": {str(self._number(ref)): it.replicas for ref, it in holds.items() if it.replicas is not None},
            "replicas": {str(self._number(cluster)): replicas for cluster, replicas in self._shares(ref).items()},
        }


def runs(numbers: Iterable[int]) -> list[int]:
    """As start, end, start, end, …, each end excluded. So a whole fleet takes two numbers."""
    ordered = np.fromiter(numbers, dtype=np.int64)
    edges: list[int] = np.setxor1d(ordered, ordered + 1).tolist() if len(ordered) else []
    return edges
