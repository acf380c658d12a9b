"""The rounds of a job with a template, until a worker admits it."""

from dataclasses import dataclass, replace

from placement.api.names import Json, Ref
from placement.api.template import MAX_NOMINATED
from placement.api.text import some
from placement.bridges.multikueue import specs
from placement.bridges.multikueue.actions import DispatchStep, adding, lasting, undecided
from placement.bridges.multikueue.job import Job
from placement.bridges.multikueue.placed import Notes, Placed, render
from placement.bridges.multikueue.templates import Template
from placement.bridges.multikueue.waits import Reason, Wait

_PROMPT = 0.1
"""A nomination within this share of a round is not worth a write to restart the round's clock."""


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

    def step(self, now: float, *, running: bool) -> DispatchStep:
        lead, placed, rounds = self.job.lead, self.placed, self.template.spec.rounds
        round_, since = (placed.notes.round, placed.notes.since) if placed else (0, now)
        if placed is None or not placed.has(self._spec(round_)):
            return self._writing(round_, since)
        if placed.decision is None:
            return DispatchStep(keep=placed, wait=undecided(placed))

        chosen = {Ref(each.namespace, each.name) for each in placed.decision} - placed.leaving
        workers = [name for name, profile in self.profiles.items() if Ref(self.inventory, profile) in chosen]
        if not workers:
            return self._unmet(placed)
        # A cluster that the outage guard keeps still fills its place in a round, so that the rounds go on.
        held = placed.held
        usable = [name for name in workers if Ref(self.inventory, self.profiles[name]) not in held]
        step = replace(adding(lead, usable, workers), keep=placed) if usable else self._unmet(placed)
        if step.nominate:
            late = now - since > _PROMPT * rounds.after_seconds
            return replace(self._writing(round_, now if late else since), nominate=step.nominate)

        filled, can_grow = len(chosen) >= self._count(round_), self._count(round_ + 1) > self._count(round_)
        if not running or (filled and not can_grow) or len(lead.nominated) >= MAX_NOMINATED:
            return step
        due = max(since, lead.waiting_since) + rounds.after_seconds
        if now < due:
            return replace(step, deadline=due)
        if filled:
            return self._writing(round_ + 1, now)
        message = f"not admitted by {some(lead.nominated, 5)}, and no other worker can be added: {_causes(placed)}"
        return replace(step, wait=Wait(Reason.STALLED, message))

    def _unmet(self, placed: Placed) -> DispatchStep:
        message = f"no worker meets PlacementTemplate {self.template.ref}: {_causes(placed)}"
        return DispatchStep(keep=placed, wait=Wait(Reason.UNMET, message))

    def _count(self, round_: int) -> int:
        first, candidates = self.template.spec.first_count, {name for term in self.terms for name in term["names"]}
        return min(first + round_ * self.template.spec.rounds.add, max(first, len(candidates)), MAX_NOMINATED)

    @property
    def _inherited(self) -> list[str]:
        if self.placed:
            return list(self.placed.notes.inherited)
        return sorted({self.profiles[name] for name in self.job.lead.nominated if name in self.profiles})

    def _spec(self, round_: int) -> Json:
        return specs.seeking(self.template, self.job, self.inventory, self.terms, self._count(round_), self._inherited)

    def _writing(self, round_: int, since: float) -> DispatchStep:
        lead, inherited = self.job.lead, tuple(self._inherited)
        notes = Notes(**lasting(self.template), attempt=lead.attempt, round=round_, since=since, inherited=inherited)
        return DispatchStep(keep=self.placed, write=render(self.placed, lead, self._spec(round_), notes))


def _causes(placed: Placed) -> str:
    return f"{placed.verdict}; see `placement explain {placed.ref.name} -n {placed.ref.namespace}`"
