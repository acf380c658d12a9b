"""Renews the hub token, and stores it where the kubeconfig comes from.

The connection rereads that file, so this process, a standby and the next to start all get the new token from there.
"""

import asyncio
import base64
import logging
import math
import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple, NoReturn

import orjson
import yaml
from prometheus_client import Gauge

from placement.agent.capacity.lenient import at, objects_at
from placement.agent.enrolment import SECRET, SECRET_KEY, account_of, issue_token
from placement.api.names import Ref
from placement.kube.client import Client
from placement.kube.errors import KubeError

log = logging.getLogger(__name__)

_EXPIRY = Gauge("placement_agent_token_expiry_timestamp_seconds", "When the hub token ends. +Inf: not known to.")
_EXPIRY.set(math.inf)
_LOOK_SECONDS = 30
_RENEW_AFTER = 1 / 3  # of its life, which leaves the rest for outages


class Storage(NamedTuple):
    """Where the hub's kubeconfig is kept."""

    file: Path
    secret: Ref | None = None
    """The Secret in the member that is mounted as the file. None: the file itself is rewritten."""


class _Token(NamedTuple):
    text: str
    issued: int
    expires: int

    def is_due(self, now: float) -> bool:
        return now >= self.issued + (self.expires - self.issued) * _RENEW_AFTER


class Renewal:
    def __init__(self, hub: Client, member: Client, cluster: Ref, storage: Storage) -> None:
        # Without the lease's fence: an agent that cannot lead must keep its token too.
        self._hub, self._member = hub.direct(), member.direct()
        self._cluster, self._storage = cluster, storage

    async def run(self) -> NoReturn:
        complaint = ""
        while True:
            try:
                await self.renew_if_due(time.time())
                complaint = ""
            except (KubeError, OSError) as error:
                if str(error) != complaint:
                    log.warning("cannot renew the hub token, and will try again: %s", error)
                complaint = str(error)
            await asyncio.sleep(_LOOK_SECONDS)

    async def renew_if_due(self, now: float) -> None:
        kubeconfig = await asyncio.to_thread(self._storage.file.read_bytes)
        token = self._own_token(kubeconfig)
        _EXPIRY.set(token.expires if token else math.inf)
        if not (token and token.is_due(now)):
            return
        if self._storage.secret:
            await self._renew_in_secret(self._storage.secret, now)
        else:
            _replace(self._storage.file.resolve(), await self._renewed(kubeconfig, token))
            log.info("renewed the hub token in %s", self._storage.file)

    async def _renew_in_secret(self, ref: Ref, now: float) -> None:
        secret = await self._member.get(SECRET, *ref)
        kubeconfig = base64.b64decode(at(secret, "data", SECRET_KEY) or "")
        if not (token := self._own_token(kubeconfig)):
            raise KubeError(f"the Secret {ref} has no token of {self._cluster} that expires: check --hub-secret")
        if token.is_due(now):  # the mounted file lags behind the Secret
            data = {SECRET_KEY: base64.b64encode(await self._renewed(kubeconfig, token)).decode()}
            metadata = {"resourceVersion": secret["metadata"]["resourceVersion"]}
            await self._member.patch(SECRET, *ref, {"metadata": metadata, "data": data})
            log.info("renewed the hub token in the Secret %s", ref)

    async def _renewed(self, kubeconfig: bytes, old: _Token) -> bytes:
        new = await issue_token(self._hub, self._cluster, old.expires - old.issued)
        return kubeconfig.replace(old.text.encode(), new.text.encode())

    def _own_token(self, kubeconfig: bytes) -> _Token | None:
        """None for a token without an end, and for credentials that `join` did not issue."""
        try:
            users = objects_at(yaml.safe_load(kubeconfig), "users")
        except yaml.YAMLError:
            return None
        subject = ":".join(("system", "serviceaccount", *account_of(self._cluster)))
        return next(filter(None, (_read_token(str(at(each, "user", "token")), subject) for each in users)), None)


def _read_token(text: str, subject: str) -> _Token | None:
    try:
        claims = orjson.loads(base64.urlsafe_b64decode(text.split(".")[1] + "=="))
        return _Token(text, int(claims["iat"]), int(claims["exp"])) if claims["sub"] == subject else None
    except (IndexError, KeyError, TypeError, ValueError):
        return None


def _replace(file: Path, content: bytes) -> None:
    """In one step, so that a crash leaves the old token or the new. Only its owner can read it."""
    descriptor, name = tempfile.mkstemp(dir=file.parent)
    try:
        with os.fdopen(descriptor, "wb") as written:
            written.write(content)
            written.flush()
            os.fsync(descriptor)
        Path(name).replace(file)
    finally:
        Path(name).unlink(missing_ok=True)
