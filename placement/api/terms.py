"""Terms: the one way in which Placements and grants pick out clusters."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Literal

import orjson
from pydantic import Field

from placement.api import quantity, version
from placement.api.base import (
    MAX_CLUSTERS,
    LabelKey,
    LabelValue,
    ObjectName,
    PropertyName,
    PropertyValue,
    Rule,
    Strict,
    shaped,
)

MAX_CEL_LENGTH = 2048
COMPARISONS = ("Gt", "Ge", "Lt", "Le")

VersionRange = Annotated[str, *shaped(version.RANGE_PATTERN, 128, 'a range of versions such as ">=1.31, <1.35"')]

_VALUES_FIT_OPERATOR = Rule(
    "Exists and DoesNotExist take no values; the other operators need some",
    "(self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)",
    lambda it: (it.operator in ("Exists", "DoesNotExist")) != bool(it.values),
)


class LabelRequirement(Strict):
    """A test of one label."""

    key: LabelKey
    """The label."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """NotIn also holds where the label is absent."""
    values: list[LabelValue] = Field(default_factory=list, max_length=1000)
    """The values for In and NotIn."""

    rules = (_VALUES_FIT_OPERATOR,)

    def holds(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))


def _requirements(labels: Mapping[str, str], expressions: list[LabelRequirement]) -> list[LabelRequirement]:
    return [LabelRequirement(key=key, operator="In", values=[value]) for key, value in labels.items()] + expressions


class LabelSelector(Strict):
    """A Kubernetes label selector. An empty one matches everything."""

    match_labels: dict[LabelKey, LabelValue] = Field(default_factory=dict, max_length=64)
    """Labels that must have exactly these values."""
    match_expressions: list[LabelRequirement] = Field(default_factory=list, max_length=64)
    """Tests that must all hold."""

    @cached_property
    def requirements(self) -> list[LabelRequirement]:
        return _requirements(self.match_labels, self.match_expressions)

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.holds(labels) for requirement in self.requirements)


class PropertyRequirement(Strict):
    """A test of one property."""

    name: PropertyName
    """The property, from the ClusterProfile's status or the Member."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Ge", "Lt", "Le"]
    """In and NotIn compare text, and NotIn holds where the property is absent. Gt, Ge, Lt and Le compare
    quantities, and fail where the property is absent or no quantity."""
    values: list[PropertyValue] = Field(default_factory=list, max_length=1000)
    """The values for In and NotIn, or the one quantity to compare with."""

    rules = (
        _VALUES_FIT_OPERATOR,
        Rule(
            'Gt, Ge, Lt and Le take exactly one quantity, such as "8" or "16Gi"',
            "!(self.operator in ['Gt', 'Ge', 'Lt', 'Le']) || "
            f"(has(self.values) && size(self.values) == 1 && size(self.values[0]) <= {quantity.MAX_LENGTH}"
            f" && self.values[0].matches(r'{quantity.PATTERN}'))",
            lambda it: (
                it.operator not in COMPARISONS
                or (len(it.values) == 1 and quantity.parse_quantity(it.values[0]) is not None)
            ),
        ),
    )


class Term(Strict):
    """Matches the clusters for which all of its fields hold. An empty term matches every cluster."""

    names: list[ObjectName] | None = Field(None, min_length=1, max_length=MAX_CLUSTERS)
    """Names of ClusterProfiles."""
    label_selector: LabelSelector | None = None
    """Tests the ClusterProfile's labels, with the Member's laid over them."""
    match_labels: dict[LabelKey, LabelValue] = Field(default_factory=dict, max_length=64)
    """Short for labelSelector.matchLabels."""
    match_expressions: list[LabelRequirement] = Field(default_factory=list, max_length=64)
    """Short for labelSelector.matchExpressions."""
    properties: list[PropertyRequirement] = Field(default_factory=list, max_length=32)
    """Tests of properties."""
    kubernetes_version: VersionRange | None = None
    """Comparisons joined by commas, such as ">=1.31, <1.35". 1.33 stands for every 1.33.x.
    Vendor suffixes such as -gke.1 and +k3s1 are ignored."""
    cel: str | None = Field(None, min_length=1, max_length=MAX_CEL_LENGTH)
    """A CEL expression over cluster.name, .namespace, .labels, .properties and .version that gives true or false."""

    @cached_property
    def label_requirements(self) -> list[LabelRequirement]:
        short = _requirements(self.match_labels, self.match_expressions)
        return self.label_selector.requirements + short if self.label_selector else short

    @cached_property
    def digest(self) -> bytes:
        """Stands for `meaning` in caches, which may outlive the term."""
        return hashlib.sha256(self.meaning).digest()

    @property
    def meaning(self) -> bytes:
        """Equal for terms that differ only in order or spelling."""
        labels = {(test.key, test.operator, *sorted(set(test.values))) for test in self.label_requirements}
        properties = {(test.name, test.operator, *sorted(set(test.values))) for test in self.properties}
        versions = {tuple(interval) for interval in version.parse_range(self.kubernetes_version or "")}
        names = set(self.names or ())
        cel = (self.cel or "").strip()
        return orjson.dumps([sorted(names), sorted(labels), sorted(properties), sorted(versions), cel])


class SelectTerm(Term):
    """A term of `select`, which may say how many of its clusters are wanted."""

    count: int | None = Field(None, ge=0, le=MAX_CLUSTERS)
    """How many clusters from this term. A cluster counts for one term. The terms without it share what is left of
    spec.count."""
