"""Cuts a decision into rollout waves, moving as few clusters between them as it can.

A cluster keeps its wave while it keeps its group. A newcomer goes into the last wave of its group that has
room, so it is never a canary by accident. A wave that empties keeps its index.
"""

from collections.abc import Collection

from placement.api.base import resolve
from placement.api.decision import Decision, Wave
from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.engine.fleet.columns import Columns
from placement.engine.fleet.match import match_term
from placement.engine.request import Request

_REST = ""


def cut_waves(request: Request, clusters: Collection[Ref], columns: Columns, pinned: Collection[Ref] = ()) -> Decision:
    spec, before = request.spec, request.memory.spec
    if not spec.groups and spec.group_size is None:
        return Decision((Wave(_REST, tuple(sorted(clusters))),) if clusters else ())
    size = len(clusters) if spec.group_size is None else resolve(spec.group_size, len(clusters))
    recut = spec.group_size is None or not request.previous.grouped or (before and _shape(before) != _shape(spec))
    old_waves = {} if recut else dict(enumerate(request.previous.waves))
    waves: list[Wave] = []
    for name, members in _groups(request, clusters, columns, pinned).items():
        own = {index: wave.clusters for index, wave in old_waves.items() if wave.name == name and wave.clusters}
        start = min(len(waves), *own) if own else 0
        places = [own.get(index, ()) for index in range(start, max(own, default=0) + 1)]
        waves += [Wave(name if wave else _REST, tuple(sorted(wave))) for wave in _seat(members, places, size)]
    while waves and not waves[-1].clusters:
        waves.pop()
    return Decision(tuple(waves), grouped=True)


def _shape(spec: PlacementSpec) -> object:
    return [group.name for group in spec.groups], spec.group_size


def _groups(
    request: Request, clusters: Collection[Ref], columns: Columns, pinned: Collection[Ref]
) -> dict[str, set[Ref]]:
    """A cluster that is pinned, is gone, or cannot be judged, keeps its group."""
    was_in = {ref: wave.name for wave in request.previous.waves for ref in wave.clusters}
    left, groups = set(clusters), {}
    present = columns.mask_of(clusters)
    for group in request.spec.groups:
        match = match_term(group.match, columns)
        not_ruled_out = {*columns.refs_in(match.possibly & present), *(left - columns.position_of.keys()), *pinned}
        members = set(columns.refs_in(match.surely & present))
        members.update(ref for ref in not_ruled_out if was_in.get(ref) == group.name)
        groups[group.name] = members & left
        left -= members
    return groups | {_REST: left}


def _seat(members: set[Ref], old_waves: list[tuple[Ref, ...]], size: int) -> list[list[Ref]]:
    waves = [[ref for ref in wave if ref in members][:size] for wave in old_waves]
    unseated = sorted(members.difference(*waves), reverse=True)
    for wave in reversed(waves):
        while unseated and len(wave) < size:
            wave.append(unseated.pop())
    unseated.reverse()
    return waves + [unseated[start : start + size] for start in range(0, len(unseated), max(1, size))]
