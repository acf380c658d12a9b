"""The /scale subresource, as kubectl, the HorizontalPodAutoscaler and KEDA use it."""

import json

import pytest
import yaml

from placement.api import names
from tests.support.chart import rendered
from tests.support.cluster import new_account
from tests.support.commands import EXAMPLES
from tests.support.demands import cluster
from tests.support.kubectl import kubectl_apply, run_kubectl
from tests.support.waiting import eventually

PLACEMENT, SCALED_OBJECT = yaml.safe_load_all((EXAMPLES / "keda/autoscaled.yaml").read_text())
NAME = SCALED_OBJECT["spec"]["scaleTargetRef"]["name"]


@pytest.fixture(scope="module")
def edit_rules():
    joining = {"rbac.authorization.k8s.io/aggregate-to-view", "rbac.authorization.k8s.io/aggregate-to-edit"}
    roles = [each for each in rendered() if joining.intersection(each["metadata"].get("labels", ()))]
    return [rule for role in roles for rule in role["rules"]]


class Editor:
    def __init__(self, kubeconfig, cache, namespace):
        self._where, self.namespace = (kubeconfig, cache), namespace
        self._path = f"/apis/{names.API_VERSION}/namespaces/{namespace}/placements/{NAME}/scale"

    async def kubectl(self, *arguments, text=None):
        return await run_kubectl(*self._where, *arguments, text=text)

    async def read(self):
        return json.loads(await self.kubectl("get", "--raw", self._path))

    async def autoscale(self, replicas):
        """Both autoscalers get the Scale and put it back, and try again after a conflict."""

        async def written():
            scale = await self.read() | {"spec": {"replicas": replicas}}
            return await self.kubectl("replace", "--raw", self._path, "-f", "-", text=json.dumps(scale))

        await eventually(written)

    async def sees(self, wanted, placed):
        async def scale():
            found = await self.read()
            assert (found["spec"].get("replicas", 0), found["status"]["replicas"]) == (wanted, placed)
            return found

        return await eventually(scale)


@pytest.fixture
async def editor(hub, live, edit_rules, tmp_path):
    for obj in (it for name in "ab" for it in cluster(name, 4, live.namespace, labels={"env": "prod"})):
        await live.create(obj)
    token = await new_account(live.client, live.namespace, edit_rules)
    kubeconfig = hub.write_kubeconfig(tmp_path / "editor", token=token, namespace=live.namespace)
    editor = Editor(kubeconfig, tmp_path, live.namespace)
    await eventually(lambda: editor.kubectl("auth", "can-i", "patch", "placements", "--subresource", "scale"))
    return editor


def manifest(namespace, **spec):
    return json.dumps(
        PLACEMENT | {"metadata": {"name": NAME, "namespace": namespace}, "spec": PLACEMENT["spec"] | spec}
    )


async def test_an_editor_scales_and_reads_what_is_placed(editor, live, scheduler):
    await live.create(json.loads(manifest(live.namespace)))
    scale = await editor.sees(1, 1)
    # The HorizontalPodAutoscaler computes nothing for a target without a selector.
    assert (scale["apiVersion"], scale["status"]["selector"]) == (
        "autoscaling/v1",
        f"{names.PLACEMENT_KEY_LABEL}={NAME}",
    )
    await editor.kubectl("scale", "placement", NAME, "--replicas", "10")
    await editor.sees(10, 8)
    await editor.autoscale(0)
    await editor.sees(0, 0)
    assert await live.decided(NAME) == ["a", "b"]


@pytest.mark.parametrize("how", [[], ["--server-side"], ["--server-side", "--force-conflicts"]], ids=" ".join)
async def test_a_manifest_without_replicas_does_not_undo_an_autoscaler(editor, live, hub, tmp_path, how):
    await kubectl_apply(hub, tmp_path, manifest(live.namespace), *how)
    await editor.autoscale(6)
    await kubectl_apply(hub, tmp_path, manifest(live.namespace, priority=1), *how)
    spec = (await live.get(names.PLACEMENT, NAME))["spec"]
    assert (spec["demand"]["replicas"], spec["priority"]) == (6, 1)


async def test_a_status_from_before_scale_existed_gains_its_fields_and_moves_nothing(editor, live, start):
    await live.create(json.loads(manifest(live.namespace)))
    async with start():
        await editor.sees(1, 1)
    before = await live.slices()
    await live.patch(names.PLACEMENT, NAME, {"status": {"replicas": None, "selector": None}}, subresource="status")
    async with start():
        assert (await editor.sees(1, 1))["status"]["selector"]
    assert await live.slices() == before
