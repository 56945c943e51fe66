"""B-modes of scans, with axes in millimetres."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from lusjax.io.overwrite import sealed_path
from lusjax.physics.bmode import BMode

_ZOOM = 4
_MAX_SIDE = 8192


def draw_bmode(axes: Axes, bmode: BMode) -> AxesImage:
    """Draw `bmode` to scale, after enlarging it four times bicubically."""
    grey = bmode.grey(*(min(_ZOOM * side, _MAX_SIDE) for side in bmode.db.shape))
    left, right, bottom, top = (1e3 * edge for edge in bmode.extent_m)
    axes.set(xlabel="Lateral position (mm)", ylabel="Depth (mm)")
    decibels, floor = (grey - 1) * bmode.dynamic_range_db, -bmode.dynamic_range_db
    extent = (left, right, bottom, top)
    return axes.imshow(decibels, "gray", vmin=floor, vmax=0, extent=extent, interpolation_stage="data")


def write_bmode(bmode: BMode, path: Path) -> None:
    """Save `bmode` with its axes and its grey scale, in the format that the suffix of `path` names."""
    left, right, bottom, top = bmode.extent_m
    inches_a_metre = 6 / max(right - left, bottom - top)
    size = (inches_a_metre * (right - left) + 2, max(inches_a_metre * (bottom - top), 1.5) + 0.7)
    figure = Figure(size, layout="compressed")
    axes = figure.subplots()
    figure.colorbar(draw_bmode(axes, bmode), ax=axes, label="Echo (dB)")
    with sealed_path(path) as partial:
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=150, bbox_inches="tight")
