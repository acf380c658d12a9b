"""The little that is read of the kinds that configure Kueue."""

from typing import NamedTuple

from placement.api.kueue import CHECK, CLUSTER_QUEUE, CONFIG, GROUP, LOCAL_QUEUE, WORKER, WORKLOAD
from placement.api.names import TEMPLATE_KEY, Json
from placement.api.status import true_condition

KINDS = (WORKLOAD, LOCAL_QUEUE, CLUSTER_QUEUE, CHECK, CONFIG, WORKER)

FIELD_MANAGER = "kueue-admission"
"""Kueue clears a nomination by leaving it out of its next apply, which works only on a field that it owns."""
_CONTROLLER = f"{GROUP}/multikueue"


class Worker(NamedTuple):
    profile: str
    """The name of its ClusterProfile, in Kueue's namespace."""
    active: bool


class Queue(NamedTuple):
    template: str | None


def owning_workload(placement: Json) -> str | None:
    """The name of the Workload that a Placement was made for."""
    owners = placement["metadata"].get("ownerReferences") or ()
    ours = (each for each in owners if each["kind"] == WORKLOAD.kind and each["apiVersion"].startswith(f"{GROUP}/"))
    return next((each["name"] for each in ours), None)


def read_worker(obj: Json) -> Worker:
    reference = ((obj.get("spec") or {}).get("clusterSource") or {}).get("clusterProfileRef") or {}
    return Worker(reference.get("name") or obj["metadata"]["name"], bool(true_condition(obj, "Active")))


def read_queue(obj: Json) -> Queue:
    annotation, label = ((obj["metadata"].get(field) or {}).get(TEMPLATE_KEY) for field in ("annotations", "labels"))
    if label and not obj["metadata"].get("namespace"):
        label = label.replace(".", "/", 1)  # a label's value cannot hold a slash, nor a namespace's name a dot
    return Queue(label if annotation is None else annotation)


def read_controller(obj: Json) -> str:
    return (obj.get("spec") or {}).get("controllerName") or ""


def read_check(obj: Json) -> str | None:
    """The name of its MultiKueueConfig. None for another controller's check."""
    spec = obj.get("spec") or {}
    return (spec.get("parameters") or {}).get("name", "") if read_controller(obj) == _CONTROLLER else None


def read_config(obj: Json) -> tuple[str, ...]:
    return tuple(dict.fromkeys((obj.get("spec") or {}).get("clusters") or ()))
