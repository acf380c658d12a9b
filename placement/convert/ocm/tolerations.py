"""OCM's tolerations. It reports ill health as two taints, so tolerating those becomes `failover`."""

import math
from collections.abc import Iterator

from placement.api.names import Json
from placement.convert.notes import Notes
from placement.convert.objects import filled
from placement.convert.ocm import models

EFFECTS = {"NoSelect": "NoExecute", "NoSelectIfNew": "NoSchedule", "PreferNoSelect": "PreferNoSchedule"}
LONGEST_SECONDS = 366 * 86400


def tolerations(listed: list[models.Toleration], notes: Notes) -> Iterator[Json]:
    for at, each in enumerate(listed):
        field, seconds, exists = f"spec.tolerations[{at}]", each.toleration_seconds, each.operator == "Exists"
        if each.value if exists else not each.key:
            notes.refuse(field, "is misconfigured in OCM too: no key needs operator Exists, and Exists takes no value")
            continue
        if seconds is not None and seconds > LONGEST_SECONDS:
            notes.warn(f"{field}.tolerationSeconds", "is over a year, and becomes for ever")
            seconds = None
        if each.key in models.HEALTH_TAINTS:
            if not _spares(each, each.key):
                notes.warn(field, "left out: it does not match the taint as OCM sets it, with NoSelect and no value")
            continue
        if not each.key and each.effect != "PreferNoSelect":
            notes.warn(field, "has no key, so it also tolerates the taints of `placement cordon` or `drain`")
        carried = {"key": each.key, "operator": "Exists" if exists else None, "value": each.value}
        if seconds is None:
            yield filled(carried | {"effect": EFFECTS.get(each.effect)})
        elif each.effect in ("", "NoSelect"):
            notes.warn(f"{field}.tolerationSeconds", "lets a selected cluster stay, but no longer admits a new one")
            yield filled(carried | {"effect": "NoExecute", "tolerationSeconds": max(seconds, 0)})
        else:
            notes.warn(
                f"{field}.tolerationSeconds", "left out, with its toleration: no newcomer is admitted for a time"
            )


def failover(listed: list[models.Toleration], notes: Notes) -> Json:
    """One timer serves both taints. It is the longer, so that no cluster leaves sooner than under OCM."""
    spans = [[_span(each) for each in listed if _spares(each, key)] for key in models.HEALTH_TAINTS]
    if not any(spans):
        return {}
    shorter, longer = sorted(max(each, default=0) for each in spans)
    settings: Json = {"enabled": False} if longer == math.inf else {"afterSeconds": int(longer)}
    uneven = ", for unavailable and unreachable alike" if shorter != longer else ""
    what = "enabled: false" if longer == math.inf else f"afterSeconds: {int(longer)}"
    notes.warn("spec.tolerations", f"ill health becomes failover.{what}{uneven}; no unhealthy cluster is newly added")
    return settings


def _spares(toleration: models.Toleration, key: str) -> bool:
    return toleration.key in ("", key) and toleration.effect in ("", "NoSelect") and not toleration.value


def _span(toleration: models.Toleration) -> float:
    seconds = toleration.toleration_seconds
    return math.inf if seconds is None or seconds > LONGEST_SECONDS else max(seconds, 0)
