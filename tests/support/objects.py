"""Builders of raw objects. Keyword arguments that are not named here become the spec, unless they are None."""

from placement.api import names

LONG_AGO = "2020-01-01T00:00:00Z"


def profile(name, namespace="fleet", *, labels=None, properties=None, version=None, healthy=True, since=LONG_AGO):
    """`healthy` is True, False or "Unknown". With None, and no properties or version, there is no status."""
    obj = _object(names.PROFILE, name, namespace, labels, {"clusterManager": {"name": "tests"}})
    status = {}
    if healthy is not None:
        condition = {"type": "ControlPlaneHealthy", "status": str(healthy), "reason": "Probed", "message": ""}
        status["conditions"] = [condition | {"lastTransitionTime": since}]
    if properties:
        status["properties"] = [{"name": key, "value": str(value)} for key, value in properties.items()]
    if version:
        status["version"] = {"kubernetes": version}
    return obj | {"status": status} if status else obj


def member(name, namespace="fleet", **spec):
    return _object(names.MEMBER, name, namespace, None, spec)


def grant(name, namespace="fleet", **spec):
    return _object(names.GRANT, name, namespace, None, spec)


def placement(name, namespace="fleet", *, labels=None, annotations=None, **spec):
    obj = _object(names.PLACEMENT, name, namespace, labels, spec)
    if annotations:
        obj["metadata"]["annotations"] = annotations
    return obj


def report(placement="p", namespace="fleet", *, name=None, inventory=None, since=None, **words):
    """Each word is a health, or a health and replicas, for the cluster of that name."""
    clusters = []
    for cluster, word in words.items():
        entry = {"health": word} if isinstance(word, str) else dict(zip(("health", "replicas"), word, strict=True))
        clusters.append(
            {"namespace": inventory or namespace, "name": cluster, **entry} | ({"since": since} if since else {})
        )
    return _object(names.REPORT, name or placement, namespace, None, {"placement": placement, "clusters": clusters})


def labelled(**labels):
    """A term that matches these labels."""
    return {"labelSelector": {"matchLabels": labels}}


def taint(key=names.DRAIN_TAINT, effect="NoExecute", **fields):
    return {"key": key, "effect": effect, **fields}


def without_nones(fields):
    """As a merge patch leaves them out, but for those in lists."""
    given = {field: value for field, value in fields.items() if value is not None}
    return {field: without_nones(value) if isinstance(value, dict) else value for field, value in given.items()}


def _object(kind, name, namespace, labels, spec):
    metadata = {"name": name, "namespace": namespace} | ({"labels": labels} if labels else {})
    spec = without_nones(spec)
    return {"apiVersion": f"{kind.group}/v1alpha1", "kind": kind.kind, "metadata": metadata, "spec": spec}
