"""A bounded search for a set that meets several hard spreads at once, where the greedy choice falls short.

Depth first, best candidates first, so the first large set found is also a good one. The bound is on work and
not on time: the answer must be the same on every machine.
"""

from collections.abc import Sequence
from typing import NamedTuple

MAX_WORK = 100_000


class Limit(NamedTuple):
    """One hard spread, with its domains as numbers."""

    domains: list[int]
    """The domain of each candidate, best candidate first. Negative where it has none."""
    taken: list[int]
    """How many clusters each domain has already."""
    max_skew: int
    max_per_domain: int


class _Tally:
    """How full one limit's domains are, as the search goes on."""

    def __init__(self, limit: Limit, cells: Sequence[Sequence[int]], slots: int) -> None:
        self.limit = limit
        self.domain_of = [limit.domains[cell[0]] for cell in cells]
        self.counts = list(limit.taken)
        self.undecided = [0] * len(limit.taken)
        for domain, cell in zip(self.domain_of, cells, strict=True):
            self.undecided[domain] += len(cell)
        self._mean = (sum(limit.taken) + slots) // len(limit.taken)

    def ceiling(self) -> int:
        """The most that any domain can end up with."""
        emptiest = min(self._mean, *map(int.__add__, self.counts, self.undecided))
        return min(self.limit.max_per_domain, emptiest + self.limit.max_skew)

    def room(self, ceiling: int) -> int:
        return sum(max(0, min(left, ceiling - count)) for count, left in zip(self.counts, self.undecided, strict=True))

    def within(self, ceiling: int) -> bool:
        """Whether every domain that the search added a cluster to has at most `ceiling` clusters."""
        return all(
            count <= ceiling or count == taken for count, taken in zip(self.counts, self.limit.taken, strict=True)
        )

    def met(self) -> bool:
        return self.within(min(self.limit.max_per_domain, min(self.counts) + self.limit.max_skew))


def search(limits: Sequence[Limit], slots: int, more_than: int) -> list[int]:
    """The candidates of the largest set found, of at most `slots`. Empty if none has `more_than`."""
    by_domains: dict[tuple[int, ...], list[int]] = {}
    for candidate, domains in enumerate(zip(*(limit.domains for limit in limits), strict=True)):
        if min(domains) >= 0:
            by_domains.setdefault(domains, []).append(candidate)
    cells = list(by_domains.values())
    if not cells:
        return []
    tallies = [_Tally(limit, cells, slots) for limit in limits]
    shares: list[int] = []  # how many are taken from each of the first cells
    best: list[int] = []
    size = 0

    def move(cell: int, taken: int, decided: int) -> None:
        nonlocal size
        size += taken
        for tally in tallies:
            tally.counts[tally.domain_of[cell]] += taken
            tally.undecided[tally.domain_of[cell]] -= decided

    for _ in range(MAX_WORK // sum(len(limit.taken) + 2 for limit in limits)):
        if size > more_than and all(tally.met() for tally in tallies):
            best, more_than = shares.copy(), size
        if more_than == slots:
            break
        ceilings = [(tally, tally.ceiling()) for tally in tallies]
        hopeful = size < slots and all(it.within(top) and size + it.room(top) > more_than for it, top in ceilings)
        if hopeful and len(shares) < len(cells):
            cell = len(shares)
            fits = min(top - tally.counts[tally.domain_of[cell]] for tally, top in ceilings)
            shares.append(max(0, min(fits, len(cells[cell]), slots - size)))
            move(cell, shares[-1], len(cells[cell]))
            continue
        while shares and not shares[-1]:
            shares.pop()
            move(len(shares), 0, -len(cells[len(shares)]))
        if not shares:
            break
        shares[-1] -= 1
        move(len(shares) - 1, -1, 0)
    return [candidate for cell, share in zip(cells, best, strict=False) for candidate in cell[:share]]
