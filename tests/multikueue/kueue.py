"""Kueue's objects, and the states that it takes a Workload through."""

import os
from pathlib import Path

import yaml

from placement.api import kueue, names
from placement.api.times import format_time
from placement.bridges.multikueue.kueue import KINDS
from tests.support.demands import GPU

API_VERSION = f"{kueue.GROUP}/v1beta2"
CLUSTER_SCOPED = (kueue.CLUSTER_QUEUE, kueue.CHECK, kueue.CONFIG, kueue.WORKER, kueue.COHORT, kueue.FLAVOR)
_OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def definitions():
    """Upstream's where PLACEMENT_UPSTREAM_CRDS names them. Else just enough for ownership to work as it does there."""
    of_workers = kueue.COHORT, kueue.FLAVOR
    folder, found = os.environ.get("PLACEMENT_UPSTREAM_CRDS"), []
    for kind in (*KINDS, *of_workers):
        file = Path(folder or "", f"{kind.group}_{kind.plural}.yaml")
        is_upstream = folder and (kind in KINDS or file.exists())
        found.append(yaml.load(file.read_text(), yaml.CSafeLoader) if is_upstream else _definition(kind))
    return found


def _definition(kind):
    def keyed(key):
        item = _OPEN | {"required": [key], "properties": {key: {"type": "string"}}}
        return {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]}

    fields = {
        "conditions": keyed("type"),
        "admissionChecks": keyed("name"),
        "clusterName": {"type": "string"},
        "nominatedClusterNames": {"type": "array", "items": {"type": "string"}, "maxItems": 20},
    }
    rule = {"rule": "!(has(self.clusterName) && has(self.nominatedClusterNames))"}
    status = _OPEN | {"properties": fields, "x-kubernetes-validations": [rule]}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": _OPEN, "status": status}}}
    version = {"name": "v1beta2", "served": True, "storage": True, "subresources": {"status": {}}, "schema": schema}
    scope = "Cluster" if kind in CLUSTER_SCOPED else "Namespaced"
    crd_names = {"kind": kind.kind, "plural": kind.plural}
    return {
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {"group": kind.group, "scope": scope, "names": crd_names, "versions": [version]},
    }


def condition(type_, holds, at):
    return {"type": type_, "status": str(holds), "reason": "Test", "message": "", "lastTransitionTime": format_time(at)}


def check_state(name, state, at):
    return {"name": name, "state": state, "message": "", "lastTransitionTime": format_time(at)}


def _object(kind, name, spec, namespace="", template=None):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    metadata |= {} if template is None else {"annotations": {names.TEMPLATE_KEY: template}}
    return {"apiVersion": f"{kind.group}/{kind.versions[0]}", "kind": kind.kind, "metadata": metadata, "spec": spec}


def worker(name, profile=None, active=True):
    secret = {"kubeConfig": {"locationType": "Secret", "location": name}}
    source = {"clusterProfileRef": {"name": profile}} if profile else secret
    status = {"conditions": [condition("Active", active, 0)]}
    return _object(kueue.WORKER, name, {"clusterSource": source}) | {"status": status}


def config(*workers):
    return _object(kueue.CONFIG, "workers", {"clusters": list(workers)})


def check(name="multikueue", controller=f"{kueue.GROUP}/multikueue"):
    parameters = {"apiGroup": kueue.GROUP, "kind": kueue.CONFIG.kind, "name": "workers"}
    return _object(kueue.CHECK, name, {"controllerName": controller, "parameters": parameters})


def cluster_queue(template=None):
    return _object(kueue.CLUSTER_QUEUE, "batch", {}, template=template)


def gpu_queue(name, gpus, cohort=None, **limits):
    """A worker's, with the one flavor `any`."""
    flavor = {"name": "any", "resources": [{"name": GPU, "nominalQuota": gpus, **limits}]}
    spec = {"resourceGroups": [{"coveredResources": [GPU], "flavors": [flavor]}]}
    spec |= {"cohortName": cohort} if cohort else {}
    return _object(kueue.CLUSTER_QUEUE, name, spec) | {"status": {"conditions": [condition("Active", True, 0)]}}


def flavor(name="any", **spec):
    return _object(kueue.FLAVOR, name, spec)


def running(name, queue, gpus, namespace="team", *, dispatched=False):
    """A worker's Workload."""
    labels = {f"{kueue.GROUP}/multikueue-origin": "multikueue"} if dispatched else {}
    assigned = {"name": "main", "count": gpus, "flavors": {GPU: "any"}, "resourceUsage": {GPU: gpus}}
    status = {"admission": {"clusterQueue": queue, "podSetAssignments": [assigned]}, "conditions": []}
    return workload(name, namespace, metadata={"labels": labels}) | {"status": status}


def local_queue(namespace="team", template=None):
    return _object(kueue.LOCAL_QUEUE, "batch", {"clusterQueue": "batch"}, namespace, template)


def template(name="t", namespace="team", **spec):
    return _object(names.TEMPLATE, name, spec, namespace)


def workload(name="w", namespace="team", template="t", *, pod=None, pod_metadata=None, metadata=None, **spec):
    pod = {"containers": [{"name": "main", "image": "none"}], **(pod or {})}
    pod_set = {"name": "main", "count": 2, "template": {"metadata": pod_metadata or {}, "spec": pod}}
    obj = _object(kueue.WORKLOAD, name, {"queueName": "batch", "podSets": [pod_set], **spec}, namespace)
    obj["metadata"] |= {"labels": {} if template is None else {names.TEMPLATE_KEY: template}, **(metadata or {})}
    return obj


def reserved(at, evictions=0, pods=2, usage=None):
    """The status that Kueue applies. So are those below, each made from the one before."""
    assigned = {"name": "main", "count": pods, "resourceUsage": {"cpu": str(pods)} if usage is None else usage}
    return _evictions(evictions) | {
        "admission": {"clusterQueue": "batch", "podSetAssignments": [assigned]},
        "admissionChecks": [check_state("multikueue", "Pending", at)],
        "conditions": [condition("QuotaReserved", True, at)],
    }


def admitted(status, by, at):
    ready = {"clusterName": by, "admissionChecks": [check_state("multikueue", "Ready", at)]}
    return _with(status, condition("Admitted", True, at)) | ready


def evicted(status, at):
    """Quota is still held, and Admitted still True. After a lost worker it stays so until somebody nominates."""
    pending = {"admissionChecks": [check_state("multikueue", "Pending", at)]} | _evictions(evictions_in(status) + 1)
    return _without(_with(status, condition("Evicted", True, at)), "clusterName") | pending


def preempted(status, reason, at):
    """Quota is held until the pods are gone. A worker's own preemption has the reason AdmissionCheck."""
    return _with(evicted(status, at), condition("Evicted", True, at) | {"reason": reason})


def released(status, at):
    """A nomination that was written during the eviction stays."""
    kept = {key: value for key, value in status.items() if key == "nominatedClusterNames"}
    return _without(_with(status, condition("QuotaReserved", False, at)), "admission") | kept


def reclaimed(status, pods, at):
    """So many of its pods have finished. The admission stays as it was."""
    return status | {"reclaimablePods": [{"name": "main", "count": pods}]}


def finished(status, at):
    return _with(status, condition("Finished", True, at))


def evictions_in(status):
    return sum(each["count"] for each in status.get("schedulingStats", {}).get("evictions", ()))


def _evictions(count):
    entry = {"reason": "AdmissionCheck", "underlyingCause": "", "count": count}
    return {"schedulingStats": {"evictions": [entry]}} if count else {}


def _with(status, new):
    others = [each for each in status["conditions"] if each["type"] != new["type"]]
    return _without(status, "nominatedClusterNames") | {"conditions": [*others, new]}


def _without(status, field):
    return {key: value for key, value in status.items() if key != field}
