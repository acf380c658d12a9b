"""What would move if some clusters were deleted or unhealthy, for `plan` and the page."""

from collections import Counter
from collections.abc import Collection

from placement.api import names
from placement.api.names import Json, Ref
from placement.hub.offline import MAX_STEPS_EACH, joined, take_step
from placement.hub.spec_fields import looks_beyond_its_clusters
from placement.hub.state import HubState
from placement.hub.step import Step


def suppose_gone(hub: HubState, clusters: Collection[Ref], now: float) -> dict[Ref, Step]:
    """Changes `hub`. The stored decisions are taken as current, so only those that the loss can reach are made anew."""
    hub.catch_up_at_once()
    hub.take_woken()
    reached = {holder for cluster in clusters for holder in hub.index.placements_on(cluster)}
    for ref, record in hub.placements.items():
        if record.spec and (not record.ready or record.held or looks_beyond_its_clusters(record.spec)):
            reached.add(ref)
    for cluster in clusters:
        hub.take(names.PROFILE, cluster, None)
    for ref in reached:
        hub.recheck(ref)

    last: dict[Ref, Step] = {}
    taken: Counter[Ref] = Counter()
    while woken := [ref for ref in hub.take_woken() if taken[ref] < MAX_STEPS_EACH]:
        for ref in sorted(woken, key=hub.precedence):
            if step := take_step(hub, ref, now):
                taken[ref] += 1
                last[ref] = joined(last[ref], step) if ref in last else step
    return dict(sorted(last.items()))


def as_unhealthy(profile: Json) -> Json:
    """For so long that every failover is due."""
    status = profile.get("status") or {}
    condition = {"type": "ControlPlaneHealthy", "status": "False", "lastTransitionTime": "1970-01-02T00:00:00Z"}
    others = [each for each in status.get("conditions") or () if each.get("type") != condition["type"]]
    return profile | {"status": status | {"conditions": [*others, condition]}}
