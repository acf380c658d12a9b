"""Finds out whether the member runs the admission plugin ExtendedResourceToleration. No API says so."""

import logging

from placement.agent.bookings import manifests
from placement.agent.bookings.manifests import Style
from placement.api import names
from placement.api.demand import Replica
from placement.kube.client import Client
from placement.kube.errors import KubeError
from placement.kube.resource import POD

log = logging.getLogger(__name__)

_DEVICE = f"{names.GROUP}/probe"


async def tolerates_requested(client: Client, style: Style) -> bool | None:
    """Whether a pod is given a toleration for each extended resource that it requests. None if it is unknown."""
    spec = manifests.pod_spec(Replica(requests={"cpu": "100m", "memory": "128Mi", _DEVICE: 1}), style)
    pod = {"metadata": {"namespace": style.namespace, "generateName": "placement-probe-"}, "spec": spec}
    try:
        admitted = await client.create(POD, pod, dry_run=True)
    except KubeError as error:
        log.info("cannot tell whether pods tolerate the taints of the devices that they request: %s", error)
        return None
    return any(each.get("key") == _DEVICE for each in admitted["spec"].get("tolerations") or ())
