"""Folders as repositories have them."""

import pytest
import yaml

from tests.support.commands import run, write
from tests.support.objects import grant, labelled, placement, profile


@pytest.fixture
def base(tmp_path):
    (folder := tmp_path / "base").mkdir()
    write(folder / "fleet.yaml", profile("a", labels={"env": "dev"}), profile("b", labels={"env": "prod"}))
    write(folder / "web.yaml", placement("web", select=[labelled(env="dev")], count=1))
    return folder


def kustomize(folder, name="kustomization.yaml", **fields):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(yaml.safe_dump(fields))
    return folder


def namespace(**labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": labels}}


BOTH = ["fleet.yaml", "web.yaml"]


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"resources": BOTH, "namespace": "shop"}, "has namespace"),
        ({"resources": BOTH, "patches": [{"patch": "[]"}], "name": "Kustomization"}, "has patches"),
        ({"resources": ["fleet.yaml"]}, "leaves out web.yaml"),
    ],
)
def test_a_folder_that_kustomize_would_change_is_refused(base, fields, why):
    result = run("plan", "-f", kustomize(base, **fields))
    assert (result.status, why in result.err, f"kubectl kustomize {base} |" in result.err) == (2, True, True)


@pytest.mark.parametrize("fields", [{}, {"patches": [{"path": "web.yaml"}]}])
def test_an_overlay_is_not_read_as_whole_objects(base, tmp_path, fields):
    kustomize(base, resources=BOTH)
    overlay = kustomize(tmp_path / "overlay", resources=["../base"], **fields)
    if fields:
        write(overlay / "web.yaml", placement("web", count=2))
    result = run("plan", "--strict", "-f", overlay)
    assert (result.status, "render it first" in result.err) == (2, True)


def test_a_plain_list_and_another_apps_kustomization_change_nothing(base):
    kustomize(base, resources=[*BOTH, "app", "."])
    write(kustomize(base / "app", resources=["ns.yaml"], namespace="shop") / "ns.yaml", namespace())
    result = run("plan", "-f", base, "-o", "json")
    assert (result.decisions(), result.err) == ({"web": ["a"]}, "")


def test_others_unreadable_files_in_a_folder_get_one_warning(base):
    others = {
        "chart.yaml": b"kind: Deployment\n{{- if .Values.x }}\nlabels: {multicluster.x-k8s.io/placement-key: web}\n",
        "twice.yaml": b"apiVersion: v1\nkind: ConfigMap\ndata: {a: b, a: c}\n",
        "words.json": b'["one", "two"]',
        "comments.json": b'{\n// why\n"a": 1}',
        "latin.yaml": b"name: \xe6\xf8\xe5\n",
    }
    for name, data in (others | {"data.yaml": b"kind: Namespace\nrows: 3\n"}).items():
        (base / name).write_bytes(data)
    result = run("plan", "-f", base, "-o", "json")
    assert (result.decisions(), result.err.count("\n"), "5 unreadable" in result.err) == ({"web": ["a"]}, 1, True)
    assert {run("plan", "-f", base / name).status for name in others} == {2}


@pytest.mark.parametrize("obj", [placement("api"), profile("c"), namespace()], ids=lambda obj: obj["kind"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_unreadable_file_of_ours_is_never_passed_over(base, obj, encoding):
    (base / "broken.yaml").write_text(yaml.safe_dump(obj) + "\tbroken: {", encoding=encoding)
    assert run("plan", "-f", base).status == 2


@pytest.mark.parametrize(("selector", "status"), [({"team": "shop"}, 0), ({"mesh": "on"}, 2)])
def test_a_namespace_may_differ_where_no_grant_minds(base, selector, status):
    teams = grant("teams", namespaceSelector={"matchLabels": selector})
    write(base / "apps.yaml", namespace(team="shop"), namespace(team="shop", mesh="on"), teams, placement("p", "shop"))
    result = run("plan", "--strict", "-f", base)
    assert (result.status, "InventoryGrant fleet/teams" in result.err) == (status, bool(status))
