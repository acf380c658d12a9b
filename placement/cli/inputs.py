"""The objects that a command works on: from files, from a live hub, or the one applied to the other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pydantic import BaseModel

from placement.api import names
from placement.api.inventory import GrantSpec, MemberSpec
from placement.api.names import Json, Kind, Ref
from placement.api.placement import PlacementSpec
from placement.api.text import counted, some
from placement.cli.errors import BadInputError, FailedError
from placement.cli.output import warn
from placement.engine.problems import expression_problems, spec_problems
from placement.engine.result import Decided
from placement.files.checks import load, validate
from placement.files.namespaces import refuse_ambiguous
from placement.files.reader import Document
from placement.hub.applying import Key, Objects, apply_tree, as_manifest, content_of, key_of
from placement.hub.offline import as_written, hub_of, settle
from placement.hub.step import Step

if TYPE_CHECKING:
    from placement.cli.snapshot import Snapshot

_SPECS: dict[Kind, type[BaseModel]] = {names.PLACEMENT: PlacementSpec, names.GRANT: GrantSpec, names.MEMBER: MemberSpec}


@dataclass
class Inputs:
    namespace: str
    """For names that are given without one."""
    objects: Objects = field(default_factory=dict)
    documents: list[Document] = field(default_factory=list)
    base: list[Document] = field(default_factory=list)
    before: Objects | None = None
    """What the files were applied to, if to anything."""
    supposed: set[Ref] = field(default_factory=set)
    """The Placements whose decisions in `before` were made up from files."""
    snapshot: "Snapshot | None" = None
    warnings: list[str] = field(default_factory=list)

    def warn(self, text: str) -> None:
        self.warnings.append(text)
        warn(text)

    def warn_of_partial_view(self) -> None:
        if self.snapshot and self.snapshot.warning:
            self.warn(self.snapshot.warning)

    def changed(self) -> dict[Key, str]:
        """Each object that the files would have created, changed or deleted."""
        old, new = self.objects if self.before is None else self.before, self.objects
        changed = {key: "deleted" for key in old if key not in new}
        for key, obj in new.items():
            if key not in old:
                changed[key] = "created"
            elif obj is not old[key] and _substance(obj) != _substance(old[key]):
                changed[key] = "changed"
        return {key: verb for key, verb in changed.items() if key[0] != names.DECISION}

    def mistakes(self) -> Iterator[str]:
        """In the files: what the scheduler would report, or the API server refuse once they are merged with its own."""
        for document in self.documents:
            kind, ref = key = key_of(document.obj)
            spec = self.objects.get(key, document.obj).get("spec") or {}
            if (
                kind in _SPECS
                and spec != document.obj.get("spec")
                and (wrong := validate(_SPECS[kind], spec, ("spec",)))
            ):
                found = [(path, f"{message}, with the fields that the hub keeps") for path, message in wrong]
            elif kind == names.PLACEMENT:
                found = list(spec_problems(ref, PlacementSpec.model_validate(spec)))
            elif kind == names.GRANT:
                found = list(expression_problems(GrantSpec.model_validate(spec).terms))
            else:
                continue
            yield from (str(document.error(*problem)) for problem in found)


def from_files(files: Sequence[str], namespace: str | None) -> Inputs:
    inputs = Inputs(namespace or "default")
    inputs.documents = load(files, inputs.namespace, inputs.warn)
    inputs.objects = {key_of(document.obj): document.obj for document in inputs.documents}
    return inputs


def from_trees(base: Sequence[str], files: Sequence[str], namespace: str | None, now: float) -> Inputs:
    """The files, applied to a hub that holds the base and has decided it."""
    inputs = Inputs(namespace or "default")
    old = _load(inputs, base, files)
    if not any(key[0] == names.PROFILE for key in (*old, *(key_of(each.obj) for each in inputs.documents))):
        raise BadInputError("neither tree has a ClusterProfile, so nothing could move; add --live, or give both a dump")
    steps = settle(hub_of(old.values()), now)
    _refuse_unoffered(inputs, steps)
    inputs.before = before = as_written({key: as_manifest(obj) for key, obj in old.items()}, steps)
    inputs.supposed = {ref for ref, step in steps.items() if not step.before.clusters}
    # Slices in a dump are the scheduler's, and no part of the change.
    tree = {key: obj for key, obj in _manifests(inputs).items() if key[0] != names.DECISION}
    inputs.objects = apply_tree(before, {key: obj for key, obj in old.items() if key[0] != names.DECISION}, tree, now)
    # With no hub, a status in a file stands for what a cluster manager or an agent reports.
    for document in inputs.documents:
        if (key := key_of(document.obj))[0] in (names.PROFILE, names.MEMBER) and key in inputs.objects:
            inputs.objects[key] |= {"status": document.obj["status"]} if "status" in document.obj else {}
    return inputs


def from_hub(
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
    now: float,
    files: Sequence[str] = (),
    base: Sequence[str] = (),
) -> Inputs:
    # Here, so that working from files alone never loads the Kubernetes client.
    from placement.cli.session import on_hub
    from placement.cli.snapshot import take_snapshot
    from placement.kube.client import Client

    async def read(client: Client) -> Inputs:
        inputs = Inputs(namespace or client.namespace)
        old = _load(inputs, base, files)
        planned = [document.obj for document in inputs.documents]
        tenants = [ref.namespace for kind, ref in (*old, *map(key_of, planned)) if kind == names.PLACEMENT]
        inputs.snapshot = snapshot = await take_snapshot(client, tenants or [inputs.namespace], planned)
        for kind, name in snapshot.refused:
            if kind == names.PLACEMENT:
                raise FailedError(f"cannot tell, because you may not list {kind.plural} in {name}")
        inputs.before = {key_of(obj): obj for obj in snapshot.objects}
        _check_base_is_applied(inputs, inputs.before, is_namespace_given=bool(namespace))
        inputs.objects = apply_tree(inputs.before, old, _manifests(inputs), now)
        for obj in (*inputs.before.values(), *inputs.objects.values()):
            obj["metadata"].pop("managedFields", None)
        refuse_ambiguous(inputs.documents, inputs.objects.values())
        _warn_of_what_is_not_applied(inputs)
        return inputs

    return on_hub(kubeconfig, context, read)


def _load(inputs: Inputs, base: Sequence[str], files: Sequence[str]) -> Objects:
    """Reads both trees, and returns the base. A change may add a folder's first file, or delete its last."""
    inputs.base = old = load(base, inputs.namespace, inputs.warn, may_be_empty=True)
    inputs.documents = load(files, inputs.namespace, inputs.warn, may_be_empty=bool(base))
    if base and not old:
        inputs.warn("--base holds none of our kinds, so nothing counts as deleted")
    return {key_of(document.obj): document.obj for document in old}


def _edited(inputs: Inputs) -> list[Document]:
    """The base's objects that the change edits or deletes."""
    new = {key_of(each.obj): each.obj for each in inputs.documents}
    return [each for each in inputs.base if new.get(key_of(each.obj)) != each.obj]


def _refuse_unoffered(inputs: Inputs, steps: Mapping[Ref, Step]) -> None:
    """A Placement whose grant, inventory or namespace the trees lack gets no cluster here, and so could lose none."""
    blind = {
        ref
        for ref, step in steps.items()
        if isinstance(step.result, Decided)
        and not (step.before.clusters or step.result.allocation.filtered.offered.possibly.any())
    }
    for document in _edited(inputs):
        if (key := key_of(document.obj))[0] == names.PLACEMENT and key[1] in blind:
            advice = "add --live, give both trees its grant and ClusterProfiles, or give its namespace with -n"
            raise document.error((), f"the base offers it no cluster, so what it would lose is unknown; {advice}")


def _check_base_is_applied(inputs: Inputs, stored: Objects, *, is_namespace_given: bool) -> None:
    """An edit of what the hub lacks costs nothing, which is also how a wrong namespace or hub would look."""
    absent = [each for each in _edited(inputs) if key_of(each.obj) not in stored]
    for document in () if is_namespace_given else absent:
        if Ref.of(document.obj).namespace and not (document.written or document.obj)["metadata"].get("namespace"):
            raise document.error((), "names no namespace, and is not in the context's; give its own with -n")
    if absent:
        which = some([f"{each.obj['kind']} {str(Ref.of(each.obj)).lstrip('/')}" for each in absent])
        inputs.warn(f"--base has what the hub lacks, so changing it costs nothing here; is this the right hub? {which}")


def _manifests(inputs: Inputs) -> Mapping[Key, Json]:
    return {key_of(each.obj): each.written or each.obj for each in inputs.documents}


def _substance(obj: Json) -> object:
    return content_of(obj) | {"status": obj.get("status")}


def _warn_of_what_is_not_applied(inputs: Inputs) -> None:
    statuses, kept = [], []
    for document in inputs.documents:
        kind, ref = key = key_of(document.obj)
        obj = inputs.objects.get(key, document.obj)
        if kind == names.PROFILE and document.obj.get("status") not in (None, {}, obj.get("status")):
            statuses.append(ref)
        if kind in _SPECS:
            named = document.obj.get("spec") or {}
            kept += [f"spec.{name} of {kind.kind} {ref}" for name in obj.get("spec") or {} if name not in named]
    if statuses:
        inputs.warn(f"an apply writes no status, so the hub's counts for {counted(len(statuses), 'ClusterProfile')}")
    if kept:
        inputs.warn(f"an apply keeps what was set in another way, though the files do not have it: {some(kept)}")
