"""What to do next with one booking. No I/O and no clock.

- Only what has not landed is held, and never twice: a hold is released before the one that replaces it is made.
- A pod that waits for a node asks the autoscaler itself, so nothing is held for it. When pods arrive, whatever could
  still buy a node for them goes at once, and the rest is asked for again when they have stopped arriving.
- Buying the same room again costs a renewal, so a workload that never comes cannot keep nodes for ever.
- Landed and Expired are final for a share. Pods that end are not booked for again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from placement.agent.bookings.phases import Phase
from placement.agent.bookings.wants import Want
from placement.api.names import Ref
from placement.api.text import counted

State: TypeAlias = Literal["Pending", "Booked", "Landed", "Expired", "Failed"]
HOLDING = ("Pending", "Booked")
_MOST_PARTS = 32


@dataclass(frozen=True)
class Policy:
    renewals: int = 2
    hold_seconds: float = 600
    """Of each term. Cluster Autoscaler ends its own after as long."""
    answer_seconds: float | None = 120
    """A request without conditions is then given up for placeholders. None: never."""
    settle_seconds: float = 10
    """Pods bind one by one, and preempt a placeholder before they do: a difference must last this long."""
    first_retry_seconds: float = 300
    longest_retry_seconds: float = 3600

    @property
    def longest_hold(self) -> float:
        return self.hold_seconds * (self.renewals + 1)


@dataclass(frozen=True)
class CapacityRequest:
    """A PodTemplate with its ProvisioningRequest or its placeholder pods."""

    name: str
    placement: Ref
    shape: str
    share: int
    asked_at: float
    renewals: int
    made_at: float
    placeholders: bool
    count: int = 0
    phase: Phase = Phase.LAPSED
    detail: str = ""

    @property
    def may_buy(self) -> bool:
        return self.phase in (Phase.UNANSWERED, Phase.WAITING)

    @property
    def refused(self) -> bool:
        return self.phase is Phase.WAITING and self.detail.startswith("CapacityIsNotFound")


@dataclass(frozen=True)
class Progress:
    state: State
    replicas: int
    since: float
    message: str = ""
    shape: str = ""
    """Empty where a restart has lost it."""
    asked_at: float = 0
    """provisionTimeoutSeconds count from here."""
    renewals: int = 0
    failures: int = 0
    owed: bool = False
    """An order is due that costs no renewal. It stays due until it has been carried out."""
    uneven: tuple[int, float] | None = None
    """By how much the holds have differed from the need, and since when."""
    pods: int | None = None
    """How many there were at the last look, bound or waiting."""
    arriving_until: float = 0
    """Pods have just come, so more may follow."""


class Facts(NamedTuple):
    landed: int
    room: int
    """On Ready nodes, less what other bookings have."""
    allowance: int
    """How many replicas the agent's caps leave for this booking."""
    cap: str = "pods"
    """The cap that sets the allowance."""
    answered_at: float = 0
    """When the autoscaler last took up a request. It takes one a loop, so the others may only be in line."""
    waiting: int = 0
    """Pods for which the autoscaler adds nodes by itself."""
    scattered: bool = False
    """The node groups together have room for what is missing, and none has alone."""


class BookingStep(NamedTuple):
    progress: Progress
    release: Sequence[CapacityRequest] = ()
    trim: Sequence[tuple[CapacityRequest, int]] = ()
    """Placeholders to delete, by number."""
    order: Sequence[int] = ()
    """The replicas of each new hold."""
    ignored: bool = False
    """The autoscaler does not answer requests."""
    wake_at: float | None = None


def advance(
    want: Want, before: Progress | None, holds: Sequence[CapacityRequest], facts: Facts, policy: Policy, now: float
) -> BookingStep:
    missing = want.replicas - facts.landed
    progress = replace(before or Progress("Pending", 0, now), replicas=want.replicas, shape=want.shape)
    progress = _counting_pods(progress, facts, policy, now)
    if missing <= 0:
        return BookingStep(replace(_entered(progress, "Landed", now), arriving_until=0), holds)
    if before is None or _starts_over(want, before, policy, now):
        progress = replace(_entered(progress, "Pending", now), asked_at=now, renewals=0, owed=True)
    elif before.state not in HOLDING:
        return BookingStep(progress, holds, wake_at=_retry_at(before, policy) if before.state == "Failed" else None)

    leftovers = before is not None and before.state not in HOLDING
    own = [hold for hold in holds if hold.shape == want.shape and not leftovers]
    if failed := next((hold for hold in own if hold.phase is Phase.FAILED), None):
        return fail(progress, holds, f"the autoscaler gave up: {failed.detail}", policy, now)
    if before and want.replicas > before.replicas and _held(own) > before.replicas - facts.landed - facts.waiting:
        # A request that pods have used in part would be taken to cover the growth, and it buys only once.
        own = [hold for hold in own if hold.placeholders]
    step = _pursue(want, progress, own, facts, policy, now)
    return step._replace(release=[*(hold for hold in holds if hold not in own), *step.release])


def fail(progress: Progress, holds: Sequence[CapacityRequest], message: str, policy: Policy, now: float) -> BookingStep:
    failed = replace(_entered(progress, "Failed", now, message), since=now, failures=progress.failures + 1)
    return BookingStep(failed, holds, wake_at=_retry_at(failed, policy))


def resumed(reported: Progress | None, holds: Sequence[CapacityRequest]) -> Progress | None:
    """After a restart, from the Member and from the holds. Either may be a step ahead of the other."""
    newest = max(holds, key=lambda hold: hold.made_at, default=None)
    if newest is None:
        return reported and replace(reported, asked_at=reported.since, owed=reported.state == "Pending")
    if reported is None or (reported.state != "Pending" and reported.since < newest.asked_at):
        reported = Progress("Pending", newest.share, newest.asked_at)
    if reported.state not in HOLDING:
        return reported
    share, asked_at = max(reported.replicas, newest.share), newest.asked_at
    if reported.state == "Pending":
        asked_at = max(asked_at, reported.since)
    return replace(reported, replicas=share, shape=newest.shape, asked_at=asked_at, renewals=newest.renewals)


def _counting_pods(progress: Progress, facts: Facts, policy: Policy, now: float) -> Progress:
    pods = facts.landed + facts.waiting
    arrived = pods > (facts.landed if progress.pods is None else progress.pods)
    return replace(
        progress, pods=pods, arriving_until=now + policy.settle_seconds if arrived else progress.arriving_until
    )


def _held(holds: Iterable[CapacityRequest]) -> int:
    return sum(hold.count for hold in holds)


def _starts_over(want: Want, before: Progress, policy: Policy, now: float) -> bool:
    if before.shape not in ("", want.shape):
        return True
    return now >= _retry_at(before, policy) if before.state == "Failed" else want.replicas > before.replicas


def _retry_at(failed: Progress, policy: Policy) -> float:
    doublings = min(max(failed.failures - 1, 0), 16)
    return failed.since + min(policy.first_retry_seconds * 2.0**doublings, policy.longest_retry_seconds)


def _entered(progress: Progress, state: State, now: float, message: str = "") -> Progress:
    since = progress.since if state == progress.state else now
    failures = 0 if state in ("Booked", "Landed") else progress.failures
    return replace(progress, state=state, since=since, message=message, failures=failures, owed=False, uneven=None)


def _pursue(
    want: Want, progress: Progress, holds: list[CapacityRequest], facts: Facts, policy: Policy, now: float
) -> BookingStep:
    """A booking that is Pending or Booked, and whose holds have not failed."""
    missing, timeout = want.replicas - facts.landed, want.replica.provision_timeout_seconds
    if sum(hold.count for hold in holds if hold.phase is Phase.CONSUMED) >= missing:
        return BookingStep(_entered(progress, "Landed", now), holds)
    roomy, spent = facts.room >= missing, progress.renewals >= policy.renewals
    patience = {hold: end for hold in holds if (end := _patience_ends(hold, facts, policy, timeout))}
    ignored = [hold for hold, end in patience.items() if now >= end]
    live = [hold for hold in holds if hold.phase not in (Phase.LAPSED, Phase.CONSUMED) and hold not in ignored]
    needed = missing - facts.waiting
    held = _held(hold for hold in live if hold.phase is Phase.PROVISIONED) >= needed

    if progress.state == "Booked" and (now >= progress.since + policy.longest_hold or (spent and not roomy)):
        return _expire(progress, holds, missing, now)
    if progress.state == "Booked" and not roomy:
        # A request does not notice that other pods took its room, or that a node went.
        progress = replace(_entered(progress, "Pending", now), asked_at=now)
        live = [hold for hold in live if hold.placeholders]
    elif progress.state == "Pending" and roomy and held:
        progress = _entered(progress, "Booked", now)
    elif progress.state == "Pending" and now >= progress.asked_at + timeout:
        if roomy:
            return BookingStep(_entered(progress, "Expired", now, "Ready nodes have room, but nothing holds it"), holds)
        return fail(progress, holds, f"no Ready nodes for {_awaited(missing, live)} within {timeout} s", policy, now)

    gone = [hold for hold in holds if hold not in live]
    progress = replace(progress, owed=progress.owed or bool(ignored))
    if progress.state == "Pending":  # pods that trickle in must not use up the timeout
        progress = replace(progress, arriving_until=min(progress.arriving_until, progress.asked_at + timeout / 3))
    step = _even_out(progress, live, needed, any(not hold.placeholders for hold in gone), policy, now)
    if facts.scattered and _held(live) == needed:
        step = _in_parts(step, live)
    if step.order and needed > facts.allowance:
        message = f"the agent's cap on {facts.cap} allows {facts.allowance} of {counted(needed, 'replica')}"
        return fail(progress, holds, message, policy, now)
    if step.progress.state == "Expired":
        return (
            _expire(progress, holds, missing, now)
            if roomy
            else BookingStep(progress, gone, wake_at=_ends(progress, timeout, policy))
        )
    message = f"waiting for nodes for {_awaited(missing, live)}" if progress.state == "Pending" else ""
    wakes = [_ends(progress, timeout, policy), step.wake_at, *patience.values()]
    return step._replace(
        progress=replace(step.progress, message=message),
        release=[*gone, *step.release],
        ignored=bool(ignored),
        wake_at=min(each for each in wakes if each and each > now),
    )


def _even_out(
    progress: Progress, live: list[CapacityRequest], needed: int, lapsed: bool, policy: Policy, now: float
) -> BookingStep:
    """Makes the holds add up to what is needed. The state is Expired where that would take a renewal too many."""
    surplus, arriving = _held(live) - needed, now < progress.arriving_until
    release, trim, kept = [], [], []
    for hold in sorted(live, key=lambda hold: (hold.phase is Phase.PROVISIONED, -hold.made_at)):
        if hold.count <= surplus:
            release.append(hold)
            surplus -= hold.count
        elif surplus > 0 and hold.may_buy and (arriving or not hold.placeholders):
            release.append(hold)
            surplus -= hold.count
            progress = replace(progress, owed=True)
        elif hold.placeholders and surplus > 0:
            trim.append((hold, surplus))
            surplus = 0
        else:
            kept.append(hold)
    if arriving and surplus <= 0:  # what is then lacking went for the pods' sake, or was preempted by them
        return BookingStep(replace(progress, uneven=None, owed=True), release, trim, wake_at=progress.arriving_until)
    even = replace(progress, uneven=None, owed=surplus != 0)
    if surplus == 0 or (surplus < 0 and progress.owed):
        return BookingStep(even, release, trim, order=[-surplus] if surplus else ())

    since = progress.uneven[1] if progress.uneven and progress.uneven[0] == surplus else now
    if now < since + policy.settle_seconds and not (lapsed and surplus < 0):
        waiting = replace(progress, uneven=(surplus, since), owed=False)
        return BookingStep(waiting, release, wake_at=since + policy.settle_seconds)
    if surplus > 0:  # a request's count cannot be changed
        return BookingStep(even, [*release, kept[0]], order=[kept[0].count - surplus])
    if progress.renewals >= policy.renewals:
        return BookingStep(replace(progress, state="Expired"))
    return BookingStep(replace(even, renewals=progress.renewals + 1), order=[-surplus])


def _in_parts(step: BookingStep, live: Sequence[CapacityRequest]) -> BookingStep:
    """The autoscaler serves a request from one group. Which parts suit its groups, only its answers can tell."""
    refused = next((hold for hold in live if hold.refused and hold.count > 1), None)
    if refused is None or len(live) >= _MOST_PARTS:
        return step
    half = refused.count // 2
    return BookingStep(replace(step.progress, owed=True), [refused], order=[refused.count - half, half])


def _patience_ends(hold: CapacityRequest, facts: Facts, policy: Policy, timeout: float) -> float | None:
    """Early enough that placeholders have most of the timeout left."""
    if hold.phase is not Phase.UNANSWERED or policy.answer_seconds is None:
        return None
    return max(hold.made_at, facts.answered_at) + min(policy.answer_seconds, timeout / 3)


def _ends(progress: Progress, timeout: float, policy: Policy) -> float:
    return progress.since + policy.longest_hold if progress.state == "Booked" else progress.asked_at + timeout


def _expire(progress: Progress, holds: Sequence[CapacityRequest], missing: int, now: float) -> BookingStep:
    message = f"{counted(missing, 'pod')} did not come; the nodes are no longer held"
    return BookingStep(_entered(progress, "Expired", now, message), holds)


def _awaited(missing: int, holds: Sequence[CapacityRequest]) -> str:
    detail = next((hold.detail for hold in holds if hold.detail), "")
    return counted(missing, "replica") + (f" ({detail})" if detail else "")
