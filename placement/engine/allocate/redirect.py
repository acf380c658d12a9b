"""Carries out `drain --to` and `uncordon --restore`. Each hands slots or replicas to one cluster, if it is eligible."""

from collections.abc import Iterator, Mapping

from placement.api.names import DRAIN_TAINT, Ref
from placement.engine.allocate.allocation import Allocation
from placement.engine.causes import Cause
from placement.engine.request import Detour


def redirect(allocation: Allocation, limit: int | None) -> None:
    """`limit` is the most clusters that a divided demand may have."""
    request, columns = allocation.request, allocation.columns
    if not (allocation.incumbents.causes or request.memory.detours):
        return
    for ref in sorted(drained(allocation)):
        maintenance = columns.clusters[columns.position_of[ref]].maintenance.get(DRAIN_TAINT)
        if maintenance and maintenance.to:
            to, gains = Ref.parse(maintenance.to), _gains(allocation)
            _hand_over(allocation, gains, to, _previous_share(allocation, ref) - gains.pop(to, 0), limit)
    for detour in restoring(allocation):
        has = {ref: _share(allocation, ref) for ref in (*detour.shares, *_gains(allocation), detour.cluster)}
        had = {ref: detour.shares.get(ref, _previous_share(allocation, ref)) for ref in has}
        order = sorted(has, key=lambda ref: (had[ref] > 0, ref not in detour.takers, ref))
        givers = {ref: has[ref] - had[ref] for ref in order if has[ref] > had[ref]}
        gave = _hand_over(allocation, givers, detour.cluster, had[detour.cluster] - has[detour.cluster], limit)
        allocation.passed_over.insert(0, (Cause.RESTORED, columns.mask(gave)))


def _previous_share(allocation: Allocation, ref: Ref) -> int:
    previous = allocation.request.previous
    return previous.replicas.get(ref, 0) if allocation.divides else int(ref in previous.clusters)


def _share(allocation: Allocation, ref: Ref) -> int:
    position = allocation.columns.position_of.get(ref)
    return 0 if position is None else int((allocation.shares if allocation.divides else allocation.chosen)[position])


def drained(allocation: Allocation) -> Iterator[Ref]:
    """The selected clusters that a drain evicts."""
    for ref, cause in allocation.incumbents.causes.items():
        if cause == Cause.TAINTED and (cluster := allocation.columns.get(ref)) and cluster.drain is not None:
            yield ref


def restoring(allocation: Allocation) -> list[Detour]:
    """The latest first, as it may have moved what an earlier one did."""
    detours = reversed(allocation.request.memory.detours)
    return [it for it in detours if (cluster := allocation.columns.get(it.cluster)) and cluster.restore == it.drain]


def _gains(allocation: Allocation) -> dict[Ref, int]:
    """What has been gained in this pass, the worst cluster first. None of it runs yet."""
    columns, fit = allocation.columns, allocation.fit
    if fit and allocation.divides:
        gained = allocation.shares - fit.current
    else:
        gained = (allocation.chosen & ~allocation.incumbents.selected).astype(int)
    order = allocation.ranking.best((gained > 0).nonzero()[0])[::-1]
    return {columns.refs[position]: int(gained[position]) for position in order.tolist()}


def _hand_over(allocation: Allocation, givers: Mapping[Ref, int], to: Ref, most: int, limit: int | None) -> list[int]:
    """Returns the clusters that gave."""
    columns, chosen, fit, gave = allocation.columns, allocation.chosen, allocation.fit, []
    taker = columns.position_of.get(to)
    usable = allocation.newcomers | (allocation.incumbents.staying & allocation.filtered.eligible)
    if taker is None or not usable[taker]:
        return []
    for giver in columns.positions(givers):
        if most <= 0 or not chosen[giver] or (chosen[taker] and not allocation.divides):
            continue
        amount, rest = 1, 0
        if fit and allocation.divides:
            shares = allocation.shares
            needs_the_slot = not chosen[taker] and limit is not None and allocation.size >= limit
            amount = min(
                givers[columns.refs[giver]], fit.room[taker] - shares[taker], shares[giver] if needs_the_slot else most
            )
            rest = shares[giver] - amount
        chosen[giver] = rest > 0
        has_a_slot = chosen[taker] or limit is None or allocation.size < limit or not rest
        if (
            amount > 0
            and has_a_slot
            and (chosen[taker] or len(allocation.picker.add(columns.mask([taker]), chosen, 1)))
        ):
            chosen[taker], most = True, most - amount
            gave.append(giver)
            if allocation.divides:
                allocation.shares[giver], allocation.shares[taker] = rest, allocation.shares[taker] + amount
        else:
            chosen[giver] = True
    return gave
