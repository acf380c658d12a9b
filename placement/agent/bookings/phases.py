"""Reads a ProvisioningRequest's conditions."""

from enum import Enum, auto

from placement.api.names import Json
from placement.api.status import condition_of, true_condition


class Phase(Enum):
    UNANSWERED = auto()
    WAITING = auto()
    PROVISIONED = auto()
    """The autoscaler has asked for the nodes. They may never start."""
    LAPSED = auto()
    CONSUMED = auto()
    FAILED = auto()


def read_phase(request: Json) -> tuple[Phase, str]:
    """With the autoscaler's own words. Provisioned stays True beside what follows it, so it is looked at last."""
    if ended := true_condition(request, "Failed") or true_condition(request, "CapacityRevoked"):
        return Phase.FAILED, _words(ended)
    if expired := true_condition(request, "BookingExpired"):
        return Phase.CONSUMED if expired.get("reason") == "CapacityBookingConsumed" else Phase.LAPSED, ""
    if true_condition(request, "Provisioned"):
        return Phase.PROVISIONED, ""
    status = request.get("status") or {}
    return Phase.WAITING if status.get("conditions") else Phase.UNANSWERED, _words(condition_of(status, "Provisioned"))


def _words(condition: Json) -> str:
    return ": ".join(filter(None, (condition.get("reason"), condition.get("message"))))
