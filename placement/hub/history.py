"""`status.history`: what changed in a decision, when and why. It rides on the status write that the change needs."""

from collections.abc import Container
from operator import itemgetter

import orjson

from placement.api.decision import Decision
from placement.api.names import Json, Ref
from placement.api.text import clip, some
from placement.api.times import format_time
from placement.engine.causes import Cause
from placement.engine.filters.run import FILTERS
from placement.engine.result import Decided, Undecided

MAX_ENTRIES = 32
MAX_BYTES = 16 * 1024
_MAX_ENTRY_BYTES = 6 * 1024
_SCALINGS_KEPT = 8
_ADDRESS = itemgetter("clusterNamespace", "clusterName")
_ORDER = ("Removed", "Added", "Scaled")


def changes_of(old: Json, result: Decided) -> list[Json]:
    """Against the stored status, so that a change whose status was never written is told with the next one."""
    if "revision" not in old or old.get("neverPlaced"):
        return []
    entries, decision = old["decisions"], result.decision
    # Plain tuples equal Refs, and thousands of them are far quicker to make.
    before: dict[tuple[str, str], int | None] = dict.fromkeys(map(_ADDRESS, entries))
    before.update((_ADDRESS(it), int(it["replicas"])) for it in entries if "replicas" in it)
    after = dict.fromkeys(decision.clusters) | dict(decision.replicas)
    if before == after:
        return []
    reasons = _Reasons(old, result, before)
    alike: dict[tuple[str, str, int | None, int | None], list[str]] = {}
    for ref in sorted({Ref(*address) for address, _ in before.items() ^ after.items()}):
        had, has = before.get(ref), after.get(ref)
        change = "Removed" if ref not in after else "Added" if ref not in before else "Scaled"
        lost = change == "Removed" or (has is not None and has < (had or 0))
        why = reasons.of_loss(ref) if lost else reasons.of_gain(added=change == "Added")
        alike.setdefault((change, clip(why, 400), had, has), []).append(str(ref))
    return [
        {"change": change, "clusters": refs, "why": why}
        | {name: share for name, share in (("replicasBefore", had), ("replicas", has)) if share is not None}
        for (change, why, had, has), refs in sorted(alike.items(), key=lambda it: _ORDER.index(it[0][0]))
    ]


def evictions_of(before: Decision, result: Undecided) -> list[Json]:
    """What `maxHoldSeconds` has taken from a decision that is otherwise left as it is."""
    changes = []
    for ref, cause in sorted(result.eviction.causes.items()) if result.eviction else ():
        after = result.eviction.decision if result.eviction else before
        shares = {
            name: it.replicas[ref]
            for name, it in (("replicasBefore", before), ("replicas", after))
            if ref in it.replicas
        }
        why = f"{cause.phrase()}, for longer than the grant's maxHoldSeconds"
        changes.append(
            {"change": "Scaled" if ref in after.clusters else "Removed", "clusters": [str(ref)], "why": why} | shares
        )
    return changes


def describe(change: Json) -> str:
    """One line that names every cluster."""
    return f"{change['change'].lower()} {', '.join(change['clusters'])}{_shares(change)}: {change['why']}"


def _shares(change: Json) -> str:
    had, has = change.get("replicasBefore"), change.get("replicas")
    return "" if had is None and has is None else f" ({had or 0} to {has or 0} replicas)"


def extended(history: list[Json], changes: list[Json], now: float) -> list[Json]:
    """Scaling is forgotten first, or an autoscaler would soon push out every move."""
    if not changes:
        return history
    history = [*history, _entry(changes, now)]
    while len(history) > MAX_ENTRIES or len(orjson.dumps(history)) > MAX_BYTES:
        older = enumerate(history[:-_SCALINGS_KEPT])
        del history[next((at for at, it in older if all(each["change"] == "Scaled" for each in it["changes"])), 0)]
    return history


def is_full(history: list[Json]) -> bool:
    """Whether it may have lost entries."""
    return len(history) >= MAX_ENTRIES or len(orjson.dumps(history)) > MAX_BYTES - _MAX_ENTRY_BYTES


def _entry(changes: list[Json], now: float) -> Json:
    kept, room, omitted = [], _MAX_ENTRY_BYTES, 0
    for change in changes:
        room -= len(orjson.dumps(change | {"clusters": []}))
        named = [name for name in change["clusters"] if (room := room - len(name) - 3) >= 0]
        kept += [change | {"clusters": named}] if named else []
        omitted += len(change["clusters"]) - len(named)
    return {"at": format_time(int(now)), "changes": kept} | ({"omitted": omitted} if omitted else {})


class _Reasons:
    """Puts the causes of one step's changes into words."""

    def __init__(self, old: Json, result: Decided, before: Container[tuple[str, str]]) -> None:
        self._result, self._filtered = result, result.allocation.filtered
        self._request, spec = self._filtered.request, self._filtered.request.spec
        self._held = {name: it["cause"] for it in old.get("leaving", ()) for name in it["clusters"]}
        self._edit = _edit(orjson.loads(old.get("decidedSpec", "{}")), orjson.loads(spec.compact))
        self._replaced = sorted(ref for ref in result.causes if ref in before)

    def of_loss(self, ref: Ref) -> str:
        cause, position = self._cause(ref), self._filtered.columns.position_of.get(ref)
        if self._edit and cause in (Cause.SURPLUS, Cause.NO_SHARE):
            return self._edit
        told = (each.explain(self._filtered, cause, position) for each in FILTERS if position is not None)
        detail = (
            next(filter(None, told), None) if position is not None and self._filtered.offered.surely[position] else None
        )
        why = f"{cause.phrase()}: {detail}" if detail else cause.phrase()
        return f"{why}; {self._edit}" if self._edit else why

    def of_gain(self, *, added: bool) -> str:
        if self._edit:
            return self._edit
        if self._replaced:
            return f"in place of {some(self._replaced)} ({self._cause(self._replaced[0]).phrase()})"
        return "it is wanted, and has become eligible" if added else "it has room for replicas that had none"

    def _cause(self, ref: Ref) -> Cause:
        """Where the slices were written by an earlier step, the cause is what keeps the cluster out now."""
        if cause := self._result.causes.get(ref):
            return cause
        position = self._filtered.columns.position_of.get(ref)
        if position is None:
            return Cause.DELETED
        if not self._filtered.offered.surely[position]:
            return Cause.NOT_GRANTED
        held = (cause for cause in Cause if cause == self._held.get(str(ref)))
        return next((it for it, mask in self._filtered.rejections if mask[position]), None) or next(held, Cause.SURPLUS)


def _edit(old: Json, new: Json) -> str | None:
    fields = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    had, has = (dict(each.get("demand") or {}) for each in (old, new))
    before, after = had.pop("replicas", 1), has.pop("replicas", 1)
    if fields == ["demand"] and had == has and before != after:
        return f"demand.replicas went from {before} to {after}"
    return f"an edit of {', '.join(fields)}" if fields else None
