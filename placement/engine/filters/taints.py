"""The filter for Members' taints."""

from collections.abc import Iterable, Iterator
from functools import partial

from placement.api.placement import PlacementSpec
from placement.api.taints import Taint
from placement.api.times import parse_time
from placement.engine.causes import Cause
from placement.engine.filters.filtered import Filter, Filtered, Incumbents, Masks
from placement.engine.fleet.cluster import TAINTS
from placement.engine.fleet.columns import Mask
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.taints import Taints, judge_taints, taint_sets, untolerated
from placement.engine.fleet.twins import Twins
from placement.engine.request import Request


class TaintFilter(Filter):
    """A taint that is not tolerated keeps newcomers out. NoExecute also evicts, once its tolerationSeconds are over."""

    def rejections(self, filtered: Filtered) -> Masks:
        yield Cause.TAINTED, filtered.taints.barred

    def evictions(self, filtered: Filtered, incumbents: Incumbents) -> Masks:
        now, evicted = filtered.now, incumbents.staying & filtered.taints.evicting
        for position in evicted.nonzero()[0].tolist():
            ref, ends = filtered.columns.refs[position], []
            for taint, seconds in _untolerated_on(filtered, position):
                if taint.effect == "NoExecute":
                    since = parse_time(taint.time_added) if seconds else now
                    if since is None:
                        timer = (f"{Cause.TAINTED} {taint}", ref)
                        since = incumbents.timers[timer] = filtered.request.memory.timers.get(timer, now)
                    ends.append(since + seconds)
            if now < min(ends):
                evicted[position] = False
                incumbents.deadlines.append(min(ends))
        yield Cause.TAINTED, evicted

    def facets(self, spec: PlacementSpec, *, at_rest: bool) -> Iterable[str]:
        yield TAINTS

    def explain(self, filtered: Filtered, cause: Cause, position: int) -> str | None:
        return describe_taints(filtered, position) if cause == Cause.TAINTED else None


def taints_with_twins(request: Request, offered: Mask, fleet: Fleet) -> Taints:
    """Only twins on offer count, or anybody could taint a cluster by claiming its id."""
    namespace, tolerations, twins = request.ref.namespace, request.spec.tolerations, Twins.of(fleet.columns)
    taints = judge_taints(tolerations, fleet.columns)
    if tolerations and fleet.limiting_grants(namespace):
        taints = fleet.cached(("taints", namespace, *tolerations), partial(_under_grants, taints, request, fleet))
    return Taints(*(mask | twins.widen(mask & offered) for mask in taints)) if twins.any else taints


def _under_grants(taints: Taints, request: Request, fleet: Fleet) -> Taints:
    """A toleration counts only for `tolerableTaints`, and adds no cluster that its drain will take away again."""
    namespace, columns = request.ref.namespace, fleet.columns
    taints = Taints(*(mask.copy() for mask in taints))
    for position in (taint_sets(columns).present & fleet.offered(namespace, ()).possibly).nonzero()[0].tolist():
        cluster = columns.clusters[position]
        tolerations = fleet.tolerations_on(position, namespace, request.spec.tolerations)
        effects = {taint.effect for taint, _ in untolerated(cluster.taints, tolerations)}
        is_drained = cluster.drain is not None and fleet.hold_limit(position, namespace) is not None
        taints.barred[position] = is_drained or not effects <= {"PreferNoSchedule"}
        taints.evicting[position], taints.shunned[position] = "NoExecute" in effects, "PreferNoSchedule" in effects
    return taints


def describe_taints(filtered: Filtered, position: int) -> str:
    asked, parts = filtered.columns.clusters[position].maintenance, []
    for taint, seconds in _untolerated_on(filtered, position):
        # The cluster that is to take over may be one that this Placement must not learn of.
        who = str(asked[taint.key].model_copy(update={"to": ""})) if taint.key in asked else ""
        notes = "; ".join(filter(None, [who, f"tolerated for {seconds} s" if seconds else ""]))
        parts.append(f"taint {taint}:{taint.effect}" + (f" ({notes})" if notes else ""))
    taints, tolerations = filtered.columns.clusters[position].taints, filtered.request.spec.tolerations
    if len(parts) > sum(1 for _ in untolerated(taints, tolerations)) and not Twins.of(filtered.columns).any:
        parts.append("as the grant's tolerableTaints limit its tolerations")
    return ", ".join(parts) or "drained, and the grant's maxHoldSeconds override its toleration"


def _untolerated_on(filtered: Filtered, position: int) -> Iterator[tuple[Taint, float]]:
    columns, same = filtered.columns, [position]
    if (twins := Twins.of(columns)).any:
        own = columns.mask(same)
        same = (own | (twins.widen(own) & filtered.offered.surely)).nonzero()[0].tolist()
    namespace, asked = filtered.request.ref.namespace, filtered.request.spec.tolerations
    for at in same:  # twins may be under different grants
        yield from untolerated(columns.clusters[at].taints, filtered.fleet.tolerations_on(at, namespace, asked))
