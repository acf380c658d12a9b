"""One PlacementDecision object: how it is stored, and how it is read back.

The stored form is a released format. Reading what `render` wrote gives the same values and an intact slice.
An edit of the clusters, or of a label or annotation that gives them their meaning, gives a slice that is not intact.
"""

import hashlib
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import orjson

from placement.api import names
from placement.api.names import Json, Ref, shared_ref, shorten

REASON = "Selected"

_SUMMED_LABELS = (
    names.PLACEMENT_KEY_LABEL,
    names.DECISION_INDEX_LABEL,
    names.DECISION_REVISION_LABEL,
    names.GROUP_INDEX_LABEL,
    names.GROUP_LABEL,
)
_SUMMED_ANNOTATIONS = (names.SLICE_COUNT_ANNOTATION, names.DEMAND_ANNOTATION)
_OUR_LABELS = {*_SUMMED_LABELS, names.DECISION_KEY_LABEL}
_OUR_ANNOTATIONS = {*_SUMMED_ANNOTATIONS, names.OWNER_ANNOTATION, names.CHECKSUM_ANNOTATION, names.MAX_HOLD_ANNOTATION}


MaxHold = tuple[tuple[str, int], ...]
"""The grants' `maxHoldSeconds`, by inventory and sorted. Slices carry it, as they can outlive a status and a grant."""


class Owner(NamedTuple):
    """The Placement that slices belong to."""

    ref: Ref
    uid: str
    """Empty offline, where slices get no ownerReference."""
    key: str
    """spec.placementKey, or the name."""
    max_hold: MaxHold = ()


class Part(NamedTuple):
    """The share of a decision that one slice holds."""

    clusters: tuple[Ref, ...]
    group: int | None = None
    """The index of its wave. None where the Placement has no waves."""
    group_name: str = ""
    demand: str | None = None
    replicas: tuple[int | None, ...] = ()
    """In step with `clusters`, or empty where none has any."""

    def shares(self) -> Iterable[tuple[Ref, int | None]]:
        return zip(self.clusters, self.replicas or (None,) * len(self.clusters), strict=True)


class Position(NamedTuple):
    """Where a slice stands: slice `number` of the `total` that make up `revision`."""

    revision: int
    number: int
    total: int


@dataclass(frozen=True, slots=True)
class Slice:
    """What must be remembered of a stored object."""

    ref: Ref
    uid: str
    resource_version: str
    ours: bool
    placement: str | None
    """The name of its Placement, for ours."""
    owner_uid: str | None
    key: str | None
    """The value of its placement-key label."""
    part: Part
    revision: int | None
    index: int | None
    position: Position | None
    """Only for an intact slice: one that says what we wrote."""
    tidy: bool
    """Whether what the checksum does not cover is as we write it, too."""
    terminating: bool
    additions: bytes
    """Metadata that others added, as JSON. Mostly empty."""
    written_at: str | None = None
    """When the API server last took a change to it."""
    max_hold: MaxHold = ()

    @property
    def clusters(self) -> tuple[Ref, ...]:
        return self.part.clusters

    @classmethod
    def read(cls, obj: Json) -> "Slice":
        ref, metadata = Ref.of(obj), obj["metadata"]
        labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
        entries = obj.get("decisions") or ()
        targets = [entry["clusterProfileRef"] for entry in entries]
        clusters = tuple([shared_ref(each.get("namespace") or ref.namespace, each["name"]) for each in targets])
        owners = [each for each in metadata.get("ownerReferences") or () if _is_placement(each)]

        signed = obj.get("schedulerName") == names.SCHEDULER_NAME
        checksum = annotations.get(names.CHECKSUM_ANNOTATION)
        ours = signed or (checksum is not None and (names.OWNER_ANNOTATION in annotations or bool(owners)))
        placement = _placement_of(ref.name, labels, annotations, owners) if ours else None

        revision = read_number(labels.get(names.DECISION_REVISION_LABEL))
        index = read_number(labels.get(names.DECISION_INDEX_LABEL))
        total = read_number(annotations.get(names.SLICE_COUNT_ANNOTATION))
        position = None
        if placement and revision is not None and index is not None and total:
            in_place = ref.name == slice_name(placement, index)
            if in_place and checksum == _checksum(labels, annotations, clusters):
                position = Position(revision, index, total)
        part = _read_part(clusters, labels, annotations)
        tidy = (
            signed
            and set(filter(_is_provision_label, labels)) == _provision_labels(part).keys()
            and annotations.get(names.OWNER_ANNOTATION) == placement
            and labels.get(names.DECISION_KEY_LABEL) == shorten(placement or "")
            and [each.get("name") for each in owners] in ([], [placement])
            and all(entry.get("reason") == REASON for entry in entries)
            and all(each.get("namespace") for each in targets)
        )
        return cls(
            ref=ref,
            uid=metadata.get("uid") or "",
            resource_version=metadata.get("resourceVersion") or "",
            ours=ours,
            placement=placement,
            owner_uid=owners[0].get("uid") if owners else None,
            key=labels.get(names.PLACEMENT_KEY_LABEL),
            part=part,
            revision=revision,
            index=index,
            position=position,
            tidy=tidy,
            terminating=bool(metadata.get("deletionTimestamp")),
            written_at=max((each.get("time", "") for each in metadata.get("managedFields") or ()), default=None),
            additions=_additions(metadata, labels, annotations),
            max_hold=_read_max_hold(annotations.get(names.MAX_HOLD_ANNOTATION)),
        )

    def matches(self, owner: Owner, part: Part, position: Position) -> bool:
        """Whether `render` would write what is already there."""
        return (
            self.tidy
            and self.position == position
            and self.part == part
            and self.key == shorten(owner.key)
            and self.max_hold == owner.max_hold
            and owner.uid in ("", self.owner_uid)
        )


def slice_name(placement: str, index: int) -> str:
    suffix = f"-{index}"
    return shorten(placement, names.MAX_NAME_LENGTH - len(suffix)) + suffix


def render(owner: Owner, part: Part, position: Position, over: Slice | None = None) -> Json:
    """The object to store. It keeps what others added to the slice that it is written `over`."""
    labels = {
        names.PLACEMENT_KEY_LABEL: shorten(owner.key),
        names.DECISION_KEY_LABEL: shorten(owner.ref.name),
        names.DECISION_INDEX_LABEL: str(position.number),
        names.DECISION_REVISION_LABEL: str(position.revision),
    }
    if part.group is not None:
        labels |= {names.GROUP_LABEL: part.group_name, names.GROUP_INDEX_LABEL: str(part.group)}
    labels |= _provision_labels(part)
    annotations = {names.OWNER_ANNOTATION: owner.ref.name, names.SLICE_COUNT_ANNOTATION: str(position.total)}
    if part.demand is not None or part.replicas:
        replicas = {str(ref): share for ref, share in part.shares() if share is not None}
        demand = {"perReplica": orjson.loads(part.demand or "null"), "replicas": replicas}
        annotations[names.DEMAND_ANNOTATION] = orjson.dumps(demand).decode()
    if owner.max_hold:
        annotations[names.MAX_HOLD_ANNOTATION] = orjson.dumps(dict(owner.max_hold)).decode()
    annotations[names.CHECKSUM_ANNOTATION] = _checksum(labels, annotations, part.clusters)

    metadata: Json = {"name": slice_name(owner.ref.name, position.number), "namespace": owner.ref.namespace}
    metadata |= orjson.loads(over.additions) if over and over.additions else {}
    metadata["labels"] = metadata.get("labels", {}) | labels
    metadata["annotations"] = metadata.get("annotations", {}) | annotations
    if owner.uid:
        others = metadata.get("ownerReferences", [])
        reference = {
            "apiVersion": names.API_VERSION,
            "kind": names.PLACEMENT.kind,
            "name": owner.ref.name,
            "uid": owner.uid,
            "controller": not any(each.get("controller") for each in others),  # the API server allows only one
        }
        metadata["ownerReferences"] = [reference, *others]
    return {
        "apiVersion": names.DECISION_API_VERSION,
        "kind": names.DECISION.kind,
        "metadata": metadata,
        "schedulerName": names.SCHEDULER_NAME,
        "decisions": [
            {"clusterProfileRef": {"namespace": namespace, "name": name}, "reason": REASON}
            for namespace, name in part.clusters
        ],
    }


def read_number(text: str | None, digits: int = 18) -> int | None:
    """None for anything but a plain number. The default length fits the API's 64-bit integers."""
    return int(text) if text and len(text) <= digits and text.isascii() and text.isdigit() else None


def read_group(text: str | None) -> int | None:
    """A wave's index. Each lower index costs memory in a Decision, so an absurd one is not believed."""
    return read_number(text, digits=5)


def shares_of(clusters: Iterable[Ref], replicas: Mapping[Ref, int | None]) -> tuple[int | None, ...]:
    """The value of Part.replicas for these clusters."""
    shares = tuple(map(replicas.get, clusters)) if replicas else ()
    return shares if shares.count(None) < len(shares) else ()


def _provision_labels(part: Part) -> dict[str, str]:
    provisions = part.demand and orjson.loads(part.demand).get("provision")
    return dict.fromkeys(map(names.provision_label, part.clusters), "") if provisions else {}


def _is_provision_label(key: str) -> bool:
    return key.startswith(names.PROVISION_LABEL_PREFIX)


def _checksum(labels: Json, annotations: Json, clusters: tuple[Ref, ...]) -> str:
    content = [*map(labels.get, _SUMMED_LABELS), *map(annotations.get, _SUMMED_ANNOTATIONS), *map(tuple, clusters)]
    return hashlib.sha256(orjson.dumps(content)).hexdigest()[:16]


def _is_placement(reference: Json) -> bool:
    return names.kind_of(reference) == names.PLACEMENT


def _placement_of(name: str, labels: Json, annotations: Json, owners: list[Json]) -> str | None:
    """Any clue may have been edited, but never the object's name: believe first a clue that agrees with that."""
    stem, _, suffix = name.rpartition("-")
    index = read_number(suffix)
    clues: list[str | None] = [
        annotations.get(names.OWNER_ANNOTATION),
        *(each.get("name") for each in owners),
        labels.get(names.DECISION_KEY_LABEL),
        labels.get(names.PLACEMENT_KEY_LABEL),
    ]
    if index is not None:
        clues = [clue for clue in clues if clue and slice_name(clue, index) == name] or [*clues[:-1], stem]
    return next(filter(None, clues), None)


def _read_part(clusters: tuple[Ref, ...], labels: Json, annotations: Json) -> Part:
    part = Part(clusters)
    if (group := read_group(labels.get(names.GROUP_INDEX_LABEL))) is not None:
        part = Part(clusters, group, labels.get(names.GROUP_LABEL) or "")
    if names.DEMAND_ANNOTATION not in annotations:
        return part
    try:
        stored = orjson.loads(annotations[names.DEMAND_ANNOTATION])
        demand = sys.intern(orjson.dumps(stored["perReplica"]).decode()) if type(stored["perReplica"]) is dict else None
        replicas = {Ref.parse(ref): n for ref, n in stored["replicas"].items() if type(n) is int and n >= 0}
    except (ValueError, TypeError, KeyError, AttributeError):
        return part  # edited by hand, as the checksum shows
    return part._replace(demand=demand, replicas=shares_of(clusters, replicas))


@lru_cache(maxsize=256)
def _read_max_hold(text: str | None) -> MaxHold:
    try:
        limits = orjson.loads(text or "{}").items()
    except (ValueError, AttributeError):
        return ()
    return tuple(sorted((name, it) for name, it in limits if type(it) is int and 0 <= it < 2**31))


def _additions(metadata: Json, labels: Json, annotations: Json) -> bytes:
    added = {
        "labels": {
            key: value for key, value in labels.items() if key not in _OUR_LABELS and not _is_provision_label(key)
        },
        "annotations": {key: value for key, value in annotations.items() if key not in _OUR_ANNOTATIONS},
        "finalizers": metadata.get("finalizers"),
        "ownerReferences": [each for each in metadata.get("ownerReferences") or () if not _is_placement(each)],
    }
    present = {field: value for field, value in added.items() if value}
    return orjson.dumps(present) if present else b""
