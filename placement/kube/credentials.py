"""Where the server is and who we are, found as kubectl finds them."""

import atexit
import base64
import os
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Protocol
from urllib.parse import quote

import orjson
from yarl import URL

from placement.kube.errors import BadConfig
from placement.kube.exec_plugin import run_plugin
from placement.kube.kubeconfig import AuthProvider, Cluster, Context, User, listing, read_context

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_REREAD_SECONDS = 60


@dataclass
class Configuration:
    """An API server's address, and what to show it."""

    host: str
    proxy: str | None = None
    tls_server_name: str | None = None
    verify_ssl: bool = True
    ssl_ca_cert: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    authorization: str = field(default="", repr=False)


@dataclass(frozen=True)
class Credentials:
    configuration: Configuration
    namespace: str
    renew_at: float  # in time.time() seconds
    impersonation: tuple[tuple[str, str], ...] = ()  # headers
    compression: bool = True

    @property
    def authorization(self) -> str:
        return self.configuration.authorization.strip()


class Source(Protocol):
    async def load(self) -> Credentials:
        """Read the credentials afresh."""


def find_source(kubeconfig: str | None, context: str | None) -> Source:
    if kubeconfig:
        path = Path(kubeconfig).expanduser()
        if not path.exists():
            raise BadConfig(f"the kubeconfig {path} does not exist: check the path")
        return _Kubeconfig([path], context)
    listed = os.environ.get("KUBECONFIG")
    candidates = [Path(entry).expanduser() for entry in (listed or "~/.kube/config").split(os.pathsep) if entry]
    if paths := [path for path in candidates if os.path.exists(path)]:  # noqa: PTH110 (Path.exists can raise)
        return _Kubeconfig(paths, context)
    if not context and os.environ.get("KUBERNETES_SERVICE_HOST"):
        return _ServiceAccount()
    raise BadConfig(f"there is no kubeconfig at {listing(candidates)}: pass --kubeconfig or set KUBECONFIG")


class _ServiceAccount:
    async def load(self) -> Credentials:
        authority, file = SERVICE_ACCOUNT / "ca.crt", SERVICE_ACCOUNT / "namespace"
        try:
            token = (SERVICE_ACCOUNT / "token").read_text().strip()
        except OSError:
            token = ""
        if not token or not authority.exists():
            raise BadConfig(
                "this pod's service account token cannot be read: set automountServiceAccountToken or pass --kubeconfig"
            )
        try:
            host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
            server = str(URL.build(scheme="https", host=host, port=port))
        except (KeyError, ValueError):
            raise BadConfig("KUBERNETES_SERVICE_HOST and _PORT are no address: pass --kubeconfig") from None
        configuration = Configuration(server, ssl_ca_cert=str(authority), authorization=f"Bearer {token}")
        namespace = file.read_text().strip() if file.exists() else ""
        return Credentials(configuration, namespace or "default", time.time() + _REREAD_SECONDS)


class _Kubeconfig:
    def __init__(self, paths: list[Path], context: str | None) -> None:
        self._paths = paths
        self._context = context

    async def load(self) -> Credentials:
        context = read_context(self._paths, self._context)
        # Kept from the first load on, so that `kubectl config use-context` does not move a running process.
        self._context = context.name
        try:
            configuration = _address(context.cluster)
            renew_at = None
            if context.cluster.server.lower().startswith("https://"):  # kubectl sends no credential in the clear
                renew_at = await _identify(configuration, context)
        except OSError as error:
            raise BadConfig(
                f"context {context.name!r} in {listing(self._paths)} cannot be used: "
                f"cannot read {error.filename}: {error.strerror}"
            ) from None
        return Credentials(
            configuration,
            context.namespace,
            renew_at or time.time() + _REREAD_SECONDS,
            _impersonation(context.user),
            compression=not context.cluster.disable_compression,
        )


def _address(cluster: Cluster) -> Configuration:
    return Configuration(
        cluster.server,
        proxy=cluster.proxy_url or None,
        tls_server_name=cluster.tls_server_name or None,
        verify_ssl=not cluster.insecure_skip_tls_verify,
        ssl_ca_cert=_pem_file(
            "certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data
        ),
    )


async def _identify(configuration: Configuration, context: Context) -> float | None:
    """Adds the user's credentials. Returns when those of a plugin are due."""
    user, renew_at = context.user, None
    if user.has_certificate:
        configuration.cert_file = _pem_file("client-certificate", user.client_certificate, user.client_certificate_data)
        configuration.key_file = _pem_file("client-key", user.client_key, user.client_key_data)
    authorization = _stated_authorization(user)
    if user.exec and not (authorization or user.has_certificate):
        issued = await run_plugin(user.exec, context.cluster)
        authorization, renew_at = f"Bearer {issued.token}" if issued.token else "", issued.renew_at()
        if issued.client_certificate_data and issued.client_key_data:
            configuration.cert_file = _temporary_file(issued.client_certificate_data.encode())
            configuration.key_file = _temporary_file(issued.client_key_data.encode())
    configuration.authorization = authorization
    return renew_at


def _stated_authorization(user: User) -> str:
    if user.token_file:
        try:
            if token := Path(user.token_file).read_text(errors="replace").strip():
                return f"Bearer {token}"
        except OSError:
            if not user.token:
                raise
        if not user.token:
            raise BadConfig(f"the kubeconfig's tokenFile {user.token_file} is empty: restore it")
    if user.token:
        return f"Bearer {user.token}"
    if user.username:
        return f"Basic {base64.b64encode(f'{user.username}:{user.password}'.encode()).decode()}"
    return f"Bearer {_id_token(user.auth_provider)}" if user.auth_provider else ""


def _id_token(provider: AuthProvider) -> str:
    """A refresh token may work only once, so it is left to kubectl, which saves its successor."""
    token = provider.config.get("id-token") or ""
    with suppress(IndexError, KeyError, TypeError, ValueError):
        if time.time() < orjson.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"]:
            return token
    raise BadConfig(
        "the kubeconfig's auth-provider oidc has no valid id-token, and refreshing one is not supported: "
        "run `kubectl version` to refresh it, or use an `exec` plugin such as kubelogin"
    )


def _impersonation(user: User) -> tuple[tuple[str, str], ...]:
    headers = [("User", user.as_user), ("Uid", user.as_uid)]
    headers = [(name, value) for name, value in headers if value] + [("Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Extra-{quote(key, safe='')}", value) for value in values]
    return tuple((f"Impersonate-{name}", value) for name, value in headers)


def _pem_file(name: str, path: str, data: str) -> str | None:
    if path:
        Path(path).stat()  # its error names the file, which that of `ssl` does not
        return path
    try:
        return _temporary_file(base64.b64decode("".join(data.split()), validate=True)) if data else None
    except ValueError:
        raise BadConfig(f"the kubeconfig's {name}-data is not base64: correct it") from None


@cache
def _temporary_file(content: bytes) -> str:
    """`ssl` loads keys only from files. Each content gets one private file, until exit."""
    with tempfile.NamedTemporaryFile(suffix=".pem", delete=False) as file:
        file.write(content)
    atexit.register(Path(file.name).unlink, missing_ok=True)
    return file.name
