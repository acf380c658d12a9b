"""The spec of a job's Placement: while it looks for a cluster, and once it has one."""

from collections.abc import Collection

from placement.api.base import MAX_CLUSTERS
from placement.api.names import Json, Ref
from placement.bridges.multikueue.demand import demand_of
from placement.bridges.multikueue.job import Job
from placement.bridges.multikueue.templates import Template

_NEED_DEMAND = ("MostFree", "LeastFree")
_MAX_TIERS = 16


def limit(template: Template, profiles: Collection[str]) -> list[Json]:
    """The template's terms, each ANDed with these names. Empty if none is left, which a Placement reads as all."""
    terms = template.written.get("select") or [{}]
    limited = (term | {"names": sorted(set(term.get("names", profiles)).intersection(profiles))} for term in terms)
    return [term for term in limited if term["names"]]


def seeking(template: Template, job: Job, inventory: str, terms: list[Json], count: int, inherited: list[str]) -> Json:
    """`inherited` were nominated before this Placement. They may admit the job anyway, so they are promised first."""
    spec = {key: value for key, value in template.written.items() if key not in ("rounds", "demand")}
    spec |= {"inventories": [inventory], "select": terms, "count": count, "priority": job.lead.priority}
    # The dispatcher edits the spec as workers come and go, and nobody is there to release what that would hold.
    spec["disruption"] = spec.get("disruption", {}) | {"edits": "Immediate"}
    if inherited and len(template.spec.tiers) < _MAX_TIERS:
        spec["tiers"] = [{"names": inherited}, *spec.get("tiers", ())]
    if job.lead.placement_key:
        spec.setdefault("placementKey", job.lead.placement_key)
    if demand := demand_of(template.written.get("demand"), job.pod_sets):
        return spec | {"demand": demand}
    # A Workload that requests nothing fits anywhere, and displaces nobody.
    spec.pop("preemption", None)
    if "prefer" in spec:
        spec["prefer"] = [each for each in spec["prefer"] if each.get("strategy") not in _NEED_DEMAND]
    return spec


def pinned(job: Job, cluster: Ref, key: str | None, demand: Json | None, *, there: bool, promised: bool) -> Json:
    """The job runs there whatever the scheduler thinks, so nothing of the template may turn the cluster out.

    `there`: the decision is that cluster alone. `promised`: with the whole demand, so that it can be frozen.
    """
    spec = {
        "placementKey": key,
        "inventories": [cluster.namespace],
        "select": [{"names": [cluster.name]}],
        "count": 1,
        "tolerations": [{"operator": "Exists"}],
        "failover": {"enabled": False},
        "disruption": {"maxRemovals": 0} if there else {"maxRemovals": MAX_CLUSTERS, "edits": "Immediate"},
        "priority": job.lead.priority,
        "demand": demand,
        "suspend": promised,
    }
    return {field: value for field, value in spec.items() if value is not None}
