"""Assembles the slices of any KEP-5313 scheduler into one list of clusters.

To a consumer, a cluster that is missing means "delete the workload there". So where the slices show any sign of being
incomplete, the answer is an error and never a shorter list.
"""

from collections.abc import Iterable, Iterator
from itertools import filterfalse
from typing import NamedTuple

from placement.api import names
from placement.api.names import Json, Ref
from placement.api.text import clip, counted, some
from placement.decisions.excerpts import is_excerpt
from placement.decisions.slices import Slice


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


def assemble(objects: Iterable[Json]) -> list[Selected]:
    """The clusters of these PlacementDecision objects, in index order, each once.

    Objects of several decision keys are assembled key by key; a cluster in more than one is listed where it first
    appears. An empty list is a decision to run nowhere. Raises Incomplete if any of the decisions is not whole.
    """
    decisions: dict[tuple[str, str, bool], list[_Stored]] = {}
    for obj in filterfalse(is_excerpt, objects):
        stored = _Stored(Slice.read(obj), obj)
        key = (stored.slice.ref.namespace, stored.label(names.DECISION_KEY_LABEL), stored.slice.ours)
        decisions.setdefault(key, []).append(stored)
    if not decisions:
        raise Incomplete("there is no PlacementDecision: nothing is decided yet, or the name or key is wrong")

    selected: dict[Ref, Selected] = {}
    for (namespace, name, _), found in sorted(decisions.items()):
        slices = sorted(_without_leftovers(found), key=lambda each: (each.slice.index or 0, each.slice.ref))
        if flaw := next(_flaws(slices), None):
            raise Incomplete(clip(f"decision {namespace}/{name or slices[0].slice.ref.name} is incomplete: {flaw}"))
        for each in slices:
            part = each.slice.part
            for (ref, share), entry in zip(part.shares(), each.obj.get("decisions") or (), strict=True):
                reason = entry.get("reason") or ""
                selected.setdefault(ref, Selected(*ref, part.group or 0, part.group_name, share, reason))
    return list(selected.values())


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
    indexes = {each.slice.index for each in slices} - {None}
    if holes := [index for index in range(len(indexes)) if index not in indexes]:
        yield f"no slice has the index {holes[0]}"
    for each in slices:
        if each.slice.position and each.slice.position.total != len(slices):
            yield f"found {counted(len(slices), 'slice')} where it should have {each.slice.position.total}"
