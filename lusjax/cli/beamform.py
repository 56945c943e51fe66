"""`lusjax beamform`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    scan: Annotated[Path, typer.Argument(help="Channel data: zea, UFF, Verasonics, MUST or PyBF.")],
    out: Annotated[Path, typer.Option(help="The picture to write: .png, .pdf or .svg.")],
    frame: Annotated[int, typer.Option(min=0, help="Which frame of the file, from 0.")] = 0,
    config: Annotated[
        Path | None, typer.Option(help="TOML with f_number, dynamic_range_db and gain_db_cm_mhz.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a file that lusjax did not write.")] = False,
) -> None:
    """Draw the B-mode of a scan, with axes in millimetres."""
    from lusjax.errors import LusjaxError, SettingsError
    from lusjax.io.overwrite import require_replaceable
    from lusjax.io.progress import announce_devices
    from lusjax.io.scans import read_scan
    from lusjax.physics.beamforming import BeamformSettings, beamform
    from lusjax.report.bmode import write_bmode
    from lusjax.settings import load_settings

    SettingsError.unless(
        out.suffix.lower() in (".png", ".pdf", ".svg"), f"--out must end in .png, .pdf or .svg: {out}"
    )
    require_replaceable(out, force)
    settings, channels = load_settings(BeamformSettings(), config), read_scan(scan, frame)
    try:
        bmode = beamform(channels, settings)
    except LusjaxError as error:
        raise LusjaxError(f"{scan}: {error}") from None
    write_bmode(bmode, out)
    announce_devices()
    print(out)
