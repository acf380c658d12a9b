"""What is kept of a Workload that is not over."""

from dataclasses import dataclass

from placement.api import names
from placement.api.kueue import GROUP, WORKLOAD
from placement.api.names import Json, Ref, shorten
from placement.api.status import true_condition
from placement.api.times import parse_time
from placement.bridges.multikueue.demand import PodSet, read_pod_sets

_COMPONENT_INDEX = f"{GROUP}/component-workload-index"
_FIRST_SLICE = f"{GROUP}/workload-slice-name"
_REPLACES = f"{GROUP}/workload-slice-replacement-for"


@dataclass(frozen=True, slots=True)
class Workload:
    ref: Ref
    uid: str
    resource_version: str
    job: Ref
    """Shared by the slices of an elastic job, and by the groups of a LeaderWorkerSet. The name fits a label."""
    component: int | None
    replaces: str
    active: bool
    priority: int
    local_queue: str
    templates: tuple[str, ...]
    """Those that its own metadata names or, failing that, its pod templates."""
    placement_key: str | None
    reserved_at: str | None
    """None while it holds no quota."""
    pod_sets: tuple[PodSet, ...]
    status: Json
    """Whole, as all of it goes back with a nomination."""

    @classmethod
    def read(cls, obj: Json) -> "Workload | None":
        metadata, spec = obj["metadata"], obj.get("spec") or {}
        if metadata.get("deletionTimestamp") or true_condition(obj, "Finished"):
            return None
        annotations, owners = metadata.get("annotations") or {}, metadata.get("ownerReferences")
        index = annotations.get(_COMPONENT_INDEX, "")
        component = int(index) if owners and index.isdecimal() and len(index) < 10 else None
        job = annotations.get(_FIRST_SLICE) or metadata["name"] if component is None else owners[0]["uid"]
        pods = [(each.get("template") or {}).get("metadata") or {} for each in spec.get("podSets") or ()]
        reserved = true_condition(obj, "QuotaReserved")
        return cls(
            ref=Ref.of(obj),
            uid=metadata["uid"],
            resource_version=metadata["resourceVersion"],
            job=Ref(metadata["namespace"], shorten(job)),
            component=component,
            replaces=annotations.get(_REPLACES, ""),
            active=spec.get("active") is not False,
            priority=spec.get("priority") or 0,
            local_queue=spec.get("queueName") or "",
            templates=_values([metadata], "labels", names.TEMPLATE_KEY)
            or _values([metadata], "annotations", names.TEMPLATE_KEY)
            or _values(pods, "labels", names.TEMPLATE_KEY)
            or _values(pods, "annotations", names.TEMPLATE_KEY),
            placement_key=next(iter(_values(pods, "labels", names.PLACEMENT_KEY_LABEL)), None),
            reserved_at=reserved.get("lastTransitionTime", "") if reserved else None,
            pod_sets=read_pod_sets(obj),
            status=obj.get("status") or {},
        )

    @property
    def reserved(self) -> bool:
        return self.reserved_at is not None

    @property
    def cluster_queue(self) -> str:
        return (self.status.get("admission") or {}).get("clusterQueue") or ""

    @property
    def checks(self) -> list[Json]:
        return self.status.get("admissionChecks") or []

    @property
    def nominated(self) -> list[str]:
        return self.status.get("nominatedClusterNames") or []

    @property
    def admitted_by(self) -> str | None:
        """The conditions do not tell: Admitted and Evicted are both True after a worker is lost."""
        return (self.status.get("clusterName") or None) if self.reserved else None

    @property
    def attempt(self) -> str:
        """Differs after an eviction, even one that nobody saw happen. Times alone are only exact to the second."""
        evictions = (self.status.get("schedulingStats") or {}).get("evictions") or ()
        return f"{self.uid} {self.reserved_at} {sum(each.get('count') or 0 for each in evictions)}"

    @property
    def eviction(self) -> tuple[str, float]:
        """Why and since when it is being evicted. Kueue ends that when it reserves quota again."""
        found = true_condition({"status": self.status}, "Evicted") or {}
        return found.get("reason", ""), parse_time(found.get("lastTransitionTime")) or 0.0

    @property
    def waiting_since(self) -> float:
        moments = [self.reserved_at, *(each.get("lastTransitionTime") for each in self.checks)]
        return max(parse_time(moment) or 0.0 for moment in moments)

    @property
    def reference(self) -> Json:
        api_version = f"{GROUP}/{WORKLOAD.versions[0]}"
        return {"apiVersion": api_version, "kind": WORKLOAD.kind, "name": self.ref.name, "uid": self.uid}

    def nomination(self, workers: list[str]) -> Json:
        """To apply as Kueue. A field left out would be erased, and without the version an admission could be undone."""
        return {
            "metadata": {**self.ref._asdict(), "resourceVersion": self.resource_version},
            "status": self.status | {"nominatedClusterNames": workers},
        }


def _values(metadatas: list[Json], field: str, key: str) -> tuple[str, ...]:
    return tuple(sorted({each[field][key] for each in metadatas if key in (each.get(field) or {})}))
