"""What a conversion has to say about one object, by field."""

from placement.api.errors import Problem
from placement.files.reader import Document


class Notes:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.warnings: list[str] = []
        self.refusals: list[str] = []

    def warn(self, field: str, message: str) -> None:
        self.warnings.append(str(self.document.error(*Problem.at(field, message))))

    def refuse(self, field: str, message: str) -> None:
        self.refuse_for(Problem.at(field, message))

    def refuse_for(self, *problems: Problem) -> None:
        self.refusals += [str(self.document.error(*problem)) for problem in problems]
