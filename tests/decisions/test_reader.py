"""The public reader, on our slices and on those of other schedulers."""

import subprocess
import sys

import pytest

from placement.api import names
from placement.decisions import Incomplete, Selected, assemble
from tests.decisions.store import Store, plain
from tests.support.demands import change_demand, shared
from tests.support.objects import profile
from tests.support.world import World

LABELS = {
    "placement": names.PLACEMENT_KEY_LABEL,
    "key": names.DECISION_KEY_LABEL,
    "index": names.DECISION_INDEX_LABEL,
    "revision": names.DECISION_REVISION_LABEL,
}


def foreign(clusters, name=None, **labels):
    return {
        "metadata": {
            "namespace": "shop",
            "name": name or f"slice-{clusters}",
            "labels": {LABELS[label]: str(value) for label, value in labels.items()},
        },
        "decisions": [{"clusterProfileRef": {"name": name}} for name in clusters],
    }


def ours():
    return list(Store(plain(range(200))).objects.values())


def test_an_entry_takes_its_defaults_from_the_slice():
    assert assemble([foreign("a")]) == [Selected("shop", "a", group=0, group_name="", replicas=None, reason="")]


WHOLE = {
    "an empty decision is an empty list": ([foreign("")], ""),
    "indexes sort as numbers": ([foreign(name, index=10 - at) for at, name in enumerate("abcdefghijk")], "kjihgfedcba"),
    "labels are optional": ([foreign("b"), foreign("a")], "ab"),
    "an index may be shared": ([foreign("c", index=1), foreign("b", index=0), foreign("a", index=0)], "abc"),
    "a cluster is listed once": ([foreign("ab", index=0), foreign("bc", index=1)], "abc"),
    "each key has its own revision": ([foreign("ab", key="y", revision=1), foreign("cb", key="x", revision=2)], "cba"),
    "a slice without a key is a decision": ([foreign("a", revision=7), foreign("b", revision=3, index=0)], "ab"),
    "names order slices without labels": (
        [foreign(it, f"x-{10 - at}") for at, it in enumerate("abcdefghijk")],
        "kjihgfedcba",
    ),
    "a number in a labelled slice's name is no index": ([foreign("a", "job-2024", placement="job")], "a"),
}


@pytest.mark.parametrize("rule", WHOLE)
def test_whole(rule):
    objects, expected = WHOLE[rule]
    assert "".join(each.name for each in assemble(objects)) == expected


INCOMPLETE = {
    "there is no PlacementDecision": [],
    "shop/x is incomplete: no slice has the index 1": [foreign("a", key="x", index=0), foreign("b", key="x", index=2)],
    "shop/y is incomplete: no slice has the index 0": [foreign("a", key="x", index=0), foreign("b", key="y", index=1)],
    "the revisions 1, 2": [foreign("a", revision=1, index=0), foreign("b", revision=2, index=1)],
    "the revisions 1, none": [foreign("a", "x-0", revision=1), foreign("b", "x-1")],
    "shop/named is incomplete: no slice has the index 1": [foreign("a", "named-0"), foreign("b", "named-2")],
    "found 2 slices where it should have 3": ours()[:2],
    "the checksum of web-2 fails": [*ours()[:2], ours()[2] | {"decisions": []}],
}


@pytest.mark.parametrize("message", INCOMPLETE)
def test_incomplete(message):
    with pytest.raises(Incomplete, match=message):
        assemble(INCOMPLETE[message])


def test_consumers_do_not_pay_for_the_models():
    check = "import sys, placement.decisions; print('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout == "False\n"


def test_scaling_to_zero_leaves_every_cluster_with_a_share_of_zero():
    world = World(profile("a"), profile("b"), shared(4))
    change_demand(world, replicas=0)
    slices = [obj for (kind, _), obj in world.objects.items() if kind == names.DECISION]
    assert [(each.name, each.replicas) for each in assemble(slices)] == [("a", 0), ("b", 0)]
