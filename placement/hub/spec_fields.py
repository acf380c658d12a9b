"""Shortcuts that skip work for some specs. Each is safe only for the fields that it knows, so all are listed here.

A test fails until a new field of the spec has an entry in `EFFECTS`.
"""

from enum import Flag, auto

from placement.api.placement import PlacementSpec


class Effect(Flag):
    """What a field of the spec means to each shortcut below."""

    NONE = 0
    PACES = auto()
    """It changes only when and in which order things happen."""
    CLAIMS = auto()
    """It changes how much capacity is wanted, or whether the Placement can be displaced."""
    SHIFTS = auto()
    """Where it is set, a cluster that closes can open another to the Placement."""
    LOOKS_AROUND = auto()
    """Where it is set, losing a cluster that is not selected can move the Placement."""
    STIRS = auto()
    """Where it is set, a step may have work to do though every selected cluster is sound and matches."""


EFFECTS = {
    **dict.fromkeys(("placement_key", "inventories", "select", "min_count", "prefer"), Effect.NONE),
    "failover": Effect.PACES,
    **dict.fromkeys(("groups", "group_size"), Effect.PACES | Effect.STIRS),
    **dict.fromkeys(("count", "priority"), Effect.CLAIMS),
    **dict.fromkeys(("demand", "suspend", "job"), Effect.CLAIMS | Effect.STIRS),
    **dict.fromkeys(("tolerations", "tiers", "spread", "preemption"), Effect.SHIFTS),
    **dict.fromkeys(("affinity", "rebalance"), Effect.SHIFTS | Effect.LOOKS_AROUND | Effect.STIRS),
    "disruption": Effect.PACES | Effect.CLAIMS,
}
_FIELDS = {effect: [name for name, it in EFFECTS.items() if effect in it] for effect in Effect}
_DEFAULTS = {name: field.default for name, field in PlacementSpec.model_fields.items()}


def differ_only_in_pace(old: PlacementSpec, new: PlacementSpec) -> bool:
    return all(getattr(old, name) == getattr(new, name) for name in EFFECTS.keys() - _FIELDS[Effect.PACES])


def differ_in_claim(old: PlacementSpec, new: PlacementSpec) -> bool:
    """Of `disruption`, only maxRemovals says whether a Placement can be displaced."""
    changed = {name for name in _FIELDS[Effect.CLAIMS] if getattr(old, name) != getattr(new, name)}
    return bool(changed - {"disruption"}) or old.disruption.max_removals != new.disruption.max_removals


def needs_open_clusters(spec: PlacementSpec) -> bool:
    """Whether it wants room, and can win none by what happens on clusters that are closed or gone."""
    return spec.needs_capacity and not (_sets(spec, Effect.SHIFTS) or isinstance(spec.count, str))


def looks_beyond_its_clusters(spec: PlacementSpec) -> bool:
    """Whether it may move though it loses no cluster: the fleet shrinks, a domain empties, or room is freed."""
    takes_all = spec.count is None and bool(spec.spread or spec.demand or spec.counts_terms)
    return _sets(spec, Effect.LOOKS_AROUND) or isinstance(spec.count, str) or takes_all


def stands_alone(spec: PlacementSpec) -> bool:
    """Whether it claims nothing, and its decision reads no other Placement's."""
    return not (spec.demand or spec.affinity or spec.scores_by_load)


def rests_on_sound_clusters(spec: PlacementSpec) -> bool:
    """Whether it needs no step while it has all that it wants, on clusters that are sound and match."""
    chooses_among_all = spec.count is None and (spec.tiers or spec.spread or spec.prefer)
    counts_oddly = isinstance(spec.count, str) or spec.counts_terms
    is_timed = spec.failover.workload or spec.failover.recovery_seconds
    has_cel = any(term.cel for term in spec.terms.values())
    return not (_sets(spec, Effect.STIRS) or chooses_among_all or counts_oddly or is_timed or has_cel)


def _sets(spec: PlacementSpec, effect: Effect) -> bool:
    return any(getattr(spec, name) != _DEFAULTS[name] for name in _FIELDS[effect])
