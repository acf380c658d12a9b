"""The status of a Member: what its agent reports."""

from typing import Literal

from pydantic import Field

from placement.api.base import Lenient, Resources, Time
from placement.api.queues import MAX_QUEUES, QueueRoom
from placement.api.status import Validity

MAX_POOLS = 128
MAX_NODE_GROUPS = 64
MAX_USAGES = 2000
MAX_BOOKINGS = 500


class NodeTaint(Lenient):
    """Keeps away the replicas that do not tolerate it."""

    key: str
    """Names the taint."""
    value: str = ""
    """Says more about it."""
    effect: str
    """NoSchedule and NoExecute count."""
    tolerated_on_request: bool = False
    """Admission lets a pod past it that requests the resource named by its key."""


class LabelChoice(Lenient):
    """The values that the autoscaler may give a label of a new node, to suit a pod's nodeSelector."""

    key: str
    """The label. One that ends in / is a prefix, for labels that have no entry of their own."""
    operator: str
    """In, NotIn, Exists, Gt, Gte, Lt or Lte. Any other allows no value."""
    values: list[str] = []
    """As in a node selector requirement."""


class NodeGroup(Lenient):
    """Nodes that each have at least this much room."""

    count: int = Field(ge=0, le=1_000_000)
    """How many nodes."""
    free: Resources
    """On each: what is allocatable, less the requests of its pods. Placeholders for bookings do not count as pods."""


class Pool(Lenient):
    """Nodes with the same labels and taints."""

    name: str
    """Unique in the report."""
    labels: dict[str, str] = {}
    """Those that all its nodes have."""
    label_choices: list[LabelChoice] = []
    """More labels that its headroom may have. A value must meet every entry of its key."""
    taints: list[NodeTaint] = []
    """Of its nodes."""
    nodes: list[NodeGroup] = Field([], max_length=MAX_NODE_GROUPS)
    """The nodes that are ready and schedulable."""
    headroom: list[NodeGroup] = Field([], max_length=MAX_NODE_GROUPS)
    """Nodes that the autoscaler is adding or could add. They count only for demand with provision."""
    devices_per_node: Resources = {}
    """The most of each extended resource that one of its nodes has, in use or not. No job with larger pods is sent."""
    unlabelled: Resources = {}
    """What the pods without a placement key request, those of DaemonSets aside. Some may be a Placement's."""


class Usage(Lenient):
    """The bound pods of one placement key in one pool. They are the promise kept, and are not counted on top of it."""

    namespace: str
    """Of the Placement."""
    placement_key: str
    """As in the label multicluster.x-k8s.io/placement-key."""
    pool: str = ""
    """Empty for pods on nodes that are no capacity."""
    pods: int = Field(ge=0)
    """How many."""
    ready: int | None = Field(None, ge=0)
    """How many of them are Ready, and are not being deleted."""
    unbound: int = Field(0, ge=0)
    """How many more wait for a node, in the entry with no pool. They count against health, and take no room."""
    requests: Resources = {}
    """Of all of them together."""


class Booking(Lenient):
    """How far the agent has got with one Placement's demand."""

    namespace: str
    """Of the Placement."""
    placement: str
    """Its name."""
    replicas: int = Field(ge=0)
    """The share that this is about."""
    state: Literal["Pending", "Booked", "Landed", "Expired", "Failed"]
    """Pending: nodes are awaited. Booked: they are ready and held. Landed: the pods are bound.
    Expired: they did not come, and the nodes are no longer held. Failed: the scheduler tries elsewhere."""
    since: Time
    """When it reached this state."""
    message: str = Field("", max_length=512)
    """The cause, for people."""


class MemberStatus(Validity):
    """The cluster's capacity. Written by its agent."""

    reported_at: Time | None = None
    """When this was last found to be true. Absent: it never goes stale."""
    valid_seconds: int = Field(300, ge=1)
    """After this long without a new report, it counts for no new decision. It evicts nobody."""
    pools: list[Pool] | None = Field(None, max_length=MAX_POOLS)
    """The nodes. Absent: spec.capacity alone counts."""
    usage: list[Usage] = Field([], max_length=MAX_USAGES)
    """What the workloads of Placements already use."""
    bookings: list[Booking] = Field([], max_length=MAX_BOOKINGS)
    """One for each decision that names this cluster and asks to provision."""
    queues: list[QueueRoom] | None = Field(None, max_length=MAX_QUEUES)
    """What Kueue's ClusterQueues can still admit, for the MultiKueue dispatcher. Absent: the member runs no Kueue."""
