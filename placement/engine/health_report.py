"""What `Ready` says about failovers that are due, and about a workload that is not up."""

import math
from collections.abc import Iterator

from placement.api.text import clip, some
from placement.api.times import format_time
from placement.engine.allocate.allocation import Allocation
from placement.engine.causes import Cause, Hold
from placement.engine.gates.move import PATIENCE_SECONDS
from placement.engine.gates.run import Gated


def workload_faults(allocation: Allocation, gated: Gated, tally: str) -> Iterator[tuple[str, str]]:
    if suspicion := allocation.incumbents.bad_release:
        yield "WorkloadDegraded", f"{tally}, but the workload is {suspicion}: that is a bad release, so nothing moves"
    filtered, shares = allocation.filtered, gated.shares
    waits = (each.wait for each in gated.waiting.values() if each.wait.hold == Hold.REPLACEMENT)
    pending = wait.awaits if (wait := next(waits, None)) else ()
    if late := [
        ref for ref in pending if ref in gated.gains and filtered.now >= gated.gains[ref].at + PATIENCE_SECONDS
    ]:
        held = sorted(ref for ref, each in gated.waiting.items() if each.wait.hold == Hold.REPLACEMENT)
        words = {word.health if (word := filtered.workload.word(ref, shares[ref])) else "not reported" for ref in late}
        state = " or ".join(sorted(it.replace("Healthy", "Healthy only as it was before") for it in words))
        said = (word.message for ref in late if (word := filtered.workload.word(ref, shares[ref])))
        state += f": {clip(why, 300)}" if (why := next(filter(None, said), None)) else ""
        yield (
            "ReplacementNotHealthy",
            f"{tally}, but the workload has not come up on {some(late)} ({state}), so it stays on {some(held)}",
        )


def failover_due(allocation: Allocation) -> str | None:
    """The selected clusters that are unhealthy, and when the first of them fails over."""
    incumbents, columns = allocation.incumbents, allocation.columns
    waiting = columns.refs_in(allocation.chosen & incumbents.staying & columns.unhealthy)
    times = {ref: since for ref in waiting if (since := incumbents.timers.get((Cause.UNHEALTHY, ref))) is not None}
    seconds = allocation.request.spec.failover.after_seconds
    if not (
        times := {ref: since + seconds for ref, since in times.items() if allocation.filtered.now < since + seconds}
    ):
        return None
    return f"{some(sorted(times))} unhealthy; a failover is due at {format_time(math.ceil(min(times.values())))}"
