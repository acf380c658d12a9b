"""What an Application's fields amount to."""

import time

import orjson
import pytest

from placement.api.names import Ref
from placement.api.times import parse_time
from placement.bridges.argocd.applications import STALE_SECONDS, Application
from placement.bridges.argocd.appsets import AppSet
from placement.bridges.argocd.report import Target, next_words, read_words, render
from tests.argocd.written import application, source

A = Ref("fleet", "a")


def read(patch=None, **fields):
    def merged(old, new):
        if not (isinstance(old, dict) and isinstance(new, dict)):
            return new
        return old | {key: merged(old.get(key), value) for key, value in new.items()}

    return Application.read(merged(application("a", **{"uid": "1"} | fields), patch or {}))


def set_with(template_source):
    return AppSet.read({"spec": {"template": {"spec": {"source": template_source}}}})


@pytest.mark.parametrize(
    "patch",
    [
        {"status": None},
        {"status": {"health": {"status": ""}}},
        {"status": {"health": {"status": "Missing"}, "sync": {"status": "OutOfSync"}}},
        {"status": {"health": {"status": "Suspended"}}},
        {"status": {"health": {"status": "Unknown"}, "sync": {"status": "Unknown"}}},
        {"status": {"resources": None}},
        {"status": {"sync": {"status": "OutOfSync"}}},
        {"status": {"conditions": [{"type": "ComparisonError"}]}},
        {"operation": {"sync": {}}},
        {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}},
        {"spec": {"source": {"path": "other"}}},
        {"spec": {"destination": {"namespace": "other"}}},
        {"spec": {"sources": [source(), source("2")]}},
        {"spec": {"source": {"path": "mended"}}, "status": {"health": {"status": "Degraded"}}},
    ],
)
def test_an_application_that_is_not_shown_to_be_up_is_progressing(patch):
    assert read(patch).health(time.time()) == "Progressing"


@pytest.mark.parametrize(
    "patch",
    [
        {},
        {"status": {"conditions": [{"type": "SharedResourceWarning"}]}},
        {"spec": {"source": {"helm": {}, "targetRevision": ""}}},
        {
            "spec": {"source": None, "sources": [source()]},
            "status": {"sync": {"comparedTo": {"source": {"repoURL": "", "path": None}, "sources": [source()]}}},
        },
    ],
)
def test_one_that_is_synced_with_its_spec_is_healthy(patch):
    assert read(patch).health(time.time()) == "Healthy"


def test_an_old_word_neither_frees_a_move_nor_causes_one():
    now, later = time.time(), time.time() + STALE_SECONDS + 1
    assert [read().health(later), *map(read(health="Degraded").health, (now, later))] == [
        "Unknown",
        "Degraded",
        "Progressing",
    ]


@pytest.mark.parametrize(
    ("template", "compared", "share"),
    [
        (source("{{.replicas}}"), source("7"), 7),
        (source("{{ replicas }}"), source("0"), 0),
        ({"helm": {"values": "a: {{.x}}\ncount: {{.replicas}}\n"}}, {"helm": {"values": "a: 1\ncount: 12\n"}}, 12),
        ({"kustomize": {"replicas": [{"count": "{{.replicas}}"}]}}, {"kustomize": {"replicas": [{"count": 3}]}}, 3),
        (source("{{mul .replicas 2}}"), source("14"), None),
        (source("{{.replicas}}"), source("many"), None),
        (source("{{.replicas}}"), source("9" * 10), None),
        (source("{{.replicas}}"), source(), None),
    ],
)
def test_the_share_is_read_from_what_was_compared(template, compared, share):
    app = read(replicas="99")._replace(compared=orjson.dumps({"source": compared}))
    assert next_words({A: [(app, set_with(template))]}, {A: 99}, {}, time.time())[A].replicas == share


def test_since_moves_only_with_the_word_or_what_it_is_about():
    start, words, plain = int(time.time()), {}, set_with(source())

    def since(at, shares, app_set=plain, **fields):
        nonlocal words
        new = next_words({A: [(read(**fields), app_set)]}, shares, words, start + at)
        words = read_words(render(Target("argocd", Ref("shop", "web")), new))
        return parse_time(words[A].since) - start

    assert [since(0, {A: 2}), since(1, {A: 2}), since(2, None), since(3, {A: 2})] == [0, 0, 0, 0]
    assert since(4, {A: 3}) == 9, "the Application ignores its share, so it is up at any"
    assert [since(5, {}), since(6, {A: 3})] == [9, 11], "its cluster came back while it ran"
    scaled = set_with(source("{{mul .replicas 2}}"))
    assert [since(20, {A: 3}, scaled, replicas="6"), since(21, {A: 4}, scaled, replicas="6")] == [25, 25]
    assert since(30, {A: 4}, scaled, replicas="8") == 30
    assert since(31, {A: 4}, scaled, replicas="8", uid="2") == 31
    assert since(32, {A: 4}, creationTimestamp="2999-01-01T00:00:00Z") + start == parse_time("2999-01-01T00:00:00Z")


@pytest.mark.parametrize(
    ("patch", "why"),
    [
        (
            {"status": {"sync": {"status": "OutOfSync"}}},
            "Application web-a waits to be synced, and has no automated sync",
        ),
        ({"status": {"sync": {"status": "OutOfSync"}}, "spec": {"syncPolicy": {"automated": {"prune": True}}}}, None),
        ({"status": {"resources": None}}, "Application web-a has no resources"),
    ],
)
def test_a_report_says_what_only_a_person_can_mend(patch, why):
    words = next_words({A: [(read(patch), set_with(source()))]}, {A: None}, {}, time.time())
    assert read_words(render(Target("argocd", Ref("shop", "web")), words)) == words
    assert (words[A].health, words[A].message) == ("Progressing", why)
