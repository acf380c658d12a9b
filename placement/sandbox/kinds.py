"""The kinds that a member of the sandbox works with."""

from placement.api.names import Json, Kind

PROVISIONING_REQUEST = Kind("autoscaling.x-k8s.io", "ProvisioningRequest", "provisioningrequests", ("v1", "v1beta1"))


def provisioning_crd(version: str) -> Json:
    """Just enough for the simulated autoscaler to rely on."""
    kind = PROVISIONING_REQUEST
    text = {"type": "string"}
    pod_set = _object(count={"type": "integer", "minimum": 1}, podTemplateRef=_object(name=text))
    spec = _object(provisioningClassName=text, podSets={"type": "array", "minItems": 1, "items": pod_set})
    spec["properties"]["parameters"] = {"type": "object", "additionalProperties": text}
    schema = _object(spec=spec)
    schema["properties"]["status"] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {"name": version, "served": True, "storage": True, "subresources": {"status": {}}}
    return {
        "metadata": {
            "name": f"{kind.plural}.{kind.group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in for the sandbox"},
        },
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {"kind": kind.kind, "plural": kind.plural, "shortNames": ["provreq"]},
            "versions": [{**served, "schema": {"openAPIV3Schema": schema}}],
        },
    }


def _object(**required: Json) -> Json:
    return {"type": "object", "required": list(required), "properties": required}
