"""Webster's method: each next replica goes where (2 * share + 1) / weight is least.

So no share falls as the total rises.
"""

import numpy as np

from placement.engine.fleet.columns import Integers

MAX_WEIGHT = 1_000_000
"""With a million replicas, a larger one would overflow."""


def apportion(total: int, weights: Integers, low: Integers, high: Integers) -> Integers:
    """Shares between `low` and `high` that sum to `total`, or come as near as they can. Ties go to the earlier."""
    if total <= low.sum():
        return low
    high = np.maximum(low, np.minimum(high, total))
    if total >= high.sum():
        return high
    top = int(weights.max())

    def shares_up_to(bound: int) -> Integers:
        """With every replica that costs at most bound / top. One step of the bound adds at most one each."""
        shares: Integers = np.minimum(np.maximum((bound * weights + top) // (2 * top), low), high)
        return shares

    under, over = 0, 2 * top * total
    while over - under > 1:
        middle = (under + over) // 2
        under, over = (middle, over) if shares_up_to(middle).sum() <= total else (under, middle)
    shares = shares_up_to(under)
    next_up = (shares_up_to(over) > shares).nonzero()[0]
    # Floats order these exactly: equal fractions give equal floats, and unequal ones differ by far more than rounding.
    cheapest = np.argsort((2 * shares[next_up] + 1) / weights[next_up], kind="stable")
    shares[next_up[cheapest[: total - shares.sum()]]] += 1
    return shares
