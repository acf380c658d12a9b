"""The spec of a Placement. The docstrings are what `kubectl explain` prints."""

import hashlib
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

import orjson
from pydantic import Field, model_validator

from placement.api.base import (
    MAX_CLUSTERS,
    CountOrPercent,
    NamespaceName,
    ObjectName,
    Priority,
    PropertyName,
    Rule,
    Seconds,
    SizeOrPercent,
    Strict,
    Word,
    shaped,
)
from placement.api.demand import Demand
from placement.api.job import JobTerms
from placement.api.spec_size import SIZE_RULES
from placement.api.taints import Toleration
from placement.api.terms import SelectTerm, Term

PlacementKey = Annotated[
    str, *shaped("^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$", 253, "letters and digits, with - _ . between them")
]


class Range(Strict):
    """The values that a property can have."""

    min: int = Field(ge=-(10**15), le=10**15)
    """The least."""
    max: int = Field(ge=-(10**15), le=10**15)
    """The greatest."""

    rules = (Rule("min must be below max", "self.min < self.max", lambda it: it.min < it.max),)


class Preference(Strict):
    """Gives each candidate 0 to 100 points, times the weight."""

    weight: int = Field(1, ge=1, le=100)
    """How much this preference counts."""
    match: Term | None = None
    """100 for the clusters that match, 0 for the others."""
    property: PropertyName | None = None
    """Ranks by this property's quantity, from 0 for the worst candidate to 100 for the best. Missing scores 0."""
    order: Literal["Lowest", "Highest"] | None = None
    """Which end of the property is best."""
    range: Range | None = None
    """Scores the property between these values, whatever the candidates have. A missing one then counts as 0."""
    strategy: Literal["FewestPlacements", "MostFree", "LeastFree"] | None = None
    """FewestPlacements favours the clusters that the fewest other Placements select. MostFree and LeastFree rank by
    how many replicas of the demand would fit."""

    rules = (
        Rule(
            "give exactly one of match, property and strategy",
            "(has(self.match) ? 1 : 0) + (has(self.property) ? 1 : 0) + (has(self.strategy) ? 1 : 0) == 1",
            lambda it: [it.match, it.property, it.strategy].count(None) == 2,
        ),
        Rule(
            "property and order (Lowest or Highest) go together",
            "has(self.property) == has(self.order)",
            lambda it: (it.property is None) == (it.order is None),
        ),
        Rule("range needs property", "!has(self.range) || has(self.property)", lambda it: not it.range or it.property),
    )


class Spread(Strict):
    """Spreads the clusters over domains: the values of a label or property."""

    key: PropertyName
    """A label or, on clusters without that label, a property."""
    max_skew: int | None = Field(None, ge=1, le=MAX_CLUSTERS)
    """How many more clusters a domain may get than the emptiest domain that has a usable cluster.
    Default: 1, or no limit if maxPerDomain is set."""
    max_per_domain: int | None = Field(None, ge=1, le=MAX_CLUSTERS)
    """The most clusters in one domain."""
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"] = "DoNotSchedule"
    """DoNotSchedule adds no cluster that breaks the limits or lacks the key. ScheduleAnyway adds such clusters last."""

    @property
    def hard(self) -> bool:
        return self.when_unsatisfiable == "DoNotSchedule"

    @property
    def skew_limit(self) -> int:
        return self.max_skew or (MAX_CLUSTERS if self.max_per_domain else 1)

    @property
    def domain_limit(self) -> int:
        return self.max_per_domain or MAX_CLUSTERS


class Affinity(Strict):
    """Ties this Placement to another of the same namespace."""

    with_: ObjectName | None = Field(None, alias="with")
    """Be only where that Placement is."""
    away_from: ObjectName | None = None
    """Be only where that Placement is not."""
    key: PropertyName | None = None
    """The label or property that says what counts as the same place. Absent: the cluster itself."""

    rules = (
        Rule(
            "give exactly one of with and awayFrom",
            "has(self.with) != has(self.awayFrom)",
            lambda it: (it.with_ is None) != (it.away_from is None),
        ),
    )

    @property
    def peer(self) -> str:
        return self.with_ or self.away_from or ""


class WorkloadFailover(Strict):
    """Leaves a healthy cluster on which the workload fails. A bad release moves nothing."""

    after_seconds: Seconds = 300
    """How long the workload must have been Degraded."""


class Failover(Strict):
    """What happens when a selected cluster turns unhealthy."""

    enabled: bool = True
    """Whether an unhealthy cluster is swapped for a replacement. With none to be had it stays."""
    after_seconds: Seconds = 300
    """How long it must have been unhealthy."""
    recovery_seconds: Seconds = 0
    """How long a cluster must have been healthy before it is added, or its failover timer is reset."""
    workload: WorkloadFailover | None = None
    """Also leaves a cluster on which the workload is Degraded. Absent: never."""

    rules = (
        Rule(
            "workload needs failover to be enabled",
            "!has(self.workload) || !has(self.enabled) || self.enabled",
            lambda it: it.workload is None or it.enabled,
        ),
    )


class Rebalance(Strict):
    """Moves to better clusters, and back to earlier tiers."""

    after_seconds: Seconds = 600
    """How long a better cluster must have been on offer."""
    margin: int = Field(10, ge=0, le=1_000_000)
    """By how many points it must be better. An earlier tier is always better."""


class Disruption(Strict):
    """Paces every loss: a cluster that leaves, or a share of replicas that falls."""

    max_removals: CountOrPercent | None = None
    """How many clusters may leave in perSeconds: a number, or a percentage of the decision, rounded up.
    0 holds every loss until `placement release`. Default: 25%, but at least 5."""
    per_seconds: Annotated[Seconds, Field(ge=1)] = 300
    """The window in which removals are counted."""
    delay_seconds: Seconds = 0
    """How long a cluster stays, or keeps its replicas, beside what replaces it."""
    edits: Literal["Gated", "Immediate"] = "Gated"
    """Immediate lets what an edit of this spec removes skip every gate, even if the edit has a typo."""
    wait_for: Literal["Healthy", "Nothing"] | None = None
    """Healthy holds a loss until the workload is up on what replaces it, by WorkloadReports or by agents' Ready pods.
    Default: Healthy where a WorkloadReport names the Placement."""

    @property
    def needs_approval(self) -> bool:
        return self.max_removals in (0, "0%")


class Group(Strict):
    """A named rollout wave."""

    name: Word
    """Goes into the label placement.multicluster.dev/group of the wave's slices."""
    match: Term
    """The clusters of this wave. A cluster belongs to the first group that it matches."""


def _term_counts_add_up(spec: "PlacementSpec") -> bool:
    counts = [term.count for term in spec.select if term.count is not None]
    has_rest = len(counts) < len(spec.select)
    if not counts or spec.count is None:
        return not (counts and has_rest and (spec.tiers or (spec.demand and spec.demand.divided)))
    return isinstance(spec.count, int) and (spec.count in (0, sum(counts)) or (has_rest and spec.count > sum(counts)))


class PlacementSpec(Strict):
    """Which clusters are wanted. Every field is optional; an empty spec selects every cluster on offer."""

    placement_key: PlacementKey | None = None
    """Goes into the label multicluster.x-k8s.io/placement-key of the slices. Default: the Placement's name."""
    inventories: list[NamespaceName] = Field([], max_length=256)
    """Namespaces of ClusterProfiles to choose from. Default: this namespace and all that grant it."""
    select: list[SelectTerm] = Field([], max_length=32)
    """A cluster must match one of these terms. Absent: every cluster."""
    tolerations: list[Toleration] = Field([], max_length=64)
    """The Member taints that do not keep this Placement away."""
    count: CountOrPercent | None = None
    """How many clusters: a number, or a percentage of those that match select, rounded up.
    Absent: all, or as the terms of select say."""
    min_count: int = Field(0, ge=0, le=MAX_CLUSTERS)
    """With fewer clusters than this on offer, none is added."""
    tiers: list[Term] = Field([], max_length=16)
    """Ordered fallback: an earlier tier is used up first, and clusters in no tier come last.
    Without count, one whole tier is selected: the first that has a usable cluster."""
    prefer: list[Preference] = Field([], max_length=32)
    """Scores that rank the candidates. They choose among newcomers, and move nothing unless rebalance is set."""
    spread: list[Spread] = Field([], max_length=8)
    """Limits on how many clusters share a region, a provider or any other domain."""
    affinity: list[Affinity] = Field([], max_length=16)
    """Other Placements to be with or away from."""
    demand: Demand | None = None
    """What the workload needs, and how its replicas are shared. Absent: no capacity is counted."""
    priority: Priority = 0
    """Who gets scarce capacity first; then the older does. A grant's maxPriority bounds it."""
    preemption: Literal["Never", "LowerPriority"] = "Never"
    """LowerPriority displaces Placements of lower priority, if that makes the whole demand fit."""
    failover: Failover = Field(default_factory=Failover)
    """What happens when a selected cluster turns unhealthy."""
    rebalance: Rebalance | None = None
    """Moves to better clusters, and back to earlier tiers. Absent: never."""
    disruption: Disruption = Field(default_factory=Disruption)
    """Paces every loss: a cluster that leaves, or a share of replicas that falls."""
    groups: list[Group] = Field([], max_length=32)
    """Rollout waves, in order. Clusters in no group come last."""
    group_size: SizeOrPercent | None = None
    """Cuts each group into waves of at most this size: a number, or a percentage of the decision, rounded up."""
    suspend: bool = False
    """Leaves the decision as it is."""
    job: JobTerms | None = None
    """Says that the demand is a Kueue job's. Only the MultiKueue dispatcher may set it."""

    rules: ClassVar[tuple[Rule, ...]] = (
        Rule(
            "minCount cannot exceed count",
            "!has(self.minCount) || !has(self.count) || type(self.count) != int"
            " || self.count == 0 || self.minCount <= self.count",
            lambda it: not isinstance(it.count, int) or it.count == 0 or it.min_count <= it.count,
        ),
        Rule(
            "preemption, MostFree and LeastFree need demand.requests",
            "(has(self.demand) && has(self.demand.requests) && size(self.demand.requests) > 0) || "
            "((!has(self.preemption) || self.preemption == 'Never') && (!has(self.prefer) || "
            "self.prefer.all(p, !has(p.strategy) || p.strategy == 'FewestPlacements')))",
            lambda it: (
                it.needs_capacity
                or (it.preemption == "Never" and all(each.strategy in (None, "FewestPlacements") for each in it.prefer))
            ),
        ),
        Rule(
            "beside select[].count, count is a number: their sum, or more if some term has none."
            " Tiers and divided demand then need it",
            "!has(self.select) || self.select.all(t, !has(t.count)) || (has(self.count) ? "
            "type(self.count) == int && (self.count == 0 || "
            "self.count == self.select.map(t, has(t.count) ? t.count : 0).sum() || "
            "(self.count > self.select.map(t, has(t.count) ? t.count : 0).sum() && "
            "self.select.exists(t, !has(t.count))))"
            " : self.select.all(t, has(t.count)) || ((!has(self.tiers) || size(self.tiers) == 0) && "
            "(!has(self.demand) || !has(self.demand.distribution) || self.demand.distribution == 'Duplicate')))",
            _term_counts_add_up,
        ),
        Rule(
            "each group needs a name of its own",
            "!has(self.groups) || self.groups.all(a, self.groups.exists_one(b, a.name == b.name))",
            lambda it: len({group.name for group in it.groups}) == len(it.groups),
        ),
        *SIZE_RULES,
    )

    @model_validator(mode="after")
    def _count_from_terms(self) -> Self:
        if self.count is None and self.select and all(term.count is not None for term in self.select):
            self.__dict__["count"] = total = sum(term.count or 0 for term in self.select)
            if total > MAX_CLUSTERS or 0 < total < self.min_count:
                raise ValueError(f"the counts of select must add up to between minCount and {MAX_CLUSTERS}")
        return self

    @cached_property
    def counts_terms(self) -> bool:
        return any(term.count is not None for term in self.select)

    @property
    def needs_capacity(self) -> bool:
        return self.demand is not None and bool(self.demand.requests)

    @property
    def retired(self) -> bool:
        return self.count in (0, "0%")

    @property
    def scores_by_load(self) -> bool:
        """Whether its scores depend on where other Placements are."""
        return any(each.strategy for each in self.prefer)

    @cached_property
    def terms(self) -> dict[str, Term]:
        """Every term, by the path of its field."""
        weights = self.demand.weights if self.demand else []
        return {
            **{f"select[{at}]": term for at, term in enumerate(self.select)},
            **{f"tiers[{at}]": term for at, term in enumerate(self.tiers)},
            **{f"prefer[{at}].match": each.match for at, each in enumerate(self.prefer) if each.match},
            **{f"groups[{at}].match": group.match for at, group in enumerate(self.groups)},
            **{f"demand.weights[{at}].match": each.match for at, each in enumerate(weights)},
        }

    @cached_property
    def ranking(self) -> object:
        """The meaning of prefer, tiers and spread: equal for specs that differ only in order or spelling."""
        weights: dict[object, int] = {}
        for each in self.prefer:
            key = (each.match and each.match.digest, each.property, each.order, each.range, each.strategy)
            weights[key] = weights.get(key, 0) + each.weight
        spread = {(each.key, each.skew_limit, each.domain_limit, each.hard) for each in self.spread}
        return weights, [term.digest for term in self.tiers], spread

    @cached_property
    def digest(self) -> bytes:
        """Stands for `compact` in caches, which may outlive the spec."""
        return hashlib.sha256(self.compact.encode()).digest()

    @cached_property
    def compact(self) -> str:
        """As JSON, without defaults."""
        fields = self.model_dump(by_alias=True, exclude_defaults=True)
        return orjson.dumps(fields, option=orjson.OPT_SORT_KEYS).decode()
