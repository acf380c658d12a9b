"""The rules for choosing, in plain Python and with nothing of the engine. The engine is held to this.

It knows no deadlines and must be asked again as time passes. It leaves out edits of the spec, requests, rebalance,
waves, affinity in cycles, the search that several hard spreads may need, and what `beyond_the_oracle` names.
"""

import math
from copy import copy
from dataclasses import dataclass, field

from placement.api.base import resolve
from tests.support.oracle_filters import Filters, grants_to, tolerated_for
from tests.support.oracle_guard import Guard, watch
from tests.support.oracle_ranking import Ranking


@dataclass(frozen=True)
class State:
    clusters: frozenset = frozenset()
    leaving: dict = field(default_factory=dict)
    """Since when, and why: ill, tier, surplus or other."""
    stand_ins: frozenset = frozenset()
    timers: dict = field(default_factory=dict)
    removals: tuple = ()
    """The time of each, and the size of the decision then."""
    tier: int | None = None
    guards: dict = field(default_factory=dict)
    last: frozenset = frozenset()
    """Those that stay because nothing replaces them."""

    @property
    def as_peer(self):
        return {ref: ref in self.leaving for ref in self.clusters}


def decide(ref, spec, fleet, state=None, now=0.0, peers=None, load=None):
    """The next State. `peers` has the `as_peer` of others by name; `load` counts the others on each cluster."""
    state, filters = state or State(), Filters(ref, spec, fleet, peers or {})
    while True:
        before, state = state, Round(ref, filters, state, now, load or {}).result()
        if not (before.clusters or spec.tiers) or (state.clusters, state.leaving) == (before.clusters, before.leaving):
            return state


def oldest_of_twins(clusters):
    by_identity = {}
    for cluster in sorted(clusters, key=lambda it: (it.created, it.ref)):
        by_identity.setdefault(cluster.identity, cluster)
    return list(by_identity.values())


def refs(clusters):
    return {cluster.ref for cluster in clusters}


class Round:
    def __init__(self, ref, filters, state, now, load):
        self.ref, self.filters, self.state, self.now = ref, filters, state, now
        self.spec, self.fleet = filters.spec, filters.fleet
        self.timers, self.tier, self.target, self.other_tier = {}, None, None, set()
        self.guards = self._watch_inventories()
        self._review()
        here = {it.identity for it in self.staying + self.failing} | {self._identity(at) for at in self.expected}
        free = [it for it in self.fleet.clusters.values() if it.ref not in state.clusters and it.identity not in here]
        self.newcomers = oldest_of_twins(filter(filters.may_join, free))
        self.ranking = Ranking(ref, filters, self.newcomers + self.staying, state.clusters, load)

    def result(self):
        self._choose(self.newcomers)
        if self.size < self.spec.min_count and self.target != 0:
            self._choose([])
        self._keep_failing()
        return self._pace(refs(self.chosen) | set(self.reserved))

    def _identity(self, ref):
        return self.fleet.clusters[ref].identity if ref in self.fleet.clusters else ref

    def _leaves_for(self, cluster, why):
        return cluster.ref in self.state.leaving and self.state.leaving[cluster.ref][1] == why

    def _watch_inventories(self):
        held, own = self.state.clusters, self.ref.namespace
        names, by_percent = {ref.namespace for ref in held}, isinstance(self.spec.count, str) and bool(held)
        if by_percent:
            asked = self.spec.inventories or [own, *self.fleet.grants]
            names |= {name for name in asked if name == own or grants_to(own, name, self.fleet)}
        before = self.state.guards
        return {
            it: watch(it, before.get(it, Guard()), self.fleet, held, by_percent, self.now, self._mostly_down)
            for it in names
        }

    def _mostly_down(self, inventory, missing):
        """Of what the Placement selects from. A cluster that has long been deleted may have been among that."""

        def pool(fleet):
            filters = Filters(self.ref, self.spec, fleet, {})
            return [it for at, it in fleet.clusters.items() if False not in (filters.offered[at], filters.selected[at])]

        recent = {
            at: it
            for at, it in self.fleet.deleted.items()
            if at.namespace == inventory and self.now < self.fleet.deleted_at[at] + 600
        }
        former = copy(self.fleet)
        former.clusters = recent
        missing += len(pool(former)) - len(recent)
        return 2 * (missing + sum(it.terminating or not it.healthy for it in pool(self.fleet))) > missing + len(
            pool(self.fleet)
        )

    def _review(self):
        """Sorts the previous decision into staying, failing, expected back, and the rest, who must go."""
        self.staying, self.failing, self.expected, self.guarded, bearable = [], [], [], set(), []
        for ref in sorted(self.state.clusters):
            cluster = self.fleet.clusters.get(ref)
            gone = cluster is None or cluster.terminating
            if gone or self.filters.offered[ref] is False:
                just_revoked = self.now < self.fleet.revoked_at.get(ref.namespace, -math.inf) + 3
                if self.guards[ref.namespace].holds if gone else just_revoked and ref not in self.state.leaving:
                    self.guarded.add(ref)
                    self.expected += [] if ref in self.state.leaving else [ref]
            elif self._may_stay(cluster):
                bearable.append(cluster)
        for cluster in oldest_of_twins(bearable):
            failed, outage = self._has_failed(cluster), not self.guards[cluster.ref.namespace].failover
            if failed and outage:
                self.guarded.add(cluster.ref)
            replaceable = failed and (not outage or cluster.ref in self.state.leaving)
            (self.failing if replaceable and not self._leaves_for(cluster, "tier") else self.staying).append(cluster)

    def _may_stay(self, cluster):
        if self.filters.selected[cluster.ref] is False:
            return False
        taints = self.filters.taints(cluster, "NoExecute")
        ends = [self._since(cluster, str(it)) + tolerated_for(it, self.spec.tolerations) for it in taints]
        return all(self.now < end for end in ends) and self.filters.ties_let_stay(cluster)

    def _since(self, cluster, what):
        return self.timers.setdefault((cluster.ref, what), self.state.timers.get((cluster.ref, what), self.now))

    def _has_failed(self, cluster):
        if cluster.healthy or not self.spec.failover.enabled:
            return False
        since = self.state.timers.get((cluster.ref, "ill"), cluster.ill_since)
        if self.guards[cluster.ref.namespace].recovered and cluster.ref not in self.state.leaving:
            since = self.now
        self.timers[cluster.ref, "ill"] = since
        return self.now >= since + self.spec.failover.after_seconds

    @property
    def size(self):
        return len(self.chosen) + len(self.reserved)

    def _seat(self, pool, *, within_limits=False, seats=None):
        if seats is None:
            seats = math.inf if self.target is None else self.target - self.size
        seated = refs(self.chosen)
        pool = [it for it in pool if it.ref not in seated]
        self.chosen += self.ranking.pick(pool, self.chosen, seats, within_limits=within_limits)

    def _choose(self, newcomers):
        self.chosen, self.reserved, self.ranking.usable = [], [], newcomers + self.staying
        (self._choose_all if self.spec.count is None else self._choose_some)(newcomers)

    def _choose_some(self, newcomers):
        """Seats go to regulars, then to those expected back, then to stand-ins, and only then to newcomers."""
        self.target = self.spec.count if isinstance(self.spec.count, int) else self._percentage()
        regulars = [it for it in self.staying if it.ref not in self.state.stand_ins]
        stand_ins = [it for it in self.staying if it.ref in self.state.stand_ins]
        self._seat([it for it in regulars if it.healthy and not self._leaves_for(it, "surplus")])
        self._seat([it for it in regulars if not self._leaves_for(it, "surplus")])
        self.reserved = self.expected[: self.target - self.size]
        self._seat(regulars)
        self._seat([it for it in stand_ins if it.healthy and not self._leaves_for(it, "surplus")])
        self._seat(stand_ins)
        self._seat(newcomers, within_limits=True)

    def _percentage(self):
        """Doubt lets a decision neither grow nor shrink."""

        def share(answers, more=0):
            offered, selected = self.filters.offered, self.filters.selected
            clusters = [it for at, it in self.fleet.clusters.items() if {offered[at], selected[at]} <= answers]
            total = len({it.identity for it in clusters if not it.terminating}) + more
            return 0 if self.spec.count == "0%" else max(resolve(self.spec.count, total), self.spec.min_count)

        most = share({True, None}, sum(it.gone for it in self.guards.values() if it.holds))
        seated = len(refs(self.staying + self.failing) - self.state.leaving.keys()) + len(self.expected)
        return max(share({True}), min(most, seated))

    def _choose_all(self, newcomers):
        self.reserved, staying = self.expected, self.staying
        if self.spec.tiers:
            self.tier = self._tier(newcomers)
            staying = [it for it in staying if self.ranking.tier(it) <= self.tier]
            newcomers = [it for it in newcomers if self.ranking.tier(it) == self.tier]
            self.other_tier, self.ranking.usable = refs(self.staying) - refs(staying), newcomers + staying
        limited = any(it.hard for it in self.spec.spread)
        returned = limited and any(it.ref in self.state.leaving for it in staying)
        self._seat([it for it in staying if not (returned and it.ref in self.state.stand_ins)])
        self._seat(staying, within_limits=True)
        if not (limited and self.reserved):  # the domain of a missing cluster is unknown
            self._seat(newcomers, within_limits=True)

    def _tier(self, newcomers):
        """The tier in use while it has a cluster; else the first with enough."""
        tier_of, last = self.ranking.tier, self.state.tier
        regulars = [it for it in self.staying if it.ref not in self.state.stand_ins]
        in_use = [it for it in self.staying if tier_of(it) == last]
        if last is None and self.staying:
            return max(map(tier_of, self.staying))
        for anchors in (
            [it for it in regulars if tier_of(it) == last],
            [it for it in regulars if tier_of(it) < last],
            [it for it in in_use if it.healthy],
            [it for it in regulars if self._leaves_for(it, "tier")],
            in_use,
        ):
            if anchors:
                return min(map(tier_of, anchors))
        if last is not None and self.reserved:
            return last
        tiers = [tier_of(it) for it in newcomers + self.staying]
        enough = [tier for tier in set(tiers) if tiers.count(tier) >= self.spec.min_count]
        return min(enough or tiers, default=last)

    def _keep_failing(self):
        """Health alone shrinks nothing."""
        here = {it.identity for it in self.chosen}
        failing = [it for it in self.failing if it.identity not in here]
        replaced = refs(it for it in failing if self._leaves_for(it, "ill"))
        if self.target is None:
            stand_ins = refs(self.chosen) & self.state.stand_ins
            replacements = len(refs(self.chosen) - self.state.clusters) + min(len(replaced), len(stand_ins))
            self._seat([it for it in failing if self.tier in (None, self.ranking.tier(it))], within_limits=True)
            self.target = self.size + len(refs(failing) - refs(self.chosen)) - replacements
        if not self.spec.spread:
            self._seat([it for it in failing if it.ref not in replaced])
        self._seat(failing)

    def _pace(self, wanted):
        state, now, limits = self.state, self.now, self.spec.disruption
        size = len(state.clusters) - min(len(state.stand_ins), len(state.leaving))
        recent = [(at, of) for at, of in state.removals if now < at + limits.per_seconds]
        base = max([size, *(of for _, of in recent)])
        budget = max(5, resolve("25%", base)) if limits.max_removals is None else resolve(limits.max_removals, base)
        leaving, last, homes = {}, set(), refs(self.chosen) - refs(self.failing) - self.guarded
        why = dict.fromkeys(refs(self.staying), "surplus") | dict.fromkeys(self.other_tier, "tier")
        why |= dict.fromkeys(refs(self.failing), "ill")
        timed = {ref: it for ref, it in state.leaving.items() if not (homes and ref in state.last)}  # or just replaced
        for since, ref in sorted((timed.get(ref, [now])[0], ref) for ref in state.clusters - wanted):
            if self.spec.count in (0, "0%"):
                continue
            if not homes and ref not in self.guarded:
                last.add(ref)
            if homes and ref not in self.guarded and now >= since + limits.delay_seconds and len(recent) < budget:
                recent.append((now, size))
            else:
                leaving[ref] = since, why.get(ref, "other")
        clusters = frozenset(wanted | leaving.keys())
        stand_ins = clusters - (state.clusters - state.stand_ins) if leaving else frozenset()
        timers = {key: since for key, since in self.timers.items() if key[0] in clusters}
        return State(clusters, leaving, stand_ins, timers, tuple(recent), self.tier, self.guards, frozenset(last))
