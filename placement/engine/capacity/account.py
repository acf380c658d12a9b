"""One cluster's capacity against what is promised on it.

- A promise counts from the moment that it is decided. Pods that the agent sees are the promise kept: they are in
  the nodes' free room already, so only the rest of the promise is held back.
- What is unknown does not fit: no capacity, a stale report, an unlisted resource, a selector without nodes.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from placement.api.names import Ref
from placement.engine.capacity.packing import pack, room_on
from placement.engine.fleet.resources import ONE, PODS, Amounts, Capacity, Landed, Nodes, Shape, UsageKey

PLENTY = 2**40
"""Room for more replicas than anybody may ask for."""


class Claim(NamedTuple):
    """The replicas promised to one Placement on one cluster."""

    placement: Ref
    key: str
    shape: Shape
    replicas: int

    @property
    def usage_key(self) -> UsageKey:
        return self.placement.namespace, self.key


class Room(NamedTuple):
    """How many replicas fit on one cluster."""

    at_hand: int
    in_all: int
    """The room with the headroom, for a shape that may provision."""


class Book:
    """The claims on one profile, with running totals so that no question needs a pass over all of them."""

    def __init__(self) -> None:
        self.claims: dict[Ref, tuple[Claim, ...]] = {}
        self.by_key: dict[UsageKey, list[Claim]] = {}
        self.replicas: Counter[Shape] = Counter()

    def enter(self, placement: Ref, claims: tuple[Claim, ...]) -> None:
        for claim in self.claims.pop(placement, ()):
            self.by_key[claim.usage_key].remove(claim)
            if not self.by_key[claim.usage_key]:
                del self.by_key[claim.usage_key]
            self.replicas[claim.shape] -= claim.replicas
            if not self.replicas[claim.shape]:
                del self.replicas[claim.shape]
        for claim in claims:
            self.by_key.setdefault(claim.usage_key, []).append(claim)
            self.replicas[claim.shape] += claim.replicas
        if claims:
            self.claims[placement] = claims


class _Balance(NamedTuple):
    """What is left of a cluster after its promises."""

    promised: Counter[str]
    free: dict[str, int]
    """What is free of each resource after the promises. Negative where too much is promised."""
    nodes: list[Nodes]
    """The nodes, with the promised replicas packed onto them."""


class Account:
    """One cluster's capacity and claims at one moment. Twin profiles share an account, with a book each."""

    def __init__(self, capacity: Capacity | None, books: Sequence[Book]) -> None:
        self.capacity, self._books = capacity, books

    @property
    def known(self) -> bool:
        return self.capacity is not None and not self.capacity.stale

    @cached_property
    def promised(self) -> Amounts:
        return _total(self._replicas(()))

    @property
    def free(self) -> Amounts:
        return self._balance.free

    @property
    def free_at_hand(self) -> Amounts:
        """What is free on the nodes that exist, without the headroom."""
        to_come = _room_in(group for group in self._nodes or () if group.to_come)
        return {name: amount - to_come[name] for name, amount in self.free.items()}

    def claims(self) -> Iterator[Claim]:
        return (claim for book in self._books for claims in book.claims.values() for claim in claims)

    def claims_of(self, placement: Ref) -> list[Claim]:
        return [claim for book in self._books for claim in book.claims.get(placement, ())]

    def unclaimed(self) -> list[UsageKey]:
        """Keys with pods here and no promise: mostly Placements that have just left."""
        return [key for key in self._landed if not any(key in book.by_key for book in self._books)]

    def landed_pods(self, placement: Ref) -> int:
        own = self.claims_of(placement)
        return sum(pods for claim, pods, _ in self._kept({each.usage_key for each in own}) if claim in own)

    def room(
        self,
        shape: Shape,
        asker: Ref | None = None,
        *,
        without: Collection[Ref] = (),
        vacated: Collection[UsageKey] = (),
        reserved: Collection[Claim] = (),
    ) -> Room:
        """How many replicas a Placement may have here in all, counting `without` and `vacated` as gone."""
        if not self.known or (shape.node_selector and self._nodes is None):
            return Room(0, 0)
        own = self.claims_of(asker) if asker else []
        gone = [claim for placement in without for claim in self.claims_of(placement)]
        freed = {*vacated, *(claim.usage_key for claim in gone)}
        balance = (
            self._balance_of([*own, *gone], freed, reserved) if own or gone or freed or reserved else self._balance
        )
        given_back = _sum(used for claim, _, used in self._kept({it.usage_key for it in own}) if claim in own)
        in_sum = min((balance.free.get(name, 0) + given_back[name]) // amount for name, amount in shape.requests)
        limit = max(0, min(PLENTY, in_sum, *self.under_caps(shape, balance.promised)))
        if self._nodes is None:
            return Room(limit, limit)
        seated, nodes = self._keep_own_pods(own, shape, balance.nodes)
        at_hand, in_all = room_on(nodes, shape)
        return Room(min(limit, seated + at_hand), min(limit, seated + in_all))

    def _keep_own_pods(self, own: list[Claim], shape: Shape, nodes: list[Nodes]) -> tuple[int, list[Nodes]]:
        """How many of its pods can stay as replicas of this shape, growing where they are if they must."""
        seated = 0
        for claim, pods, _ in self._kept({each.usage_key for each in own}):
            if claim not in own:
                continue
            if not shape.within(claim.shape._replace(provision=True)):
                landed = self._landed[claim.usage_key]
                pods = min(pods, sum(each.pods for each in landed if each.pool and shape.may_use(each.pool)))
                more = ((name, amount - claim.shape.needs.get(name, 0)) for name, amount in shape.requests)
                if (growth := shape._replace(requests=tuple(it for it in more if it[1] > 0), provision=False)).requests:
                    pods = min(pods, room_on(nodes, growth)[0])
                    nodes = pack(nodes, {growth: pods})[0]
            seated += pods
        return seated, nodes

    def overdrawn(self, claim: Claim) -> list[str]:
        """What the claim's cluster has too little of, since its capacity fell."""
        if not self.known or self.capacity is None:
            return []
        capped = {name for name, cap in self.capacity.stated.items() if self.promised.get(name, 0) > cap}
        short = [
            name
            for name, _ in claim.shape.takes
            if name in capped or (name in claim.shape.needs and self.free.get(name, 0) < 0)
        ]
        if short or self._nodes is None:
            return short
        unseated = claim.replicas - self.landed_pods(claim.placement)
        return ["suitable nodes"] if room_on(self._nodes, claim.shape)[1] < unseated else []

    @property
    def _nodes(self) -> tuple[Nodes, ...] | None:
        return self.capacity.nodes if self.capacity else None

    @property
    def _landed(self) -> Mapping[UsageKey, tuple[Landed, ...]]:
        return self.capacity.landed if self.capacity and self._nodes is not None else {}

    @cached_property
    def _balance(self) -> _Balance:
        return self._balance_of((), (), ())

    def _balance_of(self, gone: Collection[Claim], vacated: Collection[UsageKey], more: Collection[Claim]) -> _Balance:
        replicas = self._replicas(gone)
        for claim in more:
            replicas[claim.shape] += claim.replicas
        promised = _total(replicas)
        if self._nodes is None:
            free = Counter(self.capacity.stated if self.capacity else {})
            free.subtract(promised)
            return _Balance(promised, free, [])
        nodes = _vacate(self._nodes, (each for key in vacated for each in self._landed.get(key, ())))
        free = _room_in(nodes)
        free.subtract(promised)
        for claim, pods, used in self._kept(self._landed.keys() - set(vacated)):
            if claim not in gone:
                replicas[claim.shape] -= pods
                free.update(used)
        left, unseated = pack(nodes, +replicas)
        # Replicas that fit on no node will take the first room that opens on nodes that suit them.
        return _Balance(promised, free, [group for group in left if not any(_awaits(it, group) for it in unseated)])

    def _replicas(self, gone: Iterable[Claim]) -> Counter[Shape]:
        replicas: Counter[Shape] = Counter()
        for book in self._books:
            replicas.update(book.replicas)
        for claim in gone:
            replicas[claim.shape] -= claim.replicas
        return replicas

    def _kept(self, keys: Iterable[UsageKey]) -> Iterator[tuple[Claim, int, Amounts]]:
        """How much of each claim its pods make up. Placements that share a key share its pods, in order."""
        for key in keys:
            if landed := self._landed.get(key):
                pods, used = sum(each.pods for each in landed), _sum(each.used for each in landed)
                claims = (claim for book in self._books for claim in book.by_key.get(key, ()))
                for claim in sorted(claims, key=lambda claim: claim.placement):
                    share = {name: min(used[name], amount * claim.replicas) for name, amount in claim.shape.requests}
                    yield claim, min(pods, claim.replicas), share
                    pods -= min(pods, claim.replicas)
                    used.subtract(share)

    def under_caps(self, shape: Shape, promised: Amounts) -> Iterator[int]:
        stated = self.capacity.stated if self.capacity else {}
        return ((stated[name] - promised.get(name, 0)) // amount for name, amount in shape.takes if name in stated)


def _total(replicas: Mapping[Shape, int]) -> Counter[str]:
    total: Counter[str] = Counter()
    for shape, count in replicas.items():
        for name, amount in shape.takes:
            total[name] += amount * count
    return total


def _sum(many: Iterable[Amounts]) -> Counter[str]:
    total: Counter[str] = Counter()
    for each in many:
        total.update(each)
    return total


def _room_in(nodes: Iterable[Nodes]) -> Counter[str]:
    return _sum({name: has * group.number for name, has in group.free.items()} for group in nodes)


def _vacate(before: Iterable[Nodes], landed: Iterable[Landed]) -> list[Nodes]:
    """A report does not say which pods share a node. So unless the pool has only one, each leaves a gap of its own."""
    nodes = list(before)
    for pool, pods, used in landed:
        there = [at for at, group in enumerate(nodes) if group.pool == pool and not group.to_come]
        if len(there) == 1 and (only := nodes[there[0]]).number == 1:
            slots = {PODS: pods * ONE} if PODS in only.free else {}
            nodes[there[0]] = only._replace(free=_sum([only.free, used, slots]))
        elif pool and pods:
            nodes.append(Nodes(pool, pods, {name: amount // pods for name, amount in used.items()}))
    return nodes


def _awaits(shape: Shape, group: Nodes) -> bool:
    return shape.may_use(group.pool) and all(name in group.free for name, _ in shape.requests)
