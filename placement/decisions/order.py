"""The writes that turn the stored slices into a layout.

After every single write, every cluster that stays selected is in some slice. So creates come first and deletes last,
and a slice gives up a cluster only once another holds it. Where slices wait for each other, as when clusters swap
waves, a spill slice past the end of the decision holds the clusters of one of them in the meantime.

A gain is also never written after a loss, so that a failed write cannot leave a workload short. Where the order cannot
see to that, the gain goes into a spill slice too.
"""

from collections.abc import Iterable
from itertools import count
from typing import Literal, NamedTuple

from placement.api.names import Json, Ref
from placement.decisions.layout import Layout
from placement.decisions.slices import Owner, Part, Slice, render, shares_of, slice_name


class Write(NamedTuple):
    verb: Literal["create", "update", "delete"]
    name: str
    body: Json | None
    """The whole object, without a resourceVersion."""
    uid: str
    resource_version: str
    """With `uid`, the stored slice that this write expects. Both are empty for one that the same list creates."""


def write_order(owner: Owner, layout: Layout, existing: Iterable[Slice]) -> list[Write]:
    unclaimed = {each.ref.name: each for each in existing}
    missing: dict[int, Part] = {}
    stale: dict[int, Slice] = {}
    for index, part in enumerate(layout.parts):
        stored = unclaimed.pop(slice_name(owner.ref.name, index), None)
        if stored is None:
            missing[index] = part
        elif not stored.matches(owner, part, layout.position(index)):
            stale[index] = stored
    # A terminating slice waits for somebody's finalizer; deleting it again would change nothing.
    surplus = [each for each in unclaimed.values() if not each.terminating]

    updates, spilled = _order_updates(layout, stale, surplus) if len(stale) > 1 else (list(stale), [])
    free = (index for index in count(len(layout.parts)) if slice_name(owner.ref.name, index) not in unclaimed)
    spills = dict(zip(free, spilled, strict=False))

    writes = [
        Write("create", slice_name(owner.ref.name, index), render(owner, part, layout.position(index)), "", "")
        for index, part in (missing | spills).items()
    ]
    for index in updates:
        stored = stale[index]
        body = render(owner, layout.parts[index], layout.position(index), over=stored)
        writes.append(Write("update", stored.ref.name, body, stored.uid, stored.resource_version))
    deletes = [Write("delete", each.ref.name, None, each.uid, each.resource_version) for each in surplus]
    deletes += [Write("delete", slice_name(owner.ref.name, index), None, "", "") for index in spills]
    return writes + sorted(deletes, key=lambda write: (len(write.name), write.name), reverse=True)


def _order_updates(layout: Layout, stale: dict[int, Slice], surplus: list[Slice]) -> tuple[list[int], list[Part]]:
    """The indexes in a safe order, and what must be spilled first to make it safe."""
    sheltered = {ref for each in surplus for ref in each.clusters}
    bound_for: dict[Ref, int] = {}
    losses: dict[int, set[Ref]] = {}
    rank: dict[int, tuple[bool, bool, bool, int]] = {}
    gives: dict[int, set[Ref]] = {}
    before = {ref: share for each in (*surplus, *stale.values()) for ref, share in each.part.shares()}
    after = {ref: share for part in layout.parts for ref, share in part.shares()}
    for index, stored in stale.items():
        old, new = set(stored.clusters), set(layout.parts[index].clusters)
        bound_for |= dict.fromkeys(new - old - sheltered, index)
        losses[index] = old - new
        takes = any(ref not in after or _is_less(after[ref], share) for ref, share in stored.part.shares())
        gives[index] = {ref for ref in new if ref not in before or _is_less(before[ref], after[ref])}
        rank[index] = (takes, bool(losses[index]), not gives[index], index)
    waits = {index: {bound_for[ref] for ref in lost if ref in bound_for} for index, lost in losses.items()}

    order, spills, has_taken = [], [], False
    while waits:
        ready = [index for index, gainers in waits.items() if not gainers]
        index = min(ready, key=rank.__getitem__) if ready else _on_a_cycle(waits)
        if gainers := waits.pop(index):
            at_risk = tuple(sorted(ref for ref in losses[index] if bound_for.get(ref) in gainers))
            replicas = shares_of(at_risk, layout.decision.replicas)
            spills.append(
                stale[index].part._replace(clusters=at_risk, demand=layout.parts[0].demand, replicas=replicas)
            )
        if has_taken and (late := tuple(sorted(gives[index]))):
            spills.append(
                layout.parts[index]._replace(clusters=late, replicas=shares_of(late, layout.decision.replicas))
            )
        has_taken |= rank[index][0]
        order.append(index)
        for others in waits.values():
            others.discard(index)
    return order, spills


def _is_less(share: int | None, other: int | None) -> bool:
    return share is not None and other is not None and share < other


def _on_a_cycle(waits: dict[int, set[int]]) -> int:
    """Every slice waits for another, so following the waits must come round."""
    index, seen = min(waits), set()
    while index not in seen:
        seen.add(index)
        index = min(waits[index])
    return index
