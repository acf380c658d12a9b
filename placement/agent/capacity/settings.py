import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from placement.agent.capacity.template import Template
from placement.api.names import Ref

_STATUS_CONFIG_MAP = Ref("kube-system", "cluster-autoscaler-status")


@dataclass(frozen=True)
class Settings:
    unusable_taints: Sequence[str] = ()
    """More taint keys that make a node no capacity. One that ends in "/" is a prefix."""
    status_config_map: Ref | None = _STATUS_CONFIG_MAP
    cluster_api: bool = True
    cluster_api_cluster: str = ""
    """Default: the Cluster that the nodes' annotations name."""
    cluster_api_namespace: str = ""
    karpenter: bool = True
    pool_labels: Sequence[str] = ()
    """More node labels whose value names the node's group. They are the last to be cut from a report."""
    node_groups: Mapping[str, Template] = field(default_factory=dict)
    """What a new node is like, for groups that have none."""
    namespace: str = ""
    """Where the shapes of node groups are stored. Empty: nowhere."""
    # The variables are Cluster Autoscaler's own, so that both can be given the same environment.
    cluster_api_group: str = field(default_factory=lambda: os.environ.get("CAPI_GROUP") or "cluster.x-k8s.io")
    cluster_api_version: str = field(default_factory=lambda: os.environ.get("CAPI_VERSION", ""))
