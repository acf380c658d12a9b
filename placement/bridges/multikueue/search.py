"""The rounds of a job with a template, until a worker admits it.

A job takes a worker with room if there is one, else one where lower priorities hold the room. Failing that it waits on
the hub, so that it gets whichever worker frees up first; but only for a round, and then it joins a worker's queue.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from placement.api.names import Json, Ref
from placement.api.template import MAX_NOMINATED
from placement.api.text import some
from placement.bridges.multikueue import specs
from placement.bridges.multikueue.actions import DispatchStep, adding, lasting, undecided
from placement.bridges.multikueue.cache import Cache
from placement.bridges.multikueue.demand import demand_of
from placement.bridges.multikueue.job import Job
from placement.bridges.multikueue.placed import Notes, Placed, render
from placement.bridges.multikueue.rooms import Rooms
from placement.bridges.multikueue.templates import Template
from placement.bridges.multikueue.waits import Reason, Wait

_PROMPT = 0.1
"""This share of a round is time enough to preempt, and is not worth a write to restart the round's clock."""


@dataclass(frozen=True)
class Search:
    """One attempt of a job with a template."""

    job: Job
    template: Template
    inventory: str
    terms: list[Json]
    profiles: dict[str, str]
    """Of the Active workers."""
    placed: Placed | None
    cache: Cache
    now: float

    def step(self, *, running: bool) -> DispatchStep:
        lead, placed = self.job.lead, self.placed
        notes = self._reviewed(placed.notes) if placed else Notes(since=self.now, inherited=self._nominated)
        if placed is None or not placed.has(self._spec(notes)):
            return self._writing(notes)
        if placed.decision is None:
            return DispatchStep(keep=placed, wait=undecided(placed))

        chosen = {Ref(each.namespace, each.name) for each in placed.decision} - placed.leaving
        workers = [name for name, profile in self.profiles.items() if Ref(self.inventory, profile) in chosen]
        # A cluster that the outage guard keeps still fills its place in a round, so that the rounds go on.
        held = placed.held
        usable = [name for name in workers if Ref(self.inventory, self.profiles[name]) not in held]
        step = replace(adding(lead, usable, workers), keep=placed) if usable else self._unmet(placed)
        if step.nominate:
            return self._nominating(notes, step.nominate)

        filled = len(chosen) >= self._count(notes.round)
        due = self._after(1, notes)
        is_over = running and self.now >= due
        if self._demand and (turn := self._turn(notes, filled=filled, is_over=is_over)):
            return self._writing(turn)
        if not running or (is_over and len(lead.nominated) >= MAX_NOMINATED):
            return step
        if not is_over:
            grace = self._after(_PROMPT, notes)
            return replace(step, deadline=grace if notes.past == "LowerJobs" and self.now < grace else due)
        if filled and self._count(notes.round + 1) > self._count(notes.round):
            return self._writing(notes.but(round=notes.round + 1, since=self.now, past="NoJobs"))
        if not workers or step.wait:
            return step
        message = f"not admitted by {some(lead.nominated, 5)}"
        if not filled:
            stalled = f"{message}, and no other worker can be added: {_causes(placed)}"
            return replace(step, wait=Wait(Reason.STALLED, stalled))
        message += " in a round, so no room is kept for it there; see its Workload on the worker"
        return replace(step, wait=Wait(Reason.LAPSED, message) if notes.lapsed else None)

    def _turn(self, notes: Notes, *, filled: bool, is_over: bool) -> Notes | None:
        """What the Placement must ask for next, if that has changed."""
        if not filled and notes.past == "NoJobs":
            return notes.but(past="LowerJobs")
        if not filled and notes.past == "LowerJobs" and (is_over or notes.round):
            return notes.but(past="AllJobs")
        if is_over and not set(self._nominated) <= set(notes.lapsed):
            grows = filled and self._count(notes.round + 1) > self._count(notes.round)
            lapsed = notes.but(lapsed=self._nominated)
            return lapsed.but(round=notes.round + 1, since=self.now, past="NoJobs") if grows else lapsed
        if not filled:
            return None
        if notes.past == "AllJobs" or (notes.past == "LowerJobs" and self.now >= self._after(_PROMPT, notes)):
            return notes.but(past="NoJobs", queued=self._nominated)
        overtaken = set(self._overtaken(notes))
        return notes.but(past="NoJobs", queued=tuple(sorted(overtaken.union(notes.queued)))) if overtaken else None

    def _overtaken(self, notes: Notes) -> Iterator[str]:
        """The workers that had room when they were nominated, and have given it to another job."""
        for worker in self.job.lead.nominated if self.job.lead.ref in self.cache.at_risk else ():
            if (profile := self.profiles.get(worker)) and profile not in notes.queued:
                ahead = [it for it in self.cache.running_on(worker) if it.lead.priority >= self.job.lead.priority]
                if self._rooms(profile).is_crowded(self.job, ahead):
                    yield profile

    def _nominating(self, notes: Notes, workers: list[str]) -> DispatchStep:
        added = {self.profiles[name] for name in workers[len(self.job.lead.nominated) :]}
        if full := {profile for profile in added if self._is_full(profile, notes)}:
            return self._writing(notes.but(full=tuple(sorted(full.union(notes.full)))))
        late = self.now - notes.since > _PROMPT * self.template.spec.rounds.after_seconds
        return replace(self._writing(notes.but(since=self.now) if late else notes), nominate=workers)

    def _reviewed(self, notes: Notes) -> Notes:
        """A worker is listed as full only once it has been chosen, so that most jobs need no write for it."""
        return notes.but(full=tuple(it for it in notes.full if it not in self._nominated and self._is_full(it, notes)))

    def _is_full(self, profile: str, notes: Notes) -> bool:
        rooms, lead = self._rooms(profile), self.job.lead
        if not self._demand or rooms.queues is None:
            return False
        if notes.past == "AllJobs":
            return rooms.is_over_quota(self.job)
        there = (job for name, it in self.profiles.items() if it == profile for job in self.cache.holding_on(name))
        ahead = (job for job in there if notes.past == "NoJobs" or job.lead.priority >= lead.priority)
        return not rooms.admits(self.job, (job for job in ahead if job.lead.job != lead.job))

    def _unmet(self, placed: Placed) -> DispatchStep:
        if (demand := self._demand) and all(self._rooms(it).is_too_small(self.job, demand) for it in self._candidates):
            message = (
                f"none of {some(sorted(self._candidates), 5)} could hold it even when empty, and it keeps its quota "
                f"until it is deleted or deactivated: {_causes(placed)}"
            )
            return DispatchStep(keep=placed, wait=Wait(Reason.TOO_LARGE, message))
        message = f"no worker meets PlacementTemplate {self.template.ref}: {_causes(placed)}"
        return DispatchStep(keep=placed, wait=Wait(Reason.UNMET, message))

    def _rooms(self, profile: str) -> Rooms:
        return self.cache.rooms(Ref(self.inventory, profile), self.now)

    def _after(self, rounds: float, notes: Notes) -> float:
        return max(notes.since, self.job.lead.waiting_since) + rounds * self.template.spec.rounds.after_seconds

    def _count(self, round_: int) -> int:
        first = self.template.spec.first_count
        return min(first + round_ * self.template.spec.rounds.add, max(first, len(self._candidates)), MAX_NOMINATED)

    @cached_property
    def _candidates(self) -> set[str]:
        return {name for term in self.terms for name in term["names"]}

    @cached_property
    def _nominated(self) -> tuple[str, ...]:
        return tuple(sorted({self.profiles[name] for name in self.job.lead.nominated if name in self.profiles}))

    @cached_property
    def _demand(self) -> Json | None:
        added = (each for it in sorted(self._candidates) for each in self._rooms(it).tolerations(self.job))
        return demand_of(self.template.written.get("demand"), self.job.pod_sets, added)

    def _spec(self, notes: Notes) -> Json:
        # While every nominated worker is full, one more place is open to a worker that has room.
        spare = len(self._candidates.intersection(notes.queued)) + 1 if notes.past == "NoJobs" else 0
        count = max(self._count(notes.round), min(spare, len(self._candidates), MAX_NOMINATED))
        return specs.seeking(self.template, self.job, self.inventory, self.terms, count, notes, self._demand)

    def _writing(self, notes: Notes) -> DispatchStep:
        notes = notes.but(**lasting(self.template), attempt=self.job.lead.attempt)
        return DispatchStep(keep=self.placed, write=render(self.placed, self.job.lead, self._spec(notes), notes))


def _causes(placed: Placed) -> str:
    return f"{placed.verdict}; see `placement explain {placed.ref.name} -n {placed.ref.namespace}`"
