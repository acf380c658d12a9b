"""What a hub holds once a tree of manifests is applied to it, and what has left the tree is pruned."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import orjson

from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.api.times import format_time
from placement.decisions.slices import Slice

Key: TypeAlias = tuple[Kind | None, Ref]
Objects: TypeAlias = dict[Key, Json]

_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")
_OWN_MANAGERS = "placement"


def key_of(obj: Json) -> Key:
    return names.kind_of(obj), Ref.of(obj)


def apply_tree(stored: Objects, base: Mapping[Key, Json], tree: Mapping[Key, Json], now: float) -> Objects:
    """The manifests of `tree` keep their nulls, which delete. No status changes, as none does in an apply."""
    objects = dict(stored)
    for key, manifest in tree.items():
        old = objects.get(key)
        objects[key] = _patched(old, manifest, base.get(key)) if old else _created(key[1], manifest, now)
    return _without(objects, base.keys() - tree.keys())


def as_manifest(obj: Json) -> Json:
    """Without a dump's record of what was applied before it."""
    metadata = obj["metadata"] | content_of(obj)["metadata"]
    metadata.pop("managedFields", None)
    return obj | {"metadata": metadata}


def content_of(obj: Json) -> Json:
    """All that an apply can change."""
    metadata = obj["metadata"]
    annotations = dict(metadata.get("annotations") or {})
    annotations.pop(names.LAST_APPLIED_ANNOTATION, None)
    labels = {"labels": metadata["labels"]} if "labels" in metadata else {}
    fields = {field: value for field, value in obj.items() if field not in _NOT_CONTENT}
    return fields | {"metadata": labels | {"annotations": annotations}}


def _without(stored: Objects, deleted: Iterable[Key]) -> Objects:
    """A Namespace takes all that is in it along, and a Placement its slices."""
    gone = set(deleted)

    def stays(key: Key, obj: Json) -> bool:
        kind, ref = key
        owner = Slice.read(obj).placement if kind == names.DECISION else None
        return gone.isdisjoint(
            [key, (names.NAMESPACE, Ref("", ref.namespace)), (names.PLACEMENT, Ref(ref.namespace, owner or ""))]
        )

    return {key: obj for key, obj in stored.items() if not gone or stays(key, obj)}


def _created(ref: Ref, manifest: Json, now: float) -> Json:
    # The youngest Placement stands last in the line for capacity.
    metadata = {"name": ref.name, "creationTimestamp": format_time(now), "generation": 1}
    metadata |= {"namespace": ref.namespace} if ref.namespace else {}
    empty = {"apiVersion": manifest.get("apiVersion"), "kind": manifest["kind"], "metadata": metadata}
    return _merged(empty, content_of(manifest), {}, whole_maps=False)


def _patched(old: Json, manifest: Json, in_base: Json | None) -> Json:
    """A field goes if it was applied before and is not now. Of what was applied, the hub's own record counts first."""
    last = _last_applied(old)
    earlier = last or _applied_on_the_server(old) or (content_of(in_base) if in_base else {})
    new = _merged(old, content_of(manifest), earlier, whole_maps=bool(last))
    # An apply rewrites this, so a field that an earlier manifest lost is no fault of this one.
    new["metadata"]["annotations"].pop(names.LAST_APPLIED_ANNOTATION, None)
    if new.get("spec") != old.get("spec"):
        new["metadata"]["generation"] = old["metadata"].get("generation", 1) + 1
    return new


def _merged(stored: Any, wanted: Json, earlier: Any, *, whole_maps: bool) -> Json:
    """With `whole_maps`, as in kubectl's merge patch, a map that is no longer named goes with others' keys in it."""
    merged, earlier = dict(stored) if isinstance(stored, dict) else {}, earlier if isinstance(earlier, dict) else {}
    for field in earlier.keys() - wanted.keys():
        value, applied = merged.pop(field, None), earlier[field]
        is_shared = not whole_maps and isinstance(value, dict) and isinstance(applied, dict)
        if is_shared and (rest := _merged(value, {}, applied, whole_maps=False)):
            merged[field] = rest
    for field, value in wanted.items():
        if value is None:
            merged.pop(field, None)
        elif isinstance(value, dict):
            merged[field] = _merged(merged.get(field), value, earlier.get(field), whole_maps=whole_maps)
        else:
            merged[field] = value
    return merged


def _last_applied(obj: Json) -> Json | None:
    with suppress(LookupError, TypeError, AttributeError, ValueError):  # anybody may have written the annotation
        return content_of(orjson.loads(obj["metadata"]["annotations"][names.LAST_APPLIED_ANNOTATION]))
    return None


def _applied_on_the_server(obj: Json) -> Json:
    """The fields that a server-side apply owns, as Flux's does, with no values."""
    owned: Json = {}
    for entry in obj["metadata"].get("managedFields") or ():
        is_ours = entry.get("manager", "").startswith(_OWN_MANAGERS)
        if entry.get("operation") == "Apply" and not entry.get("subresource") and not is_ours:
            owned = _merged(owned, _fields(entry.get("fieldsV1") or {}), {}, whole_maps=False)
    return content_of({"metadata": {}} | owned) if owned else {}


def _fields(tree: Json) -> Json:
    """An empty set stands for a whole value."""
    return {name[2:]: _fields(inner) or True for name, inner in tree.items() if name.startswith("f:")}
