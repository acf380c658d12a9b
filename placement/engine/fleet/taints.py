"""What a cluster's taints mean to one Placement."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from placement.api.taints import Taint, Toleration
from placement.engine.fleet.cluster import TAINTS
from placement.engine.fleet.columns import Column, Columns, Mask


class Taints(NamedTuple):
    """The clusters whose taints one Placement does not tolerate, by effect."""

    barred: Mask
    """May not be added."""
    evicting: Mask
    """Must leave, at once or when a toleration runs out."""
    shunned: Mask
    """Comes last of its tier."""


def taint_sets(columns: Columns) -> Column[tuple[Taint, ...]]:
    return columns.column("taint sets", [TAINTS], lambda cluster: cluster.taints or None)


def judge_taints(tolerations: Sequence[Toleration], columns: Columns) -> Taints:
    def build() -> Taints:
        column = taint_sets(columns)
        effects = [{taint.effect for taint, _ in untolerated(taints, tolerations)} for taints in [*column.values, ()]]

        def having(*wanted: str) -> Mask:
            return np.array([not found.isdisjoint(wanted) for found in effects])[column.codes]

        return Taints(having("NoSchedule", "NoExecute"), having("NoExecute"), having("PreferNoSchedule"))

    return columns.cached(("taints", *tolerations), [TAINTS], build)


def tolerable(tolerations: Sequence[Toleration], keys: Sequence[str] | None) -> Sequence[Toleration]:
    """Narrowed to these keys. None allows all."""
    if keys is None:
        return tolerations
    return [it.model_copy(update={"key": key}) for it in tolerations for key in keys if it.key in (None, key)]


def untolerated(taints: Sequence[Taint], tolerations: Sequence[Toleration]) -> Iterator[tuple[Taint, float]]:
    """Each taint that is not tolerated for ever, with the seconds for which it is. The longest toleration counts."""
    for taint in taints:
        matching = (each for each in tolerations if each.matches(taint.key, taint.value, taint.effect))
        seconds = max(
            (math.inf if it.toleration_seconds is None else it.toleration_seconds for it in matching), default=0
        )
        if seconds != math.inf:
            yield taint, seconds
