"""What is kept of a Placement object. Tens of thousands are held at once, so it is little."""

from dataclasses import dataclass, replace

import orjson

from placement.api.names import API_VERSION, PLACEMENT, REBALANCE_ANNOTATION, RELEASE_ANNOTATION, Json, Ref
from placement.api.placement import PlacementSpec
from placement.api.pruned import pruned_from
from placement.api.status import READY, UNDECIDED, condition_of, held_losses, status_of
from placement.api.times import parse_time
from placement.decisions.slices import Owner
from placement.engine.causes import Cause
from placement.hub.census import Count, counts_in
from placement.hub.specs import parse_spec


@dataclass(frozen=True, slots=True)
class Record:
    """A Placement object, reduced to what scheduling reads."""

    ref: Ref
    uid: str
    resource_version: str
    generation: int
    created: float
    terminating: bool
    spec: PlacementSpec | None
    problem: str | None
    """Why there is no spec."""
    former_spec: PlacementSpec | None
    """What was decided on, until an edit has been. The step compares the two, so its expressions must last."""
    rebalance: str | None
    release: str | None
    """The latest request of each kind. It is open until the status repeats it."""
    stored_status: bytes
    """The status as JSON. Empty if there is none."""
    observed_generation: int | None
    revision: int | None
    ready: bool
    frozen: bool
    """Its decision cannot change, so it is no victim for a preemptor."""
    held: tuple[tuple[str, int], ...]
    """How many losses each gate holds."""
    displaced: bool
    """Some of those losses are for a preemptor."""
    counts: tuple[Count, ...]
    pruned: str | None
    """What the API server dropped from a spec that has been decided all the same."""
    size: int
    """The object's rough size in bytes, without the status."""

    @classmethod
    def read(cls, obj: Json) -> "Record":
        metadata, status = obj["metadata"], status_of(obj)
        annotations = metadata.get("annotations") or {}
        spec_json = orjson.dumps(obj.get("spec") or {}, option=orjson.OPT_SORT_KEYS)
        spec, problem = parse_spec(spec_json)
        pruned = pruned_from(obj, PlacementSpec) if spec else None
        if spec and pruned and status.get("decidedSpec") != spec.compact:
            spec, problem = None, f"the manifest that was last applied has {pruned}"
        fields = _status_fields(status)
        if metadata.get("deletionTimestamp"):
            fields["counts"] = ()  # it gets no more steps, so another Placement must keep them
        return cls(
            ref=Ref.of(obj),
            uid=metadata.get("uid") or "",
            resource_version=metadata.get("resourceVersion") or "",
            generation=metadata.get("generation") or 1,
            created=parse_time(metadata.get("creationTimestamp")) or 0.0,
            terminating=bool(metadata.get("deletionTimestamp")),
            spec=spec,
            problem=problem,
            former_spec=_former_spec(spec, status),
            rebalance=annotations.get(REBALANCE_ANNOTATION),
            release=annotations.get(RELEASE_ANNOTATION),
            **fields,
            pruned=str(pruned) if spec and pruned else None,
            size=len(spec_json) + sum(map(len, annotations.values())),
        )

    @classmethod
    def of_orphans(cls, ref: Ref) -> "Record":
        """Stands in for the Placement of slices that have outlived it."""
        return replace(cls.read({"metadata": ref._asdict()}), spec=None, terminating=True)

    def with_status(self, status: Json, resource_version: str) -> "Record":
        former = self.former_spec and _former_spec(self.spec, status)
        return replace(self, resource_version=resource_version, former_spec=former, **_status_fields(status))

    @property
    def status(self) -> Json:
        status: Json = orjson.loads(self.stored_status or b"{}")
        return status

    @property
    def inputs(self) -> object:
        """Equal for two states that are scheduled alike."""
        return (
            self.uid,
            self.generation,
            self.spec,
            self.problem,
            self.terminating,
            self.rebalance,
            self.release,
            self.stored_status,
        )

    @property
    def reference(self) -> Json:
        namespace, name = self.ref
        return {
            "apiVersion": API_VERSION,
            "kind": PLACEMENT.kind,
            "namespace": namespace,
            "name": name,
            "uid": self.uid,
        }

    def owner(self, key: str | None = None) -> Owner:
        """`key` stands in for that of a spec that cannot be read."""
        return Owner(self.ref, self.uid, (self.spec.placement_key if self.spec else key) or self.ref.name)


def _former_spec(spec: PlacementSpec | None, status: Json) -> PlacementSpec | None:
    decided = status.get("decidedSpec")
    if not isinstance(decided, str) or (spec and decided == spec.compact):
        return None
    return parse_spec(decided.encode())[0]


def _status_fields(status: Json) -> Json:
    ready, held = condition_of(status, READY), dict[str, int]()
    for entry in held_losses(status):
        gate = entry.get("gate", "")
        held[gate] = held.get(gate, 0) + len(entry["clusters"])
    return {
        "stored_status": freeze(status),
        "observed_generation": status.get("observedGeneration"),
        "revision": status.get("revision"),
        "ready": ready.get("reason") == "Satisfied",
        "frozen": ready.get("reason") in UNDECIDED,
        "held": tuple(held.items()),
        "displaced": bool(held) and any(it["cause"] == Cause.PREEMPTED for it in held_losses(status)),
        "counts": counts_in(status),
    }


def freeze(status: Json) -> bytes:
    # orjson leaves its result in a buffer of at least a kilobyte; the copy has the exact size.
    return bytes(memoryview(orjson.dumps(status, option=orjson.OPT_SORT_KEYS))) if status else b""
