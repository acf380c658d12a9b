"""Recognizes, without the engine, a Placement for which a step would change nothing. After a restart most are such.

It only ever says "surely" or "ask the engine". The simulation holds every "surely" against a real step.
"""

from collections.abc import Collection

from placement.api.decision import Decision
from placement.api.names import Json, Ref
from placement.api.placement import PlacementSpec
from placement.api.status import READY, REMOVALS_HELD
from placement.decisions.layout import whole_layout
from placement.decisions.order import write_order
from placement.decisions.slices import Slice
from placement.engine.fleet.cluster import HEALTH, TAINTS
from placement.engine.fleet.columns import Columns, Mask
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.match import match_any
from placement.engine.fleet.taints import taint_sets
from placement.engine.fleet.twins import Twins
from placement.engine.held import NOTHING_HELD
from placement.engine.report import Condition, satisfied
from placement.hub.census import Census
from placement.hub.records import Record
from placement.hub.spec_fields import rests_on_sound_clusters

_CARRIED_OVER = ("history", "removals", "adopted")
_OF_A_CONDITION = ("status", "reason", "message", "observedGeneration")


def is_steady(record: Record, slices: Collection[Slice], fleet: Fleet, census: Census, now: float) -> bool:
    """Whether it is satisfied on sound clusters, with slices and a status that say just that."""
    spec = record.spec
    if not (spec and record.ready and rests_on_sound_clusters(spec)) or record.terminating:
        return False
    layout = whole_layout(slices)
    if not (layout and _is_wanted(record.ref, spec, layout.decision, fleet)):
        return False
    inventories, namespace = sorted(layout.decision.inventories), record.ref.namespace
    whole = [name for name in inventories if fleet.sees_all_of(namespace, name)]
    status, ready = record.status, satisfied(len(layout.decision.clusters), has_count=spec.count is not None)
    if write_order(record.owner(), layout, slices) or any(census.next_change(it, now) for it in record.counts):
        return False
    if census.record(whole, status, now) != status.pop("inventorySizes", []):
        return False

    for name in _CARRIED_OVER:
        status.pop(name, None)
    for entry in status.get("inventories", ()):
        del entry["size"]  # it is brought up to date only along with another write
    requests = {"rebalanced": record.rebalance, "released": record.release}
    return _says(status.pop("conditions"), {READY: ready, REMOVALS_HELD: NOTHING_HELD}, record) and status == {
        "observedGeneration": record.generation,
        "decidedSpec": spec.compact,
        "inventories": [{"namespace": it} if it in whole else {"namespace": it, "granted": True} for it in inventories],
        **layout.status_fields(),
        **{name: it for name, it in requests.items() if it},
    }


def _is_wanted(ref: Ref, spec: PlacementSpec, decision: Decision, fleet: Fleet) -> bool:
    """Whether the engine would choose these very clusters again, and have nothing to time or to remark on."""
    columns, size = fleet.columns, len(decision.clusters)
    if decision.grouped or decision.demand or size < max(1, spec.min_count):
        return False
    if any(grant.max_hold_seconds is not None for _, grant in fleet.limiting_grants(ref.namespace)):
        return False
    offered, matching = fleet.offered(ref.namespace, spec.inventories), match_any(spec.select, columns)
    staying = offered.surely & matching.surely & _sound(columns)
    for spread in spec.spread:
        staying &= columns.domain(spread.key).present
    wanted = (offered.possibly & matching.possibly).sum() if spec.count is None else spec.count
    return bool(wanted == size == staying.take(columns.positions(decision.clusters)).sum())


def _sound(columns: Columns) -> Mask:
    def build() -> Mask:
        troubled = columns.unhealthy | columns.terminating | columns.unreadable | taint_sets(columns).present
        return ~(troubled | Twins.of(columns).shared)

    return columns.cached("sound", [HEALTH, TAINTS], build)


def _says(conditions: list[Json], wanted: dict[str, Condition], record: Record) -> bool:
    stated = {it["type"]: tuple(map(it.get, _OF_A_CONDITION)) for it in conditions}
    return stated == {name: (str(it.status), *it[1:], record.generation) for name, it in wanted.items()}
