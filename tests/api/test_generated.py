"""The files that `python -m tools.generate` writes."""

import os
from pathlib import Path

import pytest
import yaml

from placement.api.crds import own_crds, standard_crds
from tools.generate import DEFINITIONS, ROOT, generated

DEFINITION_FILES = sorted(ROOT.glob(f"{DEFINITIONS}/*.yaml"))


def fields(schema, path=""):
    yield path, schema
    for name, each in schema.get("properties", {}).items():
        yield from fields(each, f"{path}.{name}")
    if "items" in schema:
        yield from fields(schema["items"], f"{path}[]")


def fields_of(crd):
    return dict(fields(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]))


def test_generated_files_are_current():
    expected = generated()
    present = {*expected, *(f"{DEFINITIONS}/{path.name}" for path in DEFINITION_FILES)}
    stale = [path for path in present if not (ROOT / path).exists() or (ROOT / path).read_text() != expected.get(path)]
    assert not stale, "run `python -m tools.generate`"


def test_crd_files_have_no_anchors():
    tokens = [token for path in DEFINITION_FILES for token in yaml.scan(path.read_text(), yaml.CSafeLoader)]
    assert tokens
    assert not any(isinstance(token, yaml.AnchorToken) for token in tokens)


@pytest.mark.parametrize("crd", own_crds() + standard_crds(), ids=lambda crd: crd["spec"]["names"]["kind"])
def test_every_field_is_described(crd):
    described_by_the_server = {".apiVersion", ".kind", ".metadata"}
    bare = {path for path, each in fields_of(crd).items() if not each.get("description") and not path.endswith("[]")}
    assert bare == described_by_the_server


@pytest.mark.skipif(not os.environ.get("PLACEMENT_UPSTREAM_CRDS"), reason="PLACEMENT_UPSTREAM_CRDS is not set")
@pytest.mark.parametrize("crd", standard_crds(), ids=lambda crd: crd["spec"]["names"]["kind"])
def test_standard_crds_have_every_upstream_field_and_no_stricter_limit(crd):
    file = Path(os.environ["PLACEMENT_UPSTREAM_CRDS"], f"{crd['spec']['group']}_{crd['spec']['names']['plural']}.yaml")
    upstream = yaml.safe_load(file.read_text())
    assert crd["spec"]["versions"][0].get("subresources") == upstream["spec"]["versions"][0].get("subresources")
    ours, theirs = fields_of(crd), fields_of(upstream)
    assert ours.keys() == theirs.keys()
    for path, schema in ours.items():
        assert limits(schema) <= limits(theirs[path]), path


def limits(schema):
    structural = ("description", "properties", "items", "required", "x-kubernetes-validations")
    return {
        *((key, str(value)) for key, value in schema.items() if key not in structural),
        *(("required", name) for name in schema.get("required", ())),
        *(("rule", each["rule"]) for each in schema.get("x-kubernetes-validations", ())),
    }
