"""From the clusters generator to the plugin: offline, and then with Argo CD's own controller."""

from copy import deepcopy

import pytest

from placement.api import names
from placement.bridges.argocd.applications import APPLICATION
from placement.bridges.argocd.appsets import APPLICATION_SET, CHECKED_ANNOTATION, REFRESH_ANNOTATION, refresh_patch
from placement.inventory.argocd import profiles_of
from placement.inventory.secrets import SECRET, read_secret
from placement.kube.resource import CONFIG_MAP
from tests.argocd.rig import words
from tests.argocd.test_with_argocd import error_of
from tests.inventory.objects import ARN, TOKEN, b64, secret
from tests.support import objects
from tests.support.commands import run, write
from tests.support.waiting import eventually

NOTES = {"owner": "team a", "api-token": TOKEN}
APPLIED = {names.LAST_APPLIED_ANNOTATION: "{}"}
SECRETS = [
    secret("eks", ARN, "https://127.0.0.1:1/eks", labels={"env": "prod", "a.b/zone": "1"}, annotations=NOTES),
    secret(
        "gke", "gke_p_z_One", "https://127.0.0.1:1/gke", labels={"env": "prod"}, annotations=APPLIED, project="default"
    ),
    secret("dev", "dev", "https://127.0.0.1:1/dev", labels={"env": "dev"}),
]
PROD = {"clusters": {"selector": {"matchLabels": {"env": "prod"}}}}
APPS = {"list": {"elements": [{"app": "one", "group": "theirs"}, {"app": "two", "group": "theirs"}]}}


def app_set(*generators, name="web", note="", suffix="", go=True, **spec):
    dot = "." if go else ""
    template = {
        "metadata": {"name": f"{name}-{{{{{dot}nameNormalized}}}}{suffix}", "annotations": {"note": note}},
        "spec": {
            "project": "default",
            "source": {"repoURL": "https://git.example/shop.git", "path": name},
            "destination": {"name": "{{.name}}"} if go else {"server": "{{server}}"},
        },
    }
    spec |= {"goTemplate": go, "generators": deepcopy(list(generators)), "template": template}
    spec["syncPolicy"] = {"preserveResourcesOnDeletion": True}
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": name}, "spec": spec}


def of(combination, *generators, **more):
    return {combination: {"generators": list(generators)} | more}


def profiles(namespace="fleet"):
    return list(profiles_of(map(read_secret, SECRETS), namespace).profiles.values())


@pytest.fixture
def convert(tmp_path):
    def convert(*given, secrets=SECRETS, flags=()):
        result = run("convert", "-f", write(tmp_path / "argocd.yaml", *secrets, *given), "-o", "json", *flags)
        assert not [it for it in (TOKEN, b64(TOKEN), SECRETS[0]["data"]["config"]) if it in result.out + result.err]
        return result

    return convert


def test_only_the_generator_changes(convert):
    generator = {"clusters": PROD["clusters"] | {"values": {"a": "{{.name}}"}}, "selector": {"matchLabels": {"b": "c"}}}
    before = app_set(generator)
    dumped = before | {"metadata": {"name": "web", "uid": "u", "resourceVersion": "7"}, "status": {"resources": []}}
    config_map, grant, placement, after = convert(dumped).json()["items"]
    assert (config_map["data"]["token"], grant["spec"]) == ("$placement-tokens:argocd", {"namespaces": ["argocd"]})
    assert placement["spec"]["select"] == [
        {"matchLabels": {"env": "prod", "argocd.argoproj.io/secret-type": "cluster"}}
    ]
    given = {"parameters": {"namespace": "argocd", "placement": "web", "as": "clusters"}}
    plugin = {"configMapRef": {"name": "placement-argocd"}, "input": given, "values": {"a": "{{.name}}"}}
    spec = before["spec"] | {"generators": [{"plugin": plugin, "selector": generator["selector"]}]}
    assert after == before | {"metadata": {"name": "web", "namespace": "argocd"}, "spec": spec}


def test_what_an_earlier_conversion_made_is_not_printed_again(convert):
    earlier = convert(app_set(PROD)).json()["items"][:3]
    later = convert(app_set(PROD, name="db"), *earlier).json()["items"]
    assert [each["kind"] for each in later] == ["Placement", "ApplicationSet"]


def test_a_generator_that_only_adds_parameters_stays(convert):
    result = convert(app_set(of("merge", {"clusters": {}}, PROD)), app_set(of("merge", APPS, PROD), name="listed"))
    (first, second) = result.json()["items"][-1]["spec"]["generators"][0]["merge"]["generators"]
    assert (list(first), second) == (["plugin"], PROD)
    assert "listed: spec.generators: skipped" in result.err


def selecting(**labels):
    return {"clusters": {"selector": {"matchLabels": labels}}}


CORDONED = objects.member("dev", "fleet", taints=[{"key": "k", "effect": "NoSchedule"}])
REFUSED = {
    "is a template": [app_set(of("matrix", APPS, selecting(env="{{.app}}")))],
    "flatList: puts all": [app_set({"clusters": {"flatList": True}})],
    "selecter: unknown field": [app_set({"clusters": {"selecter": {}}})],
    "no ClusterProfile gets the label": [app_set(selecting(**{"app.kubernetes.io/instance": "x"}))],
    "selects no cluster": [app_set(selecting(env="none"))],
    "two plugins clash": [app_set(of("matrix", PROD, {"plugin": {"input": {}}}), go=False)],
    "reads metadata.annotations.api-token": [app_set(PROD, note='{{index .metadata.annotations "api-token"}}')],
    "reads all of metadata.annotations": [app_set(PROD, note="{{toJson .metadata.annotations}}")],
    "for gke_p_z_One what may be": [app_set(PROD, note="{{if .metadata.annotations}}a{{else}}b{{end}}")],
    'gke_p_z_One would get "<no value>"': [app_set(PROD, note='{{index .metadata.labels "a.b/zone"}}')],
    "has the same name": [app_set(PROD), secret("twin", ARN, labels={"env": "prod"})],
    "dev would not be selected": [app_set({"clusters": {}}), CORDONED],
    "dev would get an Application": [app_set(PROD), objects.member("dev", "fleet", labels={"env": "prod"})],
    "is placement inventory running?": [app_set(PROD), *profiles(), secret("new", labels={"env": "prod"})],
    "would overwrite argocd/web": [app_set(PROD), objects.placement("web", "argocd", count=0)],
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_set_whose_applications_could_change_is_left_out(convert, reason):
    status, out, err = convert(*REFUSED[reason])
    assert (status, "ApplicationSet" in out) == (2, False)
    assert reason in err


ZONE = 'index .metadata.labels "a.b/zone"'
# Each was rendered by Argo CD's controller, from both generators, for a cluster that lacks the label.
DIFFERENT = [
    '{{if ne (ZONE) ""}}y{{end}}',
    '{{if ZONE | eq ""}}y{{end}}',
    '{{if ZONE | contains "g"}}y{{end}}',
    '{{- $l := .metadata.labels -}}{{index $l "a.b/zone"}}',
    "{{$z := ZONE}}{{$z}}",
    '{{with .metadata.labels}}{{index . "a.b/zone"}}{{end}}',
    "{{with .project}}{{.}}{{else}}{{ZONE}}{{end}}",
    '{{index .metadata "labels" "a.b/zone"}}',
    '{{index .metadata.labels (print "a.b/" "zone")}}',
    '{{ZONE | quote | default "x"}}',
    "{{toJson .}}",
]
ALIKE = [
    '{{if eq (ZONE) "1"}}y{{end}}',
    '{{if and (ZONE) (ne "2" (ZONE))}}y{{else if not (ZONE)}}n{{end}}',
    "{{with ZONE}}{{. | upper}}{{end}}",
    '{{$z := ZONE}}{{default "none" $z}} {{or (ZONE) "none"}}',
    '{{index .metadata.labels (print "a.b/" "zone") | default ""}}',
    "{{range $k, $v := .metadata.labels}}{{$k}}={{$v}}{{.}}{{end}}",
    "{{.metadata.labels.zone}} {{/* {{ZONE}} */}} {{`{{ZONE}}`}}",
    '{{define "n"}}{{.name}}{{end}}{{template "n" .}} {{dig "project" "" .}}',
]


@pytest.mark.parametrize("note", DIFFERENT + ALIKE)
def test_an_absent_label_is_followed_through_the_template(convert, note):
    assert convert(app_set(PROD, note=note.replace("ZONE", ZONE))).status == (2 if note in DIFFERENT else 0)


@pytest.mark.parametrize(
    "note", ['{{index .metadata "annotations" | toJson}}', '{{index .metadata.annotations .name | default ""}}']
)
def test_a_template_that_may_read_any_annotation_is_refused_where_one_is_withheld(convert, note):
    assert "reads all of metadata.annotations" in convert(app_set(PROD, note=note)).err


def test_a_move_can_be_accepted_but_nothing_is_proved_without_secrets(convert):
    result = convert(app_set({"clusters": {}}), CORDONED, flags=["--allow-moves"])
    assert (len(result.json()["items"]), "dev would not be selected" in result.err) == (4, True)
    assert "the input has no cluster Secret" in convert(app_set(PROD), secrets=[]).err


@pytest.mark.parametrize("damage", ['config: {{"bearerToken": "{}"', "config: !{} x", "{}: [", "- {}"])
def test_a_spoilt_secret_is_not_quoted(tmp_path, damage):
    (file := tmp_path / "secret.yaml").write_text(f"kind: Secret\nstringData:\n  {damage.format(TOKEN)}\n")
    status, out, err = run("convert", "-f", file)
    assert (status, TOKEN in out + err) == (2, False)


def test_a_folder_is_read_as_plan_reads_it(tmp_path):
    write(tmp_path / "secrets.yaml", *SECRETS)
    write(tmp_path / "web.yaml", app_set(PROD))
    (tmp_path / "chart.yaml").write_text("kind: Deployment\n{{- if .Values.x }}\n")
    result = run("convert", "-f", tmp_path)
    assert (result.status, "passed over 1 unreadable file" in result.err) == (0, True)
    for ours in ("kind: ApplicationSet", "argocd.argoproj.io/secret-type: cluster"):
        (tmp_path / "chart.yaml").write_text(ours + "\n{{- if .Values.x }}\n")
        assert run("convert", "-f", tmp_path).status == 2
    (tmp_path / "chart.yaml").unlink()
    (tmp_path / "kustomization.yaml").write_text("resources: [secrets.yaml, web.yaml]\nnamePrefix: prod-\n")
    result = run("convert", "-f", tmp_path)
    assert (result.status, result.out, "| placement convert -f -" in result.err) == (2, "", True)


def real_sets():
    def valued(generator, value):
        return {"clusters": generator["clusters"] | {"values": {"v": value}}}

    not_dev = {"selector": {"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["dev"]}]}}
    zone = '{{index .metadata.labels "a.b/zone" | default "none"}}{{index .metadata.annotations "owner" | default ""}}'
    flat = "{{name}} {{project}} {{metadata.labels.a.b/zone}} {{metadata.annotations.owner}} {{values.v}}"
    overlay = selecting(**{"a.b/zone": "1"})
    return [
        app_set(valued(PROD, "{{.server}}"), note=f"{{{{.project}}}} {zone} {{{{.values.v}}}}"),
        app_set(valued({"clusters": {}}, "{{name}}"), name="all", note=flat, go=False),
        app_set(of("matrix", {"clusters": not_dev}, APPS), name="grid", note="{{.group}}", suffix="-{{.app}}"),
        app_set(of("matrix", APPS, PROD), name="flat", note="{{group}}", suffix="-{{app}}", go=False),
        app_set(
            of("merge", valued(PROD, "a"), valued(overlay, "b"), mergeKeys=["server"]),
            name="merged",
            note=zone + "{{.values.v}}",
        ),
        app_set(
            of("merge", valued(PROD, "a"), valued(overlay, "b"), mergeKeys=["server"]), name="old", note=flat, go=False
        ),
        app_set(PROD, selecting(env="dev"), name="two"),
    ]


@pytest.mark.parametrize(
    "backwards", [pytest.param(False, marks=pytest.mark.slow), True], ids=["sets last", "sets first"]
)
async def test_every_application_stays_as_it_is_on_the_way_in_and_out(site, client, convert, backwards):
    home, originals = site.argocd.namespace, real_sets()
    kinds = {"ConfigMap": CONFIG_MAP, "ApplicationSet": APPLICATION_SET, "Secret": SECRET}

    def at(namespace, obj):
        return obj | {"metadata": obj["metadata"] | {"namespace": namespace}}

    async def apply(obj):
        await client.apply(names.kind_of(obj) or kinds[obj["kind"]], obj, field_manager="tests")

    async def applications():
        found = await client.list(APPLICATION, home)
        fields = ("uid", "generation", "labels", "annotations", "ownerReferences")
        return {it["metadata"]["name"]: [it["spec"], *map(it["metadata"].get, fields)] for it in found}

    async def at_rest():
        async def has_looked(name):
            metadata = (await site.argocd.get(APPLICATION_SET, name))["metadata"]
            assert not await error_of(site, name)
            return REFRESH_ANNOTATION not in metadata.get("annotations", {})

        for name in (each["metadata"]["name"] for each in originals):
            await site.argocd.patch(APPLICATION_SET, name, refresh_patch("byhand"))
            await eventually(lambda name=name: has_looked(name))
        return await applications()

    await site.serve_argocds_namespace()
    for obj in (*SECRETS, *originals):
        await apply(at(home, obj))
    for profile in profiles(site.fleet.namespace):
        await site.fleet.create(profile)
    before = await at_rest()
    assert len(before) == 21

    flags = ["--inventory", site.fleet.namespace, "-n", home, "--bridge-url", f"http://{site.address}"]
    output = convert(*originals, flags=flags).json()["items"]
    for obj in reversed(output) if backwards else output:
        await apply(obj)
        if backwards and obj["kind"] == "ApplicationSet":
            await eventually(lambda obj=obj: error_of(site, obj["metadata"]["name"]))
    assert await at_rest() == before
    assert CHECKED_ANNOTATION in (await site.argocd.get(APPLICATION_SET, "web"))["metadata"]["annotations"]
    assert len(await eventually(lambda: words(site.argocd, "web"))) == 2

    for obj in originals:
        await apply(at(home, obj))
    await client.delete_all(names.PLACEMENT, home)
    assert await at_rest() == before
    assert TOKEN not in site.bridge.log
