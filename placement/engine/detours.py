"""Remembers the decision from before each drain, until the drain ends or `uncordon --restore` has undone it."""

from collections.abc import Mapping

from placement.api.names import Ref
from placement.engine.allocate.allocation import Allocation
from placement.engine.allocate.redirect import drained
from placement.engine.causes import Cause
from placement.engine.gates.run import Gated
from placement.engine.request import Detour

_REMEMBERED = 32


def detours_after(allocation: Allocation, gated: Gated) -> tuple[Detour, ...]:
    request, columns = allocation.request, allocation.columns
    spec = request.spec
    # Where every eligible cluster is selected, none is there in place of another.
    takes_all = spec.count is None and not (spec.demand or spec.tiers or spec.spread or spec.counts_terms)
    if takes_all or not (gated.causes or request.memory.detours):
        return ()
    after = gated.shares if allocation.divides else dict.fromkeys(gated.shares, 1)
    before = request.previous.replicas if allocation.divides else dict.fromkeys(request.previous.clusters, 1)
    takers = {ref for ref, share in after.items() if share > before.get(ref, 0)}
    detours = {(it.cluster, it.drain): it for it in request.memory.detours}
    for ref in sorted(drained(allocation)) if takers else ():
        key = ref, columns.clusters[columns.position_of[ref]].drain or ""
        known = detours.get(key) or Detour(*key, frozenset(), {})
        detours[key] = known._replace(takers=known.takers | takers)

    kept: list[Detour] = []
    inherited: Mapping[Ref, int] | None = None
    giving = any(it.cause == Cause.RESTORED for it in gated.held.values())
    for detour in detours.values():
        then = {**before, **(detour.shares if inherited is None else inherited)}
        shares = {ref: then.get(ref, 0) for ref in sorted({*then, *after}) if then.get(ref, 0) != after.get(ref, 0)}
        cluster = columns.get(detour.cluster)
        is_restoring = cluster is not None and cluster.restore == detour.drain
        if is_restoring and not giving and (detour.cluster in after or not then.get(detour.cluster)):
            inherited = detour.shares if inherited is None else inherited  # later drains began from what is undone now
        elif is_restoring or cluster is None or cluster.drain == detour.drain:
            kept.append(detour._replace(takers=detour.takers.intersection(after), shares=shares))
    return tuple(kept[-_REMEMBERED:])
