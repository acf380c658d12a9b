"""Seeded changes to a fleet, with the decision that they should lead to."""

import random

from placement.api import names
from tests.support.live import numbered
from tests.support.objects import labelled

UNPACED = {"maxRemovals": 10_000}
SPEC = {"select": [labelled(serving="yes")], "disruption": UNPACED}
"""Of a Placement that follows the churn at once."""


class Churn:
    """`staying` clusters are never touched. The others sort among them, and join and leave one at a time."""

    def __init__(self, live, size, seed=0):
        self.staying = numbered(1, size)
        self._live, self._dice = live, random.Random(seed)
        self._visitors, self._created = set(), set()

    @property
    def expected(self):
        return sorted([*self.staying, *self._visitors])

    async def populate(self):
        await self._live.join(*self.staying, labels={"serving": "yes"})

    async def step(self):
        """A cluster leaves by a drain, as a deletion or a lost label would wait for others to follow."""
        if self._visitors and self._dice.random() < 0.4:
            self._visitors.remove(name := self._dice.choice(sorted(self._visitors)))
            await self._live.drain(name)
            return
        candidates = [name for each in self.staying if (name := f"{each}-visitor") not in self._visitors]
        if candidates:
            self._visitors.add(name := self._dice.choice(candidates))
            if name in self._created:
                await self._live.delete(names.MEMBER, name)
            else:
                self._created.add(name)
                await self._live.join(name, labels={"serving": "yes"})

    async def play(self, placement, steps):
        """Waits for the Placement to follow each step."""
        for _ in range(steps):
            await self.step()
            await self._live.decided(placement, self.expected)

    async def crowd(self):
        """More clusters join one slice's range than it can hold, so that several slices must be written."""
        crowd = [f"{self.staying[0]}-{len(self._created)}-{number:03}" for number in range(101)]
        await self._live.join(*crowd, labels={"serving": "yes"})
        self._visitors.update(crowd)
        self._created.update(crowd)
