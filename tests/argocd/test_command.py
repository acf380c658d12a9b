import asyncio
import shutil
import signal
import ssl
import subprocess

import aiohttp
import pytest

from placement.bridges.argocd.tokens import Tokens
from tests.argocd.rig import BridgeProcess, post
from tests.support.chart import rendered
from tests.support.cluster import new_account
from tests.support.commands import run
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    ("token", "flags", "words"),
    [
        (" \n", [], "holds no token"),
        ("x", ["--token-dir", "nowhere"], "cannot read nowhere"),
        ("x", ["--cluster-name-format", "{namespace}"], "must hold {name}"),
        ("x", ["--cluster-name-format", "{name}-{name.upper}"], "no other braces"),
        ("x", ["--tls-key-file", "key"], "or neither"),
        ("x", ["--tls-key-file", "key", "--tls-cert-file", "chain"], "not a PEM certificate"),
        ("x", ["--no-refresh", "--applicationset-namespace", "a"], "no effect"),
        ("x", ["--no-refresh", "--report"], "need refreshes"),
        ("x", ["--no-refresh", "--argocd-kubeconfig", "file"], "need refreshes"),
    ],
)
def test_it_refuses_to_start(tmp_path, token, flags, words):
    (tmp_path / "shop").write_text(token)
    result = run("argocd", "--token-dir", tmp_path, "--kubeconfig", tmp_path / "none", *flags)
    assert (result.status, words in result.err) == (2, True), result.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_token_matches_however_its_file_was_saved(tmp_path, encoding):
    (tmp_path / "shop").write_bytes("s3cret\r\n".encode(encoding))
    assert Tokens(tmp_path).scopes("s3cret") == {"shop"}


def test_a_token_that_is_not_text_is_named(tmp_path):
    (tmp_path / "shop").write_bytes(b"s3\xffcret")
    with pytest.raises(ValueError, match="shop is not text"):
        Tokens(tmp_path)


def test_tokens_follow_a_secret_as_the_kubelet_mounts_it(tmp_path):
    def mount(version, token):
        (tmp_path / version).mkdir()
        (tmp_path / version / "shop").write_text(token)
        (tmp_path / "..new").symlink_to(version)
        (tmp_path / "..new").replace(tmp_path / "..data")

    mount("..1", "old")
    (tmp_path / "shop").symlink_to("..data/shop")
    tokens = Tokens(tmp_path)
    assert (tokens.scopes("old"), tokens.reload()) == ({"shop"}, False)
    mount("..2", "new")
    assert (tokens.reload(), tokens.scopes("old"), tokens.scopes("new")) == (True, set(), {"shop"})
    mount("..3", "")
    assert (tokens.reload(), tokens.scopes("new"), tokens.scopes("")) == (True, set(), set())


def issue_certificate(chain, key):
    """Returns a context that trusts only the new one."""
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=b -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", "req", *options.split(), "-out", chain, "-keyout", key], check=True, capture_output=True)
    return ssl.create_default_context(cafile=chain)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
async def test_it_serves_tls_renews_its_certificate_and_logs_no_token(hub, token_dir, tmp_path):
    chain, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    trust = issue_certificate(chain, key)
    flags = ["--token-dir", token_dir, "--tls-cert-file", chain, "--tls-key-file", key, "--log-level=debug"]
    with BridgeProcess(hub, hub.kubeconfig, "--listen=127.0.0.1:0", "--no-refresh", *flags) as process:
        host, port = (await process.logged(r"listening on ([\d.]+):(\d+)")).groups()

        async def answers():
            try:
                return (await post(f"https://{host}:{port}", "everything", ssl=trust)).refused(400, "is required")
            except aiohttp.ClientSSLError:
                return False

        assert await answers()
        trust = issue_certificate(chain, key)
        await eventually(answers)

        reader, writer = await asyncio.open_connection(host, port, ssl=trust)
        writer.write(b"POST / HTTP/1.1\r\nAuthorization : Bearer everything\r\n\r\n")
        assert b" 400 " in await reader.readline()
        writer.close()
        process.signal(signal.SIGTERM)
        assert await process.exit_status() == 0
        assert "everything" not in process.log


def test_the_chart_has_no_bridge_unless_asked_and_then_writes_only_to_argo_cd_and_reports():
    assert "argo" not in str([each["metadata"]["name"] for each in rendered()])
    values = {"enabled": True, "tlsSecret": "tls", "applicationSetNamespaces": ["team"]}
    objects = rendered({"scheduler": {"enabled": False}, "argocd": values})
    writes = {
        (each["metadata"].get("namespace"), *rule["resources"], verb)
        for each in objects
        for rule in each.get("rules", ())
        for verb in set(rule["verbs"]) - {"list", "watch"}
    }
    patches = {(namespace, "applicationsets", "applications", "patch") for namespace in ("argocd", "team")}
    assert writes == patches | {(None, "workloadreports", verb) for verb in ("create", "patch", "delete")}
    (pod,) = (each["spec"]["template"]["spec"] for each in objects if each["kind"] == "Deployment")
    assert "--tls-key-file=/etc/placement/tls/tls.key" in pod["containers"][0]["args"]
    assert {each["secret"]["secretName"] for each in pod["volumes"] if "secret" in each} == {"tls", "placement-tokens"}


def test_with_argo_cd_on_another_cluster_the_chart_mounts_its_kubeconfig_and_still_reports():
    objects = rendered({"scheduler": {"enabled": False}, "argocd": {"enabled": True, "kubeconfigSecret": "there"}})
    (pod,) = (each["spec"]["template"]["spec"] for each in objects if each["kind"] == "Deployment")
    (volume,) = (each["name"] for each in pod["volumes"] if each.get("secret", {}).get("secretName") == "there")
    (path,) = (each["mountPath"] for each in pod["containers"][0]["volumeMounts"] if each["name"] == volume)
    assert {"--report", f"--argocd-kubeconfig={path}/kubeconfig"} <= set(pod["containers"][0]["args"])
    assert "argoproj.io" not in str([each.get("rules") for each in objects])


async def test_the_rights_on_argo_cds_objects_are_checked_where_those_are(hub, client, namespace, token_dir, tmp_path):
    there = hub.write_kubeconfig(tmp_path / "there", token=await new_account(client, namespace))
    flags = "--listen=127.0.0.1:0", "--token-dir", token_dir, "--argocd-kubeconfig", there
    with BridgeProcess(hub, hub.kubeconfig, *flags) as process:
        assert (await process.exit_status(), "may not list, watch, patch applicationsets" in process.log) == (1, True)
