"""The spec of a job's Placement: while it looks for a cluster, and once it has one."""

from collections.abc import Collection

from placement.api.base import MAX_CLUSTERS
from placement.api.names import Json, Ref
from placement.bridges.multikueue.job import Job
from placement.bridges.multikueue.placed import Notes
from placement.bridges.multikueue.templates import Template

_NEED_DEMAND = ("MostFree", "LeastFree")
_MAX_TIERS = 16


def limit(template: Template, profiles: Collection[str]) -> list[Json]:
    """The template's terms, each ANDed with these names. Empty if none is left, which a Placement reads as all."""
    terms = template.written.get("select") or [{}]
    limited = (term | {"names": sorted(set(term.get("names", profiles)).intersection(profiles))} for term in terms)
    return [term for term in limited if term["names"]]


def seeking(
    template: Template, job: Job, inventory: str, terms: list[Json], count: int, notes: Notes, demand: Json | None
) -> Json:
    spec = {key: value for key, value in template.written.items() if key not in ("rounds", "demand")}
    spec |= {"inventories": [inventory], "select": terms, "count": count, "priority": job.lead.priority}
    # The dispatcher edits the spec as workers come and go, and nobody is there to release what that would hold.
    spec["disruption"] = spec.get("disruption", {}) | {"edits": "Immediate"}
    # Those nominated before this Placement may admit the job anyway, so they are promised first.
    if notes.inherited and len(template.spec.tiers) < _MAX_TIERS:
        spec["tiers"] = [{"names": list(notes.inherited)}, *spec.get("tiers", ())]
    if job.lead.placement_key:
        spec.setdefault("placementKey", job.lead.placement_key)
    if demand:
        terms_of_job = {"past": notes.past, "full": list(notes.full), "lapsed": list(notes.lapsed)}
        return spec | {"demand": demand, "job": _reserved(template.written["demand"], demand) | terms_of_job}
    # A Workload that requests nothing fits anywhere, and displaces nobody.
    spec.pop("preemption", None)
    if "prefer" in spec:
        spec["prefer"] = [each for each in spec["prefer"] if each.get("strategy") not in _NEED_DEMAND]
    return spec


def vetting(clusters: Collection[Ref]) -> Json:
    """For a job without a template: all that are healthy, granted and not tainted."""
    return {
        "inventories": sorted({each.namespace for each in clusters}),
        "select": [{"names": sorted(each.name for each in clusters)}],
        "disruption": {"edits": "Immediate"},
    }


def _reserved(asked: Json, demand: Json) -> Json:
    """Requests that a template states are bounded by no quota of Kueue's, so the grant's must hold."""
    return {} if asked.get("requests") else {"reserved": demand["replicas"]}


def pinned(job: Job, cluster: Ref, notes: Notes, demand: Json | None, *, there: bool, promised: bool) -> Json:
    """The job runs there whatever the scheduler thinks, so nothing of the template may turn the cluster out.

    `there`: the decision is that cluster alone. `promised`: with the whole demand, so that it can be frozen.
    """
    spec = {
        "placementKey": notes.key or job.lead.placement_key,
        "inventories": [cluster.namespace],
        "select": [{"names": [cluster.name]}],
        "count": 1,
        "tolerations": [{"operator": "Exists"}],
        "failover": {"enabled": False},
        "disruption": {"maxRemovals": 0} if there else {"maxRemovals": MAX_CLUSTERS, "edits": "Immediate"},
        "priority": job.lead.priority,
        "demand": demand,
        "job": demand and _reserved(notes.demand or {}, demand) | {"past": "AllJobs", "running": True},
        "suspend": promised,
    }
    return {field: value for field, value in spec.items() if value is not None}
