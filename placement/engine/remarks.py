"""What does not make a decision wrong, but should not pass in silence. It follows the Ready condition's message."""

from collections.abc import Iterator, Sequence

from placement.api.decision import Decision
from placement.api.names import PLACEMENT_KEY_LABEL, Ref
from placement.api.text import counted, some
from placement.engine.allocate.allocation import Allocation
from placement.engine.fleet import cel
from placement.engine.fleet.match import match_term
from placement.engine.fleet.twins import Twins
from placement.engine.typos import Typo, describe
from placement.engine.unseen import missed_on
from placement.engine.workload import usage_key

_TYPOS_NAMED = 3


def remarks(allocation: Allocation, typos: Sequence[Typo], decision: Decision) -> Iterator[str]:
    spec, columns, filtered = allocation.request.spec, allocation.columns, allocation.filtered
    namespace = allocation.request.ref.namespace
    for path, term in spec.terms.items():
        if term.cel:
            in_select = path.startswith("select")
            asked = ~filtered.matching.surely if in_select else filtered.matching.surely
            failed = match_term(term, columns).failed
            if failed is not None and (refs := columns.refs_in(failed & asked & filtered.offered.surely)):
                error = cel.compiled(term.cel).on(columns.clusters[columns.position_of[refs[0]]])
                yield f"{path}.cel failed on {counted(len(refs), 'cluster')}, first {refs[0]}: {error}"
                break
    if unknown := [it.peer for it in spec.affinity if not filtered.index.spec(Ref(namespace, it.peer))]:
        yield f"affinity names {some(unknown)}, and there is no such valid Placement"
    divided = spec.demand is not None and spec.demand.divided
    if isinstance(spec.count, int) and divided and allocation.target and allocation.target < spec.count:
        yield f"the replicas are too few for a count of {spec.count}"
    if allocation.unplaced and allocation.target and allocation.slots <= 0 and _others_have_more_room(allocation):
        yield "count is reached and scaling moves nothing; `placement rebalance` moves to clusters with more room"
    if (
        spec.count is None
        and not spec.counts_terms
        and not divided
        and not any(each.hard for each in spec.spread)
        and (spec.prefer or spec.spread)
    ):
        yield f"without count, {'prefer' if spec.prefer else 'a soft spread'} has nothing to choose between"
    # Where no cluster is on offer, or none has a key, the words below that say nothing more.
    keys = {typo.key for typo in typos if typo.value is None}
    telling = [it for it in typos if (it.value is None or it.key not in keys) and filtered.offered.surely.any()]
    yield from (f"{typo.path}: {describe(typo, filtered)}" for typo in telling[:_TYPOS_NAMED])
    filled, told = {wave.name for wave in decision.waves}, {typo.path for typo in telling}
    empty = [
        it.name for at, it in enumerate(spec.groups) if it.name not in filled and f"groups[{at}].match" not in told
    ]
    if decision.waves and empty:
        yield f"no selected cluster is in the group {some(empty)}, so a rollout skips it"
    if missed := missed_on(filtered, (ref for ref, share in decision.replicas.items() if share)):
        label = f"{PLACEMENT_KEY_LABEL}={usage_key(allocation.request.ref, spec)[1]}"
        yield f"no pod on {some(missed)} carries the label {label}, so any that run there are counted twice"
    yield from _peers_without_key(allocation)
    yield from _twins_in_one_inventory(allocation)


def _others_have_more_room(allocation: Allocation) -> bool:
    fit, chosen = allocation.fit, allocation.chosen
    if fit is None or not chosen.any():
        return False
    return bool((fit.room[allocation.newcomers & ~chosen] > fit.room[chosen].min()).any())


def _peers_without_key(allocation: Allocation) -> Iterator[str]:
    request, columns, filtered = allocation.request, allocation.columns, allocation.filtered
    for affinity in request.spec.affinity:
        if affinity.key:
            peers = columns.mask_of(filtered.index.selection(Ref(request.ref.namespace, affinity.peer)).clusters)
            if keyless := columns.refs_in(peers & filtered.offered.surely & ~columns.domain(affinity.key).present):
                yield f"{affinity.peer} is on {some(keyless)}, without a label or property {affinity.key}"


def _twins_in_one_inventory(allocation: Allocation) -> Iterator[str]:
    twins, columns = Twins.of(allocation.columns), allocation.columns
    if twins.any:
        same = twins.widen(allocation.chosen) & allocation.filtered.offered.surely & ~columns.terminating
        if juniors := columns.refs_in(twins.juniors(same)):
            yield f"{some(juniors)}: another profile of the inventory has the same member id"
