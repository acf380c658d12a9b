"""The filter for `spec.affinity`. See `affinity_graph` for who follows whom."""

from collections.abc import Callable, Iterable, Iterator

from placement.api.names import Ref
from placement.api.placement import Affinity, PlacementSpec
from placement.engine.causes import Cause
from placement.engine.filters.filtered import AffinityResult, Filter, Filtered, Incumbents, Masks
from placement.engine.fleet.cluster import domain_facets
from placement.engine.fleet.columns import Columns, Mask
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.twins import Twins
from placement.engine.index import PlacementIndex
from placement.engine.request import Request


class AffinityFilter(Filter):
    """A Placement is only where its `with` peers are, and its `awayFrom` peers are not."""

    def rejections(self, filtered: Filtered) -> Masks:
        return ((Cause.AFFINITY, ~each.may_join) for each in filtered.affinities)

    def evictions(self, filtered: Filtered, incumbents: Incumbents) -> Masks:
        return ((Cause.AFFINITY, ~each.may_stay) for each in filtered.affinities)

    def facets(self, spec: PlacementSpec, *, at_rest: bool) -> Iterable[str]:
        return (facet for each in spec.affinity if each.key for facet in domain_facets(each.key))

    def explain(self, filtered: Filtered, cause: Cause, position: int) -> str | None:
        def broken(affinity: Affinity) -> str:
            value = filtered.columns.domain(affinity.key).value(position) if affinity.key else None
            place = f"in {affinity.key}={value or '(unset)'}" if affinity.key else "here"
            return f"{affinity.peer} is {'not ' if affinity.with_ else ''}{place}"

        results = filtered.affinities if cause == Cause.AFFINITY else ()
        return "; ".join(broken(each.affinity) for each in results if not each.may_join[position]) or None


def judge_affinity(
    request: Request, fleet: Fleet, index: PlacementIndex, run_filters: Callable[[Request], Filtered]
) -> Iterator[AffinityResult]:
    """A leader in a cycle needs `run_filters`, to see where its followers could go."""
    ref, columns = request.ref, fleet.columns
    for affinity in request.spec.affinity:
        key = affinity.key
        selection = index.selection(Ref(ref.namespace, affinity.peer))
        settled = columns.mask_of(selection.settled)
        there = _around(settled, key, columns)
        leads = index.affinity_graph(ref.namespace).leads(ref.name, affinity.peer)
        unplaced = columns.out_of_touch & ~columns.domain(key).present if key else columns.nobody
        if affinity.away_from:
            # A cluster that lacks the key is in no domain, but the peer is there all the same.
            peers = columns.mask_of(selection.clusters)
            occupied = _around(peers, key, columns) | _around(peers, None, columns)
            yield AffinityResult(affinity, ~occupied, columns.everybody if leads else ~there)
        elif leads:
            may_join, may_stay = _open_to_followers(ref, affinity, columns, index, run_filters)
            yield AffinityResult(affinity, may_join, may_stay | unplaced, near=there)
        elif selection.settled and _whereabouts_known([*selection.settled, *selection.in_doubt], key, columns):
            yield AffinityResult(
                affinity, there, there | unplaced | _around(columns.mask_of(selection.in_doubt), key, columns)
            )
        else:
            yield AffinityResult(affinity, there, columns.everybody)


def _around(clusters: Mask, key: str | None, columns: Columns) -> Mask:
    """The clusters that share a value of `key` with these; without a key, these clusters and their twins."""
    return columns.domain(key).shared_with(clusters) if key else Twins.of(columns).widen(clusters)


def _whereabouts_known(settled: list[Ref], key: str | None, columns: Columns) -> bool:
    """A peer that is missing, empty, or on a cluster that we cannot place is no reason to leave."""
    positions = columns.positions(settled)
    placed = key is None or bool(columns.domain(key).present[positions].all())
    return bool(settled) and (key is None or len(positions) == len(settled)) and placed


def _open_to_followers(
    ref: Ref, affinity: Affinity, columns: Columns, index: PlacementIndex, run_filters: Callable[[Request], Filtered]
) -> tuple[Mask, Mask]:
    """Where the leader of an affinity cycle may join and may stay, so that every follower can be there too."""
    heeded = set(index.affinity_graph(ref.namespace).heeded_by(ref.name))
    may_join = may_stay = columns.everybody
    followers = [affinity.peer]
    for name in followers:
        follower = Ref(ref.namespace, name)
        spec = index.spec(follower)
        if spec is None:
            continue
        filtered = run_filters(Request(follower, spec.model_copy(update={"affinity": []})))
        possible, evicting = filtered.offered.possibly & filtered.matching.possibly, filtered.taints.evicting
        selected = columns.mask_of(index.selection(follower).settled)
        open_to_it = selected if spec.suspend else filtered.eligible | (selected & possible & ~evicting)
        may_join = may_join & _around(open_to_it, affinity.key, columns)
        # Leaving is for when the follower cannot be here at all: not for a cordon or a spell of bad health.
        bearable = possible & (selected | ~evicting)
        if bearable.any():
            may_stay = may_stay & _around(bearable, affinity.key, columns)
        onward = {each.with_ for each in spec.affinity if each.with_ and each.key == affinity.key}
        followers += sorted((onward & heeded).difference(followers))
    return may_join, may_stay
