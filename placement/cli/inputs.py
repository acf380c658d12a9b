"""The objects that an offline command works on: from files, from a live hub, or the one laid over the other."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from placement.api import names
from placement.api.inventory import GrantSpec
from placement.api.names import Json, Kind, Ref
from placement.api.placement import PlacementSpec
from placement.engine.problems import expression_problems, spec_problems
from placement.files.checks import load
from placement.files.reader import Document

Objects = dict[tuple[Kind | None, Ref], Json]


class Inputs(NamedTuple):
    objects: Objects
    documents: list[Document]
    namespace: str
    """For names that are given without one."""

    def mistakes(self) -> Iterator[str]:
        """In the files: what the API server would take, and the scheduler would then report."""
        for document in self.documents:
            kind, spec = names.kind_of(document.obj), document.obj.get("spec") or {}
            if kind == names.PLACEMENT:
                found = spec_problems(Ref.of(document.obj), PlacementSpec.model_validate(spec))
            elif kind == names.GRANT:
                found = expression_problems(GrantSpec.model_validate(spec).terms)
            else:
                continue
            yield from (str(document.error(*problem)) for problem in found)


def from_files(files: Sequence[str], namespace: str | None) -> Inputs:
    documents = load(files, namespace or "default")
    return Inputs({_key(document.obj): document.obj for document in documents}, documents, namespace or "default")


def from_hub(files: Sequence[str], namespace: str | None, kubeconfig: str | None, context: str | None) -> Inputs:
    # Here, so that working from files alone never loads the Kubernetes client.
    from placement.cli.session import on_hub
    from placement.cli.snapshot import read_hub
    from placement.kube.client import Client

    async def read(client: Client) -> Inputs:
        default = namespace or client.namespace
        documents = load(files, default)
        planned = [document.obj for document in documents]
        tenants = [Ref.of(obj).namespace for obj in planned if names.kind_of(obj) == names.PLACEMENT]
        objects = {_key(obj): obj for obj in await read_hub(client, tenants or [default], planned)}
        for obj in planned:
            objects[_key(obj)] = _applied(obj, objects.get(_key(obj)))
        return Inputs(objects, documents, default)

    return on_hub(kubeconfig, context, read)


def _key(obj: Json) -> tuple[Kind | None, Ref]:
    return names.kind_of(obj), Ref.of(obj)


def _applied(obj: Json, live: Json | None) -> Json:
    """As after `kubectl apply`. Only a ClusterProfile's status may be supposed in a file."""
    if live is None:
        return obj
    metadata = obj["metadata"] | live["metadata"]
    for field in ("labels", "annotations"):
        if merged := {**(live["metadata"].get(field) or {}), **(obj["metadata"].get(field) or {})}:
            metadata[field] = merged
    # An apply rewrites this, so a field that an earlier manifest lost is no fault of this one.
    metadata.get("annotations", {}).pop(names.LAST_APPLIED_ANNOTATION, None)
    if "generation" in metadata and obj.get("spec") != live.get("spec"):
        metadata["generation"] += 1
    supposed = obj.get("status") if names.kind_of(obj) == names.PROFILE else None
    status = supposed or live.get("status")
    applied = {field: value for field, value in obj.items() if field != "status"} | {"metadata": metadata}
    return applied | {"status": status} if status else applied
