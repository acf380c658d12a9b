"""What a standby has checked needs no look at a takeover."""

from placement.api.names import Ref
from placement.hub import offline
from placement.scheduler.scheduler import Scheduler, Settings
from tests.support.objects import placement, profile
from tests.support.world import World


async def test_a_placement_whose_cached_slices_are_in_doubt_does_not_count_as_checked(live):
    scheduler, doubted = Scheduler(live.client, Settings()), Ref("fleet", "doubted")
    offline.load(scheduler.hub, World(profile("a"), placement("sound"), placement("doubted")).objects.values())
    scheduler._mirror.mark_stale(doubted)
    list(scheduler.hub.work_off_changes())
    while scheduler.standby.is_behind or scheduler.standby._to_check is None:
        list(scheduler.standby.check(lambda: True))
    await scheduler.take_over()
    await scheduler.enqueue_affected()
    assert list(scheduler.queue._queued) == [doubted]
