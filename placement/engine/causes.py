"""Why a cluster is not chosen or leaves, and what holds it back. The values are stored in statuses."""

from enum import StrEnum
from typing import NamedTuple, Self

from placement.api.names import Ref


class _Phrased(StrEnum):
    """A stored word, with its phrase for people. A plural form follows a `|`."""

    _phrases: list[str]

    def __new__(cls, value: str, phrases: str = "") -> Self:
        word = str.__new__(cls, value)
        word._value_, word._phrases = value, phrases.split("|")
        return word

    def phrase(self, count: int = 1) -> str:
        return self._phrases[0 if count == 1 else -1]


class Cause(_Phrased):
    """The rule that keeps a cluster out of a decision, or takes it out."""

    DELETED = "Deleted", "deleted"
    NOT_GRANTED = "NotGranted", "no longer on offer"
    UNREADABLE = "InvalidMember", "with an invalid Member"
    CEL_ERROR = "CelError", "with a CEL error"
    NO_MATCH = "NoMatch", "does not match select|do not match select"
    TERMINATING = "Terminating", "terminating"
    UNHEALTHY = "Unhealthy", "unhealthy"
    RECOVERING = "Recovering", "not healthy for long enough"
    DEGRADED = "WorkloadDegraded", "with a Degraded workload"
    TAINTED = "Tainted", "tainted"
    AFFINITY = "Affinity", "ruled out by affinity"
    NO_DOMAIN = "NoDomain", "without a spread key"
    NO_CAPACITY = "UnknownCapacity", "of unknown capacity"
    NO_PROVISIONING = "ProvisioningNotGranted", "without a grant that allows provisioning"
    BOOKING_FAILED = "BookingFailed", "failed to provision"
    NO_ROOM = "NoRoom", "without room"
    NO_WEIGHT = "NoWeight", "of weight 0"
    CAPPED = "Capped", "at demand.maxPerCluster"
    QUOTA = "QuotaExceeded", "beyond the quota"
    PREEMPTED = "Preempted", "preempted by a higher priority"
    NO_SHARE = "NoShare", "left without a share"
    TWIN = "Twin", "twin of another profile|twins of other profiles"
    TIER = "Tier", "in another tier"
    SPREAD = "Spread", "would break spread"
    TERM = "TermFull", "of a term that has its count|of terms that have their counts"
    NOT_ALL = "AllOrNothing", "with room for only some replicas"
    MIN_COUNT = "MinCount", "usable but below minCount"
    OUTRANKED = "Outranked", "outranked"
    REBALANCED = "Rebalanced", "rebalanced on request"
    RESTORED = "Restored", "giving back what a drain moved"
    SURPLUS = "Surplus", "beyond count"


GONE = (Cause.DELETED, Cause.TERMINATING)
BY_ALLOCATION = (
    Cause.NO_SHARE,
    Cause.TIER,
    Cause.SPREAD,
    Cause.TERM,
    Cause.NOT_ALL,
    Cause.OUTRANKED,
    Cause.REBALANCED,
    Cause.RESTORED,
    Cause.SURPLUS,
)
"""The causes of a cluster that passes every filter."""


class Hold(_Phrased):
    """What a loss waits for. Of several, the first is the reason of the RemovalsHeld condition."""

    SUSPECT_EDIT = "SuspectEdit", "the edit may have a typo"
    OUTAGE = "Outage", "most of the inventory is missing or unhealthy"
    SETTLING = "Settling", "deletions must pause"
    RETURNING = "Returning", "the inventory is coming back from an outage"
    ARRIVING = "Arriving", "the workload runs there, and the hub may still be being restored"
    LAST_CLUSTERS = "LastClusters", "nothing replaces the last clusters"
    APPROVAL = "Approval", "disruption.maxRemovals is 0"
    ROLLOUT = "Rollout", "its leaving would let the next wave have the release"
    REPLACEMENT = "Replacement", "disruption.waitFor"
    BUDGET = "Budget", "disruption.maxRemovals"
    DELAY = "Delay", "disruption.delaySeconds"


class Wait(NamedTuple):
    """A gate's answer for a loss that it holds."""

    hold: Hold
    until: float | None
    """When the hold ends. None if only `placement release` or a change to the clusters can end it."""
    facets: frozenset[str] = frozenset()
    """What the gate reads of a cluster, beyond what the filters do. A change to it wakes the Placement."""
    awaits: tuple[Ref, ...] = ()
    """The clusters on which the workload must become Healthy."""


class Waiting(NamedTuple):
    """Why a cluster should leave or lose replicas, and why it has not."""

    cause: Cause
    wait: Wait
    replicas: int | None = None
    """The share that it is to fall to. None if it is to leave."""
