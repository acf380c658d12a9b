import json
import os
import shutil
import ssl
import sys
import traceback

import pytest
import yaml
from aiohttp import web
from yarl import URL

from placement.api.names import NAMESPACE
from placement.kube.connection import connect
from placement.kube.errors import BadConfig, KubeError, Unauthorized, Unreachable
from placement.kube.serving import serve
from placement.sandbox.control_plane import free_port
from tests.support.certificates import self_signed
from tests.support.cluster import new_account
from tests.support.waiting import eventually

SECRET = "do-not-print-this"
BETA = "client.authentication.k8s.io/v1beta1"


@pytest.fixture(autouse=True)
def no_ambient_cluster(hub, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def kubeconfig(hub, tmp_path):
    def write(user=None, **cluster):
        config = yaml.safe_load(hub.kubeconfig.read_text())
        config["users"][0]["user"] = user or {"token": SECRET}
        config["clusters"][0]["cluster"] |= {key.replace("_", "-"): value for key, value in cluster.items()}
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        return str(tmp_path / "config")

    return write


@pytest.fixture
def plugin(tmp_path):
    """Sets what a credential plugin prints, and returns the user entry that runs it."""
    version = "client.authentication.k8s.io/v1"
    script = tmp_path / "plugin"
    script.write_text('#!/bin/sh\ncat "$0.json"\n')
    script.chmod(0o700)

    def issue(**status):
        credential = {"apiVersion": version, "kind": "ExecCredential", "status": status}
        script.with_suffix(".json").write_text(json.dumps(credential))
        return {"exec": {"apiVersion": version, "command": "./plugin", "interactiveMode": "Never"}}

    return issue


async def failure(*arguments):
    with pytest.raises(KubeError) as caught:
        async with connect(*arguments) as client:
            await client.list(NAMESPACE)
    assert "\n" not in str(caught.value)
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    return caught.value


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({}, Unauthorized, "rejected the credentials"),
        ({"server": "127.0.0.1"}, BadConfig, "not a URL"),
        ({"tls_server_name": "another.test"}, Unreachable, "TLS certificate"),
        ({"certificate_authority": "absent.crt"}, BadConfig, "absent.crt"),
        ({"certificate_authority": "config"}, BadConfig, "cannot be loaded"),
        ({"user": {"token": f"{SECRET}\nmore"}}, BadConfig, "line break"),
        ({"user": {"token": SECRET, "exec": SECRET}}, BadConfig, "exec: Input should be"),
        ({"user": {f"token:{SECRET}": "x"}}, BadConfig, "the field token is not supported"),
        ({"user": {"token": SECRET, "as-group": ["x"]}}, BadConfig, "the field as-group is not supported"),
        ({"user": {"exec": {"apiVersion": BETA, "command": "echo", "args": [SECRET]}}}, BadConfig, "no usable"),
        ({"user": {"exec": {"apiVersion": BETA, "command": "./absent"}}}, BadConfig, "/absent was not found"),
        (
            {"user": {"exec": {"apiVersion": BETA, "command": sys.executable, "args": ["-c", f"exit({SECRET!r})"]}}},
            BadConfig,
            "failed",
        ),
    ],
)
async def test_a_bad_setting_is_explained(kubeconfig, caplog, settings, error, words):
    raised = await failure(kubeconfig(**settings))
    assert isinstance(raised, error)
    assert words in str(raised)
    assert SECRET not in caplog.text


async def test_a_server_that_is_down_is_named(kubeconfig):
    address = f"127.0.0.1:{free_port()}"
    assert f"cannot reach https://{address}" in str(await failure(kubeconfig(server=f"https://me:{SECRET}@{address}")))


async def test_a_wrong_file_or_context_is_explained(kubeconfig, tmp_path):
    assert "pass --kubeconfig or set KUBECONFIG" in str(await failure())
    assert "does not exist" in str(await failure(str(tmp_path / "absent")))
    assert "no context 'prod': pass --context with one of sandbox" in str(await failure(kubeconfig(), "prod"))
    for text in (f"token: [{SECRET}", SECRET, f"users: [{{token: {SECRET}}}]"):
        (tmp_path / "broken").write_text(text)
        assert "not a valid kubeconfig" in str(await failure(str(tmp_path / "broken")))


async def test_of_several_files_the_first_wins(hub, monkeypatch, tmp_path):
    context = {"name": "mine", "context": {"cluster": "sandbox", "user": "sandbox", "namespace": "shop"}}
    (tmp_path / "first").write_text(yaml.safe_dump({"current-context": "mine", "contexts": [context]}))
    (tmp_path / "empty").touch()
    files = [tmp_path / "absent", tmp_path / "empty", tmp_path / "first", hub.kubeconfig]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    async with connect() as client:
        assert (client.namespace, client.server) == ("shop", hub.server)
        assert await client.list(NAMESPACE)


async def test_a_pod_follows_its_rotated_token(hub, monkeypatch, tmp_path):
    (tmp_path / "token").write_text("expired")
    (tmp_path / "namespace").write_text("system")
    shutil.copy(hub.ca_file, tmp_path / "ca.crt")
    monkeypatch.setattr("placement.kube.credentials.SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(URL(hub.server).port))
    async with connect() as client:
        (tmp_path / "token").write_text(f"{hub.token}\n")
        assert await client.list(NAMESPACE)
        assert client.namespace == "system"


async def test_a_plugin_runs_again_after_a_401(hub, kubeconfig, plugin):
    async with connect(kubeconfig(plugin(token="revoked", expirationTimestamp="2999-01-01T00:00:00Z"))) as client:
        plugin(token=hub.token)
        assert await client.list(NAMESPACE)


async def test_a_plugin_runs_again_when_its_credential_is_due(hub, client, namespace, kubeconfig, plugin):
    weak = await new_account(client, namespace)
    async with connect(kubeconfig(plugin(token=weak, expirationTimestamp="2000-01-01T00:00:00Z"))) as renewing:
        plugin(token=hub.token)
        assert await eventually(lambda: renewing.allowed("list", NAMESPACE))


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a client certificate")
async def test_a_plugins_new_client_certificate_is_presented(kubeconfig, plugin, tmp_path):
    async def greet(request):
        certified = request.transport.get_extra_info("peercert")
        discovery = {"resources": [{"name": "namespaces", "namespaced": False}]}
        return web.json_response(discovery, status=200 if certified else 401)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*(pair := self_signed(tmp_path)))
    context.load_verify_locations(pair[0])
    context.verify_mode = ssl.CERT_OPTIONAL
    async with serve("127.0.0.1:0", lambda: None, routes=[web.get("/api/v1", greet)], ssl_context=context) as address:
        config = kubeconfig(plugin(token="revoked"), server=f"https://{address}", certificate_authority=str(pair[0]))
        async with connect(config) as client:
            plugin(clientCertificateData=pair[0].read_text(), clientKeyData=pair[1].read_text())
            assert await client.api_version(NAMESPACE) == "v1"


async def test_credentials_for_another_server_are_not_used(hub, kubeconfig):
    async with connect(kubeconfig()) as client:
        kubeconfig({"token": hub.token}, server=f"https://127.0.0.1:{free_port()}")
        with pytest.raises(Unauthorized):
            await client.list(NAMESPACE)


async def test_an_administrator_who_acts_as_another_has_only_their_rights(hub, kubeconfig):
    assert "nobody may not list namespaces" in str(await failure(kubeconfig({"token": hub.token, "as": "nobody"})))
