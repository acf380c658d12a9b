"""A supposed outage has lasted long, so the timers of a real one that has just begun must not delay its failovers."""

from collections.abc import Collection

from placement.api.names import Json, Ref
from placement.engine.causes import Cause
from placement.hub.state import HubState

_OF_A_FAILOVER = (Cause.UNHEALTHY.value, Cause.RECOVERING.value)


def forget_failover_timers(hub: HubState, clusters: Collection[Ref]) -> None:
    """Changes `hub`. Without its timer, a Placement goes by the time that the profile gives."""
    named = set(map(str, clusters))

    def kept(timer: Json) -> Json:
        others = [name for name in timer["clusters"] if name not in named]
        return timer | {"clusters": others} if timer["cause"] in _OF_A_FAILOVER else timer

    for ref, record in hub.placements.items():
        if b'"timers"' in record.stored_status:  # few have any, and parsing all would be slow
            status = record.status
            timers = [timer for timer in map(kept, status.get("timers") or ()) if timer["clusters"]]
            hub.placements[ref] = record.with_status(status | {"timers": timers}, record.resource_version)
