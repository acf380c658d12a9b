"""Seats promised replicas on a cluster's nodes, to see what is left for the next.

This is a forecast of the member's own scheduler. It packs tightly, and uses headroom only when nothing else is left.
"""

from collections.abc import Iterable, Mapping

from placement.engine.fleet.resources import ONE, PODS, Nodes, Shape


def pack(nodes: Iterable[Nodes], replicas: Mapping[Shape, int]) -> tuple[list[Nodes], list[Shape]]:
    """The nodes with what remains free, and the shapes that have replicas which fit on no node."""
    left, unseated = list(nodes), []
    for shape in sorted(replicas, key=lambda shape: _choosiness(shape, left)):
        if _seat(left, shape, replicas[shape]):
            unseated.append(shape)
    return left, unseated


def room_on(nodes: Iterable[Nodes], shape: Shape) -> tuple[int, int]:
    """How many replicas fit on the nodes that are there, and with the headroom that the shape may use."""
    fits = [(group.to_come, group.number * shape.times_in(group.free)) for group in nodes if _suits(group, shape)]
    return sum(count for to_come, count in fits if not to_come), sum(count for _, count in fits)


def _suits(group: Nodes, shape: Shape) -> bool:
    return (shape.provision or not group.to_come) and shape.may_use(group.pool)


def _choosiness(shape: Shape, nodes: list[Nodes]) -> tuple[int, str]:
    """Those with the fewest places to go are seated first."""
    return room_on(nodes, shape)[1], repr(shape)


def _seat(nodes: list[Nodes], shape: Shape, replicas: int) -> int:
    """Changes `nodes`, and returns how many found no seat."""
    fits = {at: shape.times_in(group.free) for at, group in enumerate(nodes) if group.number and _suits(group, shape)}
    # Nodes with resources that the shape has no use for, such as GPUs, are spared for those that have.
    for at in sorted(fits, key=lambda at: (nodes[at].to_come, sum(map(bool, nodes[at].free.values())), fits[at])):
        group, each = nodes[at], fits[at]
        if not replicas or not each:
            continue
        full, rest = divmod(min(replicas, each * group.number), each)
        nodes[at] = group._replace(number=group.number - full - bool(rest))
        nodes += [
            _after(group, number, shape, seated) for number, seated in ((full, each), (1, rest)) if number * seated
        ]
        replicas -= full * each + rest
    return replicas


def _after(group: Nodes, number: int, shape: Shape, seated: int) -> Nodes:
    taken = {PODS: ONE, **shape.needs}
    return group._replace(
        number=number, free={name: has - seated * taken.get(name, 0) for name, has in group.free.items()}
    )
