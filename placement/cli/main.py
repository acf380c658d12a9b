"""The entry point. Only the module of the command in hand is imported, so that `--help` and `plan` start fast."""

import gc
import importlib
import io
import sys
from collections.abc import Callable, Container
from contextlib import redirect_stdout, suppress
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from placement import __version__
from placement.api.text import printable
from placement.cli import completion
from placement.cli.errors import BadInputError, FailedError
from placement.cli.help import Command, hide_types
from placement.files.errors import InputError
from placement.kube.errors import BadConfig, KubeError, NotInstalled
from placement.sandbox.errors import SandboxError

COMMANDS = {
    "Try it": {
        "demo": "Start a real local hub, schedule the examples, fail a cluster, and show what moves.",
        "sandbox": "Run that hub until Ctrl-C, with a kubeconfig.",
    },
    "Look": {
        "plan": "Decide from files and write nothing; with --live, show what a change would move.",
        "status": "Show what was decided.",
        "explain": "Say why each cluster was or was not chosen.",
        "history": "Show what moved, when and why.",
        "ui": "Serve a read-only page of the fleet, with explanations and what-if.",
        "version": "Print this program's version, and what the hub runs.",
    },
    "Operate": {
        "cordon": "Add a cluster to no more decisions.",
        "drain": "Move Placements off a cluster.",
        "uncordon": "Undo cordon and drain.",
        "rebalance": "Move Placements to better clusters now.",
        "release": "Let held losses go now.",
    },
    "Migrate": {
        "convert": "Turn Argo CD's clusters generators, or OCM's Placements, into ours, and prove that nothing moves.",
    },
    "Run": {
        "install": "Apply the CRDs and their policy. A standard CRD that another has made or changed is left alone.",
        "scheduler": "Decide, and write the slices and the status.",
        "inventory": "Keep a ClusterProfile for each cluster that Argo CD or Cluster API knows.",
        "join": "Enrol a member: make its Member and an identity for its agent.",
        "agent": "In a member: report its capacity, and have its autoscaler book what is decided.",
        "argocd": "Serve decisions to Argo CD's ApplicationSets, and refresh them.",
        "multikueue": "Nominate workers for Kueue's Workloads, as MultiKueue's external dispatcher.",
    },
}
_TAKE_A_VALUE = ("-n", "--namespace", "--kubeconfig", "--context", "-o", "--output")


class _Commands(TyperGroup):
    """Puts the command before its flags, and loads it. Running and completion both come through here."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        args = _command_first(args)
        if args and args[0] in self.commands:
            self.commands[args[0]] = typer.main.get_group(build(args[:1])).commands[args[0]]
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        hide_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


def build(load: Container[str] | None = None, *, offer_completion: bool = True) -> typer.Typer:
    """With `load`, the other commands are only listed."""
    app = typer.Typer(
        cls=_Commands,
        help="A multicluster scheduler for Kubernetes.",
        no_args_is_help=True,
        add_completion=offer_completion,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_top_level)
    for panel, commands in COMMANDS.items():
        for name, summary in commands.items():
            wanted = load is None or name in load
            function = _command(name) if wanted else _listed
            text = f"{summary}\n\n{function.__doc__ or ''}"
            app.command(name, cls=Command, help=text, rich_help_panel=panel)(function)
    return app


def main(argv: list[str] | None = None, name: str = "placement") -> None:
    completion.drop_equals_signs()
    try:
        build((), offer_completion=name == "placement")(argv, prog_name=name)
    except (InputError, BadInputError, BadConfig) as error:
        _fail(str(error), 2)
    except NotInstalled as error:
        ours = error.group.endswith(("multicluster.dev", "multicluster.x-k8s.io"))
        _fail(f"{error} with `placement install`" if ours else str(error), 1)
    except (FailedError, KubeError, SandboxError) as error:
        _fail(str(error), 1)


def kubectl_plugin() -> None:
    main(name="kubectl placement")


def complete_for_kubectl() -> None:
    """kubectl passes the words so far, and reads one candidate a line and then a directive."""
    completion.ask_as_bash(sys.argv[1:] or [""])
    with redirect_stdout(io.StringIO()) as candidates, suppress(SystemExit):
        main([])
    print(*candidates.getvalue().split(), ":0", sep="\n")  # with no candidate, the shell offers files


def _command_first(arguments: list[str]) -> list[str]:
    """As with kubectl, flags may come before the command."""
    for at, argument in enumerate(arguments):
        if not argument.startswith("-") and (at == 0 or arguments[at - 1] not in _TAKE_A_VALUE):
            known = any(argument in commands for commands in COMMANDS.values())
            return [argument, *arguments[:at], *arguments[at + 1 :]] if known else arguments
    return arguments


def _fail(message: str, status: int) -> None:
    for line in message.split("\n"):
        print(f"error: {printable(line)}", file=sys.stderr)
    sys.exit(status)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"placement {__version__}")
        raise typer.Exit


def _top_level(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def _command(name: str) -> Callable[..., None]:
    gc.disable()  # importing makes many objects and no garbage; looking for some takes a fifth of the time
    try:
        command: Callable[..., None] = getattr(importlib.import_module(f"placement.cli.commands.{name}"), name)
        return command
    finally:
        gc.enable()


def _listed() -> None:
    pass
