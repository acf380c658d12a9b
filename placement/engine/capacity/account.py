"""One cluster's capacity against what is promised on it.

- A promise counts from the moment that it is decided. Pods that the agent sees are the promise kept: they are in
  the nodes' free room already, so only the rest of the promise is held back.
- What is unknown does not fit: no capacity, a stale report, an unlisted resource, a selector without nodes.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from placement.api.names import Ref
from placement.engine.capacity.packing import Seating
from placement.engine.fleet.resources import ONE, PODS, Amounts, Capacity, Landed, Nodes, Shape, UsageKey

K = TypeVar("K")

PLENTY = 2**40
"""Room for more replicas than anybody may ask for."""
FEW_SIZES = 16
"""With more sizes of replica waiting for their pods, a new promise is seated beside the others, which stay seated."""


class Claim(NamedTuple):
    """The replicas promised to one Placement on one cluster."""

    placement: Ref
    key: str
    shape: Shape
    replicas: int

    @property
    def usage_key(self) -> UsageKey:
        return self.placement.namespace, self.key

    def covers(self, other: "Claim") -> bool:
        return self.replicas >= other.replicas and other.shape.within(self.shape)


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
        self.promised: Counter[str] = Counter()

    def enter(self, placement: Ref, claims: tuple[Claim, ...]) -> None:
        for claim in self.claims.pop(placement, ()):
            self.by_key[claim.usage_key].remove(claim)
            if not self.by_key[claim.usage_key]:
                del self.by_key[claim.usage_key]
            _add(self.promised, taken_by([claim]), -1)
        for claim in claims:
            self.by_key.setdefault(claim.usage_key, []).append(claim)
            _add(self.promised, taken_by([claim]))
        if claims:
            self.claims[placement] = claims


class _Kept(NamedTuple):
    """How much of a claim its pods make up."""

    claim: Claim
    pods: int
    used: Amounts


class _Arrivals:
    """Which promised replicas have their pods on a cluster's nodes, and where the others are expected to sit."""

    def __init__(
        self, nodes: Sequence[Nodes], landed: Mapping[UsageKey, Sequence[Landed]], books: Sequence[Book]
    ) -> None:
        self.empty, self.room = Seating(nodes), _room_in(nodes)
        self.by_key: dict[UsageKey, list[_Kept]] = {}
        self.used: Counter[str] = Counter()
        self.awaited: Counter[Shape] = Counter()
        self._landed, self._seating = landed, self.empty
        self._to_seat: Counter[Shape] = Counter()
        for key in {key for book in books for key in book.by_key}:
            self.renew(key, books)

    def renew(self, key: UsageKey, books: Sequence[Book]) -> None:
        """Placements that share a key share its pods, in order."""
        self._count(self.by_key.pop(key, ()), -1)
        landed, kept = self._landed.get(key, ()), []
        pods, used = sum(each.pods for each in landed), _sum(each.used for each in landed)
        for claim in sorted((it for book in books for it in book.by_key.get(key, ())), key=lambda it: it.placement):
            share = {name: min(used[name], amount * claim.replicas) for name, amount in claim.shape.requests if landed}
            kept.append(_Kept(claim, min(pods, claim.replicas), share))
            pods -= kept[-1].pods
            used.subtract(share)
        if kept:
            self.by_key[key] = kept
        self._count(kept, 1)

    @property
    def seating(self) -> Seating:
        if self._to_seat:
            few = len(self.awaited) <= FEW_SIZES
            if few or self._seating.unseated or min(self._to_seat.values()) < 0:
                self._seating = self.empty.after(self.awaited)
            else:
                self._seating = self._seating.after(self._to_seat)
            self._to_seat = Counter()
        return self._seating

    def _count(self, kept: Iterable[_Kept], sign: int) -> None:
        for claim, pods, used in kept:
            _add(self.used, used, sign)
            _add(self.awaited, {claim.shape: claim.replicas - pods}, sign)
            _add(self._to_seat, {claim.shape: claim.replicas - pods}, sign)


class Account:
    """One cluster's capacity and claims. Twin profiles share an account, with a book each."""

    def __init__(self, capacity: Capacity | None, books: Sequence[Book]) -> None:
        self.capacity, self._books = capacity, books
        self._worked_out: _Arrivals | None = None

    def note(self, keys: Iterable[UsageKey], books: Sequence[Book]) -> None:
        """The claims with these keys have changed."""
        self._books = books
        for key in keys if self._worked_out else ():
            self._arrivals.renew(key, books)

    @property
    def known(self) -> bool:
        return self.capacity is not None and not self.capacity.stale

    @property
    def promised(self) -> Amounts:
        return self._books[0].promised if len(self._books) == 1 else _sum(book.promised for book in self._books)

    @property
    def free(self) -> Amounts:
        """After the promises. Negative where too much is promised."""
        free = Counter(self._for_promises)
        free.subtract(self.promised)
        return free

    @property
    def free_at_hand(self) -> Amounts:
        """What is free on the nodes that exist, without the headroom."""
        to_come = _room_in(group for group in self._nodes or () if group.to_come)
        return {name: amount - to_come[name] for name, amount in self.free.items()}

    def claims(self) -> Iterator[Claim]:
        return (claim for book in self._books for claims in book.claims.values() for claim in claims)

    def placements(self) -> set[Ref]:
        return {placement for book in self._books for placement in book.claims}

    def claims_of(self, placement: Ref) -> list[Claim]:
        return [claim for book in self._books for claim in book.claims.get(placement, ())]

    def unclaimed(self) -> list[UsageKey]:
        """Keys with pods here and no promise: mostly Placements that have just left."""
        return [key for key in self._landed if not any(key in book.by_key for book in self._books)]

    def landed_pods(self, placement: Ref) -> int:
        return sum(each.pods for each in self._kept(self.claims_of(placement)))

    def room(
        self,
        shape: Shape,
        asker: Ref | None = None,
        *,
        without: Collection[Ref] = (),
        vacated: Collection[UsageKey] = (),
        reserved: Collection[Claim] = (),
        least: int = 1,
    ) -> Room:
        """How many replicas a Placement may have here in all, counting `without` and `vacated` as gone.

        Room for fewer than `least` may be given as none.
        """
        if not self.known or (shape.node_selector and self._nodes is None):
            return Room(0, 0)
        own = self.claims_of(asker) if asker else []
        gone = [claim for placement in without for claim in self.claims_of(placement)]
        promised = self.promised
        if own or gone or reserved:
            promised = _sum([promised, taken_by(reserved)])
            promised.subtract(taken_by([*own, *gone]))
        if self._nodes is None:
            limit = self._in_sum(shape, self._for_promises, promised)
            return Room(limit, limit)

        freed = {*vacated, *(claim.usage_key for claim in gone)}
        own_pods, left = self._kept(own), {*own, *gone}
        free, awaited = Counter(self._for_promises), Counter[Shape]()
        for key in freed.union(claim.usage_key for claim in own):
            for claim, pods, used in self._arrivals.by_key.get(key, ()):
                awaited[claim.shape] += pods - claim.replicas if claim in left else pods * (key in freed)
                free.subtract(used if key in freed and claim not in own else {})
        for claim in reserved:
            awaited[claim.shape] += claim.replicas
        leaving = [each for key in freed for each in self._landed.get(key, ())]
        nodes = _vacate(self._nodes, leaving, free) if leaving else None
        if (limit := self._in_sum(shape, free, promised)) < least:
            return Room(0, 0)
        seats, seating = self._seating(shape, nodes, awaited, may_keep_seats=not gone)
        staying, seating = self._keep_own_pods(own_pods, shape, seating.spare())
        at_hand, in_all = seating.room(shape)
        return Room(min(limit, seats + staying + at_hand), min(limit, seats + staying + in_all))

    def _in_sum(self, shape: Shape, has: Amounts, promised: Amounts) -> int:
        fits = ((has.get(name, 0) - promised.get(name, 0)) // amount for name, amount in shape.requests)
        return max(0, min(PLENTY, *fits, *self.under_caps(shape, promised)))

    def _seating(
        self, shape: Shape, nodes: list[Nodes] | None, change: Counter[Shape], *, may_keep_seats: bool
    ) -> tuple[int, Seating]:
        """With the awaited replicas changed by so many. It also gives how many of the asker's own keep their seats."""
        arrivals = self._arrivals
        if nodes is None and not any(change.values()):
            return 0, arrivals.seating
        if nodes is None and may_keep_seats and len(arrivals.awaited) > FEW_SIZES:
            seating, own = arrivals.seating, -change
            if own.keys() <= {shape} - seating.unseated:
                return own[shape], seating.after(+change)
        awaited = arrivals.awaited.copy()
        awaited.update(change)
        return 0, (arrivals.empty if nodes is None else Seating(nodes)).after(awaited)

    def _keep_own_pods(self, own: Iterable[_Kept], shape: Shape, seating: Seating) -> tuple[int, Seating]:
        """How many of its pods can stay as replicas of this shape, growing where they are if they must."""
        seated = 0
        for claim, pods, _ in own:
            if not shape.within(claim.shape._replace(provision=True)):
                landed = self._landed[claim.usage_key]
                pods = min(pods, sum(each.pods for each in landed if each.pool and shape.may_use(each.pool)))
                more = ((name, amount - claim.shape.needs.get(name, 0)) for name, amount in shape.requests)
                if (growth := shape._replace(requests=tuple(it for it in more if it[1] > 0), provision=False)).requests:
                    pods = min(pods, seating.room(growth)[0])
                    seating = seating.after({growth: pods})
            seated += pods
        return seated, seating

    def overdrawn(self, claim: Claim) -> list[str]:
        """What the claim's cluster has too little of, since its capacity fell."""
        if not self.known or self.capacity is None:
            return []
        stated, promised, has = self.capacity.stated, self.promised, self._for_promises
        short = [
            name
            for name, _ in claim.shape.takes
            if (name in stated and promised.get(name, 0) > stated[name])
            or (name in claim.shape.needs and promised.get(name, 0) > has.get(name, 0))
        ]
        if short or self._nodes is None:
            return short
        unseated = claim.replicas - self.landed_pods(claim.placement)
        return ["suitable nodes"] if unseated > 0 and self._arrivals.empty.room(claim.shape)[1] < unseated else []

    @property
    def _nodes(self) -> tuple[Nodes, ...] | None:
        return self.capacity.nodes if self.capacity else None

    @property
    def _landed(self) -> Mapping[UsageKey, tuple[Landed, ...]]:
        return self.capacity.landed if self.capacity and self._nodes is not None else {}

    @property
    def _arrivals(self) -> _Arrivals:
        self._worked_out = self._worked_out or _Arrivals(self._nodes or (), self._landed, self._books)
        return self._worked_out

    @property
    def _for_promises(self) -> Amounts:
        """What is stated; or with a report, the free room and what the promised pods have taken."""
        if self._nodes is None:
            return self.capacity.stated if self.capacity else {}
        return _sum([self._arrivals.room, self._arrivals.used])

    def _kept(self, claims: Collection[Claim]) -> list[_Kept]:
        keys = sorted({claim.usage_key for claim in claims if claim.usage_key in self._landed})
        return [each for key in keys for each in self._arrivals.by_key.get(key, ()) if each.claim in claims]

    def under_caps(self, shape: Shape, promised: Amounts) -> Iterator[int]:
        stated = self.capacity.stated if self.capacity else {}
        return ((stated[name] - promised.get(name, 0)) // amount for name, amount in shape.takes if name in stated)


def taken_by(claims: Iterable[Claim]) -> Counter[str]:
    total: Counter[str] = Counter()
    for claim in claims:
        for name, amount in claim.shape.takes:
            total[name] += amount * claim.replicas
    return total


def _add(totals: Counter[K], amounts: Mapping[K, int], sign: int = 1) -> None:
    """Leaves no zero behind."""
    for key, amount in amounts.items():
        if total := totals.pop(key, 0) + sign * amount:
            totals[key] = total


def _sum(many: Iterable[Amounts]) -> Counter[str]:
    total: Counter[str] = Counter()
    for each in many:
        total.update(each)
    return total


def _room_in(nodes: Iterable[Nodes]) -> Counter[str]:
    room: Counter[str] = Counter()
    for group in nodes:
        for name, has in group.free.items():
            room[name] += has * group.number
    return room


def _vacate(before: Iterable[Nodes], landed: Iterable[Landed], free: Counter[str]) -> list[Nodes]:
    """A report does not say which pods share a node. So unless the pool has only one, each leaves a gap of its own.

    What they give back is added to `free`.
    """
    nodes, in_pool = list(before), dict[str, list[int]]()
    for at, group in enumerate(nodes):
        if not group.to_come:
            in_pool.setdefault(group.pool.name, []).append(at)
    for pool, pods, used in landed:
        there = in_pool.setdefault(pool.name, []) if pool else []
        if len(there) == 1 and (only := nodes[there[0]]).number == 1:
            given = _sum([used, {PODS: pods * ONE} if PODS in only.free else {}])
            nodes[there[0]] = only._replace(free=_sum([only.free, given]))
            free.update(given)
        elif pool and pods:
            there.append(len(nodes))
            nodes.append(Nodes(pool, pods, {name: amount // pods for name, amount in used.items()}))
            free.update(_room_in(nodes[-1:]))
    return nodes
