"""A grant's quota against what one namespace is promised on the grant's clusters."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from placement.api.inventory import GrantSpec
from placement.api.names import Ref
from placement.engine.capacity.account import PLENTY
from placement.engine.capacity.ledger import Ledger
from placement.engine.fleet.columns import Columns, Integers, Mask
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.resources import Amounts, Shape, amounts


class Quota(NamedTuple):
    """One grant's quota, as one Placement meets it."""

    inventory: str
    clusters: Mask
    hard: Amounts
    used: Amounts
    """By the namespace's other Placements."""
    replicas: int
    """How many the Placement may have on those clusters in all."""

    def excess(self, shares: Integers) -> int:
        return int(shares[self.clusters].sum()) - self.replicas

    def beside(self, shares: Mapping[Ref, int], columns: Columns) -> "Quota":
        """What is left for the clusters that exist, beside the Placement's shares on those that do not."""
        missing = sum(
            share for ref, share in shares.items() if ref.namespace == self.inventory and not columns.get(ref)
        )
        return self._replace(replicas=self.replicas - missing)


def hard_limits(grant: GrantSpec) -> Amounts:
    return {name.removeprefix("requests."): amount for name, amount in amounts(grant.quota).items()}


def used_under(grant: GrantSpec, inventory: str, namespace: str, fleet: Fleet, ledger: Ledger) -> dict[str, int]:
    """A promise on a cluster without a profile counts under every grant of its inventory, as it may return."""
    covered = fleet.covered_by(inventory, grant).possibly
    promised = {name: ledger.promised_to(namespace, name, fleet.columns) for name in hard_limits(grant)}
    return {name: _total(it.present[covered]) + it.missing[inventory] for name, it in promised.items()}


def _total(column: Integers) -> int:
    """In Python's integers, as thousandths of a byte can overflow numpy's."""
    return sum(column[column > 0].tolist())


def quotas_of(placement: Ref, shape: Shape, fleet: Fleet, ledger: Ledger) -> Iterator[Quota]:
    """Those that limit something that the shape takes."""
    takes, columns = dict(shape.takes), fleet.columns
    for inventory, grant in (
        fleet.limiting_grants(placement.namespace) if takes and placement not in ledger.exempt else ()
    ):
        if hard := {name: amount for name, amount in hard_limits(grant).items() if name in takes}:
            covered = fleet.covered_by(inventory, grant).possibly
            used = Counter(used_under(grant, inventory, placement.namespace, fleet, ledger))
            for cluster in ledger.clusters_of(placement):
                position = columns.position_of.get(cluster)
                if cluster.namespace == inventory and (position is None or covered[position]):
                    used.subtract(ledger.taken_by(placement, cluster))
            replicas = min((amount - used[name]) // takes[name] for name, amount in hard.items())
            yield Quota(inventory, covered, hard, {name: used[name] for name in hard}, min(max(0, replicas), PLENTY))


def trimmed(shares: Integers, kept: Integers, quota: Quota, order: Integers, *, whole: bool) -> Integers:
    """Takes gains back, in `order`, until the quota holds or none is left. `whole` leaves no newcomer a part."""
    shares, excess = shares.copy(), quota.excess(shares)
    for position in order[quota.clusters[order] & (shares[order] > kept[order])].tolist():
        if excess <= 0:
            break
        gain = int(shares[position] - kept[position])
        cut = gain if whole and not kept[position] else min(gain, excess)
        shares[position], excess = shares[position] - cut, excess - cut
    return shares


def as_column(shares: Mapping[Ref, int], fleet: Fleet) -> Integers:
    column, present = np.zeros(fleet.columns.size, dtype=np.int64), [ref for ref in shares if fleet.columns.get(ref)]
    column[fleet.columns.positions(present)] = [shares[ref] for ref in present]
    return column
