"""The line that a shell asks to have completed. Typer does the completing, and reads the line from the environment."""

import os
import shlex

INSTRUCTION = "_PLACEMENT_COMPLETE"


def ask_as_bash(words: list[str]) -> None:
    """The last word is the one to complete."""
    os.environ.update(
        {INSTRUCTION: "complete_bash", "COMP_WORDS": shlex.join(["placement", *words]), "COMP_CWORD": str(len(words))}
    )


def drop_equals_signs() -> None:
    """bash makes three words of --output=json, and Typer would take the = for the value."""
    if os.environ.get(INSTRUCTION) == "complete_bash":
        words, cursor = os.environ["COMP_WORDS"].split("\n"), int(os.environ["COMP_CWORD"])
        os.environ["COMP_WORDS"] = "\n".join(word for word in words if word != "=")
        os.environ["COMP_CWORD"] = str(cursor - words[:cursor].count("="))
