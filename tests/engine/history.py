"""Random histories of a hub, with what must hold after each step."""

import random
from collections import Counter

from placement.api import names
from placement.api.base import resolve
from placement.api.names import Ref
from placement.engine.causes import Cause
from placement.engine.filters.outage import SETTLE_SECONDS
from placement.engine.result import Decided
from tests.engine import chance
from tests.support.objects import placement
from tests.support.oracle_filters import Filters, read_fleet
from tests.support.world import World

PLACEMENTS = ["p", "q", "r"]


class History:
    def __init__(self, seed, order=None):
        """`order` shuffles the objects whenever the hub starts."""
        self.rng = rng = random.Random(seed)
        self.order, self.log, self.removals = order or random.Random(0), [], {}
        self.world = World(*chance.some_fleet(rng), on_step=self.check_step)
        self.do("apply", *chance.some_placements(rng, PLACEMENTS))

    def do(self, verb, *arguments, **fields):
        self.log.append((self.world.now, verb, arguments, fields))
        getattr(self.world, verb)(*arguments, **fields)

    def act(self):
        rng, world, name = self.rng, self.world, self.rng.choice(PLACEMENTS)
        kind = rng.choices(["fleet", "time", "edit", "ask", "restart", "recreate"], [12, 7, 3, 1, 1, 0.3])[0]
        spec = chance.some_spec(rng, [peer for peer in PLACEMENTS if peer != name], beyond_oracle=True)
        if kind == "fleet":
            verb, objects = chance.fleet_change(rng, world)
            self.do(verb, *objects)
        elif kind == "time":
            self.do("advance", rng.choice([1, 3, chance.TICK, 2 * chance.TICK, 200, 700]))
        elif kind == "edit":
            fields = rng.sample(sorted({*spec, *world.placement(name)["spec"], "count"}), 1)
            self.do("edit", name, **{field: spec.get(field) for field in fields})
        elif kind == "ask":
            self.do("ask", rng.choice([names.REBALANCE_ANNOTATION, names.RELEASE_ANNOTATION]), name)
        elif kind == "restart":
            self.restart(rng.choice([0, 100]))
        else:
            self.do("delete", world.placement(name))
            self.do("apply", placement(name, **spec))

    def restart(self, down_for=0):
        stored = list(self.world.objects.items())
        self.order.shuffle(stored)
        self.world.objects = dict(stored)
        self.do("restart", down_for)

    def check_rest(self, *, restart):
        """A second pass writes nothing, so no wake-up and no deadline was missed."""
        world = self.world
        world.forget()
        self.do("recheck")
        assert not world.writes, "a recheck wrote"
        # A new hub cannot know when the last deletion was, and waits for them to pause once more.
        if restart:
            self.do("advance", SETTLE_SECONDS)
            world.forget()
            self.restart()
            assert not world.writes, "a restart wrote"

    def check_calm(self):
        """Left alone, every Placement stops moving."""
        self.do("advance", 20_000)
        assert not self.world.deadlines, "still moving"

    def check_step(self, step):
        if not isinstance(step.result, Decided):
            assert step.layout is None or step.layout.decision == step.before
            return
        self._check_additions(step)
        self._check_budget(step)
        self._check_waves(step)
        spec, removed, after = step.record.spec, step.result.removed, step.result.decision.clusters
        assert removed.keys() == step.before.clusters - after
        if Cause.UNHEALTHY in removed.values() and isinstance(spec.count, int):
            left = len(step.before.clusters) - sum(cause != Cause.UNHEALTHY for cause in removed.values())
            assert len(after) >= min(spec.count, left), "health shrank a decision"

    def _check_additions(self, step):
        ref, spec, result, index = step.record.ref, step.record.spec, step.result, self.world.hub.index
        added = result.decision.clusters - step.before.clusters
        if not added:
            return
        fleet = read_fleet(self.world.objects.values())
        selections = {it.peer: index.selection(Ref(ref.namespace, it.peer)) for it in spec.affinity}
        peers = {name: {at: at in it.leaving for at in it.clusters} for name, it in selections.items()}
        binding = [
            it
            for it in spec.affinity
            if it.away_from or not index.affinity_graph(ref.namespace).leads(ref.name, it.peer)
        ]
        filters = Filters(ref, spec.model_copy(update={"affinity": binding}), fleet, peers)
        settled = result.decision.clusters - result.memory.leaving.keys()
        staying = [fleet.clusters[at] for at in settled if at in fleet.clusters]
        assert len(settled) >= spec.min_count or any(not it.healthy for it in staying), "added below minCount"
        assert not isinstance(spec.count, int) or len(settled) <= spec.count
        for cluster in (fleet.clusters[at] for at in added):
            assert filters.may_join(cluster), f"{cluster.ref} may not join"
            assert Counter(it.identity for it in staying if not it.terminating)[cluster.identity] <= 1, "twins"
            for spread in (it for it in spec.spread if it.hard):
                beside = [it for it in staying if it.healthy and it.domain(spread.key) == cluster.domain(spread.key)]
                assert len([it for it in beside if not it.terminating]) <= spread.domain_limit, "over maxPerDomain"

    def _check_budget(self, step):
        record, result, now = step.record, step.result, self.world.now
        spec, old = record.spec, record.status
        if old.get("decidedSpec") != spec.compact:
            self.removals[record.uid] = []
            return
        if old.get("released") != record.release or spec.count == 0 or not result.removed:
            return
        clusters = read_fleet(self.world.objects.values()).clusters
        here = {clusters[at].identity for at in result.decision.clusters if at in clusters}
        paced = [at for at in result.removed if at not in clusters or clusters[at].identity not in here]
        since = {name: timer["since"] for timer in old.get("leaving", ()) for name in timer["clusters"]}
        for ref in paced if spec.disruption.delay_seconds else ():
            assert str(ref) in since, f"{ref} left without delay"
        recent = [it for it in self.removals.get(record.uid, ()) if now < it[0] + spec.disruption.per_seconds]
        self.removals[record.uid] = recent = recent + [(now, len(step.before.clusters))] * len(paced)
        limit = spec.disruption.max_removals
        if paced and isinstance(limit, int):
            assert len(recent) <= limit, "over budget"
        elif paced:
            assert len(recent) <= max(5 * (limit is None), resolve(limit or "25%", 2 * len(chance.NAMES)))

    def _check_waves(self, step):
        spec, decision = step.record.spec, step.result.decision
        assert sum(len(wave.clusters) for wave in decision.waves) == len(decision.clusters)
        order = [*(group.name for group in spec.groups), ""]
        places = [order.index(wave.name) for wave in decision.waves if wave.clusters]
        assert places == sorted(places)
        if spec.group_size:
            assert all(len(it.clusters) <= resolve(spec.group_size, len(decision.clusters)) for it in decision.waves)

    def play(self, steps=30):
        for number in range(steps):
            self.act()
            self.check_rest(restart=number % 5 == 4)
        self.check_calm()
        self.check_rest(restart=True)
