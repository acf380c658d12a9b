"""A real etcd and kube-apiserver, for this user alone.

etcd has no authentication, so it listens only on unix sockets in a private directory. The API server listens
on loopback and accepts one random token. There is no controller manager: nothing collects garbage.
"""

import http.client
import os
import secrets
import socket
import ssl
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import yaml

from placement.sandbox.errors import SandboxError
from placement.sandbox.keeper import Child, Keeper
from placement.sandbox.programs import find

HOST = "127.0.0.1"
_START_SECONDS = 120
_PORT_ATTEMPTS = 3
# etcd insists on host:port, and uses that as the file's name. Relative names escape the limit on a socket's path.
_CLIENT_SOCKET = "etcd-client:0"
_PEER_SOCKET = "etcd-peer:0"


class ControlPlane:
    """A context manager. `keeper` can run more programs that are to end with the control plane."""

    keeper: Keeper
    directory: Path
    kubeconfig: Path
    ca_file: Path
    key_file: Path
    token: str

    def __init__(self, admission_plugins: Sequence[str] = ()) -> None:
        self._admission_plugins = admission_plugins

    @property
    def server(self) -> str:
        return f"https://{HOST}:{self._port}"

    def __enter__(self) -> Self:
        self._programs = find("etcd", "kube-apiserver")
        with ExitStack() as stack:
            self.keeper = stack.enter_context(Keeper())
            self.directory = self.keeper.directory
            self.ca_file = self.directory / "apiserver.crt"
            self.key_file = self.directory / "apiserver.key"
            self.token = secrets.token_hex(32)
            _write_private(self.directory / "tokens.csv", f"{self.token},admin,admin,system:masters\n")
            self._start_etcd()
            self._start_on_free_port()
            self.kubeconfig = self.write_kubeconfig(self.directory / "kubeconfig")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def check(self) -> None:
        """Raise if etcd or the API server has ended."""
        self._etcd.check()
        self._api_server.check()

    def restart_api_server(self) -> None:
        """Kill the API server and start it again, on the same port and with the same data."""
        self._api_server.kill()
        self._start_api_server()

    def write_kubeconfig(
        self, path: Path, *, token: str | None = None, server: str | None = None, namespace: str | None = None
    ) -> Path:
        """Write a kubeconfig that only this user can read. By default it is the administrator's."""
        cluster = {"server": server or self.server, "certificate-authority": str(self.ca_file)}
        context = {"cluster": "sandbox", "user": "sandbox", "namespace": namespace or "default"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": token or self.token}}],
            "contexts": [{"name": "sandbox", "context": context}],
            "current-context": "sandbox",
        }
        _write_private(path, yaml.safe_dump(config))
        return path

    def _start_etcd(self) -> None:
        flags = {
            "name": "sandbox",
            "data-dir": "etcd",
            "listen-client-urls": f"unix://{_CLIENT_SOCKET}",
            "advertise-client-urls": f"unix://{_CLIENT_SOCKET}",
            "listen-peer-urls": f"unix://{_PEER_SOCKET}",
            "initial-advertise-peer-urls": f"unix://{_PEER_SOCKET}",
            "initial-cluster": f"sandbox=unix://{_PEER_SOCKET}",
            "enable-grpc-gateway": "false",
            "quota-backend-bytes": 8 * 2**30,
            "snapshot-count": 10_000,  # entries since the last snapshot stay in memory
            "unsafe-no-fsync": "true",
        }
        # etcd refuses to start if an ETCD_* variable names one of its flags.
        env = {name: value for name, value in os.environ.items() if not name.startswith("ETCD_")}
        env["ETCD_UNSUPPORTED_ARCH"] = "arm64"
        self._etcd = self._spawn("etcd", flags, env)

    def _start_on_free_port(self) -> None:
        for attempts_left in reversed(range(_PORT_ATTEMPTS)):
            self._port = free_port()
            try:
                self._start_api_server()
                return
            except SandboxError as error:
                if not attempts_left or "address already in use" not in str(error):
                    raise

    def _start_api_server(self) -> None:
        flags = {
            "etcd-servers": f"unix://{_CLIENT_SOCKET}",
            "bind-address": HOST,
            "advertise-address": HOST,
            "secure-port": self._port,
            "endpoint-reconciler-type": "none",
            "cert-dir": self.directory,
            "token-auth-file": "tokens.csv",
            "anonymous-auth": "false",
            "authorization-mode": "RBAC",
            # The server makes its self-signed key before it reads these, so that key can sign tokens too.
            "service-account-key-file": self.key_file,
            "service-account-signing-key-file": self.key_file,
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-cluster-ip-range": "10.0.0.0/24",
            "disable-admission-plugins": "ServiceAccount",  # it would wait for the controller manager
            "enable-admission-plugins": ",".join(self._admission_plugins),
            "feature-gates": "WatchList=false",  # it needs a newer etcd
            "profiling": "false",
        }
        self._api_server = self._spawn("kube-apiserver", flags)
        deadline = time.monotonic() + _START_SECONDS
        while not self._is_ready():
            self.check()
            if time.monotonic() > deadline:
                last_words = self._api_server.last_words()
                raise SandboxError(f"kube-apiserver was not ready after {_START_SECONDS} s: {last_words}")
            time.sleep(0.1)

    def _spawn(self, name: str, flags: dict[str, object], env: dict[str, str] | None = None) -> Child:
        arguments = [f"--{flag}={value}" for flag, value in flags.items()]
        return self.keeper.spawn(name, [self._programs[name], *arguments], env=env)

    def _is_ready(self) -> bool:
        try:
            return self._answers("/readyz") and self._answers("/api/v1/namespaces/default")
        except (OSError, http.client.HTTPException):
            return False

    def _answers(self, path: str) -> bool:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.ca_file)
        connection = http.client.HTTPSConnection(HOST, self._port, context=context, timeout=5)
        try:
            connection.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
            return connection.getresponse().status == 200
        finally:
            connection.close()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _write_private(path: Path, text: str) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        os.fchmod(file.fileno(), 0o600)  # the file may have been there already
        file.write(text)
