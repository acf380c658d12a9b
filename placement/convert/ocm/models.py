"""What is read of OCM's kinds. A Placement's spec is read strictly, since a field passed over would be dropped."""

# ruff: noqa: RUF012  # pydantic copies defaults

from typing import Any, Literal

from pydantic import Field

from placement.api.base import LabelKey, LabelValue, ObjectName, PropertyName, Quantity, SizeOrPercent, Strict
from placement.api.terms import LabelSelector
from placement.files.shapes import Condition, Foreign, LooseTime, Property, Version

GROUP = "cluster.open-cluster-management.io"
SET_LABEL = f"{GROUP}/clusterset"
PLACEMENT_LABEL = f"{GROUP}/placement"
GROUP_NAME_LABEL = f"{GROUP}/decision-group-name"
GROUP_INDEX_LABEL = f"{GROUP}/decision-group-index"
DISABLE_ANNOTATION = f"{GROUP}/experimental-scheduling-disable"
HEALTH_TAINTS = (f"{GROUP}/unavailable", f"{GROUP}/unreachable")


class Reporting(Foreign):
    conditions: list[Condition] = []


class Taint(Foreign):
    key: LabelKey
    value: LabelValue = ""
    effect: Literal["NoSelect", "NoSelectIfNew", "PreferNoSelect"]
    time_added: LooseTime | None = None


class ClusterSpec(Foreign):
    hub_accepts_client: bool | None = None
    taints: list[Taint] = []


class ClusterStatus(Reporting):
    allocatable: dict[str, Quantity] = {}
    cluster_claims: list[Property] = []
    version: Version = Field(default_factory=Version)


class ManagedCluster(Foreign):
    spec: ClusterSpec = Field(default_factory=ClusterSpec)
    status: ClusterStatus = Field(default_factory=ClusterStatus)


class SetSelector(Foreign):
    selector_type: Literal["", "ExclusiveClusterSetLabel", "LabelSelector"] = ""
    label_selector: LabelSelector | None = None


class SetSpec(Foreign):
    cluster_selector: SetSelector = Field(default_factory=SetSelector)


class ManagedClusterSet(Foreign):
    spec: SetSpec = Field(default_factory=SetSpec)


class BindingSpec(Foreign):
    cluster_set: ObjectName


class ManagedClusterSetBinding(Foreign):
    spec: BindingSpec
    status: Reporting = Field(default_factory=Reporting)


class Decided(Foreign):
    cluster_name: ObjectName


class DecisionStatus(Foreign):
    decisions: list[Decided] = []


class PlacementDecision(Foreign):
    status: DecisionStatus = Field(default_factory=DecisionStatus)


class Score(Foreign):
    name: str
    value: int


class ScoreStatus(Foreign):
    scores: list[Score] = []
    valid_until: LooseTime | None = None


class AddOnPlacementScore(Foreign):
    status: ScoreStatus = Field(default_factory=ScoreStatus)


class ClaimRequirement(Strict):
    key: PropertyName
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[LabelValue] = []


class ClaimSelector(Strict):
    match_expressions: list[ClaimRequirement] = []


class CelSelector(Strict):
    cel_expressions: list[str] = []


class GroupSelector(Strict):
    label_selector: LabelSelector = Field(default_factory=LabelSelector)
    claim_selector: ClaimSelector = Field(default_factory=ClaimSelector)


class ClusterSelector(GroupSelector):
    cel_selector: CelSelector = Field(default_factory=CelSelector)


class Predicate(Strict):
    required_cluster_selector: ClusterSelector = Field(default_factory=ClusterSelector)


class Toleration(Strict):
    key: str = ""
    operator: Literal["", "Equal", "Exists"] = "Equal"
    value: str = ""
    effect: Literal["", "NoSelect", "NoSelectIfNew", "PreferNoSelect"] = ""
    toleration_seconds: int | None = None


class AddOn(Strict):
    resource_name: str
    score_name: str


class Coordinate(Strict):
    type: Literal["BuiltIn", "AddOn"] = "BuiltIn"
    built_in: str = ""
    add_on: AddOn | None = None


class Prioritizer(Strict):
    score_coordinate: Coordinate
    weight: int = Field(1, ge=-10, le=10)


class PrioritizerPolicy(Strict):
    mode: Literal["", "Additive", "Exact"] = "Additive"
    configurations: list[Prioritizer] = []


class DecisionGroup(Strict):
    group_name: str = ""
    group_cluster_selector: GroupSelector = Field(default_factory=GroupSelector)


class GroupStrategy(Strict):
    decision_groups: list[DecisionGroup] = []
    clusters_per_decision_group: SizeOrPercent = "100%"


class DecisionStrategy(Strict):
    group_strategy: GroupStrategy = Field(default_factory=GroupStrategy)


class PlacementSpec(Strict):
    cluster_sets: list[str] = []
    number_of_clusters: int | None = Field(None, ge=0)
    predicates: list[Predicate] = []
    tolerations: list[Toleration] = []
    prioritizer_policy: PrioritizerPolicy = Field(default_factory=PrioritizerPolicy)
    decision_strategy: DecisionStrategy = Field(default_factory=DecisionStrategy)
    spread_policy: dict[str, Any] = {}
    sort_by: Any = None
    score_rate_limit: Any = None


class PlacementStatus(Reporting):
    number_of_selected_clusters: int | None = None


class Placement(Strict):
    api_version: str
    kind: str
    metadata: dict[str, Any]
    spec: PlacementSpec = Field(default_factory=PlacementSpec)
    status: PlacementStatus = Field(default_factory=PlacementStatus)
