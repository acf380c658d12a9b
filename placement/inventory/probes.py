"""Asks each cluster's API server whether it is ready, over verified TLS and with no credentials."""

import asyncio
import base64
import logging
import ssl
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import NamedTuple

import aiohttp
from yarl import URL

from placement.api.argocd_cluster import IN_CLUSTER
from placement.api.names import Json
from placement.engine.filters.outage import SMALLEST_GUARDED
from placement.inventory.profiles import health
from placement.inventory.secrets import Trust

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 10.0
TIMEOUT_SECONDS = 5.0
FAILURES = 3  # in a row, before a cluster is unhealthy
# Many handshakes at once would time each other out on a busy CPU. A silent cluster costs none, so it gives way early.
_AT_ONCE, _TURN_SECONDS = 32, 0.5

_HEALTHY = health(True, "Answered", "The API server answers.")
_NOT_READY = health(False, "NotReady", "The API server answers /readyz with a server error.")
_UNTRUSTED = health(False, "CertificateNotTrusted", "The API server's certificate cannot be verified.")
_SILENT = health(False, "Unreachable", "The API server does not answer.")
_CUT_OFF = health(True, "NoneAnswers", "No API server answers, so the fault may be in the prober's own network.")
_ANSWERS = (_HEALTHY, _NOT_READY)


class Target(NamedTuple):
    server: str
    trust: Trust | None


@dataclass
class _State:
    target: Target
    verdict: Json | None = None
    failures: int = 0
    has_answered: bool = False
    can_be_probed: bool = True
    shown: Json | None = None
    """Its profile's condition, which after a restart is all that tells of its past."""


class Prober:
    def __init__(self) -> None:
        self._states: dict[str, _State] = {}
        self._contexts: dict[str, ssl.SSLContext] = {}

    def follow(self, targets: Mapping[str, Target], keep: Collection[str] = ()) -> None:
        """By profile. Those in `keep` go on at their last address."""
        new = {
            name: _State(it)
            for name, it in targets.items()
            if name not in self._states or self._states[name].target != it
        }
        self._states = {name: it for name, it in self._states.items() if name in targets or name in keep} | new

    def condition(self, name: str, stored: Json | None) -> Json | None:
        """A cluster that has never answered may be healthy behind a firewall, so it gets no condition."""
        state = self._states.get(name)
        if not state:
            return stored
        is_known = state.verdict and (stored or state.has_answered)
        state.shown = (state.verdict if is_known else stored) if state.can_be_probed else None
        return state.shown

    async def probe(self, *, only_undecided: bool = False) -> bool:
        """One round. Returns whether any cluster's state has changed."""
        states = {
            name: it for name, it in self._states.items() if it.can_be_probed and not (only_undecided and it.verdict)
        }
        in_use = {it.target.trust.authority for it in self._states.values() if it.target.trust}
        self._contexts = {authority: it for authority, it in self._contexts.items() if authority in in_use}
        slots = asyncio.Semaphore(_AT_ONCE)
        async with (
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, force_close=True),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
            ) as session,
            asyncio.TaskGroup() as tasks,
        ):

            async def one(state: _State) -> Json | None:
                async with slots:
                    asking = tasks.create_task(self._ask(session, state.target))
                    await asyncio.wait([asking], timeout=_TURN_SECONDS)
                return await asking

            answers = dict(zip(states, await asyncio.gather(*map(one, states.values())), strict=True))
        remote = {name: it for name, it in states.items() if answers[name] and it.target.server != IN_CLUSTER.address}
        if not any(answers[name] in _ANSWERS for name in remote):
            answers |= dict.fromkeys(self._cut_off(remote), _CUT_OFF)
        changes = [_note(name, states[name], answer) for name, answer in answers.items()]
        return any(changes)

    def _cut_off(self, silent: Mapping[str, _State]) -> list[str]:
        """Those that keep their health when none answers, or their workloads would go to a cluster that is not asked.

        Where the outage guard would hold the workloads, that is left to it: it raises an alert, and can be released.
        """
        known = {name: it.shown["status"] for name, it in silent.items() if it.shown}
        healthy, size = [name for name, status in known.items() if status == "True"], len(self._states)
        is_guarded = size >= SMALLEST_GUARDED and 2 * len(known) > size
        return healthy if len(healthy) > 1 and not is_guarded else []

    async def _ask(self, session: aiohttp.ClientSession, target: Target) -> Json | None:
        """None if it cannot be asked safely."""
        if target.server == IN_CLUSTER.address:  # the hub, which has just answered a watch
            return _HEALTHY
        try:
            url = URL(target.server if "://" in target.server else f"https://{target.server}")
            if url.scheme != "https" or not url.host or not target.trust or not target.trust.server_name.isprintable():
                return None
            context = self._context(target.trust.authority)
        except (ValueError, ssl.SSLError):
            return None
        name = target.trust.server_name or None
        try:
            async with session.get(url / "readyz", ssl=context, server_hostname=name, allow_redirects=False) as answer:
                return _HEALTHY if answer.status < HTTPStatus.INTERNAL_SERVER_ERROR else _NOT_READY
        except aiohttp.ClientConnectorCertificateError:
            return _UNTRUSTED
        except (aiohttp.ClientError, OSError, ValueError):
            return _SILENT

    def _context(self, authority: str) -> ssl.SSLContext:
        if authority not in self._contexts:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # Go also trusts an authority that is not a root
            if authority:
                context.load_verify_locations(cadata=base64.b64decode(authority).decode("ascii", "ignore"))
            else:
                context.load_default_certs()
            self._contexts[authority] = context
        return self._contexts[authority]


def _note(name: str, state: _State, answer: Json | None) -> bool:
    if answer is None:
        log.warning(
            "%s is not probed: that takes https, a valid caData or none, and neither insecure nor proxyUrl", name
        )
        state.can_be_probed = False
        return True
    before = state.verdict, state.has_answered
    state.has_answered |= answer in _ANSWERS
    state.failures = 0 if answer in (_HEALTHY, _CUT_OFF) else state.failures + 1
    if answer == _CUT_OFF != state.verdict:
        log.warning("%s keeps its health. %s", name, answer["message"])
    if not state.failures or state.failures >= FAILURES:
        if state.failures and answer != state.verdict:
            log.warning("%s failed %d probes in a row. %s", name, state.failures, answer["message"])
        state.verdict = answer
    return before != (state.verdict, state.has_answered)
