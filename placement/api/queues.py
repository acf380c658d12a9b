"""What an agent reports of the Kueue beside it."""

from placement.api.base import Lenient, Resources

MAX_QUEUES = 1000


class Flavor(Lenient):
    """One ResourceFlavor's quota in a ClusterQueue."""

    name: str
    """Of the ResourceFlavor."""
    node_labels: dict[str, str] = {}
    """Of its nodes. It does not suit a pod that selects other values."""
    tolerations: list[dict[str, str]] = []
    """What Kueue adds to the pods that get this flavor."""
    free: Resources = {}
    """What can still be admitted without preemption, with what can be borrowed."""
    dispatched: Resources = {}
    """What MultiKueue's Workloads hold. The dispatcher knows sooner than the next report when that changes."""
    limit: Resources = {}
    """What could be admitted if nothing ran in the cohort."""


class QueueRoom(Lenient):
    """An active ClusterQueue."""

    name: str
    """Of the ClusterQueue."""
    local_queues: list[str] = []
    """Those that feed it and are not held, as namespace/name."""
    flavors: list[Flavor] = []
    """In the order in which Kueue tries them."""
