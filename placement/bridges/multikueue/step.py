"""What to do for one job: a function of the cache and the time."""

from dataclasses import dataclass, replace
from functools import partial

from placement.api.names import Ref
from placement.api.template import Rounds
from placement.api.text import some
from placement.bridges.multikueue import specs
from placement.bridges.multikueue.actions import DispatchStep
from placement.bridges.multikueue.cache import Cache
from placement.bridges.multikueue.fallback import in_config_order, without_template
from placement.bridges.multikueue.job import Job
from placement.bridges.multikueue.pin import pin, unchosen
from placement.bridges.multikueue.placed import Placed, render
from placement.bridges.multikueue.search import Search
from placement.bridges.multikueue.templates import Template, find_template
from placement.bridges.multikueue.waits import Reason, Wait
from placement.bridges.multikueue.workload import Workload

_RELEASING = ("Preempted", "PodsReadyTimeout", "ClusterQueueStopped", "LocalQueueStopped", "NodeFailures")
_RELEASE_SECONDS = 60  # twice the default grace period of a pod


@dataclass(frozen=True)
class Policy:
    kueue_namespace: str = "kueue-system"
    default_template: Ref | None = None
    round_size: int = 3
    round_seconds: int = 300
    """The rounds of a Workload without a template."""


def next_step(key: Ref, cache: Cache, policy: Policy, now: float) -> DispatchStep:
    job, placements = cache.job(key), cache.placements(key)
    step = _step(job, placements, cache, policy, now) if job else DispatchStep()
    return replace(step, workload=job and job.lead, delete=[each for each in placements if each is not step.keep])


def _step(job: Job, placements: list[Placed], cache: Cache, policy: Policy, now: float) -> DispatchStep:
    lead = job.lead
    check = next((each for member in job.members for each in member.checks if each.get("name") in cache.checks), None)
    template = find_template(lead, cache.templates, cache.queues, policy.default_template)
    if worker := job.admitted_by:
        named, inventory = template if check else None, policy.kueue_namespace
        step = pin(job, worker, placements, named, cache, inventory, ours=check is not None)
        return replace(step, unchosen=unchosen(worker, placements, named, cache, inventory))
    if not (lead.reserved and lead.active):
        return DispatchStep()
    if check is None:
        return DispatchStep(wait=_missing_check(lead, cache))
    if check.get("state") != "Pending":
        return DispatchStep()

    current = next((each for each in placements if each.trusted and each.notes.attempt == lead.attempt), None)
    # A nominated worker may admit at any moment, so what is promised there stays while the job waits.
    promised = current if lead.nominated else None
    seconds = (template.spec.rounds if isinstance(template, Template) else Rounds()).after_seconds
    stalled = partial(_stalled, lead, promised, cache, seconds, now)
    if isinstance(template, Wait):
        return stalled(template)
    config = cache.checks[check["name"]]
    listed = ((name, cache.workers.get(name)) for name in cache.configs.get(config, ()))
    profiles = {name: each.profile for name, each in listed if each and each.active}
    if not profiles:
        lack = "has no Active cluster" if config in cache.configs else "does not exist"
        return stalled(Wait(Reason.NO_WORKER, f"MultiKueueConfig {config} {lack}"))
    # Kueue is about to release its quota, and would keep a nomination for the next attempt, whatever has room by then.
    # After a lost worker or a reactivation, it holds the quota until somebody nominates.
    reason, since = lead.eviction
    releases = reason in _RELEASING or (reason == "AdmissionCheck" and len(profiles) == len(cache.configs[config]))
    if releases and now < since + _RELEASE_SECONDS:
        return DispatchStep(keep=promised, deadline=since + _RELEASE_SECONDS)
    # Kueue sends out no copy until the other checks pass, so until then no worker has had its turn.
    running = all(each.get("state") == "Ready" for each in lead.checks if each["name"] != check["name"])
    inventory = policy.kueue_namespace
    if template is None:
        known = {name: ref for name, it in profiles.items() if (ref := Ref(inventory, it)) in cache.profiles}
        size, seconds, clock = policy.round_size, policy.round_seconds, now if running else None
        return without_template(
            lead, list(profiles), known, current, lambda it: in_config_order(lead, it, size, seconds, clock)
        )

    if inventory not in (template.spec.inventories or [inventory]):
        message = f"the inventories of PlacementTemplate {template.ref} leave out Kueue's namespace, {inventory}"
        return stalled(Wait(Reason.UNMET, message))
    if not (terms := specs.limit(template, set(profiles.values()))):
        message = f"PlacementTemplate {template.ref} names no Active worker's profile: {some(profiles.values())}"
        return stalled(Wait(Reason.UNMET, message))
    current = current if current and current.notes.template == str(template.ref) else None
    return Search(job, template, inventory, terms, profiles, current, cache, now).step(running=running)


def _stalled(lead: Workload, placed: Placed | None, cache: Cache, seconds: int, now: float, wait: Wait) -> DispatchStep:
    """No round can follow, but the promises of the last one lapse all the same."""
    step = DispatchStep(keep=placed, wait=wait)
    if placed is None or "job" not in (spec := placed.obj["spec"]):
        return step
    nominated = {cache.workers[name].profile if name in cache.workers else name for name in lead.nominated}
    lapsed = sorted(nominated.union(placed.notes.lapsed))
    if len(lapsed) == len(placed.notes.lapsed):
        return step
    if now < (due := placed.notes.since + seconds):
        return replace(step, deadline=due)
    spec = spec | {"job": spec["job"] | {"lapsed": lapsed}}
    return replace(step, write=render(placed, lead, spec, placed.notes.but(lapsed=tuple(lapsed))))


def _missing_check(lead: Workload, cache: Cache) -> Wait | None:
    """For a Workload with no MultiKueue check. A check that exists is another controller's business."""
    missing = [it["name"] for it in lead.checks if it.get("state") == "Pending" and it["name"] not in cache.controllers]
    message = f"there is no AdmissionCheck {some(missing)}; create it, or take it off ClusterQueue {lead.cluster_queue}"
    return Wait(Reason.NO_CHECK, message) if missing else None
