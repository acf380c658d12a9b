"""The kinds that administrators keep beside ClusterProfiles: Member and InventoryGrant."""

from collections.abc import Mapping

from pydantic import Field

from placement.api.base import (
    LabelKey,
    LabelValue,
    NamespaceName,
    Priority,
    PropertyName,
    PropertyValue,
    Resources,
    Rule,
    Seconds,
    Strict,
)
from placement.api.taints import Taint
from placement.api.terms import LabelSelector, Term


class MemberSpec(Strict):
    """What an administrator adds to a cluster."""

    labels: dict[LabelKey, LabelValue] = Field({}, max_length=256)
    """Laid over the ClusterProfile's labels."""
    properties: dict[PropertyName, PropertyValue] = Field({}, max_length=256)
    """Laid over the ClusterProfile's properties."""
    taints: list[Taint] = Field([], max_length=64)
    """Keep away the Placements that do not tolerate them."""
    capacity: Resources = Field({}, max_length=64)
    """What may be promised in all. Without an agent it is the cluster's capacity, and a resource that is not listed
    does not fit. With one, it caps the resources that it lists."""


class GrantSpec(Strict):
    """Who may use which clusters of this namespace."""

    namespaces: list[NamespaceName] = Field([], max_length=1000)
    """Namespaces whose Placements may use the clusters."""
    namespace_selector: LabelSelector | None = None
    """More namespaces, by their labels. An empty selector grants every namespace."""
    select: list[Term] = Field([], max_length=32)
    """The grant covers the clusters that match one of these terms. Absent: every cluster."""
    max_priority: Priority = 0
    """On these clusters, a higher priority counts as this one."""
    allow_provisioning: bool = False
    """Whether demand.provision may have these clusters' autoscalers add nodes."""
    quota: Resources = Field({}, max_length=64)
    """The most that each namespace's demand may be promised on these clusters together, as in nvidia.com/gpu: 32.
    pods counts replicas. Lowering it evicts nobody."""
    max_hold_seconds: Seconds | None = None
    """The longest that a Placement can hold up a drain, a revocation or a preemption. Absent: for ever."""
    tolerable_taints: list[LabelKey] | None = Field(None, max_length=64)
    """The keys of the Member taints that Placements may tolerate. Absent: all."""

    rules = (
        Rule(
            "give namespaces or a namespaceSelector",
            "has(self.namespaces) || has(self.namespaceSelector)",
            lambda it: "namespaces" in it.model_fields_set or it.namespace_selector,
        ),
        Rule(
            "quota counts requests: name the resource, as in cpu or requests.cpu",
            "!has(self.quota) || self.quota.all(k, !k.startsWith('limits.') && !k.startsWith('count/'))",
            lambda it: not any(name.startswith(("limits.", "count/")) for name in it.quota),
        ),
    )

    @property
    def terms(self) -> dict[str, Term]:
        """Every term, by the path of its field."""
        return {f"select[{at}]": term for at, term in enumerate(self.select)}

    def admits(self, namespace: str, labels: Mapping[str, str] | None) -> bool:
        """`labels` is None for a namespace that is not known yet, which no selector admits."""
        if namespace in self.namespaces:
            return True
        return self.namespace_selector is not None and labels is not None and self.namespace_selector.matches(labels)
