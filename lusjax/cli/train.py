"""`lusjax train`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lusjax.errors import LusjaxError
from lusjax.workflows.train import MODELS, train_model

_HOSTS = "Several hosts"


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
        bool, Option("--profile", help="Print where the time goes, and write a trace.")
    ] = False,
    distributed: Annotated[
        bool,
        Option("--distributed", help="Join the other tasks of a Slurm or MPI job.", rich_help_panel=_HOSTS),
    ] = False,
    coordinator: Annotated[
        str | None, Option(help="Without a scheduler: host 0's ADDRESS:PORT.", rich_help_panel=_HOSTS)
    ] = None,
    hosts: Annotated[int | None, Option(help="How many hosts there are.", rich_help_panel=_HOSTS)] = None,
    host: Annotated[int | None, Option(help="Which one this is, from 0.", rich_help_panel=_HOSTS)] = None,
) -> None:
    """Train a network on every device. Run the same command again to resume."""
    from lusjax.io.progress import console
    from lusjax.training.hosts import joined

    several = distributed or (coordinator, hosts, host) != (None, None, None)
    failures = []

    def report(error: LusjaxError) -> None:
        failures.append(error)
        console.print(f"lusjax: {error}")

    out = out or Path("runs", model)
    with joined(coordinator, hosts, host) if several else nullcontext():
        weights = train_model(
            model, out, data=data, config=config, init=init, labels=labels, profile=profile, on_failure=report
        )
    print(weights)
    raise typer.Exit(1 if failures else 0)
