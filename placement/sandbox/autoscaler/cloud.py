"""Where new nodes come from, unless they are out of stock."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from placement.api.times import parse_time
from placement.kube.client import Client
from placement.kube.resource import NODE
from placement.sandbox.autoscaler.pace import Pace
from placement.sandbox.autoscaler.seating import Host, Pods, nodes_needed
from placement.sandbox.fake_nodes import NodePool, pool_of, readiness

log = logging.getLogger(__name__)


class Backoff(NamedTuple):
    until: float
    code: str
    message: str


class Cloud:
    def __init__(self, name: str, client: Client, pools: Sequence[NodePool], pace: Pace) -> None:
        self.pools = pools
        self.out_of_stock = False
        self.backoffs: dict[str, Backoff] = {}
        self._name, self._client, self._pace = name, client, pace

    def review(self, hosts: Sequence[Host], now: float) -> None:
        """Ends the backoffs that are over, and starts one for each pool with a node that is late."""
        self.backoffs = {pool: backoff for pool, backoff in self.backoffs.items() if backoff.until > now}
        for host in hosts:
            age = now - (parse_time(host.node["metadata"].get("creationTimestamp")) or now)
            if (pool := pool_of(host.node)) and readiness(host.node) is None and age > self._pace.node_start:
                self.backoffs[pool] = Backoff(now + self._pace.backoff, "timeout", "a simulated node did not start")

    async def grow(self, hosts: list[Host], wanted: Sequence[Pods], now: float) -> bool:
        """Adds to one pool, and to `hosts`, nodes for all of the pods or for none."""
        options = []
        for pool in self.pools:
            room = pool.maximum - sum(pool_of(host.node) == pool.name for host in hosts)
            if pool.name not in self.backoffs and (number := nodes_needed(pool, wanted, room)):
                size = Host.empty(pool.node()).free
                options.append((len(size), number * size["cpu"], pool.name, number, pool))  # GPUs only if need be
        if not options:
            return False
        *_, number, pool = min(options)
        if self.out_of_stock:
            # As in a real cloud, nothing shows the shortage until somebody asks.
            self.backoffs[pool.name] = Backoff(now + self._pace.backoff, "OutOfResource", "simulated: out of stock")
            log.info("%s: the simulated autoscaler is out of stock for pool %s", self._name, pool.name)
            return False
        log.info("%s: the simulated autoscaler grows pool %s by %d", self._name, pool.name, number)
        for _ in range(number):
            hosts.append(Host.empty(await self._client.create(NODE, pool.node())))
        return True
