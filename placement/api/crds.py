"""CustomResourceDefinitions, generated from the models."""

import json
import re

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import DictSchema

from placement.api import kinds, names, standard
from placement.api.names import Json, Kind
from placement.api.nulls import SELECTING, keep_nulls
from placement.api.status import UNSEEN, VALID


class _AnyKeys(GenerateJsonSchema):
    """Map keys cannot be checked within the API server's CEL budget; the scheduler reports a bad one."""

    def dict_schema(self, schema: DictSchema) -> Json:
        unkeyed = schema.copy()
        unkeyed.pop("keys_schema", None)
        return super().dict_schema(unkeyed)


def json_schema(model: type[BaseModel]) -> Json:
    return model.model_json_schema(schema_generator=_AnyKeys)


def _column(name: str, path: str, type_: str = "string", *, wide: bool = False) -> Json:
    return {"name": name, "type": type_, "jsonPath": path} | ({"priority": 1} if wide else {})


def _condition(type_: str, field: str = "status") -> str:
    return f'.status.conditions[?(@.type=="{type_}")].{field}'


def own_crds() -> list[Json]:
    placement_columns = [
        _column("Selected", ".status.selected", "integer"),
        _column("Ready", _condition("Ready")),
        _column("Reason", _condition("Ready", "reason")),
        _column("Held", _condition("RemovalsHeld")),
        _column("Message", _condition("Ready", "message"), wide=True),
    ]
    placement = _crd(names.PLACEMENT, kinds.Placement, placement_columns, short_names=["plc"])
    version = placement["spec"]["versions"][0]
    fields = version["schema"]["openAPIV3Schema"]["properties"]
    fields["status"]["default"] = dict(UNSEEN)
    # /scale cannot be read while the field is absent, and a manifest must leave it out to let an autoscaler own it.
    fields["spec"]["properties"]["demand"]["properties"]["replicas"]["default"] = 1
    version["subresources"]["scale"] = {
        "specReplicasPath": ".spec.demand.replicas",
        "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".status.selector",
    }
    problem = _column("Problem", _condition(VALID, "message"))
    drain = _column("Drain", ".metadata.annotations." + names.DRAIN_TAINT.replace(".", r"\."))
    crds = [
        placement,
        _crd(names.MEMBER, kinds.Member, [_column("Taints", ".spec.taints[*].key"), drain, problem]),
        _crd(names.GRANT, kinds.InventoryGrant, [_column("Namespaces", ".spec.namespaces"), problem]),
        _crd(names.TEMPLATE, kinds.PlacementTemplate, []),
        _crd(names.REPORT, kinds.WorkloadReport, [_column("Placement", ".spec.placement")]),
    ]
    for crd in crds:
        if crd["spec"]["names"]["kind"] in (kind.kind for kind in SELECTING):
            keep_nulls(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"])
    return crds


def standard_crds() -> list[Json]:
    profile_columns = [
        _column("Manager", ".spec.clusterManager.name"),
        _column("Version", ".status.version.kubernetes"),
        _column("Healthy", _condition("ControlPlaneHealthy")),
    ]
    decision_columns = [
        _column("Scheduler", ".schedulerName"),
        _column("Revision", ".metadata.labels." + names.DECISION_REVISION_LABEL.replace(".", r"\.")),
    ]
    return [
        _crd(names.PROFILE, standard.ClusterProfile, profile_columns),
        _crd(names.DECISION, standard.PlacementDecision, decision_columns),
    ]


def _crd(kind: Kind, model: type[BaseModel], columns: list[Json], short_names: list[str] | None = None) -> Json:
    source = json_schema(model)
    schema = _structural(source, source.get("$defs", {}))
    header = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    schema["properties"] = header | schema["properties"]
    version = {
        "additionalPrinterColumns": [*columns, _column("Age", ".metadata.creationTimestamp", "date")],
        **({"subresources": {"status": {}}} if "status" in model.model_fields else {}),
        "schema": {"openAPIV3Schema": schema},
    }
    # All versions share one schema, so that a write at one loses nothing that another has stored.
    versions = [{"name": name, "served": True, "storage": name == kind.versions[0]} | version for name in kind.versions]
    crd_names = {"kind": kind.kind, "plural": kind.plural, "singular": kind.kind.lower()}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": crd_names | ({"shortNames": short_names} if short_names else {}),
            "versions": versions,
        },
    }


def _structural(schema: Json, definitions: Json) -> Json:
    """Turn pydantic's JSON Schema into the subset that Kubernetes takes: no references, no nulls."""
    schema = dict(schema)
    if "anyOf" in schema:
        (present,) = (option for option in schema.pop("anyOf") if option != {"type": "null"})
        schema = present | schema
    if "$ref" in schema:
        schema = definitions[schema.pop("$ref").rpartition("/")[2]] | schema
    for unsupported in ("title", "$defs"):
        schema.pop(unsupported, None)
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]

    # Defaults are described and not applied, so that a stored spec holds only what its author wrote.
    default = schema.pop("default", None)
    if "description" in schema:
        schema["description"] = re.sub(r"\s+", " ", schema["description"])
        if default not in (None, "", [], {}):
            schema["description"] += f" Default: {default if isinstance(default, str) else json.dumps(default)}."

    if schema.get("additionalProperties") is False:
        del schema["additionalProperties"]
    for nested in ("items", "additionalProperties"):
        if nested in schema:
            schema[nested] = _structural(schema[nested], definitions)
    if "properties" in schema:
        schema["properties"] = {name: _structural(each, definitions) for name, each in schema["properties"].items()}
    return schema
