"""The real kubectl and our client get the same files, and a server on loopback notes what each sends."""

import asyncio
import base64
import json
import os
import pty
import shutil
import ssl
import subprocess
import sys
import time
from contextlib import asynccontextmanager, suppress

import pytest
import yaml
from aiohttp import web

from placement.kube import exec_plugin, kubeconfig
from placement.kube.connection import connect
from placement.kube.errors import BadConfig, Unreachable
from placement.kube.serving import listening
from placement.sandbox.control_plane import free_port
from placement.sandbox.programs import find
from tests.support.certificates import self_signed

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")

V1 = "client.authentication.k8s.io/v1"
PLUGIN = {"apiVersion": V1, "command": "./plugin", "interactiveMode": "IfAvailable"}
CERTIFICATE = {"client-certificate": "self.crt", "client-key": "self.key"}
SCRIPT = f"""#!/bin/sh
echo $KUBERNETES_EXEC_INFO >> "$0.calls"
echo "your code is 1234" >&2
echo '{{"apiVersion": "{V1}", "kind": "ExecCredential", "status": {{"token": "issued'$SUFFIX'"}}}}'
"""
OUR_CLIENT = """
import placement.cli.session as session
session.on_hub(None, None, lambda client: client.server_version())
"""


class Rig:
    def __init__(self, folder, pair):
        self.folder, self.seen, self.warnings, self.port = folder, [], [], 0
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(*pair)
        self.tls.load_verify_locations(pair[0])
        self.tls.verify_mode = ssl.CERT_OPTIONAL

    async def answer(self, request):
        headers = [(name.lower(), value) for name, value in request.headers.items()]
        identity = sorted(each for each in headers if each[0].startswith(("authorization", "impersonate-")))
        self.seen.append((request.path, identity, bool(request.transport.get_extra_info("peercert"))))
        return web.json_response({"gitVersion": "v1.34.0"}, headers=[("Warning", each) for each in self.warnings])

    @asynccontextmanager
    async def serving(self, tls):
        async with listening(web.ServerRunner(web.Server(self.answer)), "127.0.0.1", 0, tls) as address:
            yield address

    def write(self, user, cluster=None):
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": "self.crt"} | (cluster or {})
        config = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": user}] if user else [],
        }
        (self.folder / "config").write_text(yaml.safe_dump(config))

    async def run(self, *command, stdin=subprocess.DEVNULL):
        return await asyncio.to_thread(subprocess.run, command, stdin=stdin, capture_output=True, text=True)

    async def kubectl(self, **options):
        return await self.run(find("kubectl")["kubectl"], "get", "--raw", "/version", **options)

    async def ours(self):
        async with connect() as client:
            await client.server_version()

    async def agreed(self):
        """The identity that both programs send, and whether they show a certificate."""
        done = await self.kubectl()
        assert done.returncode == 0, done.stderr
        theirs, self.seen = self.seen[-1], []
        await self.ours()
        (ours,) = self.seen
        assert ours == theirs
        return ours[1:]

    def plugin_calls(self):
        calls = self.folder / "plugin.calls"
        return [json.loads(line) for line in calls.read_text().splitlines()] if calls.exists() else []


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    find("kubectl")
    return self_signed(tmp_path_factory.mktemp("certificate"))


@pytest.fixture
async def rig(tmp_path, pair, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    for file in pair:
        shutil.copy(file, tmp_path)
    (tmp_path / "token").write_text("filed\n")
    (tmp_path / "plugin").write_text(SCRIPT)
    (tmp_path / "plugin").chmod(0o700)
    rig = Rig(tmp_path, pair)
    async with rig.serving(rig.tls) as address:
        rig.port = int(address.rpartition(":")[2])
        yield rig


def id_token(seconds_left):
    claims = json.dumps({"exp": int(time.time()) + seconds_left}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.e30"


def oidc(port, token):
    config = {"idp-issuer-url": f"https://127.0.0.1:{port}", "client-id": "a", "client-secret": "b"}
    return {"auth-provider": {"name": "oidc", "config": config | {"refresh-token": "once", "id-token": token}}}


USERS = {
    "a token wins over a plugin": ({"token": "stated", "exec": PLUGIN}, "Bearer stated"),
    "a password wins over a plugin": ({"username": "a", "password": "b", "exec": PLUGIN}, "Basic YTpi"),
    "a certificate wins over a plugin": (CERTIFICATE | {"exec": PLUGIN}, None),
    "a token file wins over a token": ({"token": "stated", "tokenFile": "token"}, "Bearer filed"),
    "a token stands in for a missing file": ({"token": "stated", "tokenFile": "absent"}, "Bearer stated"),
    "a null is an absent field": ({"token": "stated", "exec": None, "as-groups": None}, "Bearer stated"),
}


@pytest.mark.parametrize("rule", USERS)
async def test_the_same_credential_is_chosen(rig, rule):
    user, authorization = USERS[rule]
    rig.write(user)
    assert await rig.agreed() == (([("authorization", authorization)], False) if authorization else ([], True))
    assert rig.plugin_calls() == []


async def test_every_part_of_an_impersonation_is_sent(rig):
    extra = {"example.org/scope": ["read", "write"]}
    rig.write({"token": "t", "as": "nobody", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": extra})
    identity, _ = await rig.agreed()
    assert [value for _, value in identity] == ["Bearer t", "read", "write", "a", "b", "7", "nobody"]


async def test_no_credential_is_sent_in_the_clear(rig):
    async with rig.serving(None) as address:
        rig.write({"token": "t"}, {"server": f"http://{address}"})
        assert await rig.agreed() == ([], False)


async def test_a_path_lies_beside_the_file_that_holds_it(rig, monkeypatch):
    rig.write(None)
    (other := rig.folder / "other").mkdir()
    shutil.copy(rig.folder / "self.crt", other / "me.crt")
    shutil.copy(rig.folder / "self.key", other / "me.key")
    user = {"client-certificate": "me.crt", "client-key": "me.key"}
    (other / "config").write_text(yaml.safe_dump({"users": [{"name": "it", "user": user}]}))
    monkeypatch.setenv("KUBECONFIG", f"{rig.folder / 'config'}{os.pathsep}{other / 'config'}")
    assert await rig.agreed() == ([], True)


async def test_certificates_may_be_inline(rig):
    certificate, key = (base64.b64encode((rig.folder / name).read_bytes()).decode() for name in CERTIFICATE.values())
    cluster = {"certificate-authority": None, "certificate-authority-data": certificate}
    rig.write({"client-certificate-data": certificate, "client-key-data": key}, cluster)
    assert await rig.agreed() == ([], True)


REFUSED = {
    "without `as`": ({"token": "t", "as-groups": ["a"]}, {}),
    "both token and username": ({"token": "t", "username": "a"}, {}),
    "add client-key": ({"client-certificate": "self.crt"}, {}),
    "auth-provider gcp": ({"auth-provider": {"name": "gcp"}}, {}),
    "needs interactiveMode": ({"exec": PLUGIN | {"interactiveMode": None}}, {}),
    "interactiveMode Always": ({"exec": PLUGIN | {"interactiveMode": "Always"}}, {}),
    "exec.apiVersion": ({"exec": PLUGIN | {"apiVersion": f"{V1}alpha1"}}, {}),
    "no usable ExecCredential": ({"exec": PLUGIN | {"apiVersion": f"{V1}beta1"}}, {}),
    "ask Ada": ({"exec": PLUGIN | {"command": "./absent", "installHint": "ask Ada"}}, {}),
    "and insecure-skip-tls-verify": ({"token": "t"}, {"insecure-skip-tls-verify": True}),
    "proxy-url is not supported": ({"token": "t"}, {"proxy-url": "socks4://127.0.0.1:1"}),
}


@pytest.mark.parametrize("words", REFUSED)
async def test_what_kubectl_refuses_is_refused_by_name(rig, words):
    rig.write(*REFUSED[words])
    assert (await rig.kubectl()).returncode
    with pytest.raises(BadConfig, match=words):
        await rig.ours()
    assert rig.seen == []


async def test_a_valid_id_token_is_used(rig):
    rig.write(oidc(rig.port, token := id_token(600)))
    assert await rig.agreed() == ([("authorization", f"Bearer {token}")], False)


@pytest.mark.parametrize("token", ["", id_token(-600)], ids=["absent", "expired"])
async def test_a_refresh_token_is_left_to_kubectl(rig, token):
    rig.write(oidc(rig.port, token))
    with pytest.raises(BadConfig, match="oidc has no valid id-token"):
        await rig.ours()
    assert rig.seen == []


async def test_a_plugin_gets_its_variables_and_the_cluster(rig):
    plugin = PLUGIN | {"provideClusterInfo": True, "env": [{"name": "SUFFIX", "value": "-here"}]}
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "hub"}}]
    rig.write({"exec": plugin}, {"tls-server-name": "named.test", "extensions": extensions})
    assert await rig.agreed() == ([("authorization", "Bearer issued-here")], False)
    theirs, ours = rig.plugin_calls()
    assert ours == theirs
    assert ours["spec"]["cluster"].keys() == {"server", "tls-server-name", "certificate-authority-data", "config"}


@pytest.mark.parametrize("mode", ["IfAvailable", "Never"])
async def test_a_plugin_shows_its_prompt_and_gets_the_terminal_that_its_mode_allows(rig, mode):
    rig.write({"exec": PLUGIN | {"interactiveMode": mode}})
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard), os.fdopen(terminal):
        runs = [await rig.kubectl(stdin=terminal), await rig.run(sys.executable, "-c", OUR_CLIENT, stdin=terminal)]
    assert [(each.returncode, each.stderr) for each in runs] == [(0, "your code is 1234\n")] * 2
    assert [call["spec"] for call in rig.plugin_calls()] == [{"interactive": mode != "Never"}] * 2


@asynccontextmanager
async def tunnel(rig, scheme):
    """A proxy that leads only to the rig's server. Yields its URL, and a list with an entry for each connection."""
    opened = []

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def handle(reader, writer):
        if scheme == "socks5":
            await reader.readexactly((await reader.readexactly(2))[1])
            writer.write(b"\5\0")
            opened.append(await reader.readexactly(10))
            writer.write(b"\5\0\0\1" + bytes(6))
        else:
            opened.append(await reader.readuntil(b"\r\n\r\n"))
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        answers, requests = await asyncio.open_connection("127.0.0.1", rig.port)
        await asyncio.gather(copy(reader, requests), copy(answers, writer))

    async with await asyncio.start_server(handle, "127.0.0.1", 0, ssl=rig.tls if scheme == "https" else None) as server:
        yield f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}", opened


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
async def test_each_kind_of_proxy_is_used_and_the_server_is_still_checked(rig, scheme):
    async with tunnel(rig, scheme) as (url, opened):
        rig.write({"token": "t"}, {"proxy-url": url, "tls-server-name": "named.test"})
        await rig.agreed()
        opened.clear()
        await rig.ours()
        assert opened
        rig.write({"token": "t"}, {"proxy-url": url, "tls-server-name": "another.test"})
        with pytest.raises(Unreachable, match="TLS certificate"):
            await rig.ours()


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_that_is_down_is_blamed(rig, scheme):
    rig.write({"token": "t"}, {"proxy-url": f"{scheme}://127.0.0.1:{free_port()}"})
    with pytest.raises(Unreachable, match="through the proxy"):
        await rig.ours()


async def test_each_warning_of_the_server_is_shown_once(rig, caplog):
    rig.write({"token": "t"})
    rig.warnings = [r'299 - "say \"why\", please"', '299 - "old", 299 - "older"', '110 cache "stale"']
    async with connect() as client:
        await client.server_version()
        await client.server_version()
    theirs = [line.removeprefix("Warning: ") for line in (await rig.kubectl()).stderr.splitlines()]
    ours = [message.removeprefix("the API server warns: ") for message in caplog.messages]
    assert ours == theirs == ['say "why", please', "old", "older"]


@pytest.mark.parametrize("text", ['{\n\t"current-context":\t"c"\n}', "current-context: c\n---\n"])
def test_json_with_tabs_and_a_trailing_separator_are_read(tmp_path, text):
    (path := tmp_path / "config").write_text(text)
    assert kubeconfig._read_file(path)[0] == "c"


async def test_a_plugin_is_found_by_our_path_and_not_by_its_own():
    assert await exec_plugin._run(["echo", "found"], {"PATH": "/nowhere"}, False) == (0, b"found\n")
