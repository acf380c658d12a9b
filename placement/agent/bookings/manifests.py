"""The objects that make up a hold. The PodTemplate's annotation is the record that a restarted agent reads."""

import hashlib
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

import orjson

from placement.agent.bookings.pauses import AT_FIRST, DELAY_ANNOTATION
from placement.agent.bookings.rules import CapacityRequest
from placement.agent.capacity import PLACEHOLDER_LABEL
from placement.agent.capacity.amounts import is_extended
from placement.api import names
from placement.api.demand import Replica
from placement.api.names import Json, Kind, Ref
from placement.api.taints import NodeToleration

REQUEST = Kind("autoscaling.x-k8s.io", "ProvisioningRequest", "provisioningrequests", ("v1", "v1beta1"))

AGENT_LABEL = f"{names.GROUP}/agent"
HOLD_LABEL = f"{names.GROUP}/hold"
HOLD_ANNOTATION = f"{names.GROUP}/hold"

_NON_ROOT_USER = 65532
_KEEP_THE_NODE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}


@dataclass(frozen=True)
class Style:
    namespace: str = "placement-system"
    provisioning_class: str = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
    parameters: Mapping[str, str] = field(default_factory=dict)
    image: str = "busybox:stable"
    priority_class: str = "placement-placeholder"


def agent_id(cluster: Ref) -> str:
    """The value of AGENT_LABEL."""
    return hashlib.sha256(str(cluster).encode()).hexdigest()[:32]


def template(hold: CapacityRequest, replica: Replica, cluster: Ref, style: Style) -> Json:
    record = {
        "placement": str(hold.placement),
        "shape": hold.shape,
        "share": hold.share,
        "askedAt": hold.asked_at,
        "renewals": hold.renewals,
        "madeAt": hold.made_at,
        "placeholders": hold.placeholders,
    }
    metadata = _metadata(hold, cluster, style) | {"annotations": {HOLD_ANNOTATION: orjson.dumps(record).decode()}}
    return {"metadata": metadata, "template": {"spec": pod_spec(replica, style)}}


def read_template(obj: Json) -> CapacityRequest | None:
    """None if the record is not as `template` writes it."""
    try:
        record = orjson.loads(obj["metadata"]["annotations"][HOLD_ANNOTATION])
        return CapacityRequest(
            name=obj["metadata"]["name"],
            placement=Ref.parse(record["placement"]),
            shape=str(record["shape"]),
            share=int(record["share"]),
            asked_at=float(record["askedAt"]),
            renewals=int(record["renewals"]),
            made_at=float(record["madeAt"]),
            placeholders=bool(record["placeholders"]),
        )
    except (KeyError, TypeError, ValueError, AttributeError):
        return None


def request(hold: CapacityRequest, cluster: Ref, style: Style) -> Json:
    spec: Json = {
        "provisioningClassName": style.provisioning_class,
        "podSets": [{"count": hold.count, "podTemplateRef": {"name": hold.name}}],
    }
    if style.parameters:
        spec["parameters"] = dict(style.parameters)
    return {"metadata": _metadata(hold, cluster, style), "spec": spec}


def placeholder(
    hold: CapacityRequest, number: int, replica: Replica, cluster: Ref, style: Style, lifetime: float
) -> Json:
    annotations = _KEEP_THE_NODE | {DELAY_ANNOTATION: AT_FIRST}
    metadata: Json = _metadata(hold, cluster, style) | {"name": f"{hold.name}-{number}", "annotations": annotations}
    metadata["labels"][PLACEHOLDER_LABEL] = "true"
    spec = pod_spec(replica, style) | {
        "priorityClassName": style.priority_class,
        "terminationGracePeriodSeconds": 0,
        "activeDeadlineSeconds": math.ceil(lifetime),  # the kubelet ends it even if the agent is gone
    }
    return {"metadata": metadata, "spec": spec}


def as_admitted(replica: Replica) -> Replica:
    """With what ExtendedResourceToleration would add. Admission never sees a PodTemplate."""
    devices = sorted(filter(is_extended, replica.requests))
    added = [NodeToleration(key=name, operator="Exists", effect="NoSchedule") for name in devices]
    return replica.model_copy(update={"tolerations": [*replica.tolerations, *added]})


def _metadata(hold: CapacityRequest, cluster: Ref, style: Style) -> Json:
    labels = {AGENT_LABEL: agent_id(cluster), HOLD_LABEL: hold.name}
    return {"namespace": style.namespace, "name": hold.name, "labels": labels}


def pod_spec(replica: Replica, style: Style) -> Json:
    amounts = {name: str(amount) for name, amount in replica.requests.items() if name != "pods"}
    container = {
        "name": "placeholder",
        "image": style.image,
        "command": ["sleep", str(2**31 - 1)],
        "resources": {"requests": amounts, "limits": amounts},  # extended resources must have limits
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    return {
        "containers": [container],
        "nodeSelector": replica.node_selector,
        "tolerations": [each.model_dump(by_alias=True, exclude_none=True) for each in replica.tolerations],
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {"runAsNonRoot": True, "runAsUser": _user(), "seccompProfile": {"type": "RuntimeDefault"}},
    }


def _user() -> int:
    """The agent's own UID, which the namespace has admitted: OpenShift allows each namespace only its own range."""
    return os.geteuid() or _NON_ROOT_USER
