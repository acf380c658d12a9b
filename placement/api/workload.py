"""The spec of a WorkloadReport: how a Placement's workload fares on each cluster."""

from typing import Literal

from pydantic import Field

from placement.api.base import MAX_CLUSTERS, NamespaceName, ObjectName, Strict, Time
from placement.api.demand import MAX_REPLICAS

Health = Literal["Healthy", "Progressing", "Degraded", "Unknown"]
BEST_FIRST: tuple[Health, ...] = ("Healthy", "Unknown", "Progressing", "Degraded")


class ClusterHealth(Strict):
    """The workload on one cluster."""

    namespace: NamespaceName
    """The ClusterProfile's namespace."""
    name: ObjectName
    """The ClusterProfile's name."""
    health: Health
    """Healthy: it is up. Progressing: it is coming up. Degraded: it has failed. Unknown: it may be any of these."""
    replicas: int | None = Field(None, ge=0, le=MAX_REPLICAS)
    """The share of the replicas that this is about. Absent: the share that the cluster had at since."""
    since: Time | None = None
    """When the workload reached this state. Absent: a Healthy counts only if it comes after the cluster was added."""
    message: str | None = Field(None, max_length=512)
    """Why it is not Healthy. The Placement's Ready quotes that once a move is late."""
    takes_over_from: str | None = Field(None, max_length=317)
    """A cluster, as NAMESPACE/NAME, that must leave before the workload can start here. Its loss does not wait."""


class WorkloadReportSpec(Strict):
    """Where a workload is deployed, and whether it is up."""

    placement: ObjectName
    """The Placement, in this namespace."""
    clusters: list[ClusterHealth] = Field([], max_length=MAX_CLUSTERS)
    """Each cluster that has the workload. Where several entries or reports name a cluster, the worst counts."""
