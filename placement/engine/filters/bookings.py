"""What agents' bookings mean to a Placement: a cluster that failed one is avoided, for longer each time."""

from placement.api.names import Ref
from placement.engine.fleet.columns import Columns
from placement.engine.request import Avoidance, Request

FIRST_AVOIDANCE_SECONDS = 300
LONGEST_AVOIDANCE_SECONDS = 6 * 3600
_REMEMBERED = 100


def avoidances(request: Request, columns: Columns, now: float) -> dict[Ref, Avoidance]:
    """The clusters to avoid after a failed booking. Expired entries are kept, as they count the failures."""
    if not (request.spec.demand and request.spec.demand.provision):
        return {}
    known = dict(request.memory.avoided)
    for ref in request.previous.clusters:
        cluster, before = columns.get(ref), known.get(ref)
        booking = cluster.bookings.get(request.ref) if cluster else None
        if booking is None:
            continue
        if booking.state == "Failed" and (before is None or booking.since > before.failed_at):
            known[ref] = avoided_again(before, booking.since, now)
        elif booking.state in ("Booked", "Landed") and before and before.until <= now:
            del known[ref]
    return latest(known)


def avoided_again(before: Avoidance | None, failed_at: float, now: float) -> Avoidance:
    failures = before.failures + 1 if before else 1
    seconds = min(FIRST_AVOIDANCE_SECONDS * 2 ** min(failures - 1, 16), LONGEST_AVOIDANCE_SECONDS)
    return Avoidance(failed_at, failures, now + seconds)


def latest(known: dict[Ref, Avoidance]) -> dict[Ref, Avoidance]:
    return dict(sorted(known.items(), key=lambda entry: (entry[1].until, entry[0]))[-_REMEMBERED:])
