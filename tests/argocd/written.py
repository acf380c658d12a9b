"""Decisions and Argo CD's objects, written by the test itself so that it can stop anywhere."""

import time

from placement.api import names
from placement.api.names import Ref
from placement.api.times import format_time
from placement.decisions.slices import Owner, Part, Position, render


async def ours(live, placement, *clusters, key=None, at=(1, 0, 1), inventory=None, share=None):
    """`at` is the revision, the index and the number of slices."""
    part = Part(tuple(Ref(inventory or live.namespace, name) for name in clusters))
    if share is not None:
        part = part._replace(demand="{}", replicas=(share,) * len(clusters))
    await _put(live, render(Owner(Ref(live.namespace, placement), "", key or placement), part, Position(*at)))


async def theirs(live, name, *clusters, index=0):
    """With the key `job`, no revision, and references that name no namespace."""
    labels = {names.PLACEMENT_KEY_LABEL: "job", names.DECISION_KEY_LABEL: "job", names.DECISION_INDEX_LABEL: str(index)}
    entries = [{"clusterProfileRef": {"name": each}, "reason": "cheap"} for each in clusters]
    metadata = {"namespace": live.namespace, "name": name, "labels": labels}
    await _put(live, {"metadata": metadata, "schedulerName": "other", "decisions": entries})


def plugin(live, **parameters):
    return {"plugin": {"input": {"parameters": {"namespace": live.namespace} | parameters}}}


def source(replicas=None):
    helm = {"helm": {"parameters": [{"name": "count", "value": replicas}]}} if replicas else {}
    return {"repoURL": "https://git.example/shop.git", "path": "web"} | helm


def running_status(spec, health="Healthy"):
    """As Argo CD leaves it after a sync of this spec."""
    return {
        "health": {"status": health},
        "sync": {"status": "Synced", "comparedTo": {key: spec[key] for key in ("source", "destination")}},
        "resources": [{"kind": "Deployment", "name": "web"}],
        "reconciledAt": format_time(int(time.time())),
    }


def application(cluster, namespace="argocd", app_set="web", replicas=None, health="Healthy", **metadata):
    spec = {"source": source(replicas), "destination": {"name": cluster, "namespace": "web"}}
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "name": app_set, "uid": "u"}
    known = {"namespace": namespace, "name": f"{app_set}-{cluster}", "ownerReferences": [owner | {"controller": True}]}
    return {"metadata": known | metadata, "spec": spec, "status": running_status(spec, health)}


async def _put(live, obj):
    await live.client.apply(names.DECISION, obj, field_manager="tests")
