"""Keeps the page's hub like a live one. It only reads."""

import asyncio
from typing import NoReturn

from placement.api import names
from placement.api.names import Kind, Ref
from placement.kube.client import Client
from placement.kube.errors import Gone, KubeError, Unreachable
from placement.kube.informer import Change
from placement.kube.informer_group import InformerGroup
from placement.ui.state import PageState

TENANT_KINDS = (names.REPORT, names.DECISION, names.PLACEMENT)

_PULSE_SECONDS = 2
_PATIENCE_SECONDS = 8


async def follow(client: Client, page: PageState) -> None:
    silence, heard_at = "", page.copy.now()

    def on_change(change: Change[Kind]) -> None:
        page.copy.take(change.kind, Ref(*change.key), change.obj)
        page.note_change()

    def on_state(_: object = None) -> None:
        if problem := next((str(each) for each in informers.errors if not isinstance(each, Gone)), silence):
            page.set_state("lost", problem, since=heard_at)
        else:
            page.set_state("live" if informers.synced else "loading")

    async def take_pulse() -> NoReturn:
        """To a watch, a hub that has frozen or a network that drops packets looks quiet for most of a minute."""
        nonlocal silence, heard_at
        while True:
            problem = await _silence_of(client)
            if not problem:
                heard_at = page.copy.now()
                if silence:
                    await informers.catch_up()  # the open watches may be dead
            silence = problem
            on_state()
            await asyncio.sleep(_PULSE_SECONDS)

    informers, tenant = InformerGroup(client, on_change, on_state), page.copy.tenant
    for kind in TENANT_KINDS if tenant else names.HUB_KINDS:
        informers.add(kind, namespace=tenant or "")
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(take_pulse())
        await informers.run()


async def _silence_of(client: Client) -> str:
    """Empty if it answers."""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await client.server_version()
    except TimeoutError:
        return f"{client.server} does not answer"
    except Unreachable as error:
        return str(error)
    except KubeError:
        pass  # a refusal is an answer too
    return ""
