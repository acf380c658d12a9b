"""A cache's objects, by their own key and by what they belong to."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
G = TypeVar("G", bound=Hashable)
V = TypeVar("V")


class Index(Generic[K, G, V]):
    """Values by key, each in any number of groups. Changes return the groups that the key was or is in."""

    def __init__(self) -> None:
        self.items: dict[K, V] = {}
        self.groups: dict[G, dict[K, V]] = {}
        """None is empty."""
        self.groups_of: dict[K, tuple[G, ...]] = {}

    def of(self, group: G) -> list[V]:
        """The value that was put last comes last."""
        return list(self.groups.get(group, {}).values())

    def put(self, key: K, value: V, groups: Iterable[G]) -> set[G]:
        before, after = self.drop(key), set(groups)
        self.items[key], self.groups_of[key] = value, tuple(after)
        for group in after:
            self.groups.setdefault(group, {})[key] = value
        return before | after

    def drop(self, key: K) -> set[G]:
        self.items.pop(key, None)
        groups = set(self.groups_of.pop(key, ()))
        for group in groups:
            del self.groups[group][key]
            if not self.groups[group]:
                del self.groups[group]
        return groups
