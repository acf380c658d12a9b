"""What `plan` finds, before it is printed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from placement.api.names import Json, Ref
from placement.api.status import READY, condition_of
from placement.api.text import counted, some
from placement.hub.applying import Key
from placement.hub.changes import Diff
from placement.hub.moves import Move, is_unsatisfied
from placement.hub.step import Step


class Deletion(NamedTuple):
    """An Application that Argo CD would delete."""

    application: Ref
    placement: Ref
    cluster: Ref
    held: bool
    preserved: bool
    """Whether its set leaves the workload running."""

    @property
    def row(self) -> Sequence[object]:
        return *self[:3], "later" if self.held else "at once", "preserved" if self.preserved else "deleted"

    def as_json(self) -> Json:
        return {name: value if isinstance(value, bool) else str(value) for name, value in self._asdict().items()}


class Trial(NamedTuple):
    """The loss of one domain."""

    domain: str
    clusters: Collection[Ref]
    diffs: Mapping[Ref, Diff]
    unsatisfied: Sequence[Ref]

    @property
    def removals(self) -> int:
        return sum(each.removals for each in self.diffs.values())

    @property
    def row(self) -> Sequence[object]:
        return self.domain, len(self.clusters), self.removals, some(self.unsatisfied, 6) or "-"

    def as_json(self) -> Json:
        return {
            "domain": self.domain,
            "clusters": sorted(map(str, self.clusters)),
            "removals": self.removals,
            "moves": _moves_as_json(self.diffs),
            "unsatisfied": list(map(str, self.unsatisfied)),
        }


DELETION_HEADER = ("APPLICATION", "PLACEMENT", "CLUSTER", "DELETED", "WORKLOAD")
TRIAL_HEADER = ("WITHOUT", "CLUSTERS", "LOSSES", "UNSATISFIED")


@dataclass
class Review:
    steps: dict[Ref, Step]
    diffs: dict[Ref, Diff]
    """Deleted Placements have one too."""
    objects: Mapping[Key, str]
    trials: list[Trial] = field(default_factory=list)
    applications: list[Deletion] | None = None
    """None if they were not read."""

    @property
    def moves(self) -> list[Move]:
        return [move for diff in self.diffs.values() for move in diff.moves]

    @property
    def removals(self) -> int:
        return sum(each.removals for each in self.diffs.values())

    @property
    def losses(self) -> str:
        is_certain = self.removals == sum(len(each.lost) for each in self.diffs.values())
        return _losses(self.removals) if is_certain else f"up to {_losses(self.removals)}"

    @property
    def unsatisfied(self) -> dict[Ref, Json]:
        """Their Ready conditions."""
        return {ref: condition_of(step.status, READY) for ref, step in self.steps.items() if is_unsatisfied(step)}

    @property
    def object_rows(self) -> list[tuple[str, str, str]]:
        return sorted((kind.kind, str(ref).lstrip("/"), verb) for (kind, ref), verb in self.objects.items() if kind)

    def failures(self, *, strict: bool, max_removals: int | None) -> Iterator[str]:
        cases = [("", self.removals, self.losses, list(self.unsatisfied))]
        cases += [
            (f"without {it.domain}, ", it.removals, _losses(it.removals), [*it.unsatisfied]) for it in self.trials
        ]
        for case, removals, losses, unsatisfied in cases:
            if max_removals is not None and removals > max_removals:
                yield f"{case}{losses}, which is more than --max-removals {max_removals}"
            if strict and unsatisfied:
                yield f"{case}{counted(len(unsatisfied), 'Placement')} would be unsatisfied: {some(unsatisfied, 10)}"

    def as_json(self) -> Json:
        return {
            "objects": [dict(zip(("kind", "name", "change"), row, strict=True)) for row in self.object_rows],
            "moves": _moves_as_json(self.diffs),
            "removals": self.removals,
            "unsatisfied": list(map(str, self.unsatisfied)),
            "applications": None if self.applications is None else [each.as_json() for each in self.applications],
            "withoutEach": [each.as_json() for each in self.trials],
        }


def _losses(count: int) -> str:
    return "1 loss" if count == 1 else f"{count} losses"


def _moves_as_json(diffs: Mapping[Ref, Diff]) -> list[Json]:
    return [move.as_json() | {"loss": diff.is_loss(move)} for diff in diffs.values() for move in diff.moves]
