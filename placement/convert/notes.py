"""What a conversion has to say about one object, by field."""

from collections.abc import Sequence

from placement.api.errors import Problem
from placement.api.names import Ref
from placement.api.text import counted, some
from placement.files.reader import Document


class Notes:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.warnings: list[str] = []
        self.refusals: list[str] = []

    def warn(self, field: str, message: str) -> None:
        self.warn_for(Problem.at(field, message))

    def warn_for(self, problem: Problem) -> None:
        self.warnings.append(str(self.document.error(*problem)))

    def refuse(self, field: str, message: str) -> None:
        self.refuse_for(Problem.at(field, message))

    def refuse_for(self, *problems: Problem) -> None:
        self.refusals += [str(self.document.error(*problem)) for problem in problems]


def refusals_of(kind: str, notes: Sequence[Notes]) -> list[str]:
    """Every refusal, and then which objects are left out."""
    refused = {Ref.of(each.document.obj): each.refusals for each in notes if each.refusals}
    summary = f"{counted(len(refused), kind)} of {len(notes)} left out: {some(refused, 10)}"
    return [*dict.fromkeys(line for lines in refused.values() for line in lines), summary] if refused else []
