"""An HTTP session that carries current credentials, and the words for its failures."""

import asyncio
import logging
import os
import ssl
import time
from collections.abc import Awaitable
from pathlib import Path

import aiohttp
import aiohttp_socks
from yarl import URL

from placement import __version__
from placement.kube.credentials import Configuration, Credentials, Source
from placement.kube.errors import BadConfig, KubeError, Unreachable
from placement.kube.proxies import SOCKS_SCHEMES, is_loopback, proxy_for
from placement.kube.tls import client_context

log = logging.getLogger(__name__)

PROXY_ERRORS = (
    aiohttp.ClientProxyConnectionError,
    aiohttp.ClientHttpProxyError,
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyTimeoutError,
)

_READ_BUFFER_BYTES = 2**21  # more than the largest object
_NO_TIMEOUT = aiohttp.ClientTimeout(total=None)  # callers set their own
_RENEWAL_PAUSE_SECONDS = 10


class Channel:
    def __init__(self, source: Source, credentials: Credentials) -> None:
        url = _server_url(credentials.configuration)
        self.server = str(url).rstrip("/")
        self.namespace = credentials.namespace
        self.generation = 0  # rises whenever the credentials change
        self._source = source
        self._proxy = proxy_for(url, credentials.configuration.proxy)
        self._nearby = is_loopback(url) and not self._proxy
        self._renewal: asyncio.Task[None] | None = None
        self._sessions: list[aiohttp.ClientSession] = []
        self._headers: list[tuple[str, str]] = []
        self._tls: tuple[object, ...] = ()
        self._renew_at = credentials.renew_at
        self._adopt(credentials)

    def open(
        self, method: str, target: str, body: bytes | None = None, content_type: str = ""
    ) -> Awaitable[aiohttp.ClientResponse]:
        if time.time() >= self._renew_at:
            self._start_renewal()
        return self._sessions[-1].request(
            method,
            URL(self.server + target, encoded=True),
            data=body,
            headers=[*self._headers, ("Content-Type", content_type)] if content_type else self._headers,
            allow_redirects=False,
            timeout=_NO_TIMEOUT,
        )

    async def renew(self, rejected_generation: int) -> bool:
        """After a 401: whether there are other credentials to try. Callers share one renewal."""
        if self.generation == rejected_generation:
            await asyncio.shield(self._start_renewal())
        return self.generation != rejected_generation

    async def aclose(self) -> None:
        if self._renewal:
            self._renewal.cancel()
        for session in self._sessions:
            await session.close()

    def failure(self, error: Exception) -> Unreachable:
        advice = "check that it is running and that the kubeconfig names the right server"
        if isinstance(error.__cause__, ssl.SSLCertVerificationError):
            cause = error.__cause__.verify_message
            return Unreachable(
                f"the TLS certificate of {self.server} is not trusted ({cause}): "
                "check certificate-authority and tls-server-name in the kubeconfig"
            )
        if isinstance(error, aiohttp.ClientSSLError | ssl.SSLError):
            return Unreachable(f"the TLS handshake with {self.server} failed: {advice}")
        if isinstance(error, PROXY_ERRORS):
            return Unreachable(f"cannot reach {self.server} through the proxy: check proxy-url and HTTPS_PROXY")
        if isinstance(error, aiohttp.ClientConnectorError):
            why = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            return Unreachable(f"cannot reach {self.server} ({why or 'no connection'}): {advice}")
        if isinstance(error, TimeoutError):
            return Unreachable(f"{self.server} did not answer in time: {advice}")
        return Unreachable(f"{self.server} gave no complete answer: {advice}")

    def _start_renewal(self) -> asyncio.Task[None]:
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew(), name="renew credentials")
        return self._renewal

    async def _renew(self) -> None:
        try:
            credentials = await self._source.load()
            if str(_server_url(credentials.configuration)).rstrip("/") != self.server:
                raise BadConfig("the kubeconfig now names another server: restart to use it")
            self._adopt(credentials)
        except KubeError as error:
            log.warning("keeping the present credentials: %s", error)
        self._renew_at = max(self._renew_at, time.time() + _RENEWAL_PAUSE_SECONDS)
        # The last session but one may still carry watches; older ones are done.
        while len(self._sessions) > 2:
            await self._sessions.pop(0).close()

    def _adopt(self, credentials: Credentials) -> None:
        configuration = credentials.configuration
        headers = [
            ("Accept", "application/json"),
            ("User-Agent", f"placement/{__version__}"),
            # The server zips only large answers.
            ("Accept-Encoding", "gzip" if credentials.compression and not self._nearby else "identity"),
            *credentials.impersonation,
        ]
        if credentials.authorization:
            headers.append(("Authorization", credentials.authorization))
        if not all(value.isprintable() for _, value in headers):
            raise BadConfig("the token, or whom to act as, holds a line break or a control character: correct it")
        try:
            files = (configuration.ssl_ca_cert, configuration.cert_file)
            certificates = [Path(file).read_bytes() if file else b"" for file in files]
            tls = (configuration.verify_ssl, configuration.tls_server_name, certificates)
            if tls != self._tls:
                self._sessions.append(_session(client_context(configuration), self._proxy))
        except OSError:
            raise BadConfig("a certificate or key cannot be loaded: check those that the kubeconfig names") from None
        if (headers, tls) != (self._headers, self._tls):
            self.generation += 1
        self._headers, self._tls, self._renew_at = headers, tls, credentials.renew_at


def _session(context: ssl.SSLContext, proxy: URL | None) -> aiohttp.ClientSession:
    """It has no limit on connections, as the client bounds requests itself."""
    connector: aiohttp.TCPConnector
    if proxy and proxy.scheme in SOCKS_SCHEMES:
        address = proxy.with_scheme("socks5").with_port(proxy.port or 1080)
        connector, proxy = aiohttp_socks.ProxyConnector.from_url(str(address), rdns=True, ssl=context, limit=0), None
    else:
        connector = aiohttp.TCPConnector(ssl=context, limit=0)
    session = aiohttp.ClientSession(connector=connector, proxy=proxy, read_bufsize=_READ_BUFFER_BYTES)
    # aiohttp would repeat a PUT or DELETE whose answer was lost, and would do so past the fence.
    session._retry_connection = False
    return session


def _server_url(configuration: Configuration) -> URL:
    try:
        url = URL(configuration.host)
        if url.scheme in ("http", "https") and url.host:
            return url.with_user(None)
    except (TypeError, ValueError):
        pass
    raise BadConfig("the kubeconfig's server is not a URL: write it as https://HOST:PORT")
