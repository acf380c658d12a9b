"""Every PlacementDecision of the hub, with ours found by their Placement."""

from collections.abc import Collection, KeysView

from placement.api.names import Ref
from placement.decisions.slices import Slice


class SliceIndex:
    """The stored slices, by name and by Placement."""

    def __init__(self) -> None:
        self._slices: dict[Ref, Slice] = {}
        self._by_placement: dict[Ref, tuple[Slice, ...]] = {}

    def get(self, ref: Ref) -> Slice | None:
        return self._slices.get(ref)

    def of(self, placement: Ref) -> Collection[Slice]:
        return self._by_placement.get(placement, ())

    def placements(self) -> KeysView[Ref]:
        return self._by_placement.keys()

    def store(self, ref: Ref, new: Slice | None) -> set[Ref]:
        """Returns the Placements that it belonged to and belongs to."""
        old_owner, new_owner = placement_of(self._slices.pop(ref, None)), placement_of(new)
        if old_owner and (rest := tuple(each for each in self._by_placement.pop(old_owner) if each.ref != ref)):
            self._by_placement[old_owner] = rest
        if new:
            self._slices[ref] = new
            if new_owner:
                self._by_placement[new_owner] = (*self.of(new_owner), new)
        return {owner for owner in (old_owner, new_owner) if owner}


def placement_of(stored: Slice | None) -> Ref | None:
    return Ref(stored.ref.namespace, stored.placement) if stored and stored.placement else None
