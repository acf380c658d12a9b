"""A held loss stays promised, so its replacement needs quota of its own. Without that, the gain waits too."""

from collections.abc import Mapping

import numpy as np

from placement.api.names import Ref
from placement.engine.allocate.allocation import Allocation
from placement.engine.capacity.quota import as_column, trimmed


def lacks_quota_for_both(allocation: Allocation) -> bool:
    """Whether the old copies and the new ones together would pass a quota."""
    if not (allocation.fit and allocation.fit.quotas):
        return False
    previous = allocation.request.previous.replicas
    both = np.maximum(allocation.shares, as_column(previous, allocation.filtered.fleet))
    return any(it.beside(previous, allocation.columns).excess(both) > 0 for it in allocation.fit.quotas)


def without_gains_past_quotas(shares: Mapping[Ref, int], allocation: Allocation) -> dict[Ref, int]:
    fit, fleet, previous = allocation.fit, allocation.filtered.fleet, allocation.request.previous
    if not (fit and fit.quotas):
        return dict(shares)
    wanted = left = as_column(shares, fleet)
    kept, worst_first = as_column(previous.replicas, fleet), allocation.ranking.best(wanted.nonzero()[0])[::-1]
    for quota in fit.quotas:
        left = trimmed(left, kept, quota.beside(shares, fleet.columns), worst_first, whole=not fit.demand.divided)
    cut = {fleet.columns.refs[at]: int(left[at]) for at in (left < wanted).nonzero()[0].tolist()}
    return {ref: it for ref, it in {**shares, **cut}.items() if it or ref not in cut or ref in previous.clusters}
