"""Builds manifests as a person would write them, with no empty fields."""

from placement.api import names
from placement.api.names import Json, Kind, Ref


def filled(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}


def manifest(kind: Kind, ref: Ref, spec: Json, metadata: Json | None = None) -> Json:
    return {
        "apiVersion": f"{kind.group}/{names.VERSION}",
        "kind": kind.kind,
        "metadata": {"name": ref.name, "namespace": ref.namespace} | filled(metadata or {}),
        "spec": filled(spec),
    }
