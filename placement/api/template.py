"""The spec of a PlacementTemplate: a Placement's, with what a Kueue Workload adds."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, model_validator

from placement.api.base import CountOrPercent, Priority, Resources, Seconds, Strict
from placement.api.demand import Demand
from placement.api.placement import PlacementSpec

MAX_NOMINATED = 20
"""Kueue's limit."""


class Rounds(Strict):
    """How the nomination widens while no worker admits the Workload."""

    after_seconds: Annotated[Seconds, Field(ge=1)] = 60
    """How long the workers of one round have to themselves."""
    add: int = Field(1, ge=0, le=MAX_NOMINATED)
    """How many clusters each later round adds. 0: none, unless those of the first are full."""


class TemplateDemand(Demand):
    """What a Workload needs on each nominated cluster."""

    requests: Resources = Field({}, max_length=32)
    """Of one replica. Absent: requests and replicas are the Workload's own."""

    rules = ()  # a Placement's need requests, which come later


class TemplateSpec(PlacementSpec):
    """A Placement's spec. A Workload runs whole on one cluster, so waves and divided demand are refused, and so
    are suspend and priority."""

    count: CountOrPercent | None = None
    """How many clusters the first round has: a number from 1 to 20. Default: 1, or minCount."""
    demand: TemplateDemand | None = None
    """Absent: no capacity is counted. Empty: the Workload's own demand is."""
    priority: Priority = 0
    """Refused: the Placement takes the Workload's priority."""
    rounds: Rounds = Field(default_factory=Rounds)
    """How the nomination widens while no worker admits the Workload."""

    rules = ()  # `_refusals` takes their place

    @property
    def first_count(self) -> int:
        return self.count if isinstance(self.count, int) else max(1, self.min_count)

    @model_validator(mode="after")
    def _suits_a_workload(self) -> Self:
        if refusal := next(self._refusals(), None):
            raise ValueError(refusal)
        return self

    def _refusals(self) -> Iterator[str]:
        if isinstance(self.count, str) or not 1 <= self.first_count <= MAX_NOMINATED:
            yield f"count must be a number from 1 to {MAX_NOMINATED}"
        if self.counts_terms:
            yield "select[].count does not apply to a Workload, which runs on one cluster; order them with tiers"
        if self.min_count > self.first_count:
            yield "minCount cannot exceed count"
        if self.groups or self.group_size:
            yield "groups and groupSize do not apply to a Workload; order its clusters with tiers"
        if self.job:
            yield "job is the dispatcher's to set"
        if self.suspend:
            yield "suspend does not apply to a Workload; hold its queue instead"
        if self.failover.workload or self.disruption.wait_for == "Healthy":
            yield "failover.workload and waitFor do not apply to a Workload; Kueue watches over its pods"
        if self.priority:
            yield "priority comes from the Workload; a grant's maxPriority bounds it"
        if demand := self.demand:
            if (
                demand.divided
                or demand.weights
                or demand.min_per_cluster
                or demand.max_per_cluster
                or demand.weight_by != "Weights"
            ):
                yield "a Workload runs whole on one cluster, so its demand cannot be divided"
            if demand.all_or_nothing:
                yield "allOrNothing does not apply to a Workload, which Kueue admits whole"
            if not demand.replicas or (demand.replicas != 1 and not demand.requests):
                yield "demand.replicas must be at least 1, and needs demand.requests; omit both for the Workload's own"
        elif self.preemption != "Never" or any(each.strategy in ("MostFree", "LeastFree") for each in self.prefer):
            yield "preemption, MostFree and LeastFree need demand"
