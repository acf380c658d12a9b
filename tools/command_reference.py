"""The command reference, from the commands themselves."""

import inspect
from collections.abc import Iterator
from typing import Any

import typer

from placement.cli.help import usage_of, value_of
from placement.cli.main import build

_EVERYWHERE = ("--kubeconfig", "--context")


def command_reference() -> str:
    commands = typer.main.get_command(build()).commands
    head = [
        "# Command reference",
        "",
        "Commands that talk to a cluster also take `--kubeconfig FILE` and `--context NAME`, as kubectl does.",
        "Exit status: 0 done, 1 failed, 2 bad input.",
    ]
    return "\n".join([*head, *(line for name, each in commands.items() for line in _section(name, each))]) + "\n"


def _section(name: str, command: Any) -> Iterator[str]:
    yield from ("", f"## {name}", "", " ".join(inspect.cleandoc(command.help).split()))
    rows = [_row(each) for each in command.params if each.opts[0] not in _EVERYWHERE or name == "sandbox"]
    if rows:
        yield from ("", "| Argument | Default | Meaning |", "| --- | --- | --- |", *rows)


def _row(parameter: Any) -> str:
    spelling = ", ".join([*parameter.opts, *parameter.secondary_opts])
    if parameter.param_type_name == "argument":
        spelling = usage_of(parameter)
    elif not parameter.is_flag:
        spelling += " " + value_of(parameter).replace("|", r"\|")
    default = (
        "" if parameter.default in (None, False) else "on" if parameter.default is True else f"`{parameter.default}`"
    )
    return f"| `{spelling}` | {default} | {parameter.help} |"
