"""Assembles the slices of any KEP-5313 scheduler into one list of clusters.

To a consumer, a cluster that is missing means "delete the workload there". So where the slices show any sign of being
incomplete, the answer is an error and never a shorter list.
"""

from collections.abc import Iterable, Iterator
from itertools import filterfalse
from typing import NamedTuple

from placement.api import names
from placement.api.names import Json, Ref, shorten
from placement.api.text import clip, counted, some
from placement.decisions.excerpts import is_excerpt
from placement.decisions.slices import Slice, read_number


class Incomplete(Exception):
    """The slices do not make up a whole decision just now. Keep what you have, and read them again."""


class Selected(NamedTuple):
    """A cluster of a decision."""

    namespace: str
    """Of its ClusterProfile."""
    name: str
    group: int
    """The index of its rollout wave; 0 without waves."""
    group_name: str
    replicas: int | None
    """Its share, where the decision has a demand."""
    reason: str


class _Stored(NamedTuple):
    slice: Slice
    obj: Json

    def label(self, key: str) -> str:
        return (self.obj["metadata"].get("labels") or {}).get(key) or ""

    @property
    def place(self) -> int | None:
        """Its index. The name gives it only where there are no labels to find the slice by."""
        if self.slice.index is None and not (self.slice.key or self.label(names.DECISION_KEY_LABEL)):
            return _split_name(self.slice)[1]
        return self.slice.index


def decision_key(obj: Json) -> str:
    """A slice's label, or else the BASE of its name BASE-INDEX, which KEP-5313 allows in place of a key."""
    labels = obj["metadata"].get("labels") or {}
    return labels.get(names.DECISION_KEY_LABEL) or shorten(_split_name(Slice.read(obj))[0] or "")


def assemble(objects: Iterable[Json]) -> list[Selected]:
    """The clusters of these PlacementDecision objects, in index order, each once.

    Objects of several decisions are assembled one by one; a cluster in more than one is listed where it first
    appears. An empty list is a decision to run nowhere. Raises Incomplete if any of the decisions is not whole.
    """
    decisions = _by_decision([_Stored(Slice.read(obj), obj) for obj in filterfalse(is_excerpt, objects)])
    if not decisions:
        raise Incomplete("there is no PlacementDecision: nothing is decided yet, or the name or key is wrong")

    selected: dict[Ref, Selected] = {}
    for (namespace, name, _), found in sorted(decisions.items()):
        slices = sorted(_without_leftovers(found), key=lambda each: (each.place or 0, each.slice.ref))
        if flaw := next(_flaws(slices), None):
            raise Incomplete(clip(f"decision {namespace}/{name or slices[0].slice.ref.name} is incomplete: {flaw}"))
        for each in slices:
            part = each.slice.part
            for (ref, share), entry in zip(part.shares(), each.obj.get("decisions") or (), strict=True):
                reason = entry.get("reason") or ""
                selected.setdefault(ref, Selected(*ref, part.group or 0, part.group_name, share, reason))
    return list(selected.values())


def _split_name(read: Slice) -> tuple[str, int] | tuple[None, None]:
    base, _, suffix = read.ref.name.rpartition("-")
    index = read_number(suffix)
    return (base, index) if base and index is not None and read.index in (None, index) else (None, None)


def _by_decision(slices: list[_Stored]) -> dict[tuple[str, str, bool], list[_Stored]]:
    """Another scheduler's slice without a key is a whole decision, unless a name or an index shows otherwise."""
    keyless = [each.slice for each in slices if not (each.slice.ours or each.label(names.DECISION_KEY_LABEL))]
    # Nothing says which slices a later index continues, so all of its namespace must be whole together.
    entangled = {each.ref.namespace for each in keyless if each.index and not _split_name(each)[0]}
    decisions: dict[tuple[str, str, bool], list[_Stored]] = {}
    for each in slices:
        read, key = each.slice, each.label(names.DECISION_KEY_LABEL)
        if not (key or read.ours or read.ref.namespace in entangled):
            key = _split_name(read)[0] or read.ref.name
        decisions.setdefault((read.ref.namespace, key, read.ours), []).append(each)
    return decisions


def _without_leftovers(slices: list[_Stored]) -> list[_Stored]:
    """Less the surplus slices that we have deleted, and that somebody's finalizer may hold for ever."""
    newest = max((each.slice.position for each in slices if each.slice.position), default=None)
    if newest is None:
        return slices
    kept = [each for each in slices if not each.slice.terminating or (each.slice.index or 0) < newest.total]
    return kept or slices


def _flaws(slices: list[_Stored]) -> Iterator[str]:
    ours = slices[0].slice.ours
    if ours and (edited := [each.slice.ref.name for each in slices if each.slice.position is None]):
        yield f"the checksum of {some(edited)} fails; the scheduler restores edited slices"
    if len(revisions := {each.label(names.DECISION_REVISION_LABEL) or "none" for each in slices}) > 1:
        yield f"its slices are being rewritten, and have the revisions {some(sorted(revisions))}"
    if ours and len(keys := {each.slice.key or "" for each in slices}) > 1:
        yield f"its slices are being rewritten, and have the placement keys {some(sorted(keys))}"
    indexes = {each.place for each in slices} - {None}
    if holes := [index for index in range(len(indexes)) if index not in indexes]:
        yield f"no slice has the index {holes[0]}"
    for each in slices:
        if each.slice.position and each.slice.position.total != len(slices):
            yield f"found {counted(len(slices), 'slice')} where it should have {each.slice.position.total}"
