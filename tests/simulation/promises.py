"""The manual's promises, checked after every write. They read only the stored objects, as a consumer would."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import cache

from placement.api import names
from placement.api.base import resolve
from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.api.status import held_losses
from placement.api.times import parse_time
from placement.decisions.slices import Slice
from tests.simulation.history import TYPO
from tests.support.demands import GPU
from tests.support.objects import LONG_AGO
from tests.support.oracle_filters import Filters, read_fleet

PAUSE, MISSING, REVOKED = 3, 600, 900


@dataclass
class Diary:
    """What an observer has seen of one Placement."""

    spec: PlacementSpec = None
    shares: dict = field(default_factory=dict)
    """By cluster, in any slice. None without demand."""
    gpus: dict = field(default_factory=dict)
    joined: dict = field(default_factory=dict)
    announced: dict = field(default_factory=dict)
    """Since when the status has said that a gate holds a loss there."""
    ungranted: dict = field(default_factory=dict)
    pressed: dict = field(default_factory=dict)
    """Since when a cluster has been tainted or without a grant."""
    removals: list = field(default_factory=list)
    unconfirmed: set = field(default_factory=set)
    """Clusters that have left the slices and not yet the status."""
    placed: int = 0
    """The replicas when no loss was last held. During a hold, those that move are there twice."""
    unsettled: bool = False
    """An edit, a request or a hold has given cause to choose among the selected clusters."""
    move: tuple = field(default_factory=lambda: ({}, set()))
    """The shares when no loss was last held, and the clusters that have joined or grown since."""
    doubted: set = field(default_factory=set)
    """Old copies that were not working when their loss was taken back."""
    waves: dict = field(default_factory=dict)
    mistyped: set = field(default_factory=set)
    """The clusters that only a typo rules out, with nothing in their place."""


@cache
def _spec(text):
    return PlacementSpec.model_validate_json(text)


class Promises:
    def __init__(self):
        self.diaries, self.deleted_at, self.fleet, self._fleet_objects = {}, {}, None, None
        self.were_granted, self.uncounted, self.identities = set(), [], {}
        self.changed_at, self.restarted_at, self.returned = 0, 0, Counter()

    def look(self, hub):
        """After a change from outside."""
        self.uncounted = []
        objects = [
            obj for (kind, _), obj in hub.objects.items() if kind not in (names.PLACEMENT, names.DECISION, names.REPORT)
        ]
        if objects != self._fleet_objects:
            before, self.fleet, self._fleet_objects = self.fleet, read_fleet(objects), objects
            self.changed_at = hub.now if before else 0
            self.identities |= {ref: it.identity for ref, it in self.fleet.clusters.items()}
            # A new scheduler knows how many clusters are missing but not which, so any that joins may be one of them.
            joined = self.fleet.clusters.keys() - before.clusters.keys() - self.deleted_at.keys() if before else ()
            unnamed = {ref.namespace for ref, at in self.deleted_at.items() if at <= self.restarted_at}
            self.returned.update(ref.namespace for ref in joined if ref.namespace in unnamed)
            self.uncounted = [ref.namespace for ref in joined if ref.namespace not in unnamed]
            if deleted := before.clusters.keys() - self.fleet.clusters.keys() if before else set():
                self.deleted_at |= dict.fromkeys(deleted, hub.now)
                self.were_granted = self.were_granted - deleted | (deleted & _granted(before))
            self.deleted_at = {ref: at for ref, at in self.deleted_at.items() if ref not in self.fleet.clusters}
        self.diaries = {ref: it for ref, it in self.diaries.items() if (names.PLACEMENT, ref) in hub.objects}
        for (kind, ref), obj in hub.objects.items():
            if kind == names.PLACEMENT:
                self._look_at(ref, obj, self.diaries.setdefault(ref, Diary()), hub.now)

    def crashed(self):
        """A cluster that joined just before is in no stored size, so it too may be a missing one that has returned."""
        missing = {ref.namespace for ref in self.deleted_at}
        self.returned.update(name for name in self.uncounted if name in missing)
        self.uncounted = []

    def _look_at(self, ref, obj, diary, now):
        try:
            spec = _spec(json.dumps(obj["spec"]))
        except ValueError:
            spec = None
        if diary.spec and spec and spec != diary.spec:
            diary.unsettled, diary.mistyped = True, set()
            diary.removals *= spec.disruption == diary.spec.disruption
            mistyped = [TYPO in it.compact for it in (diary.spec, spec)] == [False, True]
            if mistyped and obj.get("status", {}).get("decidedSpec") == diary.spec.compact and not diary.announced:
                old, new = (Filters(ref, it, self.fleet, {}).selected for it in (diary.spec, spec))
                diary.mistyped = {at for at in diary.shares if old.get(at) and new.get(at) is False}
        diary.spec = spec or diary.spec
        if diary.mistyped:
            selected = Filters(ref, diary.spec, self.fleet, {}).selected
            diary.mistyped = {at for at in diary.mistyped if not selected.get(at)}
        diary.unsettled |= bool(obj["metadata"].get("annotations"))
        if diary.shares and diary.spec:
            offered = Filters(ref, diary.spec, self.fleet, {}).offered
            tainted = {at for at in diary.shares if at in self.fleet.clusters and self.fleet.clusters[at].taints}
            diary.pressed = {
                at: diary.pressed.get(at, now) for at in diary.shares if at in tainted or not offered.get(at)
            }
            diary.ungranted = {at: diary.ungranted.get(at, now) for at in diary.shares if offered.get(at) is False}

    def wrote(self, hub, ref, kind):
        diary, obj = self.diaries[ref], hub.objects[names.PLACEMENT, ref]
        if kind == names.PLACEMENT:
            held = {Ref.parse(name) for entry in held_losses(obj["status"]) for name in entry["clusters"]}
            words, recalled = _words(hub, ref), diary.announced.keys() - held
            diary.doubted |= {at for at in recalled if words.get(at, {}).get("health") in ("Progressing", "Degraded")}
            diary.announced = {at: diary.announced.get(at, hub.now) for at in held}
            diary.unsettled |= bool(held)
            diary.waves = {
                Ref(it["clusterNamespace"], it["clusterName"]): int(it["group"]) for it in obj["status"]["decisions"]
            }
            diary.unconfirmed &= held
            if not (obj["status"].get("leaving") or obj["status"].get("falling")):
                diary.move, diary.doubted = (diary.shares, set()), set()
            diary.placed = diary.placed if held else _total(diary.shares)
            return
        before, promised, had = diary.shares, self._promised(), diary.gpus
        diary.shares, diary.gpus = _read_slices(hub, ref)
        self._nothing_is_promised_twice(
            hub,
            promised,
            map(
                Ref.parse,
                ()
                if "decidedSpec" in obj.get("status", {}) and "neverPlaced" not in obj["status"]
                else hub.coming.get("adopted", ()),
            ),
        )
        self._no_gain_passes_a_quota(hub, ref, had)
        if gained := diary.shares.keys() - before.keys():
            diary.joined |= dict.fromkeys(gained, hub.now)
            diary.mistyped = set()
        grown = {at for at, share in diary.shares.items() if (share or 0) > _or(before.get(at), share or 0)}
        diary.move[1].update(gained | grown)
        lost = [
            at
            for at, share in before.items()
            if at not in diary.shares or (share or 0) > _or(diary.shares[at], share or 0)
        ]
        for cluster in sorted(lost):
            Loss(self, hub, ref, obj, cluster, before).check()

    def grant_on(self, hub, cluster):
        """The grant's spec, if it surely offers the cluster."""
        obj = hub.objects.get((names.GRANT, Ref(cluster.namespace, "g")))
        offered = Filters(Ref("fleet", "any"), PlacementSpec(), self.fleet, {}).offered
        return obj["spec"] if obj and offered.get(cluster) else {}

    def _no_gain_passes_a_quota(self, hub, placement, had):
        """Among slices a gain is written before the loss that pays for it, so the decision that is coming counts."""
        gpus = {ref: diary.gpus for ref, diary in self.diaries.items()}
        gained = (at for at, amount in gpus[placement].items() if amount > had.get(at, 0))
        for quota in filter(None, (self.grant_on(hub, at).get("quota") for at in gained)):
            each = json.loads(hub.coming.get("demand", "{}")).get("requests", {}).get(GPU, 0)
            gpus[placement] = {at: each * share for at, share in _coming(hub).items()}
            used = sum(amount for own in gpus.values() for at, amount in own.items() if self.grant_on(hub, at))
            assert used <= quota[GPU], f"quota: {used} of {quota[GPU]} GPUs"
            return

    def _identity(self, ref):
        return self.fleet.clusters[ref].identity if ref in self.fleet.clusters else ref

    def _promised(self):
        total = Counter()
        for diary in self.diaries.values():
            for ref, gpus in diary.gpus.items():
                total[self._identity(ref)] += gpus
        return total

    def _nothing_is_promised_twice(self, hub, before, adopted):
        """Where no capacity is known, a first decision takes a report's word for what runs."""

        def is_known(ref):
            member = hub.objects.get((names.MEMBER, ref), {})
            return ref in self.fleet.clusters and (member.get("spec", {}).get("capacity") or "status" in member)

        unknown = {self._identity(ref) for ref in adopted if not is_known(ref)}
        for identity, gpus in (self._promised() - before).items():
            if identity in unknown:
                continue
            members = [
                hub.objects.get((names.MEMBER, ref)) for ref in self.fleet.clusters if self._identity(ref) == identity
            ]
            capacity = max(map(_gpus_of, filter(None, members)), default=0)
            assert before[identity] + gpus <= capacity, (
                f"twice: {before[identity] + gpus} of {capacity} GPUs on {identity}"
            )


class Loss:
    """One cluster that a write has taken out of a decision, or has given fewer replicas."""

    def __init__(self, promises, hub, ref, obj, cluster, before):
        self.promises, self.hub, self.ref, self.obj, self.at, self.before = promises, hub, ref, obj, cluster, before
        self.diary, self.fleet, self.now = promises.diaries[ref], promises.fleet, hub.now
        self.spec, self.after, self.status = self.diary.spec, self.diary.shares, obj.get("status", {})
        if set(self.after.values()) == {None}:  # a new demand that has not taken effect
            self.spec = self.spec.model_copy(update={"demand": None})
        self.filters = Filters(ref, self.spec, self.fleet, {})
        self.words = _words(hub, ref)
        self.leaves = cluster not in self.after
        self.decided = _spec(self.status.get("decidedSpec", "{}"))

    def check(self):
        what = f"{self.ref.name} loses {self.at}, from {_shown(self.before)} to {_shown(self.after)}"
        if self.is_overdue():
            return
        assert not self.spec.suspend, f"suspend: {what}"
        if self.spec.count == 0 or self.is_scaled_down():
            return
        causes = self.causes(self.at)
        assert causes or self.is_surplus(), f"cause: {what}"
        assert self.keeps_its_replicas(), f"replicas: {what}"
        if (
            self.is_released()
            or "booking" in causes
            or (self.spec.disruption.edits == "Immediate" and self.diary.unsettled)
        ):
            return
        gates = self.suspect_edit, self.outage, self.last_clusters, self.approval, self.rollout, self.replacement
        for gate in (*gates, self.delay, self.budget):
            assert gate(causes), f"{gate.__name__}: {what}"

    def causes(self, ref):
        """What the manual gives as a reason for one cluster to go."""
        spec, cluster = self.spec, self.fleet.clusters.get(ref)
        if cluster is None or cluster.terminating:
            return {"deleted"}
        others = (it.spec for at, it in self.promises.diaries.items() if at != self.ref and it.spec)
        found = {
            "grant": self.filters.offered[ref] is False,
            "select": self.filters.selected[ref] is False,
            "taint": self.filters.taints(cluster, "NoExecute"),
            "health": not cluster.healthy and spec.failover.enabled,
            "workload": spec.failover.workload and self.words.get(ref, {}).get("health") == "Degraded",
            "recovery": spec.failover.recovery_seconds and str(ref) in json.dumps(self.status.get("timers", "")),
            "restored": self.status.get("detours"),
            "tolerable": cluster.taints and "tolerableTaints" in self.promises.grant_on(self.hub, ref),
            "cap": spec.demand and (spec.demand.max_per_cluster or 1000) < (self.before.get(ref) or 0),
            "affinity": spec.affinity,
            "twin": any(at != ref and self.promises._identity(at) == cluster.identity for at in self.before),
            "preempted": spec.demand and any(it.preemption != "Never" and it.priority > spec.priority for it in others),
            "booking": spec.demand and spec.demand.provision and self._has_failed_a_booking(ref),
            "size": spec.demand and spec.demand.per_replica != self.status.get("demand"),
        }
        return {cause for cause, holds in found.items() if holds}

    def _has_failed_a_booking(self, ref):
        bookings = self.hub.objects.get((names.MEMBER, ref), {}).get("status", {}).get("bookings", ())
        avoided = (it["cluster"] for it in self.status.get("avoided", ()))
        return str(ref) in avoided or any(
            (it["placement"], it["state"]) == (self.ref.name, "Failed") for it in bookings
        )

    def is_surplus(self):
        """A cluster with no fault of its own goes only where the spec gives cause to choose, and enough remain."""
        spec = self.spec
        may_choose = (
            self.diary.unsettled
            or spec.rebalance
            or isinstance(spec.count, str)
            or self.status.get("observedGeneration") is None
        )
        if spec.counts_terms:
            return True
        if spec.demand and spec.demand.divided:
            return may_choose or spec.count is not None or _total(self.before) > spec.demand.replicas
        if spec.count is None:
            return spec.tiers or (may_choose and (spec.spread or (spec.demand and not spec.demand.replicas)))
        if isinstance(spec.count, str) or spec.spread or (spec.demand and not spec.demand.replicas):
            return may_choose
        return may_choose and self.leaves and len(self.after) >= spec.count

    def is_scaled_down(self):
        demand, old = self.spec.demand, self.decided.demand
        if not demand or (self.leaves and not (demand.divided and demand.replicas)):
            return False
        if not self.leaves and self.after[self.at] == demand.replicas:
            return True
        is_lower = demand.divided and (old is None or demand.replicas < old.replicas)
        return is_lower and _total(self.after) >= demand.replicas

    def keeps_its_replicas(self):
        """Whatever ran on clusters that may stay is still placed, unless a hard spread forbids it."""
        demand = self.spec.demand
        if not (demand and demand.divided) or any(it.hard for it in self.spec.spread) or None in self.before.values():
            return True
        sound = sum(
            share for ref, share in self.before.items() if not self.causes(ref) - {"health", "workload", "recovery"}
        )
        return _total(self.after) >= min(demand.replicas, sound, self.diary.placed)

    def is_overdue(self):
        """The grant's maxHoldSeconds may have passed: the status has timed it, or the drain is that old."""
        limit = self.promises.grant_on(self.hub, self.at).get("maxHoldSeconds")
        limit = self.status.get("maxHoldSeconds", {}).get(self.at.namespace) if limit is None else limit
        timers = (it for it in self.status.get("timers", ()) if it["cause"] == "AskedToLeave")
        times = [it["since"] for it in timers if str(self.at) in it["clusters"]]
        taints = self.hub.objects.get((names.MEMBER, self.at), {}).get("spec", {}).get("taints", ())
        times += [it["timeAdded"] for it in taints if "timeAdded" in it]
        asked = min([*map(parse_time, times), self.diary.pressed.get(self.at, self.now)])
        return limit is not None and self.now >= asked + limit

    def is_released(self):
        request = self.obj["metadata"].get("annotations", {}).get(names.RELEASE_ANNOTATION)
        return request != self.status.get("released") and ("=" not in request or str(self.at) in request)

    def suspect_edit(self, causes):
        return self.at not in self.diary.mistyped or bool(causes & {"deleted", "preempted"})

    def outage(self, causes):
        inventory, joined = self.at.namespace, self.diary.joined[self.at]
        # To a tenant, an inventory is what it is granted or has.
        known = _granted(self.fleet) | self.before.keys() | (self.promises.were_granted if self.is_granted() else set())
        seen = {ref for ref in known if ref.namespace == inventory}
        present = [it for ref, it in self.fleet.clusters.items() if ref in seen]
        times = [at for ref, at in self.promises.deleted_at.items() if ref in seen and at > joined]
        deleted = max(0, sum(self.now < at + MISSING for at in times) - self.promises.returned[inventory])
        size, down = len(present) + deleted, deleted + sum(it.terminating or not it.healthy for it in present)
        in_outage = size >= 4 and 2 * down > size
        filters = self.filters
        pool = [
            it for at, it in self.fleet.clusters.items() if False not in (filters.offered[at], filters.selected[at])
        ]
        if self.at in self.promises.deleted_at:
            is_paused = self.now >= self.promises.deleted_at[self.at] + PAUSE
            return is_paused and not (size >= 4 and 2 * deleted > size)
        mostly_down = 2 * sum(not it.healthy for it in pool) > len(pool)
        return not (causes == {"health"} and in_outage and mostly_down and not self.is_surplus())

    def is_granted(self):
        return self.at.namespace == self.ref.namespace or (names.GRANT, Ref(self.at.namespace, "g")) in self.hub.objects

    def last_clusters(self, causes):
        revoked = self.now >= self.diary.ungranted.get(self.at, self.now) + REVOKED
        return bool(self.after) or revoked or "preempted" in causes

    def approval(self, causes):
        return self.spec.disruption.max_removals != 0

    def rollout(self, causes):
        if (self.decided.groups, self.decided.group_size) != (self.spec.groups, self.spec.group_size):
            return True  # the edit may have made it the last wave
        waves, word = self.diary.waves, self.words.get(self.at, {})
        # A last wave that goes in the same decision, with nothing in its place, has no release to get.
        coming = _coming(self.hub).keys()
        remaining = waves.keys() if coming - waves.keys() else coming
        regulars = (waves[ref] for ref in remaining if str(ref) not in self.status.get("standIns", ()))
        early = waves.keys() == self.before.keys() and waves[self.at] < max(regulars, default=0)
        return not (self.leaves and early and word.get("health") in ("Progressing", "Degraded"))

    def replacement(self, causes):
        """A move never lowers the number of Healthy copies: one goes only if no fewer remain, or none is to come."""
        asked, demand = self.spec.disruption.wait_for, self.spec.demand
        waited_for = asked == "Healthy" if asked else (names.REPORT, self.ref) in self.hub.objects
        if not waited_for or (demand and not demand.replicas) or "size" in causes:
            return True
        if causes & {"deleted", "grant"} and self.now >= self.diary.announced.get(self.at, self.now) + REVOKED:
            return True
        identity = self.promises.identities.get(self.at, self.at)
        if any(ref != self.at and self.promises._identity(ref) == identity for ref in self.after):
            return True  # the same cluster, under its twin's name
        left = {self.promises.identities.get(ref): it for ref, it in self.before.items() if ref not in self.after}
        if any((it or 0) > _or(left.get(self.promises._identity(ref)), it or 0) for ref, it in self.after.items()):
            return True  # replicas go to a twin's name, which is added only as the other goes, so it is not waited for
        if causes & {"deleted", "health"} and self.lacks_quota_for_both():
            return True
        by_replicas, (start, gains) = bool(demand and demand.divided), self.diary.move
        if by_replicas and None in start.values():
            return True

        renamed = {self.promises.identities.get(ref, ref) for ref in self.before.keys() - self.after.keys()}
        gains = {ref for ref in gains if self.promises._identity(ref) not in renamed or ref in self.before}

        def copies(ref, share, *, proven):
            word = self.words.get(ref, {})
            fresh = parse_time(word.get("since", LONG_AGO)) >= int(self.diary.joined[ref])
            is_up = word.get("health") == "Healthy" and word.get("replicas", share or 0) >= (share or 0)
            if proven and ref in gains and not (is_up and (fresh or ref in start)):
                return min(start.get(ref) or 0, share) if by_replicas else int(ref in start)
            return share if by_replicas else 1

        held = {Ref.parse(name) for entry in held_losses(self.hub.coming) for name in entry["clusters"]}
        staying = _coming(self.hub).keys() - held
        wanted = sum(copies(*it, proven=False) for it in self.after.items() if it[0] in staying)
        working = self.diary.joined.keys() - self.diary.doubted
        had = sum(copies(*it, proven=False) for it in start.items() if it[0] in working)
        was, remains = (sum(copies(*it, proven=True) for it in each.items()) for each in (self.before, self.after))
        return remains >= min(was, had, wanted)

    def lacks_quota_for_both(self):
        """Then a failover does not wait, as the dead copy holds the quota that its replacement needs."""
        quota = self.hub.objects.get((names.GRANT, Ref("shared", "g")), {"spec": {}})["spec"].get("quota")
        each = self.spec.demand.requests.get(GPU, 0) if self.spec.demand else 0
        both = Counter({at: each * (share or 0) for at, share in self.before.items()})
        both |= Counter({at: each * share for at, share in _coming(self.hub).items()})
        both += sum((Counter(it.gpus) for ref, it in self.promises.diaries.items() if ref != self.ref), Counter())
        return quota is not None and sum(gpus for at, gpus in both.items() if at.namespace == "shared") > quota[GPU]

    def delay(self, causes):
        return self.now >= self.diary.announced.get(self.at, self.now) + self.spec.disruption.delay_seconds

    def budget(self, causes):
        disruption = self.spec.disruption
        recent = [it for it in self.diary.removals if self.now < it[0] + disruption.per_seconds]
        # A crash before the status is written puts the cluster back, and its second leaving is the same loss.
        is_new = self.leaves and self.at not in self.diary.unconfirmed
        self.diary.unconfirmed |= {self.at} if self.leaves else set()
        self.diary.removals = recent = recent + [(self.now, len(self.before | self.after))] * is_new
        size = max((size for _, size in recent), default=0)
        allowed = (
            max(5, resolve("25%", size)) if disruption.max_removals is None else resolve(disruption.max_removals, size)
        )
        return not self.leaves or len(recent) <= allowed


def _granted(fleet):
    offered = Filters(Ref("fleet", "any"), PlacementSpec(), fleet, {}).offered
    return {ref for ref in fleet.clusters if offered[ref]}


def _coming(hub):
    """The shares of the decision that is being written."""
    entries = hub.coming["decisions"]
    return {Ref(it["clusterNamespace"], it["clusterName"]): int(it.get("replicas", 0)) for it in entries}


def _read_slices(hub, placement):
    shares, gpus = {}, Counter()
    for (kind, ref), obj in hub.objects.items():
        if kind == names.DECISION and ref.name.rpartition("-")[0] == placement.name:
            part = Slice.read(obj).part
            each = json.loads(part.demand or "{}").get("requests", {}).get(GPU, 0)
            for cluster, share in part.shares():
                shares[cluster] = share if shares.get(cluster) is None else max(share or 0, shares[cluster])
                gpus[cluster] = max(gpus[cluster], each * (share or 0))
    return shares, gpus


def _words(hub, placement):
    entries = hub.objects.get((names.REPORT, placement), {"spec": {"clusters": ()}})["spec"]["clusters"]
    return {Ref(it["namespace"], it["name"]): it for it in entries}


def _gpus_of(member):
    """All that a cluster could hold: what is stated, or what is free, used and on order."""
    status = member.get("status", {})
    groups = (group for pool in status.get("pools", ()) for group in (*pool["nodes"], *pool.get("headroom", ())))
    reported = sum(it["count"] * it["free"][GPU] for it in groups) + sum(
        it["requests"][GPU] for it in status.get("usage", ())
    )
    return reported or member["spec"].get("capacity", {}).get(GPU, 0)


def _total(shares):
    return sum(filter(None, shares.values()))


def _or(value, default):
    return default if value is None else value


def _shown(shares):
    return {str(ref): share for ref, share in sorted(shares.items())}
