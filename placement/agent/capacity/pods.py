"""What is kept of a Pod, and Kubernetes' rule for what it requests."""

import sys
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from placement.agent.capacity import amounts
from placement.api import names
from placement.api.names import Json
from placement.api.status import condition_of, true_condition
from placement.api.times import parse_time
from placement.engine.fleet.resources import ONE, PODS, Amounts, UsageKey

NAMESPACE_LABEL = f"{names.GROUP}/namespace"
_APP_LABELS = ("app.kubernetes.io/name", "app.kubernetes.io/instance", "app")
_ON_EVERY_NODE = ("DaemonSet", "Node")  # a static pod is owned by its Node
_CONSUMES_A_REQUEST = (
    "autoscaling.x-k8s.io/consume-provisioning-request",
    "cluster-autoscaler.kubernetes.io/consume-provisioning-request",
)


class Pod(NamedTuple):
    node: str
    """Empty until it is bound."""
    takes: Amounts
    """Its request, and one of the node's pod slots."""
    key: UsageKey | None
    daemon: bool
    ready: bool
    """Read only where there is a key, so that other pods' probes are no change."""
    asks: bool = False
    """It has no node, and an autoscaler would add one for it."""
    known_as: tuple[str, ...] = ()
    """Without a key: its namespace and its app, by which a booking may recognise it."""
    created: float = 0


def read_pod(obj: Json) -> Pod | None:
    """None if it is being deleted, and never had a node."""
    metadata = obj["metadata"]
    labels = metadata.get("labels") or {}
    key = None
    if placement_key := labels.get(names.PLACEMENT_KEY_LABEL):
        key = sys.intern(labels.get(NAMESPACE_LABEL) or metadata["namespace"]), sys.intern(placement_key)
    node, lives = obj["spec"].get("nodeName", ""), not metadata.get("deletionTimestamp")
    if not (node or lives):
        return None
    daemon = any(owner.get("kind") in _ON_EVERY_NODE for owner in metadata.get("ownerReferences") or ())
    known_as = () if key or daemon else {metadata["namespace"], *filter(None, map(labels.get, _APP_LABELS))}
    return Pod(
        node=sys.intern(node),
        takes=_with_slot(tuple(pod_request(obj).items())),
        key=key,
        daemon=daemon,
        ready=bool(key and lives and true_condition(obj, "Ready")),
        asks=not node and _asks_for_a_node(obj),
        known_as=tuple(sorted(map(sys.intern, known_as))),
        created=(parse_time(metadata.get("creationTimestamp")) or 0) if known_as else 0,
    )


def _asks_for_a_node(pod: Json) -> bool:
    annotations = pod["metadata"].get("annotations") or {}
    return not (pod["spec"].get("schedulingGates") or any(key in annotations for key in _CONSUMES_A_REQUEST))


@lru_cache(maxsize=4096)
def _with_slot(request: tuple[tuple[str, int], ...]) -> Amounts:
    """Pods of one size share the result."""
    return {**dict(request), PODS: ONE}


def pod_request(pod: Json) -> Amounts:
    """As kube-scheduler counts it."""
    spec, status = pod["spec"], pod.get("status") or {}
    statuses = [*(status.get("containerStatuses") or ()), *(status.get("initContainerStatuses") or ())]
    granted = {each.get("name"): each for each in statuses}
    refused = condition_of(status, "PodResizePending").get("reason") == "Infeasible"

    def running(container: Json) -> Amounts:
        return _while_resizing(container, granted.get(container.get("name"), {}), refused=refused)

    sidecars: Counter[str] = Counter()
    peaks: list[Amounts] = []
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            sidecars.update(running(container))
        else:
            peaks.append(amounts.total([sidecars, _requests(container)]))
    request = amounts.most([amounts.total([sidecars, *map(running, spec.get("containers") or ())]), *peaks])
    for name, amount in _while_resizing(spec, status, refused=refused).items():
        if name in _requests(spec) and (name in ("cpu", "memory") or name.startswith("hugepages-")):
            request[name] = amount
    return amounts.total([request, amounts.read(spec.get("overhead"))])


def _while_resizing(spec: Json, status: Json, *, refused: bool) -> Amounts:
    """The larger of what is asked and what is held. A resize that the node has refused for good holds nothing."""
    if not status.get("resources"):
        return _requests(spec)
    held = [_requests(status), amounts.read(status.get("allocatedResources"))]
    return amounts.most(held if refused else [_requests(spec), *held])


def _requests(holder: Json) -> Amounts:
    return amounts.read((holder.get("resources") or {}).get("requests"))
