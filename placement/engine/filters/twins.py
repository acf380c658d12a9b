"""The filter for profiles that stand for the same cluster."""

from placement.engine.causes import Cause
from placement.engine.filters.filtered import Filter, Filtered, Incumbents, Masks
from placement.engine.fleet.twins import Twins


class TwinFilter(Filter):
    """Of twins in one inventory, consumers use only the oldest, healthy or not, and neither of two equally old."""

    def rejections(self, filtered: Filtered) -> Masks:
        if (twins := Twins.of(filtered.columns)).any:
            usable = filtered.offered.surely & filtered.matching.surely & ~filtered.columns.terminating
            yield Cause.TWIN, twins.juniors(usable) & ~filtered.columns.mask_of(filtered.request.previous.clusters)

    def evictions(self, filtered: Filtered, incumbents: Incumbents) -> Masks:
        if (twins := Twins.of(filtered.columns)).any:
            yield Cause.TWIN, ~twins.once(incumbents.staying)

    def explain(self, filtered: Filtered, cause: Cause, position: int) -> str | None:
        if cause != Cause.TWIN:
            return None
        columns = filtered.columns
        own = columns.mask([position])
        twins = Twins.of(columns).widen(own) & filtered.offered.surely & ~own
        return f"the same cluster as {', '.join(map(str, columns.refs_in(twins)))}" if twins.any() else None
