"""The affinities among the Placements of one namespace, as a graph.

A Placement follows the peers that it names. In a cycle somebody has to go first: the one with the first name,
then those that name it, and so on. A Placement leads the peers that go after it.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping

MOST_HEEDED = 32
"""A leader goes where this many of its nearest followers can be too."""


class AffinityGraph:
    """Which Placements of one namespace name each other, and who leads in each cycle."""

    def __init__(self) -> None:
        self._peers: dict[str, frozenset[str]] = {}
        self._places: dict[str, tuple[list[str], int]] = {}
        self._named_by: dict[str, set[str]] = {}
        self._heeding: dict[str, dict[str, list[str]]] = {}  # by the first of a cycle: who heeds each member

    def set_peers(self, name: str, peers: Iterable[str]) -> None:
        old, new = self._peers.pop(name, frozenset()), frozenset(peers)
        if new:
            self._peers[name] = new
        for peer in old - new:
            self._named_by[peer].discard(name)
            if not self._named_by[peer]:
                del self._named_by[peer]
        for peer in new - old:
            self._named_by.setdefault(peer, set()).add(name)
        if old != new:
            self._places.clear()
            self._heeding.clear()

    def __bool__(self) -> bool:
        return bool(self._peers)

    def peers_of(self, name: str) -> frozenset[str]:
        return self._peers.get(name, frozenset())

    def named_by(self, name: str) -> Iterable[str]:
        return self._named_by.get(name, ())

    def cycle_of(self, name: str) -> list[str]:
        """All that reach each other through this one."""
        return self._place(name)[0] if name in self._peers and name in self._named_by else [name]

    def leads(self, name: str, peer: str) -> bool:
        if name not in self._named_by or name not in self._peers or peer not in self._peers:
            return False
        (cycle, place), (peer_cycle, peer_place) = self._place(name), self._place(peer)
        return cycle is peer_cycle and place < peer_place

    def heeded_by(self, name: str) -> list[str]:
        """The nearest others of its cycle, if it leads any."""
        if not any(self.leads(name, peer) for peer in self._peers.get(name, ())):
            return []
        cycle, found = self._place(name)[0], [name]
        for each in found:
            if len(found) > MOST_HEEDED:
                break
            found += (it for it in sorted(self._peers[each]) if it not in found and self._places[it][0] is cycle)
        return found[1 : MOST_HEEDED + 1]

    def heeding(self, name: str) -> list[str]:
        """The leaders that heed it."""
        if len(cycle := self.cycle_of(name)) == 1:
            return []
        if cycle[0] not in self._heeding:
            leaders = self._heeding[cycle[0]] = {}
            for leader in cycle:
                for follower in self.heeded_by(leader):
                    leaders.setdefault(follower, []).append(leader)
        return self._heeding[cycle[0]].get(name, [])

    def followed_by(self, name: str) -> list[str]:
        """The peers that must be decided before this one."""
        return sorted(peer for peer in self._peers.get(name, ()) if peer != name and not self.leads(name, peer))

    def _place(self, name: str) -> tuple[list[str], int]:
        """Its strongly connected component (by Kosaraju's method) in the order of going, and its place there.

        Only what it leads to is searched, so that an edit does not cost a pass over the namespace.
        """
        places = self._places
        if name not in places:
            finished = list(_finishing_order(name, self._peers, skip=places))
            named_by: dict[str, list[str]] = {}
            for each in sorted(finished):
                for peer in self._peers.get(each, ()):
                    named_by.setdefault(peer, []).append(each)
            for root in reversed(finished):
                if root not in places:
                    members = frozenset(_reaching(root, named_by, lambda other: other not in places))
                    cycle = _reaching(min(members), named_by, members.__contains__)
                    places.update({member: (cycle, place) for place, member in enumerate(cycle)})
        return places[name]


def _reaching(start: str, named_by: Mapping[str, Iterable[str]], allowed: Callable[[str], bool]) -> list[str]:
    """Nearest first."""
    found, seen = [start], {start}
    for name in found:
        fresh = [other for other in named_by.get(name, ()) if other not in seen and allowed(other)]
        found += fresh
        seen.update(fresh)
    return found


def _finishing_order(start: str, edges: Mapping[str, Iterable[str]], skip: Container[str]) -> Iterator[str]:
    seen = {start}
    stack = [(start, iter(edges.get(start, ())))]
    while stack:
        step = next((other for other in stack[-1][1] if other not in seen and other not in skip), None)
        if step is None:
            yield stack.pop()[0]
        else:
            seen.add(step)
            stack.append((step, iter(edges.get(step, ()))))
