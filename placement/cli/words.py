"""Reads how one Placement's workload fares, without reading the whole hub."""

import asyncio
import time
from collections.abc import Awaitable, Sequence

from placement.api import names
from placement.api.names import Json, Ref
from placement.cli.summary import decided_clusters
from placement.engine.reports import Word
from placement.hub.offline import hub_of
from placement.kube.client import Client
from placement.kube.errors import Forbidden, NotFound, NotInstalled

_MOST_GETS = 32


async def read_words(client: Client, placement: Json) -> dict[Ref, Word]:
    """By the reports and the Members that the user may read."""
    ref, clusters = Ref.of(placement), decided_clusters(placement)
    found = await asyncio.gather(
        _if_readable(client.list(names.REPORT, ref.namespace)), *map(_if_readable, _member_reads(client, clusters))
    )
    hub = hub_of([placement, *(obj for objects in found for obj in objects)])
    for cluster in clusters:  # a Member counts only with a profile, of which health needs nothing
        hub.take(names.PROFILE, cluster, {"metadata": cluster._asdict()})
    return hub.workload(ref, time.time())


def _member_reads(client: Client, clusters: Sequence[Ref]) -> list[Awaitable[list[Json]]]:
    async def get(cluster: Ref) -> list[Json]:
        return [await client.get(names.MEMBER, *cluster)]

    if len(clusters) <= _MOST_GETS:
        return [get(cluster) for cluster in clusters]
    return [client.list(names.MEMBER, inventory) for inventory in {cluster.namespace for cluster in clusters}]


async def _if_readable(read: Awaitable[list[Json]]) -> list[Json]:
    try:
        return await read
    except (Forbidden, NotFound, NotInstalled):
        return []
