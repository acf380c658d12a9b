"""After a restore, a Placement may know its clusters before the hub does. They are waited for."""

from placement.api.names import Ref
from placement.engine.causes import Cause, Hold, Wait
from placement.engine.filters.filtered import Filtered, Incumbents
from placement.engine.fleet.history import MISSING_SECONDS

ARRIVING = Hold.ARRIVING.value
"""The timer of a cluster that the Placement has never seen whole."""


def await_arrivals(filtered: Filtered, incumbents: Incumbents) -> None:
    """They keep their slots while the inventory goes on growing. After that they are lost like any other."""
    request, columns, now = filtered.request, filtered.columns, filtered.now
    memory = request.memory
    for ref, cause in incumbents.causes.items():
        since = now if memory.spec is None else memory.timers.get((ARRIVING, ref))
        if since is None or request.releases(ref):
            continue
        if cause == Cause.DELETED:
            incumbents.timers[ARRIVING, ref] = since
            span = columns.inventory(ref.namespace)
            created = columns.created[span][filtered.offered.surely[span]]
            until = max(since, float(created[created <= now].max(initial=0))) + MISSING_SECONDS
        elif cause == Cause.NO_MATCH and _may_lack_its_member(filtered, ref):
            until = min(now, columns.clusters[columns.position_of[ref]].created) + MISSING_SECONDS
            incumbents.timers |= {(ARRIVING, ref): since} if now < until else {}
        else:
            continue
        guard = incumbents.waits.get(ref)
        if now < until:
            incumbents.deadlines.append(until)
            if not guard or (guard.until or until) < until:
                incumbents.waits[ref] = Wait(Hold.ARRIVING, until)
            if not guard and ref not in memory.leaving:
                incumbents.missing.append(ref)
        elif ref in incumbents.missing:  # the guard may hold its loss, but a wrong report must not bar every gain
            incumbents.missing.remove(ref)


def _may_lack_its_member(filtered: Filtered, ref: Ref) -> bool:
    labels = filtered.columns.clusters[filtered.columns.position_of[ref]].labels
    terms = filtered.request.spec.select
    tests = (test for term in terms for test in term.label_requirements)
    lacks_label = any(term.cel for term in terms) or any(
        test.key not in labels and not test.holds(labels) for test in tests
    )
    return lacks_label and ref not in filtered.fleet.history.members.get(ref.namespace, ())
