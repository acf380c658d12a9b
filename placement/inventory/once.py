"""One look at the source, without a watch. It cannot wait to see whether a cluster returns, so it deletes nothing."""

import time
from contextlib import suppress

from placement.api import names
from placement.api.names import Json, Ref
from placement.inventory import probes
from placement.inventory.changes import status_patch
from placement.inventory.keeper import Keeper
from placement.inventory.profiles import Found
from placement.kube.client import Client
from placement.kube.errors import NotInstalled


async def survey(client: Client, keeper: Keeper) -> tuple[Found, dict[str, Json]]:
    """What the source has, and its profiles with what the probes and queries gave."""
    for kind, namespace, labels, fields in keeper.source.watches:
        for obj in await client.list(kind, namespace, label_selector=labels, field_selector=fields):
            keeper.source.take(kind, Ref.of(obj), obj)
    with suppress(NotInstalled):  # profiles can be printed before anything is installed
        for profile in await client.list(names.PROFILE, keeper.namespace):
            keeper.take(profile["metadata"]["name"], profile)
    found = keeper.find()
    keeper.aim_probes(found)
    if keeper.prober:
        for _ in range(probes.FAILURES):
            await keeper.prober.probe(only_undecided=True)
    if keeper.prometheus:
        await keeper.prometheus.ask()
    wanted = keeper.wanted(found, sole_writer=False)
    return found, {name: wanted[name] for name in sorted(found.profiles)}


def as_manifest(profile: Json) -> Json:
    """As it would be stored if it were new."""
    return profile | {"status": status_patch({"metadata": {}}, profile, time.time())}
