"""Cutting a decision into parts, and joining parts into a decision.

Parts are well formed when, read in order, they list each cluster once, wave by wave and sorted within the wave;
none holds more than a slice may; and none is empty unless it is the only one.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise

import orjson
from pydantic import ValidationError

from placement.api.decision import Decision, Wave
from placement.api.demand import Replica
from placement.api.names import Ref
from placement.api.quantity import to_milli
from placement.api.standard import MAX_SLICE_SIZE
from placement.decisions.slices import Part, shares_of

# Room for 25 joins before a slice overflows and all of them must be written again.
FILL = 75


def cut(decision: Decision) -> tuple[Part, ...]:
    """Even parts with room to grow. A wave that fits one slice gets one."""
    parts = []
    for group, wave in enumerate(decision.waves):
        if size := len(wave.clusters):
            count = 1 if size <= MAX_SLICE_SIZE else -(-size // FILL)
            parts += _split(decision, group, [size * at // count for at in range(1, count)])
    return tuple(parts) or (Part((), 0 if decision.grouped else None, "", _compact(decision.demand)),)


def cut_like(decision: Decision, previous: Sequence[Part]) -> tuple[Part, ...] | None:
    """Parts over the same ranges of names as before. None if the decision no longer fits those."""
    if len(previous) == 1:
        fresh = cut(decision)
        return fresh if len(fresh) == 1 else None
    starts: dict[int, list[Ref]] = {}
    for part in previous:
        starts.setdefault(part.group or 0, []).append(part.clusters[0])
    if list(starts) != [group for group, wave in enumerate(decision.waves) if wave.clusters]:
        return None
    parts = []
    for group, firsts in starts.items():
        parts += _split(decision, group, [bisect_left(decision.waves[group].clusters, ref) for ref in firsts[1:]])
    return tuple(parts) if all(0 < len(part.clusters) <= MAX_SLICE_SIZE for part in parts) else None


def join(parts: Sequence[Part]) -> Decision:
    """The decision that well-formed parts make up."""
    pieces: dict[int, list[Part]] = {}
    for part in parts:
        if part.clusters:
            pieces.setdefault(part.group or 0, []).append(part)
    waves = [Wave("", ())] * (max(pieces, default=-1) + 1)
    for group, members in pieces.items():
        waves[group] = Wave(members[0].group_name, tuple(chain.from_iterable(part.clusters for part in members)))
    replicas = {ref: share for part in parts if part.replicas for ref, share in part.shares() if share is not None}
    return Decision(tuple(waves), parts[0].group is not None, parts[0].demand, replicas)


def unite(parts: Sequence[Part]) -> Decision:
    """Every cluster of any parts at all. Where they disagree, the later one wins.

    But a replica that has grown keeps its old size, as the earlier shares were never promised at the new one.
    """
    grouped, old, new = parts[-1].group is not None, parts[0].demand, parts[-1].demand
    demand = old if old != new and _needs_more(new, old) else new
    groups: dict[Ref, int] = {}
    group_names: dict[int, str] = {}
    replicas: dict[Ref, int] = {}
    for part in parts:
        group = (part.group or 0) if grouped else 0
        group_names[group] = part.group_name
        groups |= dict.fromkeys(part.clusters, group)
        replicas |= {ref: share for ref, share in part.shares() if share is not None}
    members: list[list[Ref]] = [[] for _ in range(max(groups.values(), default=-1) + 1)]
    for ref in sorted(groups):
        members[groups[ref]].append(ref)
    waves = tuple(Wave(group_names.get(group, ""), tuple(refs)) for group, refs in enumerate(members))
    return Decision(waves, grouped, demand, replicas if demand is not None else {})


def _needs_more(demand: str | None, other: str | None) -> bool:
    try:
        needs, had = (Replica.model_validate_json(each or "{}").requests for each in (demand, other))
    except ValidationError:  # edited by hand
        return False
    return any(to_milli(amount) > to_milli(had.get(name, 0)) for name, amount in needs.items())


def well_formed(parts: Sequence[Part]) -> bool:
    entries = [(part.group or 0, ref) for part in parts for ref in part.clusters]
    return (
        all(len(part.clusters) <= MAX_SLICE_SIZE and (part.clusters or len(parts) == 1) for part in parts)
        and len({(part.group is None, part.demand) for part in parts}) == 1
        and all(before < after for before, after in pairwise(entries))
        and len({ref for _, ref in entries}) == len(entries)
    )


def _split(decision: Decision, group: int, cuts: Iterable[int]) -> list[Part]:
    wave, demand = decision.waves[group], _compact(decision.demand)
    label, name = (group, wave.name) if decision.grouped else (None, "")
    pieces = (wave.clusters[start:end] for start, end in pairwise([0, *cuts, len(wave.clusters)]))
    return [Part(piece, label, name, demand, shares_of(piece, decision.replicas)) for piece in pieces]


def _compact(demand: str | None) -> str | None:
    """Spelled as it will be read back, so that an unchanged demand compares equal."""
    return demand and orjson.dumps(orjson.loads(demand)).decode()
