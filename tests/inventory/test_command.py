import base64
import json
import signal

import pytest
import yaml

from placement.inventory.queries import read_queries
from tests.inventory.objects import ARN, TOKEN, b64, secret
from tests.inventory.rig import InventoryProcess
from tests.support.chart import installed, rendered
from tests.support.commands import run, run_on, write


async def test_once_prints_profiles_that_plan_reads_and_writes_nothing(rig, tmp_path):
    await rig.put(secret("a", labels={"env": "prod"}), secret("b", ARN, annotations={"note": TOKEN}), secret("c", "a"))
    printed = await run_on(rig.proxy.kubeconfig, "inventory", *rig.flags, "--once", "-o", "yaml")
    assert (printed.status, rig.proxy.writes(), TOKEN in printed.out) == (0, [], False)
    assert printed.err == "warning: skipping Secret c: the ClusterProfile a has the same name\n"
    assert [it["spec"]["displayName"] for it in yaml.safe_load(printed.out)["items"]] == ["a", ARN]
    (fleet := tmp_path / "fleet.yaml").write_text(printed.out)
    web = {"apiVersion": "placement.multicluster.dev/v1alpha1", "kind": "Placement"}
    web |= {"metadata": {"namespace": rig.fleet, "name": "web"}, "spec": {"select": [{"matchLabels": {"env": "prod"}}]}}
    assert run("plan", "-f", fleet, "-f", write(tmp_path / "web.yaml", web), "-o", "json").decisions() == {"web": ["a"]}


async def test_once_creates_and_updates_but_never_deletes(rig):
    await rig.put(secret("a"), secret("b"), secret("gone"))
    once = rig.proxy.kubeconfig, "inventory", *rig.flags, "--once"
    assert (await run_on(*once)).rows()[1:] == [f"{it} {it} - created" for it in ("a", "b", "gone")]
    await rig.put(secret("b", "bell\a"))
    await rig.remove("gone")
    again = await run_on(*once)
    assert again.rows()[1:] == ["a a - unchanged", "b bell\\x07 - updated"]
    assert "no longer has gone" in again.err
    await rig.has("a", "b", "gone")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--from argocd --into Fleet", "--into must be"),
        ("--from argocd --into fleet --argocd-namespace a/b", "--argocd-namespace must be"),
        ("--from argocd --into fleet -o yaml", "--output needs --once"),
        ("--from cluster-api --into fleet --probe", "--probe is for --from argocd"),
        ("--from argocd --into fleet --properties absent.yaml", "absent.yaml: cannot be read"),
    ],
)
def test_flags_that_cannot_work_are_refused_before_connecting(flags, message, tmp_path):
    result = run("inventory", *flags.split(), "--kubeconfig", tmp_path / "none")
    assert (result.status, message in result.err) == (2, True)


async def test_it_works_with_the_charts_account_alone_and_a_standby_takes_over(rig, hub, new_namespace):
    await rig.put(
        secret("a", server=rig.client.server, config={"tlsClientConfig": {"caData": b64(hub.ca_file.read_text())}})
    )
    values = {
        "scheduler": {"enabled": False},
        "argocd": {"namespace": rig.argocd},
        "inventory": {"enabled": True, "into": rig.fleet},
    }
    async with installed(hub, rig.client, await new_namespace(), values) as release:
        start = hub, await release.kubeconfig("inventory"), *await release.arguments("inventory")
        with InventoryProcess(*start) as first:
            await rig.health(a="Answered")  # it probes by default, or nothing would fail over
            assert 'placement_inventory_clusters{state="kept"} 1.0' in (await first.get("/metrics"))[1]
            with InventoryProcess(*start) as second:
                await second.ready()
                assert "keeping ClusterProfiles" not in second.log
                first.signal(signal.SIGTERM)
                assert await first.exit_status() == 0
                await rig.in_cluster(True)
                await rig.has("a", "in-cluster")
                assert '"warning"' not in first.log + second.log


def test_the_chart_mounts_the_queries_and_restarts_the_pods_when_they_change(tmp_path):
    def objects(query):
        queries = {"prometheus": "http://p.invalid", "keepSeconds": 2_000_000, "properties": {"cost": query}}
        values = {"scheduler": {"enabled": False}, "inventory": {"enabled": True, "properties": queries}}
        return {it["kind"]: it for it in rendered(values)}

    first, second = objects('cost{a="b"} > 0'), objects("other")
    pod = first["Deployment"]["spec"]["template"]
    assert pod != second["Deployment"]["spec"]["template"]
    assert first["Secret"]["metadata"]["name"] in json.dumps(pod["spec"]["volumes"])
    ((key, content),) = first["Secret"]["data"].items()
    (container,) = pod["spec"]["containers"]
    assert f"--properties={container['volumeMounts'][-1]['mountPath']}/{key}" in container["args"]
    (tmp_path / key).write_bytes(base64.b64decode(content))
    assert read_queries(str(tmp_path / key)).properties == {"cost": 'cost{a="b"} > 0'}


def test_the_chart_can_turn_the_probes_off():
    values = {"scheduler": {"enabled": False}, "inventory": {"enabled": True, "probe": False}}
    (pod,) = (it["spec"]["template"] for it in rendered(values) if it["kind"] == "Deployment")
    assert "--no-probe" in pod["spec"]["containers"][0]["args"]
