"""A review as a pull request's comment. Users' text is set as code, so it cannot link, mention or format."""

import re
from collections.abc import Iterator, Sequence

from placement.api.text import clip, counted
from placement.cli.review import DELETION_HEADER, TRIAL_HEADER, Review

_SECTION_BYTES = 6_000
_MOVES_BYTES = 24_000
"""With the six other sections, below the 65,536 characters of a comment on GitHub."""


def as_markdown(review: Review, failures: Sequence[str], warnings: Sequence[str]) -> str:
    counts = [review.losses, counted(sum(move.change == "join" for move in review.moves), "join")]
    counts += [f"{len(review.unsatisfied)} unsatisfied"] if review.unsatisfied else []
    counts += [f"{counted(len(review.applications), 'Application')} deleted"] if review.applications else []
    lines = [f"### Placement plan{' failed' if failures else ''}: {', '.join(counts)}"]
    # Losses come first, so that a long table is not cut before them.
    moves = sorted(review.moves, key=lambda it: (not review.diffs[it.placement].is_loss(it), it.change == "may leave"))
    unsatisfied = [(ref, it.get("reason"), it.get("message")) for ref, it in review.unsatisfied.items()]
    lines += _table("", ["Error"], [[each] for each in failures])
    lines += _table("", ["Warning"], [[each] for each in warnings])
    lines += _table("Decisions", ["Placement", "Change", "Cluster", "Why"], moves, _MOVES_BYTES)
    lines += [] if moves else ["", "No cluster would join or leave a decision."]
    lines += _table("Argo CD", DELETION_HEADER, [each.row for each in review.applications or ()])
    lines += _table("Unsatisfied", ["Placement", "Reason", "Message"], unsatisfied)
    lines += _table("Each domain lost in turn", TRIAL_HEADER, [each.row for each in review.trials])
    lines += _table("Objects", ["Kind", "Name", "Change"], review.object_rows)
    return "\n".join(lines)


def _table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[object]], room: int = _SECTION_BYTES
) -> Iterator[str]:
    if not rows:
        return
    yield from ["", f"#### {title}", ""] if title else [""]
    yield f"| {' | '.join(map(str.capitalize, header))} |"
    yield "| --- " * len(header) + "|"
    for at, row in enumerate(rows):
        line = f"| {' | '.join(map(_code, row))} |"
        if (room := room - len(line.encode()) - 1) < 0:
            yield from ["", f"And {len(rows) - at} more; `-o json` has them all."]
            return
        yield line


def _code(value: object) -> str:
    # A table is split at pipes before code is read, and parsers differ on a backslash before an escaped one.
    text = clip(str(value)).replace("\\|", "\\ |").replace("|", "\\|").strip()
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * (len(fence) > 1)
    return f"{fence}{padding}{text}{padding}{fence}" if text else ""
