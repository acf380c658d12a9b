"""The manual's YAML is valid, its Python runs, and its links and paths lead somewhere."""

import re

import pytest
import yaml

from placement.api import kinds, names
from placement.api.placement import PlacementSpec
from placement.api.status import UNDECIDED
from placement.cli.inputs import from_files
from placement.engine.causes import Hold
from tests.docs.pages import PAGES, anchors, blocks, inlines
from tests.support.commands import ROOT, write

SPEC_FIELDS = {field.alias for field in PlacementSpec.model_fields.values()}
TEMPLATE_FIELDS = {
    field.alias for field in kinds.PlacementTemplate.model_fields["spec"].annotation.model_fields.values()
}


def as_object(document):
    """A fragment of a spec, with or without `spec:` above it, as a whole object. None for YAML of other kinds."""
    if not isinstance(document, dict):
        return None
    if "kind" in document:
        return document
    spec = document.get("spec", document)
    if TEMPLATE_FIELDS.union(SPEC_FIELDS).isdisjoint(spec):
        return None
    kind = names.PLACEMENT if (TEMPLATE_FIELDS - SPEC_FIELDS).isdisjoint(spec) else names.TEMPLATE
    return {"apiVersion": names.API_VERSION, "kind": kind.kind, "metadata": {"name": "example"}, "spec": spec}


EXAMPLES = [
    pytest.param(block.text, document, id=block.where)
    for block in blocks("yaml")
    for document in yaml.safe_load_all(block.text)
    if as_object(document)
]


@pytest.mark.parametrize(("text", "document"), EXAMPLES)
def test_a_yaml_example_is_valid(text, document, tmp_path):
    (verbatim := tmp_path / "verbatim.yaml").write_text(text)
    whole = write(tmp_path / "whole.yaml", as_object(document))
    assert list(from_files([str(verbatim), str(whole)], None).mistakes()) == []


def test_the_python_example_reads_the_slice_on_its_page():
    (code,) = blocks("python")
    (example,) = blocks("yaml", pages=[ROOT / "docs/decisions.md"])
    defined = {}
    exec(code.text, defined)
    # The page leaves out the annotations by which a slice of ours proves itself whole.
    stored = yaml.safe_load(example.text) | {"schedulerName": "another"}
    assert (defined["clusters_of"]([stored]), defined["clusters_of"]([])) == ([("fleet", "oslo-2")], None)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    broken = []
    for link in inlines(page, "link_open", "image"):
        target = link.attrs.get("href") or link.attrs["src"]
        path, _, anchor = target.partition("#")
        file = page.parent / path if path else page
        if "://" not in target and not (file.exists() and (not anchor or anchor in anchors(file))):
            broken.append(target)
    assert broken == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_that_a_page_names_exist(page):
    code = [each.content for each in inlines(page, "code_inline")] + [each.text for each in blocks("sh", pages=[page])]
    paths = re.findall(
        r"(?<![\w/.-])(?:placement|tests|examples|deploy|crds)/[\w/.*-]*(?:\.\w+|/)(?!\S)", " ".join(code)
    )
    assert [path for path in paths if not any(ROOT.glob(path))] == []


def test_the_readme_lists_every_page():
    linked = {ROOT / link.attrs["href"].partition("#")[0] for link in inlines(PAGES[0], "link_open")}
    assert [page.name for page in PAGES[1:] if page not in linked] == []


def test_troubleshooting_has_every_reason_of_a_condition():
    engine = "".join((ROOT / f"placement/engine/{name}.py").read_text() for name in ("report", "health_report"))
    ready = re.findall(r'(?:yield \(?\s*|reason ?= ?)"([A-Z]\w+)"', engine)
    assert {"FailoverDue", "NotEnoughClusters", "ReplacementNotHealthy"} <= set(ready)
    named = {each.content for each in inlines(ROOT / "docs/troubleshooting.md", "code_inline")}
    assert {*ready, *UNDECIDED, *Hold} - named == set()
