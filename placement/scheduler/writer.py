"""Sends the writes of one step. Each names the version that it expects, so a late one cannot undo a newer one."""

from contextlib import suppress

from placement.api import names
from placement.api.names import Json, Ref
from placement.decisions.order import Write
from placement.hub.step import Step
from placement.kube.client import Client
from placement.kube.errors import NotFound
from placement.scheduler.mirror import Mirror


class Writer:
    def __init__(self, client: Client, mirror: Mirror) -> None:
        self._client, self._mirror = client, mirror

    async def write_slices(self, placement: Ref, writes: list[Write]) -> None:
        created: dict[str, Json] = {}
        try:
            for write in writes:
                if not write.uid and (metadata := created.get(write.name)):
                    write = write._replace(uid=metadata["uid"], resource_version=metadata["resourceVersion"])
                answer = await self._send(placement.namespace, write)
                self._mirror.wrote_slice(Ref(placement.namespace, write.name), answer, write.resource_version)
                if answer:
                    created[write.name] = answer["metadata"]
        except BaseException:
            self._mirror.mark_stale(placement, *(write.name for write in writes))
            raise

    async def write_status(self, step: Step) -> None:
        record = step.record
        metadata = {**record.ref._asdict(), "uid": record.uid, "resourceVersion": record.resource_version}
        try:
            body = {"metadata": metadata, "status": step.status}
            self._mirror.wrote_status(step, await self._client.replace(names.PLACEMENT, body, subresource="status"))
        except BaseException:
            self._mirror.mark_stale(record.ref)
            raise

    async def _send(self, namespace: str, write: Write) -> Json | None:
        if write.body is None:
            with suppress(NotFound):
                await self._client.delete(
                    names.DECISION, namespace, write.name, uid=write.uid, resource_version=write.resource_version
                )
            return None
        # Without an apiVersion, the client writes at the version that the hub serves.
        body = {field: value for field, value in write.body.items() if field != "apiVersion"}
        if write.verb == "create":
            return await self._client.create(names.DECISION, body)
        metadata = body["metadata"] | {"uid": write.uid, "resourceVersion": write.resource_version}
        return await self._client.replace(names.DECISION, body | {"metadata": metadata})
