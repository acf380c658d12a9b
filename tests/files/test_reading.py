"""Files as people have them: each gives what the clean file gives."""

import io
import json
import sys

import pytest
import yaml

from placement.files import limits
from placement.files.checks import load
from placement.files.errors import InputError
from placement.files.reader import read_documents

PROFILE = {
    "apiVersion": "multicluster.x-k8s.io/v1alpha1",
    "kind": "ClusterProfile",
    "metadata": {"name": "oslo-1", "namespace": "default", "creationTimestamp": "2026-01-31T12:00:00Z"},
    "status": {"properties": [{"name": "city", "value": "Tromsø 🌍"}]},
}
PLACEMENT = {
    "apiVersion": "placement.multicluster.dev/v1alpha1",
    "kind": "Placement",
    "metadata": {"name": "web", "namespace": "default"},
    "spec": {"count": 2},
}
OBJECTS = [PROFILE, PLACEMENT]
CLEAN = yaml.safe_dump_all(OBJECTS, allow_unicode=True)


def listed(items, kind="List", api_version="v1"):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"resourceVersion": ""}, "items": items}


def dumped(obj):
    return obj | {
        "metadata": obj["metadata"] | {"managedFields": [{"fieldsV1": {"f:spec": {".": {}}}}], "labels": None}
    }


BARE_PROFILE = {key: PROFILE[key] for key in ("metadata", "status")}
OTHER_KINDS = """
---
{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, metadata: {name: web}}
---
{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ServiceExport, metadata: {name: web}}
---
replicaCount: !Ref three
"""
FORMS = {
    "clean": CLEAN,
    "a dumped List": yaml.safe_dump(listed([dumped(each) for each in OBJECTS])),
    "a dumped List in JSON": json.dumps(listed([dumped(each) for each in OBJECTS]), indent="\t"),
    "a typed list": yaml.safe_dump_all(
        [listed([BARE_PROFILE], "ClusterProfileList", PROFILE["apiVersion"]), PLACEMENT]
    ),
    "Lists in Lists, some empty": json.dumps(listed([listed(OBJECTS), listed([]), listed(None)])),
    "a JSON array": json.dumps(OBJECTS),
    "JSON values in a row": "\n".join(map(json.dumps, OBJECTS)),
    "JSON values as YAML documents": "\n---\n".join(json.dumps(each, ensure_ascii=False) for each in OBJECTS),
    "flow style": yaml.safe_dump_all(OBJECTS, default_flow_style=True),
    "empty documents and comments": f"# fleet\n---\n---\n{CLEAN}---\n# end\n...\n",
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "a BOM": CLEAN.encode("utf-8-sig"),
    "BOMs of joined files": CLEAN.replace("---\n", "---\n\ufeff").encode("utf-8-sig"),
    "UTF-16 from PowerShell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-be"),
    "other kinds": CLEAN + OTHER_KINDS,
    "no namespace": CLEAN.replace("  namespace: default\n", ""),
    "unquoted timestamps": CLEAN.replace("'", ""),
    "an empty key": CLEAN + "status:\n",
    "the same objects twice": f"{CLEAN}---\n{CLEAN}",
    "anchors": CLEAN.replace("namespace: default", "namespace: &ns default", 1).replace(": default", ": *ns"),
    "merge keys": CLEAN.replace("  count: 2", "  <<: [{count: 2}, {count: 3}]"),
    "a key that overrides a merge": CLEAN.replace("  count: 2", "  count: 2\n  <<: {count: 3}"),
}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(content, name="in.yaml"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


def refusal(*paths):
    with pytest.raises(InputError) as caught:
        load(paths)
    return str(caught.value)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_objects(write, form):
    assert [document.obj for document in load([write(FORMS[form])])] == OBJECTS


def test_standard_input_is_read_for_a_dash(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    assert [(each.source, each.obj) for each in load(["-"])] == [("<stdin>", obj) for obj in OBJECTS]


def test_directories_are_read_in_order_without_hidden_or_other_files(write):
    for name in ("d/b.yml", "d/a/z.json", "d/c.YAML", "d/notes.txt", "d/.git/x.yaml", "d/.x.yaml"):
        write("{}", name)
    assert [each.source for each in read_documents(["d"])] == ["d/a/z.json", "d/b.yml", "d/c.YAML"]


def test_the_default_namespace_goes_to_all_but_namespaces_even_through_a_shared_anchor(write):
    text = "- {apiVersion: v1, kind: Namespace, metadata: &m {name: a}}\n"
    text += "- {apiVersion: placement.multicluster.dev/v1alpha1, kind: Member, metadata: *m}\n"
    assert [each.obj["metadata"].get("namespace") for each in load([write(text)], "shop")] == [None, "shop"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *{"no": False, "Y": True, "~": None, "0": 0, "010": 8, "0x1f": 31, "1_000": 1000, "1e3": 1000.0}.items(),
        *{"1.30": 1.3, "'1.30'": "1.30", "!!str 5": "5", "!!int '5'": 5, "-.inf": float("-inf")}.items(),
        *((text, text) for text in ("1.30.2", "12:30", "2026-01-31", "25%", "16Gi", "=", "nO")),
    ],
)
def test_scalars_mean_what_they_mean_to_kubectl(write, text, value):
    found = read_documents([write(f"on: {text}")])[0].obj["on"]
    assert (found, type(found)) == (value, type(value))


HEAD = "apiVersion: placement.multicluster.dev/v1alpha1\nkind: Placement\nmetadata:\n  name: web\n"
PROFILE_HEAD = "apiVersion: multicluster.x-k8s.io/v1alpha1\nkind: ClusterProfile\nmetadata:\n  name: a\n"
WEB, A = "Placement default/web", "ClusterProfile default/a"
QUOTE = "must be text, but YAML reads it as {}; put it in quotes"
MISTAKES = {
    "a version read as a number": (
        PROFILE_HEAD + "status:\n  version:\n    kubernetes: 1.30",
        f"7: {A}: status.version.kubernetes: {QUOTE.format('a number')}",
    ),
    "a country read as false": (
        PROFILE_HEAD + "  labels:\n    env: prod\n    country: no",
        f"7: {A}: metadata.labels.country: {QUOTE.format('true or false')}",
    ),
    "a condition read as true": (
        PROFILE_HEAD + "status:\n  conditions:\n  - type: Joined\n    status: True",
        f"8: {A}: status.conditions[0].status: {QUOTE.format('true or false')}",
    ),
    "a misspelt field of a profile": (
        PROFILE_HEAD + "status:\n  propertys: []\n  novelty: 1",
        f"6: {A}: status.propertys: unknown field; did you mean properties?",
    ),
    "a misspelt field in a list": (
        HEAD + "spec:\n  select:\n  - names: [a]\n  - names: [b]\n    labelselector: {}",
        f"9: {WEB}: spec.select[1].labelselector: unknown field; did you mean labelSelector?",
    ),
    "misspelt metadata": (HEAD + "  lables: {}", f"5: {WEB}: metadata.lables: unknown field; did you mean labels?"),
    "a misspelt top-level field": (HEAD + "spce: {}", f"5: {WEB}: spce: unknown field; did you mean spec?"),
    "a field that lost its indent": (HEAD + "spec:\ncount: 1", f"6: {WEB}: count: unknown field; indent it under spec"),
    "a repeated key": (
        HEAD + "spec:\n  count: 1\n  count: 2",
        "7: Placement web: spec.count: is given twice; keep one",
    ),
    "two objects run together": (HEAD + HEAD, "5: Placement web: apiVersion: is given twice; keep one, or put ---"),
    "a misspelt kind": (HEAD.replace("Placement", "placment"), "2: placment web: kind: unknown kind; did you mean Pl"),
    "an unknown kind of ours": (HEAD.replace("Placement", "Wish"), "2: Wish web: kind: unknown kind; use one of"),
    "no kind": (HEAD.replace("kind: Placement\n", ""), "1: web: kind: is required"),
    "a misspelt group": (
        HEAD.replace(".dev", ".io"),
        "1: Placement web: apiVersion: must be placement.multicluster.dev",
    ),
    "an unknown version": (HEAD.replace("v1alpha1", "v1"), "1: Placement web: apiVersion: must be"),
    "no apiVersion": (HEAD.partition("\n")[2], "1: Placement web: apiVersion: must be"),
    "no name": (HEAD.replace("  name: web\n", ""), "3: Placement: metadata.name: is required"),
    "a bad name": (HEAD.replace("web", "Web"), "4: Placement default/Web: metadata.name: must be a name"),
    "a control character in a name": (HEAD.replace("web", '"\\e[2J"'), "4: Placement default/\\x1b[2J: metadata.name"),
    "a slice's entry without a cluster": (
        PROFILE_HEAD.replace("ClusterProfile", "PlacementDecision") + "decisions:\n- reason: x",
        "6: PlacementDecision default/a: decisions[0].clusterProfileRef: is required",
    ),
    "the same object with other content": (f"{HEAD}---\n{HEAD}spec: {{count: 1}}", f"6: {WEB}: is also at in.yaml:1,"),
    "a mistake behind an alias": (
        HEAD + "  annotations: &a {count: x}\nspec: *a",
        f"6: {WEB}: spec.count: must be a number",
    ),
    "an alias inside its anchor": ("a: &a [*a]", "1: a[0]: this *alias has no &anchor that ends before it"),
    "a merge of no mapping": ("a:\n  <<: 1", "2: a.<<: must be a mapping"),
    "a template": (
        HEAD + "spec:\n  count: {{ .Values.n }}",
        "6: Placement web: spec.count: a key must be text; if this",
    ),
    "a tab": ("a:\n\tb: 1", "2: is not valid YAML: found character that cannot start any token; indent with spaces"),
    "a no-break space": (
        "a:\xa0b\nc: d",
        "2: is not valid YAML: mapping values are not allowed in this context; replace",
    ),
    "a fence": ("```yaml\na: 1", "1: is not valid YAML: found character that cannot start any token; remove the Mark"),
    "an unquoted range": ("a: >=1.31", "1: is not valid YAML: did not find expected comment or line break; put the"),
    "prose": ("\nhello", "2: is not a Kubernetes object"),
    "a List without a list": ("kind: List\nitems: 3", "2: List: items: must be a list"),
    "Latin-1": (b"a: 1\nb: Troms\xf8\n", "2: is not text in UTF-8 or UTF-16"),
    "a control character": ("a: øøøøøø\nb: \x01\n\n\n", "2: is not valid YAML: it holds a control character"),
    "half a surrogate pair": ('{"a": "\\ud83d"}', "1: holds an integer past 64 bits, or half a surrogate pair"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_one_line_with_file_line_field_and_fix(write, mistake):
    text, expected = MISTAKES[mistake]
    message = refusal(write(text))
    assert message.startswith(f"in.yaml:{expected}")
    assert message.isprintable()


@pytest.mark.parametrize(
    "dump",
    [
        lambda value: json.dumps(value, indent=2),
        lambda value: json.dumps(value, indent="\t", ensure_ascii=False),
        lambda value: yaml.safe_dump(value, allow_unicode=True).replace("\n", "\r\n"),
    ],
    ids=["JSON", "JSON with tabs", "YAML"],
)
@pytest.mark.parametrize(("wrong", "said"), [("cuont", "did you mean count?"), ("minCount", "is given twice")])
def test_lines_are_right_inside_lists(write, dump, wrong, said):
    placement = PLACEMENT | {"metadata": {"name": "web", "annotations": {"a": "🌍"}}, "spec": {"minCount": 1, "x1": 2}}
    text = dump(listed([PROFILE, placement, PROFILE]))
    line = text[: text.index("x1")].count("\n") + 1
    message = refusal(write(text.replace("x1", wrong)))
    assert message.startswith(f"in.yaml:{line}: Placement ")
    assert f"web: spec.{wrong}: " in message
    assert said in message


def test_broken_json_is_reported_as_json(write):
    assert refusal(write('{"a": 1,\n}', "in.json")).startswith("in.json:2: is not valid JSON")


def test_paths_that_give_nothing_are_errors(write):
    write("", "empty/notes.txt")
    assert refusal("absent.yaml") == "absent.yaml: cannot be read: No such file or directory"
    assert refusal("empty") == "empty: holds no .yaml, .yml or .json file"


def test_many_problems_are_counted_after_the_first_twenty(write):
    lines = refusal(write(f"{HEAD}spce: 1\n---\n" * 23)).splitlines()
    assert (len(lines), lines[-1]) == (21, "and 3 more problems")


def nested(depth):
    return '{"a": ' * depth + "1" + "}" * depth


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
PAST_LIMITS = {
    "deep JSON": (nested(limits.MAX_DEPTH + 1), limits.TOO_DEEP),
    "deep YAML": ("---\n" + nested(limits.MAX_DEPTH + 1), limits.TOO_DEEP),
    "bottomless JSON": ("[" * 10**6, limits.TOO_DEEP),
    "bottomless YAML": ("- " * 10**6, limits.TOO_DEEP),
    "depth through aliases": ("- &a0 []\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(200)), limits.TOO_DEEP),
    "aliases of aliases": (LAUGHS, limits.TOO_MANY_ALIASED),
    "aliases of long text": (f"a: &a {'x' * 10**5}\nb: [{'*a, ' * 1000}]", limits.TOO_MANY_ALIASED),
}


@pytest.mark.parametrize("case", PAST_LIMITS)
def test_input_past_a_limit_is_refused(write, case):
    text, expected = PAST_LIMITS[case]
    assert refusal(write(text)).endswith(expected)


@pytest.mark.parametrize("prefix", ["", "---\n"], ids=["JSON", "YAML"])
def test_nesting_up_to_the_limit_is_read(write, prefix):
    assert read_documents([write(prefix + nested(limits.MAX_DEPTH))])[0].obj == json.loads(nested(limits.MAX_DEPTH))


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (path := tmp_path / "large.yaml").open("wb") as sparse:
        sparse.truncate(limits.MAX_FILE_BYTES + 1)
    assert refusal(str(path)).endswith(limits.TOO_LARGE)


@pytest.mark.parametrize("key", ["no", "On", "1.30", "010", "1e3", "null", "True"])
def test_a_key_that_kubectl_would_change_is_refused_only_in_our_kinds(tmp_path, key):
    file = tmp_path / "a.yaml"
    text = "apiVersion: {}\nkind: {}\nmetadata:\n  name: a\n  labels:\n    {}: x\n    1.5: x\n    7: x\n    true: x\n"
    other = text.format("v1", "ConfigMap", key)
    file.write_text(f"{text.format(PLACEMENT['apiVersion'], 'Member', repr(key))}---\n{other}")
    assert key in load([str(file)])[0].obj["metadata"]["labels"]
    file.write_text(f"{text.format(PLACEMENT['apiVersion'], 'Member', key)}---\n{other}")
    with pytest.raises(InputError, match=rf"a.yaml:6: Member default/a: metadata.labels.*{key}.*put it in quotes$"):
        load([str(file)])
