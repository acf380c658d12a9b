"""Lets unwanted clusters go, no faster than `disruption` allows. A cluster waits only while its cause holds."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from placement.api.base import resolve
from placement.api.names import Ref
from placement.engine.causes import Cause
from placement.engine.outage import Hold, Wait
from placement.engine.request import Leaving, Request, Spent

DEFAULT_SHARE = "25%"
DEFAULT_MINIMUM = 5


class Waiting(NamedTuple):
    cause: Cause
    wait: Wait


@dataclass
class Paced:
    spent: tuple[Spent, ...]
    removed: dict[Ref, Cause] = field(default_factory=dict)
    leaving: dict[Ref, Leaving] = field(default_factory=dict)
    waiting: dict[Ref, Waiting] = field(default_factory=dict)


def pace(
    request: Request, unwanted: Mapping[Ref, Cause], at_once: Collection[Ref], guarded: Mapping[Ref, Wait], now: float
) -> Paced:
    memory, disruption = request.memory, request.spec.disruption
    paced = Paced(memory.spent)
    if not unwanted:
        return paced
    recent = [spent for spent in memory.spent if now < spent.at + disruption.per_seconds]
    size = len(request.previous.clusters) - min(len(memory.stand_ins), len(memory.leaving))
    left = _allowance(request, max(size, *(spent.of for spent in recent), 0)) - sum(spent.removals for spent in recent)
    since = {ref: memory.leaving[ref].since if ref in memory.leaving else now for ref in unwanted}
    due, waits = [], {}
    for ref in sorted(unwanted, key=lambda ref: (since[ref], ref)):
        if request.release or ref in at_once:
            paced.removed[ref] = unwanted[ref]
        elif ref in guarded:
            waits[ref] = guarded[ref]
        elif now < since[ref] + disruption.delay_seconds:
            waits[ref] = Wait(Hold.DELAY, since[ref] + disruption.delay_seconds)
        else:
            due.append(ref)
    going = due[: max(0, left)]
    if going:
        paced.removed.update((ref, unwanted[ref]) for ref in going)
        recent.append(Spent(now, len(going), size))
        paced.spent = tuple(recent)
    frees_at = recent[0].at + disruption.per_seconds if recent and _allowance(request, size) else None
    waits.update(dict.fromkeys(due[len(going) :], Wait(Hold.BUDGET, frees_at)))
    for ref, wait in waits.items():
        paced.leaving[ref] = Leaving(unwanted[ref], since[ref])
        paced.waiting[ref] = Waiting(unwanted[ref], wait)
    return paced


def _allowance(request: Request, size: int) -> int:
    limit = request.spec.disruption.max_removals
    return max(DEFAULT_MINIMUM, resolve(DEFAULT_SHARE, size)) if limit is None else resolve(limit, size)
