"""`lusjax simulate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option


def command(
    out: Annotated[Path, Option(help="The scan to write, as .h5.")],
    solver: Annotated[
        str | None, Option(help="hybrid (the default), or full: the reference, about a minute an event.")
    ] = None,
    aeration: Annotated[
        float | None,
        Option(help="Percent of air under the pleura, 10 to 90. By default the lung is healthy."),
    ] = None,
    patch_mm: Annotated[
        list[float] | None,
        Option(help="Put a de-aerated patch, 2 mm wide, this far right of the centre. Repeatable."),
    ] = None,
    pleura_depth_mm: Annotated[float | None, Option(min=2, max=60, help="By default 15.")] = None,
    events: Annotated[int | None, Option(help="Only this many central events, of 128.")] = None,
    record_us: Annotated[
        float | None, Option(min=1, max=400, help="The record's length, by default 87.6.")
    ] = None,
    seed: Annotated[int | None, Option(help="Which random anatomy, by default 0.")] = None,
    lung_image: Annotated[
        Path | None, Option(help="A histology picture; green of 0.8 or more is air.")
    ] = None,
    lung_pixel_um: Annotated[float | None, Option(help="The size of its pixels.")] = None,
    wall_image: Annotated[
        Path | None, Option(help="A picture of labels: 0 background, 1 connective, 2 muscle, 3 fat.")
    ] = None,
    wall_pixel_um: Annotated[float | None, Option(help="The size of its pixels.")] = None,
    config: Annotated[Path | None, Option(help="TOML with the probe, the anatomy and the grid.")] = None,
) -> None:
    """Simulate one lung scan. If it is interrupted, the same command resumes it."""
    from dataclasses import replace

    from lusjax.errors import SettingsError
    from lusjax.io.anatomy_pictures import read_lung_picture, read_wall_picture
    from lusjax.io.progress import slow_progress
    from lusjax.settings import load_settings
    from lusjax.simulation.anatomy.lung import Patch
    from lusjax.simulation.pictured import Picture
    from lusjax.workflows.simulate import SimulationSettings, simulate

    SettingsError.unless(out.suffix.lower() in (".h5", ".hdf5"), f"--out must end in .h5 or .hdf5: {out}")
    settings = load_settings(SimulationSettings(), config)
    if patch_mm:
        patches = tuple(Patch(x_m=x_mm / 1e3) for x_mm in patch_mm)
        settings = replace(settings, anatomy=replace(settings.anatomy, patches=patches))
    pictures = {}
    for name, path, pixel_um, read in (
        ("lung", lung_image, lung_pixel_um, read_lung_picture),
        ("wall", wall_image, wall_pixel_um, read_wall_picture),
    ):
        SettingsError.unless(
            (path is None) == (pixel_um is None), f"--{name}-image and --{name}-pixel-um go together"
        )
        if path is not None and pixel_um is not None:
            pictures[name] = Picture(read(path), pixel_um / 1e6)

    with slow_progress("Events") as update:
        simulate(
            settings,
            out=out,
            solver=solver,
            seed=seed,
            aeration_percent=aeration,
            pleura_depth_m=pleura_depth_mm and pleura_depth_mm / 1e3,
            events=events,
            record_s=record_us and record_us / 1e6,
            lung_picture=pictures.get("lung"),
            wall_picture=pictures.get("wall"),
            progress=lambda done, total: update(completed=done, total=total),
        )
    typer.echo(out)
