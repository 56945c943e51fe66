"""`lusjax dataset`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from lusjax.cli._shard import Shard, parse_shard


def command(
    out: Annotated[Path, typer.Option(help="The data set's folder. Run again to resume or to add scans.")],
    scans: Annotated[int, typer.Option(help="How many scans the whole data set has.")],
    solver: Annotated[Literal["hybrid", "full"] | None, typer.Option(help="Default: hybrid.")] = None,
    events: Annotated[
        int | None, typer.Option(help="Fewer than the default 128 make narrower strips.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Default: 0.")] = None,
    dimensions: Annotated[int | None, typer.Option(help="2 (the default), or 3 for 3-D lungs.")] = None,
    lungs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep solved 3-D lungs here, for other runs.")
    ] = None,
    only_lungs: Annotated[
        bool,
        typer.Option("--only-lungs", help="Only solve the 3-D lungs into --lungs, and make no scans."),
    ] = False,
    shard: Shard = "0/1",
    config: Annotated[
        Path | None, typer.Option(help="TOML with the ranges, the split and the probe.")
    ] = None,
) -> None:
    """Simulate randomised scans for training, validation and testing."""
    from lusjax.io.datasets import SPLITS
    from lusjax.io.progress import slow_progress
    from lusjax.settings import load_settings
    from lusjax.simulation.recipe import DatasetSettings
    from lusjax.workflows.dataset import make_dataset

    settings = load_settings(DatasetSettings(), config)
    settings = replace(
        settings,
        dimensions=dimensions or settings.dimensions,
        solver=solver or settings.solver,
        seed=settings.seed if seed is None else seed,
    )
    if events is not None:
        settings = replace(settings, acquisition=replace(settings.acquisition, events=events))
    part = parse_shard(shard)
    with slow_progress("Events") as update:
        dataset = make_dataset(
            out,
            scans,
            settings,
            part,
            lambda new, total: update(advance=new, total=total),
            lungs=lungs,
            only_lungs=only_lungs,
        )
    print(f"{out}: {', '.join(f'{len(dataset.paths(split))} {split}' for split in SPLITS)} scans")
