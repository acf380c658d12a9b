"""Where a Placement with no past starts: from the clusters on which its workload runs, once the inventory is there."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import accumulate

from placement.api.decision import Decision
from placement.api.demand import Demand
from placement.api.names import Ref
from placement.engine.capacity.quota import as_column, quotas_of
from placement.engine.filters.fit import reserved_against
from placement.engine.filters.outage import SETTLE_SECONDS
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.history import MISSING_SECONDS
from placement.engine.fleet.resources import shape_of
from placement.engine.fleet.twins import Twins
from placement.engine.index import PlacementIndex
from placement.engine.reports import Word
from placement.engine.request import Request
from placement.engine.waves import cut_waves
from placement.engine.workload import usage_key

FILLING_SECONDS = 300
"""For how long after its first profile an inventory may still be being filled."""
RESTORE_SECONDS = 60
"""How long a first decision waits for the next object of what looks like a restore."""
_ARRIVING_BYTES = 100_000
"""More names could make the status too large to store."""


def postponed_until(request: Request, fleet: Fleet, index: PlacementIndex, now: float) -> float | None:
    """When to look again, if it is too early for a first decision. Files count as settled."""
    if fleet.watching_since is None:
        return None
    if until := _filled_at(request, fleet, now):
        return until
    words = index.reports.words(request.ref)
    if not (words and _lacks_what_it_needs(request, fleet, words)):
        return None
    created = fleet.columns.created[fleet.offered(request.ref.namespace, request.spec.inventories).surely]
    last = max(request.created, float(created[created <= now].max(initial=0)))
    end = min(last + RESTORE_SECONDS, request.created + MISSING_SECONDS)
    return min(end, now + SETTLE_SECONDS) if now < end else None


def _lacks_what_it_needs(request: Request, fleet: Fleet, words: Mapping[Ref, Word]) -> bool:
    """A reported cluster may yet come on offer, or a cluster that holds up a release may yet get its group."""
    inventories = fleet.inventories_of(request.ref.namespace, request.spec.inventories)
    clusters = _on_offer(request, fleet, words)
    if any(ref.namespace in inventories for ref in words.keys() - clusters):
        return True
    if not request.spec.groups or all(word.health == "Healthy" for word in words.values()):
        return False
    filled = {wave.name for wave in cut_waves(request, clusters, fleet.columns).waves}
    return any(group.name not in filled for group in request.spec.groups)


def yields_until(request: Request, decision: Decision, fleet: Fleet, index: PlacementIndex, now: float) -> float | None:
    """A newcomer does not hurry into room where a workload runs whose Placement may be about to return."""
    since, end = index.reports.orphaned_at or fleet.watching_since, request.created + RESTORE_SECONDS
    if fleet.watching_since is None or since is None or not request.spec.needs_capacity:
        return None
    contested = now < min(end, since + MISSING_SECONDS) and any(map(index.reports.has_orphan_on, decision.clusters))
    return min(end, now + SETTLE_SECONDS) if contested else None


def _filled_at(request: Request, fleet: Fleet, now: float) -> float | None:
    """When the young inventories will have paused for long enough, if that is yet to come."""
    namespace, asked = request.ref.namespace, request.spec.inventories
    newest = fleet.cached(("filling", namespace, *asked), partial(_newest_of_young, fleet, namespace, asked))
    # A creationTimestamp is rounded down to the second.
    return max((at + 1 + SETTLE_SECONDS for at in newest if at - 1 <= now < at + 1 + SETTLE_SECONDS), default=None)


def _newest_of_young(fleet: Fleet, namespace: str, asked: list[str]) -> list[float]:
    spans = map(fleet.columns.inventory, fleet.inventories_of(namespace, asked))
    times = (fleet.columns.created[span][fleet.offered(namespace, asked).surely[span]] for span in spans)
    return [float(each.max()) for each in times if len(each) and each.max() < each.min() + FILLING_SECONDS]


def adopt(request: Request, fleet: Fleet, index: PlacementIndex) -> Request:
    """Makes the reported clusters the previous decision. A report gets no cluster or room that a spec would not."""
    words, demand, stored = index.reports.words(request.ref), request.spec.demand, request.previous
    if not words or request.spec.retired:
        return request
    shares = dict.fromkeys(_on_offer(request, fleet, words), 0)
    if demand:
        shares = _reported_shares(demand, {it: words[it] for it in shares})
    shares = {ref: share for ref, share in shares.items() if ref not in stored.clusters}
    if stored.clusters and stored.demand != (demand and demand.per_replica):
        shares = {}  # a decision has one size of replica
    shares = _within_room(request, demand, shares, fleet, index) if demand else shares
    previous, adopted = stored, stored.clusters.intersection(words).union(shares)
    if shares:
        previous = cut_waves(request, stored.clusters.union(shares), fleet.columns)
        if demand:
            previous = replace(previous, demand=demand.per_replica, replicas={**stored.replicas, **shares})
    # The restore may have come in the middle of a move.
    not_up = frozenset(ref for ref in adopted if words[ref].health != "Healthy")
    memory = replace(
        request.memory,
        spec=None if adopted else request.memory.spec,
        adopted=adopted,
        stand_ins=frozenset(shares) if stored.clusters else not_up,
    )
    return replace(request, previous=previous, memory=memory)


def _on_offer(request: Request, fleet: Fleet, words: Mapping[Ref, Word]) -> list[Ref]:
    """A cluster without a profile counts only where every cluster of its inventory would be on offer."""
    namespace, asked, columns = request.ref.namespace, request.spec.inventories, fleet.columns
    whole = {name for name in fleet.inventories_of(namespace, asked) if fleet.sees_all_of(namespace, name)}
    arriving = sorted(ref for ref in words if ref.namespace in whole and ref not in columns.position_of)
    twins, reported = Twins.of(columns), columns.mask_of(words) & fleet.offered(namespace, asked).surely
    stored = columns.mask_of(request.previous.clusters)
    present = twins.once(reported & ~twins.widen(stored)) | (reported & stored)
    sizes = list(accumulate(len(str(ref)) for ref in arriving))
    return columns.refs_in(present) + arriving[: bisect_right(sizes, _ARRIVING_BYTES)]


def _reported_shares(demand: Demand, words: Mapping[Ref, Word]) -> dict[Ref, int]:
    """Clusters whose share is not reported have equal parts of the rest."""
    shares = {ref: min(it.replicas, demand.replicas) for ref, it in words.items() if it.replicas is not None}
    unstated = sorted(words.keys() - shares.keys())
    if not (demand.divided and unstated):
        return shares | dict.fromkeys(unstated, demand.replicas)
    each, odd = divmod(max(0, demand.replicas - sum(shares.values())), len(unstated))
    return shares | {ref: each + (place < odd) for place, ref in enumerate(unstated)}


def _within_room(
    request: Request, demand: Demand, shares: dict[Ref, int], fleet: Fleet, index: PlacementIndex
) -> dict[Ref, int]:
    """The pods that an agent sees under the Placement's key are the workload itself, so their room counts.

    Where it sees none, the pods without a label may be.
    """
    shape, columns, key = shape_of(demand.per_replica), fleet.columns, usage_key(request.ref, request.spec)
    usage = index.ledger.over(columns)
    for position in columns.positions(shares) if shape.requests else ():
        ref, account = columns.refs[position], usage.account(position)
        if account.known and (capacity := account.capacity):
            own, reserved = {key}.intersection(account.unclaimed()), reserved_against(request, position, fleet, index)
            room = account.room(shape, request.ref, vacated=own, reserved=reserved).at_hand
            if capacity.unlabelled and key not in capacity.landed:
                free = {
                    name: account.free_at_hand.get(name, 0) + capacity.unlabelled.get(name, 0) for name in shape.needs
                }
                room = max(room, min([shape.times_in(free), *account.under_caps(shape, account.promised)]))
            if shares[ref] and not room:
                del shares[ref]
            else:
                shares[ref] = min(shares[ref], room)
    for quota in quotas_of(request.ref, shape, fleet, index.ledger):
        left = quota.replicas - int(as_column(dict(request.previous.replicas), fleet)[quota.clusters].sum())
        for ref in sorted(shares):
            at = columns.position_of.get(ref)
            if ref.namespace == quota.inventory and (at is None or quota.clusters[at]) and shares[ref]:
                shares[ref] = min(shares[ref], max(0, left))
                left -= shares[ref] or shares.pop(ref)
    return shares
