"""What the bridge reads from a template without rendering it."""

import pytest

from placement.bridges.argocd.appsets import AppSet

PLUGIN = {"plugin": {"input": {"parameters": {"namespace": "shop", "placement": "web"}}}}
LIST = {"list": {"elements": [{"app": "x"}]}}


def read(generator=PLUGIN, name="web-{{.name}}", value="", **spec):
    template = {"metadata": {"name": name}, "spec": {"source": {"path": value}}}
    return AppSet.read({"spec": {"generators": [generator], "template": template} | spec})


def of(combination, *generators):
    return {combination: {"generators": list(generators)}}


@pytest.mark.parametrize("text", [".replicas", "replicas", "- mul .replicas 2 ", "$.replicas", 'index . "replicas"'])
def test_the_share_is_found(text):
    assert read(value="{{" + text + "}}").mentions_share


@pytest.mark.parametrize("text", [".values.replicas", "values.replicas", 'index .labels "replicas"', "$x.replicas"])
def test_another_field_called_replicas_is_not_the_share(text):
    assert not read(value="{{" + text + "}}").mentions_share


def test_a_name_is_fixed_only_if_no_cluster_can_change_it():
    assert read(name="web").has_fixed_names
    assert read(of("matrix", LIST, PLUGIN), "{{.app}}").has_fixed_names
    assert not read(name="web-{{profileName}}").has_fixed_names
    assert not read(of("merge", PLUGIN, LIST), "{{.app}}").has_fixed_names
    assert not read(name="web", templatePatch="metadata:\n  name: web-{{.name}}").has_fixed_names
    assert not read(
        {"plugin": PLUGIN["plugin"] | {"template": {"metadata": {"name": "{{.name}}"}}}}, "x"
    ).has_fixed_names


def test_a_set_that_may_pass_a_cluster_over_is_not_waited_for_there():
    for generator in (PLUGIN, of("matrix", LIST, PLUGIN), of("merge", PLUGIN, {"clusters": {}})):
        assert read(generator).covers_decision
    by_cluster = {"git": {"files": [{"path": "{{.name}}.yaml"}]}}
    for generator in (
        PLUGIN | {"selector": {"matchLabels": {"a": "b"}}},
        of("matrix", PLUGIN, by_cluster),
        of("merge", LIST, PLUGIN),
    ):
        assert not read(generator).covers_decision
