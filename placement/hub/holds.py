"""The held losses that a stored status records, for those who show them without running the engine."""

from collections.abc import Collection
from typing import NamedTuple

from placement.api.names import Json, Ref
from placement.api.status import READY, UNDECIDED, condition_of, held_losses
from placement.api.times import parse_time
from placement.engine.causes import Hold, Wait
from placement.engine.held import describe_hold

_GATES = {hold.value: hold for hold in Hold}


class StoredHold(NamedTuple):
    """One cluster's held loss."""

    cause: str
    since: str | None
    replicas: int | None
    """The share that it is to fall to. None if it is to leave."""
    wait: Wait | None
    """None where no gate is known to be at work: the Placement is frozen, or an older scheduler wrote the status."""


def frozen_by(status: Json) -> str | None:
    """Why no decision is made. The status then keeps its last gates and times, which no longer apply."""
    reason = condition_of(status, READY).get("reason")
    return reason if reason in (*UNDECIDED, "Suspended") else None


def replacement_is_overdue(status: Json) -> bool:
    return condition_of(status, READY).get("reason") == "ReplacementNotHealthy"


def awaited_in(status: Json) -> tuple[Ref, ...]:
    """The clusters that have joined or grown while losses are held. Some may be Healthy already."""
    return tuple(sorted(Ref.parse(name) for entry in status.get("awaited") or () for name in entry["clusters"]))


def holds_in(status: Json, healthy: Collection[Ref] = ()) -> dict[Ref, StoredHold]:
    """`healthy` clusters are not named as awaited, unless none is left: then their words do not count yet."""
    holds, frozen = dict[Ref, StoredHold](), frozen_by(status)
    awaited = awaited_in(status)
    awaited = tuple(ref for ref in awaited if ref not in healthy) or awaited
    for entry in held_losses(status):
        gate = None if frozen else _GATES.get(entry.get("gate", ""))
        awaits = awaited if gate == Hold.REPLACEMENT else ()
        wait = Wait(gate, parse_time(entry.get("until")), awaits=awaits) if gate else None
        hold = StoredHold(entry["cause"], entry.get("since"), entry.get("replicas"), wait)
        holds |= dict.fromkeys(map(Ref.parse, entry["clusters"]), hold)
    return holds


def describe_stored(placement: Ref, cluster: Ref, hold: StoredHold, frozen: str | None) -> str:
    loss = "kept" if hold.since is None else "leaving" if hold.replicas is None else f"falling to {hold.replicas}"
    loss += f" since {hold.since} ({hold.cause})" if hold.since else f" ({hold.cause})"
    if frozen:
        return f"{loss}; held until a decision can be made ({frozen})"
    return f"{loss}; {describe_hold(placement, cluster, hold.wait)}" if hold.wait else loss
