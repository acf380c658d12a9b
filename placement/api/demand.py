"""What a Placement's workload needs, and how its replicas are shared among clusters."""

from functools import cached_property
from typing import ClassVar, Literal

import orjson
from pydantic import Field

from placement.api.base import LabelKey, LabelValue, Resources, Rule, Seconds, Strict
from placement.api.taints import NodeToleration
from placement.api.terms import Term

MAX_REPLICAS = 1_000_000
MAX_WEIGHT = 1000


class Weight(Strict):
    """How large a share the clusters that match get. The first entry that matches counts."""

    weight: int = Field(ge=0, le=MAX_WEIGHT)
    """Against 1 for a cluster that no entry matches. 0: these clusters get no replica."""
    match: Term
    """The clusters."""
    per: Literal["Cluster", "Term"] = "Cluster"
    """Cluster: each has this weight. Term: they share it, so a region counts the same however many clusters it has."""


class Replica(Strict):
    """What one replica needs. This is what the slices carry."""

    requests: Resources = Field({}, max_length=32)
    """Of one replica, as in a pod. With none, replicas are shared out and no capacity is counted."""
    node_selector: dict[LabelKey, LabelValue] = Field({}, max_length=32)
    """Labels that its node must have. Only an agent's report can show such nodes."""
    tolerations: list[NodeToleration] = Field([], max_length=32)
    """The node taints that it tolerates."""
    provision: bool = False
    """Counts what the member's autoscaler could add, and has the member's agent book it.
    Needs the grant's allowProvisioning."""
    provision_timeout_seconds: Seconds = Field(900, ge=1)
    """How long a booking may take before the next cluster is tried."""

    @cached_property
    def per_replica(self) -> str:
        """As JSON, without defaults."""
        fields = self.model_dump(by_alias=True, exclude_defaults=True, include=set(Replica.model_fields))
        return orjson.dumps(fields, option=orjson.OPT_SORT_KEYS).decode()


class Demand(Replica):
    """What the workload needs. It is promised from the moment that it is decided."""

    replicas: int = Field(1, ge=0, le=MAX_REPLICAS)
    """How many replicas."""
    distribution: Literal["Duplicate", "Divide", "Pack"] = "Duplicate"
    """Duplicate: all replicas on each cluster. Divide: shared by weight. Pack: shared among the fewest clusters."""
    weights: list[Weight] = Field([], max_length=32)
    """For Divide. Absent: equal shares."""
    min_per_cluster: int = Field(0, ge=0, le=MAX_REPLICAS)
    """For Divide: clusters get this many each, best first, before the weights share out the rest."""
    weight_by: Literal["Weights", "FreeRoom"] = "Weights"
    """For Divide. FreeRoom weighs each cluster by how many replicas it has room for."""
    max_per_cluster: int | None = Field(None, ge=1, le=MAX_REPLICAS)
    """For Divide and Pack: the most replicas on one cluster."""
    all_or_nothing: bool = False
    """Places nothing new unless all replicas fit."""

    rules: ClassVar[tuple[Rule, ...]] = (
        Rule(
            "weights and minPerCluster need distribution Divide",
            "(has(self.distribution) && self.distribution == 'Divide') || "
            "((!has(self.weights) || size(self.weights) == 0) && "
            "(!has(self.minPerCluster) || self.minPerCluster == 0))",
            lambda it: it.distribution == "Divide" or not (it.weights or it.min_per_cluster),
        ),
        Rule(
            "weightBy FreeRoom needs distribution Divide and requests, and takes the place of weights",
            "!has(self.weightBy) || self.weightBy != 'FreeRoom' || "
            "(has(self.distribution) && self.distribution == 'Divide' && "
            "has(self.requests) && size(self.requests) > 0 && (!has(self.weights) || size(self.weights) == 0))",
            lambda it: it.weight_by != "FreeRoom" or (it.distribution == "Divide" and it.requests and not it.weights),
        ),
        Rule(
            "maxPerCluster needs distribution Divide or Pack, and cannot be below minPerCluster",
            "!has(self.maxPerCluster) || (has(self.distribution) && self.distribution != 'Duplicate' && "
            "(!has(self.minPerCluster) || self.minPerCluster <= self.maxPerCluster))",
            lambda it: it.max_per_cluster is None or (it.divided and it.min_per_cluster <= it.max_per_cluster),
        ),
        Rule(
            "provision, nodeSelector and tolerations need requests",
            "(has(self.requests) && size(self.requests) > 0) || !((has(self.provision) && self.provision) || "
            "(has(self.nodeSelector) && size(self.nodeSelector) > 0) || "
            "(has(self.tolerations) && size(self.tolerations) > 0))",
            lambda it: it.requests or not (it.provision or it.node_selector or it.tolerations),
        ),
    )

    @property
    def divided(self) -> bool:
        return self.distribution != "Duplicate"

    @property
    def division(self) -> object:
        """Equal for demands that share any total out alike."""
        weights = [(each.weight, each.per, each.match.digest) for each in self.weights]
        return self.distribution, self.min_per_cluster, self.weight_by, weights
