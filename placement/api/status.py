"""The status of a Placement: the decision, and all that the scheduler must remember across a restart."""

from typing import Annotated, Literal

from pydantic import Field

from placement.api.base import Lenient, Time
from placement.api.names import Json

READY = "Ready"
REMOVALS_HELD = "RemovalsHeld"
STALLED = "Stalled"
VALID = "Valid"
UNSEEN = {"observedGeneration": -1}
"""The status that the API server gives a new Placement. With none, Flux and Helm would take it for done."""
HELD_FIELDS = ("leaving", "falling", "kept")
AWAITS_SCHEDULER = "WaitingForScheduler"
UNDECIDED = ("InvalidSpec", "TooLarge", "SliceNameTaken", "WriteRefused", AWAITS_SCHEDULER)
"""The reasons of Ready for which the decision does not answer the spec."""


def status_of(placement: Json) -> Json:
    """Empty until a scheduler has written one."""
    status: Json = placement.get("status") or {}
    return {} if status == UNSEEN else status


def condition_of(status: Json, type_: str) -> Json:
    return next((condition for condition in status.get("conditions") or () if condition.get("type") == type_), {})


def true_condition(obj: Json, type_: str) -> Json:
    """The object's condition of this type if it is True, and otherwise empty."""
    condition = condition_of(obj.get("status") or {}, type_)
    return condition if condition.get("status") == "True" else {}


def held_losses(status: Json) -> list[Json]:
    """Every `Held` entry."""
    return [entry for field in HELD_FIELDS for entry in status.get(field) or ()]


class Condition(Lenient):
    """One aspect of an object's state."""

    type: str = Field(max_length=316)
    """The aspect."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str = Field(min_length=1, max_length=1024)
    """The cause, in one word."""
    message: str = Field(max_length=32768)
    """The cause, for people."""
    last_transition_time: Time
    """When status last changed."""
    observed_generation: int | None = Field(None, ge=0)
    """The generation that this describes."""


Conditions = Annotated[
    list[Condition], Field(json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]})
]


class Validity(Lenient):
    """What the scheduler makes of an object."""

    conditions: Conditions = []
    """Valid is False, and Stalled True, while the spec cannot be used. A valid object has neither."""


class DecidedCluster(Lenient):
    """A selected cluster. Every field is a string, as Argo CD needs."""

    cluster_name: str
    """The ClusterProfile's name."""
    cluster_namespace: str
    """The ClusterProfile's namespace."""
    group: str = "0"
    """The index of its rollout wave."""
    replicas: str | None = None
    """Its share of the replicas, for a Placement with demand."""


class SliceSummary(Lenient):
    """One slice as it was last written."""

    clusters: int
    """How many entries of decisions it holds."""
    group_name: str | None = None
    """The name of its wave, where the Placement has waves."""


class Timer(Lenient):
    """Clusters in the same state since the same time."""

    cause: str
    """The state."""
    since: Time
    """When it began."""
    clusters: list[str]
    """Each as namespace/name."""


class Held(Lenient):
    """Clusters whose losses one gate holds."""

    clusters: list[str]
    """Each as namespace/name."""
    cause: str
    """Why they are to leave, or to lose replicas."""
    since: Time | None = None
    """When the loss began to wait."""
    gate: str | None = None
    """What holds it."""
    until: Time | None = None
    """When that gate opens. Absent if time alone does not open it."""
    replicas: int | None = None
    """The share that each is to fall to."""
    by_edit: bool = False
    """Whether an edit of the spec causes the loss."""


class Awaited(Lenient):
    """Clusters that joined or grew at one time, while a loss was held."""

    clusters: list[str]
    """Each as namespace/name."""
    since: Time
    """When they last gained."""
    added_at: Time | None = None
    """When they joined. An earlier word on their workload does not count."""
    replicas: int | None = None
    """The share that each had before. Absent: it was not in the decision."""
    stale: bool = False
    """Whether a report without a time has called them Healthy since before. That does not count."""


class Removals(Lenient):
    """Removals that still count against disruption.maxRemovals."""

    at: Time
    """When they happened."""
    count: int
    """How many."""
    of: int = 0
    """How many clusters the decision had."""


class InventoryRecord(Lenient):
    """What the outage guard knows of an inventory."""

    namespace: str
    """The inventory."""
    size: int
    """How many clusters it had when this status was written, missing ones included."""
    outage: bool = False
    """Whether the guard holds removals from it."""
    outage_ended: Time | None = None
    """When most of its clusters were back."""
    matching: int | None = None
    """How many of its clusters matched before they lost their labels, while an outage lasts."""
    granted: bool = False
    """Whether only the clusters granted to this namespace are counted."""


class InventorySize(Lenient):
    """A count of an inventory. The latest in any Placement's status tells a new scheduler what is missing."""

    namespace: str
    """The inventory."""
    size: int
    """How many clusters it had, lately deleted ones included."""
    members: int = 0
    """How many Members it had, likewise."""
    at: Time
    """When they were counted."""


class Avoided(Lenient):
    """A cluster that has failed the Placement."""

    cluster: str
    """As namespace/name."""
    failed_at: Time
    """When it last did."""
    failures: int
    """How often in a row. Each doubles the time."""
    until: Time
    """When it may be tried again."""


class Detour(Lenient):
    """Where a drain has moved the Placement."""

    cluster: str
    """The drained cluster, as namespace/name."""
    drain: str = ""
    """The timeAdded of the drain's taint."""
    takers: list[str] = Field(default_factory=list)
    """The clusters that gained by it."""
    shares: dict[str, int] = Field(default_factory=dict)
    """The decision before it, where that differs from now: divided replicas, or 1 for a selected cluster, or 0."""


class Change(Lenient):
    """Clusters that changed alike."""

    change: str
    """Added, Removed or Scaled."""
    clusters: list[str]
    """Each as namespace/name."""
    why: str
    """The cause, for people."""
    replicas_before: int | None = None
    """The share of each before."""
    replicas: int | None = None
    """The share of each after."""


class HistoryEntry(Lenient):
    """One change of the decision."""

    at: Time
    """When it was made."""
    changes: list[Change]
    """Removals first."""
    omitted: int = 0
    """How many more clusters changed than there was room to name."""


class PlacementStatus(Lenient):
    """What was decided. Written by the scheduler."""

    observed_generation: int | None = None
    """The generation that this status describes."""
    selected: int = 0
    """How many clusters the decision holds, with those that wait to leave."""
    decisions: list[DecidedCluster] = Field(default_factory=list)
    """The clusters, in the order of the slices. Present in every status that the scheduler writes."""
    replicas: int | None = None
    """For /scale, with demand: how many replicas are placed. With Duplicate, on the cluster that has the fewest."""
    selector: str | None = None
    """For /scale, with demand: the label that the workload's pods should have."""
    conditions: Conditions = []
    """Ready: the decision is written and meets the spec. RemovalsHeld: a gate holds some loss.
    Stalled: only an edit can help."""
    revision: int | None = None
    """The revision of the slices."""
    slices: list[SliceSummary] = Field(default_factory=list)
    """How decisions is cut into slices, so that a damaged slice can be restored."""
    demand: str | None = None
    """What one replica needs, as the slices have it."""
    decided_spec: str | None = None
    """The spec that the decision follows, as JSON. It tells an edit of the spec from a change in the fleet."""
    tier: int | None = None
    """The index of the tier in use, for a Placement with tiers and no count."""
    timers: list[Timer] = Field(default_factory=list)
    """Selected clusters in a state that is timed: unhealthy, outranked, under a taint that is tolerated, and so on."""
    leaving: list[Held] = Field(default_factory=list)
    """Clusters that wait to leave."""
    falling: list[Held] = Field(default_factory=list)
    """Clusters whose shares wait to fall."""
    kept: list[Held] = Field(default_factory=list)
    """Clusters that a gate keeps in their place, so that nothing replaces them yet."""
    unmatched: list[str] = Field(default_factory=list)
    """Names, keys and values of the spec that no cluster on offer has had since they were written. At most 20."""
    suspect: list[str] = Field(default_factory=list)
    """Those of them for which an edit's losses are held."""
    stand_ins: list[str] = Field(default_factory=list)
    """Clusters added while others wait to leave. They are the first to go if those stay after all."""
    awaited: list[Awaited] = Field(default_factory=list)
    """What was gained while losses are held. Under waitFor, the workload must become Healthy there."""
    copies: int | None = None
    """How many clusters, or divided replicas, must work meanwhile."""
    removals: list[Removals] = Field(default_factory=list)
    """Removals that still count against disruption.maxRemovals."""
    inventories: list[InventoryRecord] = Field(default_factory=list)
    """What the outage guard knows of each inventory."""
    inventory_sizes: list[InventorySize] = Field(default_factory=list)
    """Counts of inventories. One Placement records each change of size, for all."""
    avoided: list[Avoided] = Field(default_factory=list)
    """Clusters whose bookings failed."""
    abandoned: list[Avoided] = Field(default_factory=list)
    """Clusters that were left because the workload was Degraded there."""
    vacating_since: Time | None = None
    """Since when a preemption has waited only for displaced pods to end."""
    member_ids: dict[str, str] = Field(default_factory=dict)
    """The member id of each cluster on which capacity is promised. It still counts if the profile is deleted."""
    adopted: list[str] = Field(default_factory=list)
    """Reported clusters from which the first decision started."""
    max_hold_seconds: dict[str, int] = Field(default_factory=dict)
    """The grants' maxHoldSeconds, by inventory. It outlasts a grant that is revoked."""
    detours: list[Detour] = Field(default_factory=list)
    """The drains that `placement uncordon --restore` could undo, oldest first."""
    history: list[HistoryEntry] = Field(default_factory=list)
    """Changes after the first decision, oldest first. The last 32, within 16 KiB; old scalings are dropped first."""
    never_placed: bool = False
    """The decision is empty only because no cluster could be had yet."""
    rebalanced: str | None = None
    """The last request of `placement rebalance` that was carried out."""
    released: str | None = None
    """The last request of `placement release` that was carried out."""
