from placement.api.names import DRAIN_TAINT, Ref
from placement.cli.fates import Outcome, fate_of
from placement.hub import offline
from tests.support.objects import LONG_AGO, member, placement, profile, taint
from tests.support.world import World


def test_a_hold_that_begins_after_a_toleration_says_so():
    for_a_while = {"key": DRAIN_TAINT, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 600}
    world = World(profile("a"), placement("p", count=1, tolerations=[for_a_while]))
    offline.load(world.hub, [member("a", taints=[taint(timeAdded=LONG_AGO)])])
    fate = fate_of(world.hub.preview(Ref("fleet", "p"), world.now), Ref("fleet", "a"))
    assert fate.outcome == Outcome.HELD
    assert fate.detail.startswith("once it has tolerated the drain for 600 s: held by LastClusters")
