"""A decision cut into slices under a revision: the next one, and the previous one as the hub remembers it.

- Within a revision, one change touches one slice. So slices of one revision always show a decision that was made.
- Slices are written before the status. So an intact slice of the status's revision, or of a later one, is never
  older than the status.
- Recovery after a crash loses no cluster. It may bring back one that was about to leave, for the engine to drop again.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from placement.api.decision import Decision
from placement.api.names import Json, Ref, shorten
from placement.api.status import DecidedCluster, PlacementStatus
from placement.decisions.parts import cut, cut_like, join, unite, well_formed
from placement.decisions.slices import Owner, Part, Position, Slice, read_group, read_number, render, shares_of

# A revision label edited to more than this is not followed, or it could use up the numbers.
_MAX_EDITED_REVISION = 2**31


@dataclass(frozen=True)
class Layout:
    decision: Decision
    revision: int
    parts: tuple[Part, ...]
    """Well formed, one for each slice."""
    interrupted: bool = field(default=False, compare=False)
    """Recovered from a rewrite that was cut short."""

    def position(self, index: int) -> Position:
        return Position(self.revision, index, len(self.parts))

    def status_fields(self) -> Json:
        """The fields of PlacementStatus from which `recover` can build this layout again."""
        decisions = [
            {"clusterName": ref.name, "clusterNamespace": ref.namespace, "group": str(part.group or 0)}
            | ({} if share is None else {"replicas": str(share)})
            for part in self.parts
            for ref, share in part.shares()
        ]
        slices = [
            {"clusters": len(part.clusters)} | ({} if part.group is None else {"groupName": part.group_name})
            for part in self.parts
        ]
        fields = {"selected": len(decisions), "decisions": decisions, "revision": self.revision, "slices": slices}
        return fields if self.parts[0].demand is None else fields | {"demand": self.parts[0].demand}


def lay_out(
    decision: Decision, previous: Layout | None, existing: Iterable[Slice] = (), *, key: str | None = None
) -> Layout:
    """Keep the ranges and the revision if at most one slice changes. Given the placement `key`, a new one counts."""
    existing = list(existing)
    if previous and previous.interrupted:
        # A rewrite was cut short. Starting it over at every failed write, a large one would never end.
        begun = max((each.position.revision for each in existing if each.position), default=0)
        resumed = Layout(decision, begun, cut(decision))
        return resumed if _continues(resumed, existing, key) else replace(resumed, revision=previous.revision)
    if previous and (parts := cut_like(decision, previous.parts)):
        kept = Layout(decision, previous.revision, parts)
        if _changes_one_slice(kept, previous, existing, key):
            return kept
    return Layout(decision, _next_revision(previous.revision if previous else 0, existing), cut(decision))


def manifests(owner: Owner, layout: Layout) -> list[Json]:
    return [render(owner, part, layout.position(index)) for index, part in enumerate(layout.parts)]


def whole_layout(slices: Collection[Slice]) -> Layout | None:
    """None unless these are exactly the intact slices of one revision."""
    intact = {each.position: each.part for each in slices if each.position}
    if (complete := _newest_complete(intact)) and len(complete[1]) == len(slices):
        return Layout(join(complete[1]), complete[0], tuple(complete[1]))
    return None


def recover(slices: Iterable[Slice], status: PlacementStatus | None) -> Layout | None:
    """The previous decision, ready to be written as it is. None if there never was one."""
    slices = sorted(slices, key=lambda each: (each.position or (), each.ref))
    intact = {each.position: each.part for each in slices if each.position}
    revision = (status and status.revision) or 0

    if (complete := _newest_complete(intact)) and complete[0] >= revision:
        revision, parts = complete
        exact = True
    elif status and revision:
        recorded = _recorded_parts(status)
        parts = [intact.get(Position(revision, index, len(recorded)), part) for index, part in enumerate(recorded)]
        exact = bool(status.slices) and well_formed(parts)
    else:
        # Nothing says what was edited, so every entry counts.
        parts = _recorded_parts(status) if status and status.decisions else []
        parts += [each.part for each in slices]
        exact = False

    newer = [part for position, part in intact.items() if position.revision > revision]
    if exact and not newer:
        return Layout(join(parts), revision, tuple(parts))
    if not parts:
        return None
    decision = unite(parts + newer)
    return Layout(decision, _next_revision(revision, slices), cut(decision), interrupted=bool(revision and newer))


def _continues(layout: Layout, existing: list[Slice], key: str | None) -> bool:
    """Whether all that is written of the layout's revision is the layout's own."""
    written = [(each, each.position) for each in existing if each.position and each.revision == layout.revision]
    return all(
        position == layout.position(position.number)
        and (position.number >= position.total or each.part == layout.parts[position.number])
        and (not key or each.key == shorten(key))
        for each, position in written
    )


def _changes_one_slice(layout: Layout, previous: Layout, existing: list[Slice], key: str | None) -> bool:
    changed = {index for index, part in enumerate(layout.parts) if part != previous.parts[index]}
    # The hub may be behind `previous`, or ahead of it, after a write that failed.
    for each in existing:
        if each.position is None or each.position.revision < layout.revision:
            continue
        index = each.position.number
        if each.position != layout.position(index):
            return False
        if index < len(layout.parts) and (each.part != layout.parts[index] or (key and each.key != shorten(key))):
            changed.add(index)
    return len(changed) <= 1


def _next_revision(previous: int, existing: Iterable[Slice]) -> int:
    seen = [
        each.revision for each in existing if each.revision and (each.position or each.revision < _MAX_EDITED_REVISION)
    ]
    return max([previous, *seen]) + 1


def _newest_complete(intact: dict[Position, Part]) -> tuple[int, list[Part]] | None:
    for revision, total in sorted({(each.revision, each.total) for each in intact}, reverse=True):
        if all(Position(revision, index, total) in intact for index in range(total)):
            parts = [intact[Position(revision, index, total)] for index in range(total)]
            # An old copy of a slice, applied again, is intact but need not fit its neighbours.
            if total == 1 or well_formed(parts):
                return revision, parts
    return None


def _recorded_parts(status: PlacementStatus) -> list[Part]:
    """At least one part, and every entry in some part, even if the summaries were edited."""
    bounds = pairwise([0, *accumulate(max(summary.clusters, 0) for summary in status.slices)])
    parts = [
        _recorded_part(status.decisions[start:end], summary.group_name, status.demand)
        for summary, (start, end) in zip(status.slices, bounds, strict=True)
    ]
    rest = status.decisions[sum(len(part.clusters) for part in parts) :]
    return [*parts, _recorded_part(rest, None, status.demand)] if rest or not parts else parts


def _recorded_part(entries: Sequence[DecidedCluster], group_name: str | None, demand: str | None) -> Part:
    clusters = tuple(Ref(entry.cluster_namespace, entry.cluster_name) for entry in entries)
    replicas = {ref: read_number(entry.replicas) for ref, entry in zip(clusters, entries, strict=True)}
    group = None if group_name is None else read_group(entries[0].group if entries else None) or 0
    return Part(clusters, group, group_name or "", demand, shares_of(clusters, replicas))
