"""Help in the words of a command line. Typer's own shows Python's types, as in `--all <bool>` and `<list[str]>`."""

from enum import StrEnum
from functools import partial
from typing import Any

from typer.core import TyperCommand


def value_of(parameter: Any) -> str:
    """What is typed after a flag."""
    if parameter.param_type_name == "argument" or parameter.is_flag:
        return ""
    choices = type(parameter.default) if isinstance(parameter.default, StrEnum) else ()
    return "|".join(choices) or parameter.metavar or "N"


def usage_of(argument: Any) -> str:
    name: str = argument.metavar or argument.name.upper()
    return (name if argument.required else f"[{name}]") + ("" if argument.nargs == 1 else "...")


def hide_types(parameters: list[Any]) -> None:
    for each in parameters:
        each.display_type_rich = partial(lambda parameter, ctx: value_of(parameter), each)


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(usage_of(each) for each in self.params if each.param_type_name == "argument")]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        hide_types(self.get_params(ctx))
        self.rich_markup_mode = None  # in 80 columns, its table cuts the flags' names short
        super().format_help(ctx, formatter)
