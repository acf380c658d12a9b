"""A cordon or drain, as annotations on a Member. Applying the Member again replaces its taints, and leaves these."""

from collections.abc import Mapping

from pydantic import ValidationError

from placement.api.base import Lenient, Time
from placement.api.names import CORDON_TAINT, DRAIN_TAINT
from placement.api.taints import Effect, Taint
from placement.api.text import clip

EFFECTS: dict[str, Effect] = {CORDON_TAINT: "NoSchedule", DRAIN_TAINT: "NoExecute"}
"""Each key is that of a taint, and of the annotation that stands for it."""
MAX_REASON = 200


class Maintenance(Lenient):
    """Who asked for a cordon or drain, when and why."""

    at: Time | None = None
    by: str = ""
    reason: str = ""
    to: str = ""
    """The cluster that is to take over, as namespace/name."""

    def __str__(self) -> str:
        parts = [self.by and f"by {clip(self.by, 100)}", self.at and f"at {self.at}", self.to and f"to {self.to}"]
        return ": ".join(filter(None, [" ".join(filter(None, parts)), clip(self.reason, MAX_REASON)]))


def maintenance_in(annotations: Mapping[str, str]) -> dict[str, Maintenance]:
    """By the key of its taint."""
    return {key: _read(annotations[key]) for key in EFFECTS if key in annotations}


def with_maintenance(taints: list[Taint], maintenance: Mapping[str, Maintenance]) -> tuple[Taint, ...]:
    implied = (
        Taint.model_validate({"key": key, "effect": EFFECTS[key], "timeAdded": each.at})
        for key, each in maintenance.items()
    )
    return *(taint for taint in taints if taint.key not in maintenance), *implied


def _read(text: str) -> Maintenance:
    """Any other text, as `kubectl annotate` may have put there, is the reason."""
    try:
        return Maintenance.model_validate_json(text)
    except ValidationError:
        return Maintenance(reason=text)
