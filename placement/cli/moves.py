"""Shows which clusters join and leave decisions."""

from collections.abc import Iterable, Sequence

from placement.cli.output import say, table
from placement.hub.moves import Move, moves_of
from placement.hub.step import Step


def show_moves(steps: Iterable[Step]) -> None:
    list_moves([move for step in steps for move in moves_of(step)])


def list_moves(moves: Sequence[Move]) -> None:
    if moves:
        table(["PLACEMENT", "CHANGE", "CLUSTER", "WHY"], moves)
    else:
        say("No cluster would join or leave a decision.")
