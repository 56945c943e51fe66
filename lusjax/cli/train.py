"""`lusjax train`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lusjax.cli._hosts import Coordinator, Distributed, Host, Hosts, on_hosts
from lusjax.errors import LusjaxError
from lusjax.workflows.train import MODELS, train_model


def command(
    model: Annotated[str, Option(help=f"The model to train: {', '.join(MODELS)}.")],
    data: Annotated[
        Path | None,
        Option(help="A folder of clips or a data set, as the model needs. Otherwise a small set is made."),
    ] = None,
    out: Annotated[Path | None, Option(help="The run folder.", show_default="runs/MODEL")] = None,
    init: Annotated[
        str | None, Option(help="Weights to start from: a file, a run folder or the name of shipped ones.")
    ] = None,
    labels: Annotated[
        Path | None,
        Option(
            metavar="CSV",
            help="A table of labels for the files in --data, to fit the model to.",
        ),
    ] = None,
    config: Annotated[Path | None, Option(help="A TOML file of settings; see configs/.")] = None,
    profile: Annotated[
        bool, Option("--profile", help="Print each scope's and stage's time, and write a trace for XProf.")
    ] = False,
    deterministic: Annotated[
        bool, Option("--deterministic", help="On a GPU, repeat to the last bit, at some cost in speed.")
    ] = False,
    distributed: Distributed = False,
    coordinator: Coordinator = None,
    hosts: Hosts = None,
    host: Host = None,
) -> None:
    """Train a network on every device. Run the same command again to resume."""
    from lusjax.allocator import keep_freed_memory
    from lusjax.devices import make_deterministic
    from lusjax.io.progress import console

    keep_freed_memory()
    if deterministic:
        make_deterministic()
    failures = []

    def report(error: LusjaxError) -> None:
        failures.append(error)
        console.print(f"lusjax: {error}")

    out = out or Path("runs", model)
    with on_hosts(distributed, coordinator, hosts, host):
        weights = train_model(
            model, out, data=data, config=config, init=init, labels=labels, profile=profile, on_failure=report
        )
    print(weights)
    raise typer.Exit(1 if failures else 0)
