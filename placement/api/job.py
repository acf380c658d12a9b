"""What marks a Placement as a Kueue job's, and the admission policy that keeps tenants from claiming it."""

from typing import Literal

from pydantic import Field

from placement.api import names
from placement.api.base import MAX_CLUSTERS, ObjectName, Strict
from placement.api.demand import MAX_REPLICAS
from placement.api.policy import Policy, denying

Past = Literal["NoJobs", "LowerJobs", "AllJobs"]


class JobTerms(Strict):
    """Says that the demand is a Kueue job's. Only the MultiKueue dispatcher may set it."""

    reserved: int = Field(0, ge=0, le=MAX_REPLICAS)
    """The replicas for which Kueue has reserved quota. A demand within that counts against no grant's quota."""
    past: Past = "NoJobs"
    """Whose room counts as free, since the worker's Kueue decides between jobs. Other Placements' never does."""
    running: bool = False
    """A worker has admitted the job."""
    full: list[ObjectName] = Field([], max_length=MAX_CLUSTERS)
    """Clusters whose ClusterQueues have no room for it."""
    lapsed: list[ObjectName] = Field([], max_length=MAX_CLUSTERS)
    """Clusters that have not admitted it in a round. They stay in the decision, and nothing is promised there."""


def job_policy() -> Policy:
    """Whoever may write a Workload's status could reserve quota anyway.

    Others can neither take the mark off nor add a finalizer: the promise would outlast the job, past their quota.
    """
    label = names.WORKLOAD_LABEL
    # The dispatcher finds its Placements by the label, so one without it would never be deleted.
    unchanged = (
        "oldObject != null && has(oldObject.spec) && has(object.spec) && object.spec == oldObject.spec && "
        "object.metadata.?finalizers.orValue([]).all(it, it in oldObject.metadata.?finalizers.orValue([])) && "
        f"object.metadata.?labels[?'{label}'] == oldObject.metadata.?labels[?'{label}']"
    )
    dispatches = (
        "authorizer.group('kueue.x-k8s.io').resource('workloads').subresource('status')"
        ".namespace(request.namespace).check('patch').allowed()"
    )
    marked = "[object, oldObject].exists(it, it != null && has(it.spec) && has(it.spec.job))"
    message = "only the MultiKueue dispatcher may make or edit a Placement with spec.job; edit its PlacementTemplate"
    spec = {
        "matchConditions": [{"name": "job", "expression": marked}],
        "validations": [{"expression": f"({unchanged}) || {dispatches}", "message": message, "reason": "Forbidden"}],
    }
    return denying("jobs", names.GROUP, [names.PLACEMENT.plural], ["CREATE", "UPDATE"], spec)
