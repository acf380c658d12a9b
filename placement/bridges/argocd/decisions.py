"""The hub's slices and Placements, by every name under which they can be asked for.

No earlier decision is kept to fall back on: another replica may have served a later one meanwhile.
"""

import time
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from typing import NamedTuple, TypeVar

import orjson

from placement.api import names
from placement.api.names import Json, Ref
from placement.api.status import READY, condition_of
from placement.api.text import clip, some
from placement.bridges.argocd.errors import Refusal, Unsettled
from placement.bridges.argocd.query import By, Query, Subject
from placement.decisions import Incomplete, Selected, assemble
from placement.decisions.reader import decision_key
from placement.decisions.slices import Slice, read_group
from placement.kube.index import Index
from placement.kube.resource import without_managed_fields

SETTLE_SECONDS = 1.0
"""Another scheduler's slices need not show that a rewrite is under way, so they must be still for this long."""

T = TypeVar("T")


class _Slice(NamedTuple):
    placement: str | None
    clusters: tuple[Ref, ...]
    version: str
    owner_uid: str
    stored: bytes


class _Placement(NamedTuple):
    name: str
    uid: str
    problem: str
    """Why it is not Ready."""
    groups: frozenset[str]
    """Those of the spec that its decision follows."""
    filled_groups: frozenset[str]
    has_status: bool
    adopted: tuple[str, ...]
    may_be_empty: bool


class Lineage(NamedTuple):
    """Who made a decision."""

    sources: list[tuple[str, str]]
    """Names and UIDs. They change when a Placement or its slices are replaced, join a key or leave it."""
    placements: set[Ref]
    let_go: set[Ref]
    """Clusters that the decision started from, and has since removed."""
    unfinished: Ref | None
    """A Placement whose status does not yet say what it started from."""


class Decisions:
    """The setters take None for a deletion, and return the subjects that may now read differently."""

    def __init__(self) -> None:
        self._slices: Index[Ref, Subject, _Slice] = Index()
        self._placements: Index[Ref, Subject, _Placement] = Index()
        self._assembled: dict[Subject, list[Selected]] = {}
        self._settles_at: dict[Subject, float] = {}

    def set_slice(self, ref: Ref, obj: Json | None) -> set[Subject]:
        old = self._slices.items.get(ref)
        new = _read_slice(obj) if obj else None
        subjects = self._slices.put(ref, new, _slice_subjects(new, obj)) if obj and new else self._slices.drop(ref)
        foreign = any(each and each.placement is None for each in (old, new))
        only_gained = old and new and set(old.clusters) <= set(new.clusters)
        for subject in subjects:
            self._assembled.pop(subject, None)
            if subject not in self._slices.groups:
                self._settles_at.pop(subject, None)
            elif foreign and not only_gained:
                self._settles_at[subject] = time.time() + SETTLE_SECONDS
        return subjects

    def set_placement(self, ref: Ref, obj: Json | None) -> set[Subject]:
        if obj is None:
            return self._placements.drop(ref)
        keys = dict.fromkeys(By, ref.name) | {By.PLACEMENT_KEY: (obj.get("spec") or {}).get("placementKey") or ref.name}
        subjects = (Subject.of(ref.namespace, by, key) for by, key in keys.items())
        return self._placements.put(ref, _read_placement(obj), subjects)

    def subjects(self) -> set[Subject]:
        return self._slices.groups.keys() | self._placements.groups.keys()

    def named_clusters(self) -> set[Ref]:
        return {ref for each in self._slices.items.values() for ref in each.clusters}

    def placements(self, subject: Subject) -> set[Ref]:
        return set(self._placements.groups.get(subject, ()))

    def subjects_of(self, placement: Ref) -> Iterable[Subject]:
        return self._placements.groups_of.get(placement) or [Subject(placement.namespace, By.PLACEMENT, placement.name)]

    def lineage(self, subject: Subject) -> Lineage:
        """Of a decision that is whole."""
        slices, placements = self._slices.of(subject), _in_order(self._placements, subject)
        sources = {(each.placement, each.owner_uid) for each in slices if each.placement}
        adopted = {Ref.parse(cluster) for each in placements for cluster in each.adopted}
        return Lineage(
            sources=[*sorted(sources), *((each.name, each.uid) for each in placements)],
            placements=self.placements(subject) | {Ref(subject.namespace, source[0]) for source in sources},
            let_go=adopted.difference(*(each.clusters for each in slices)) if adopted else set(),
            unfinished=next((Ref(subject.namespace, each.name) for each in placements if not each.has_status), None),
        )

    def agrees_with(self, subject: Subject, listed: Iterable[Json]) -> bool:
        """`listed` is a fresh list that holds all the subject's slices, and maybe others."""
        versions = {Ref.of(obj): obj["metadata"]["resourceVersion"] for obj in listed}
        known = {ref: each.version for ref in versions if (each := self._slices.items.get(ref))}
        return known == versions and versions.keys() >= set(self._slices.groups.get(subject, ()))

    def whole(self, subject: Subject) -> list[Selected]:
        slices, placements = _in_order(self._slices, subject), _in_order(self._placements, subject)
        if subject.by == By.PLACEMENT and not placements:
            raise Refusal(HTTPStatus.NOT_FOUND, f"there is no {subject}; to remove Applications, give it count: 0")
        if not slices and not placements:
            raise Refusal(HTTPStatus.NOT_FOUND, f"no PlacementDecision has the {subject}: check both, or wait for one")
        # Under a shared key, the slices of the others would look whole.
        # An empty decision counts once it is meant, or has had clusters: a recreated Placement must prune nothing.
        may_be_empty = {each.name for each in placements if each.may_be_empty}
        decided = {each.placement for each in slices if each.clusters or each.placement in may_be_empty}
        if waiting := next((each for each in placements if each.name not in decided), None):
            raise Unsettled(f"Placement {subject.namespace}/{waiting.name} is not decided yet: {waiting.problem}")
        if subject not in self._assembled:
            try:
                self._assembled[subject] = assemble(orjson.loads(each.stored) for each in slices)
            except Incomplete as error:
                raise Unsettled(str(error)) from None
        if time.time() < (until := self._settles_at.get(subject, 0)):
            raise Unsettled(f"the slices of {subject} are still changing", until)
        return self._assembled[subject]

    def select(self, query: Query) -> list[Selected]:
        clusters, group = self.whole(query.subject), query.group
        if group is None or not clusters:
            return clusters
        if members := [each for each in clusters if group in (each.group_name, str(each.group))]:
            return members
        placements = self._placements.of(query.subject)
        if any(group in each.filled_groups for each in placements):
            raise Unsettled(f"group {group} of {query.subject} is changing")
        index, last = read_group(group), max(each.group for each in clusters)
        declared = {name for each in placements for name in each.groups}
        if group in declared or (index is not None and str(index) == group and index < last):
            return []
        known = [f"0 to {last}", *sorted(declared | {each.group_name for each in clusters if each.group_name})]
        raise Refusal(HTTPStatus.NOT_FOUND, f"{query.subject} has no group {clip(group, 100)}, only {some(known, 9)}")


def _in_order(index: Index[Ref, Subject, T], subject: Subject) -> list[T]:
    """By name, so that every replica answers alike."""
    return [index.items[ref] for ref in sorted(index.groups.get(subject, ()))]


def _read_slice(obj: Json) -> _Slice:
    read = Slice.read(obj)
    # The copy frees the spare room of orjson's buffer.
    return _Slice(
        read.placement,
        read.clusters,
        read.resource_version,
        read.owner_uid or "",
        bytes(memoryview(orjson.dumps(without_managed_fields(obj)))),
    )


def _slice_subjects(read: _Slice, obj: Json) -> Iterator[Subject]:
    labels = obj["metadata"].get("labels") or {}
    keys = {
        By.PLACEMENT: read.placement,
        By.PLACEMENT_KEY: labels.get(names.PLACEMENT_KEY_LABEL),
        By.DECISION_KEY: decision_key(obj),
    }
    return (Subject(Ref.of(obj).namespace, by, key) for by, key in keys.items() if key)


def _read_placement(obj: Json) -> _Placement:
    status = obj.get("status") or {}
    ready, slices = condition_of(status, READY), status.get("slices") or ()
    return _Placement(
        name=obj["metadata"]["name"],
        uid=obj["metadata"]["uid"],
        problem=ready["message"] if ready.get("status") == "False" else "check that the scheduler runs",
        groups=_group_names(status.get("decidedSpec") or "{}"),
        filled_groups=frozenset(each["groupName"] for each in slices if each.get("groupName") and each["clusters"]),
        has_status=bool(slices),
        adopted=tuple(status.get("adopted") or ()),
        may_be_empty=bool(slices) and not status.get("neverPlaced"),
    )


def _group_names(spec: str) -> frozenset[str]:
    try:
        return frozenset(group["name"] for group in orjson.loads(spec)["groups"])
    except (ValueError, TypeError, KeyError):
        return frozenset()
