"""What a Placement waits for, from its stored status alone, which is all that a tenant may read."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator

from placement.api.names import Json, Ref
from placement.api.release import release_command
from placement.api.status import READY, condition_of
from placement.api.times import format_time, parse_time
from placement.engine.causes import Cause
from placement.engine.held import describe_wait
from placement.hub.holds import StoredHold, frozen_by, holds_in
from placement.hub.records import Record

Encode = Callable[[Iterable[Ref]], list[int]]

_PHRASES = {cause.value: cause for cause in Cause}
_MOST_NAMED = 4


def holds_of(
    record: Record, status: Json, selected: Collection[Ref], healthy: set[Ref], encode: Encode
) -> Iterator[Json]:
    """Held losses that are alike, with the command that lets just those go."""
    alike: dict[StoredHold, list[Ref]] = {}
    holds = holds_in(status, healthy)
    for cluster, hold in holds.items():
        if cluster in selected:
            alike.setdefault(hold._replace(since=None), []).append(cluster)
    frozen = "Terminating" if record.terminating else frozen_by(status)
    for hold, clusters in alike.items():
        cause = _PHRASES[hold.cause].phrase(len(clusters)) if hold.cause in _PHRASES else hold.cause
        since = parse_time(min(filter(None, {holds[each].since for each in clusters}), default=None))
        entry = {"clusters": encode(clusters), "cause": cause, "replicas": hold.replicas, "since": since}
        if frozen or not hold.wait:
            yield entry | {"why": f"held until a decision can be made ({frozen})" if frozen else "held"}
            continue
        named = sorted(clusters) if len(alike) > 1 or len(clusters) <= _MOST_NAMED else ()
        yield entry | {
            "gate": hold.wait.hold.value,
            "why": describe_wait(hold.wait),
            "until": hold.wait.until,
            "command": release_command(record.ref) + "".join(f" --cluster {cluster}" for cluster in named),
        }


def failovers_of(record: Record, status: Json, selected: Collection[Ref], encode: Encode) -> Iterator[Json]:
    """The timers that run, or have run out, on clusters whose loss no gate holds yet."""
    timers = status.get("timers")
    if not (timers and record.spec) or record.terminating or frozen_by(status):
        return
    failover = record.spec.failover
    kinds = {Cause.UNHEALTHY.value: ("unhealthy", failover.after_seconds)}
    if failover.workload:
        kinds[Cause.DEGRADED.value] = "the workload is Degraded", failover.workload.after_seconds
    # The timer of a cluster that is up again runs on, in case it goes down soon.
    back = {Ref.parse(name) for timer in timers if timer["cause"] == Cause.RECOVERING for name in timer["clusters"]}
    held = holds_in(status)
    for timer in timers:
        if timer["cause"] in kinds and (since := parse_time(timer["since"])) is not None:
            cause, seconds = kinds[timer["cause"]]
            refs = map(Ref.parse, timer["clusters"])
            if clusters := [it for it in refs if it in selected and it not in held and it not in back]:
                yield {"clusters": encode(clusters), "cause": cause, "at": math.ceil(since + seconds)}


def next_write(record: Record, status: Json, waits: Json, ill_since: float | None) -> float | None:
    """When a running scheduler rewrites this status at the latest. `ill_since` is of its longest unhealthy cluster."""
    if not record.spec or frozen_by(status):
        return None
    # Ready gives the time of a failover only until that time.
    message = condition_of(status, READY).get("message", "")
    times = [it["at"] for it in waits["failovers"] if format_time(it["at"]) in message]
    times += [it["until"] for it in waits["holds"] if it.get("until")]
    if ill_since and record.spec.failover.enabled and not (status.get("timers") or waits["holds"]):
        times.append(ill_since)
    return min(times, default=None)
