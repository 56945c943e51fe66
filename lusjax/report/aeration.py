"""The picture of a scan's aeration, and the report of `lusjax aeration`."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from lusjax.aeration.estimator import Aeration
from lusjax.physics.bmode import BMode
from lusjax.report.bmode import draw_bmode
from lusjax.report.page import Column, jpeg_url, render_page, view_script

_COLOURS: dict[str, Any] = {"cmap": "viridis", "vmin": 0, "vmax": 100}
_SHOWN_BELOW_M = 0.012
_COLUMNS = (
    Column("percent_aeration", "Aeration %", "The share of air in the mapped band under the pleura.", ".0f"),
    Column(
        "interval_low",
        "90% interval, low",
        "On simulated scans, the true share lay between the interval's ends nine times in ten.",
        ".0f",
    ),
    Column("interval_high", "90% interval, high", "The interval's upper end.", ".0f"),
    Column("pleura_depth_mm", "Pleura depth, mm", "The median depth of the pleura below the probe.", ".1f"),
    Column("frames", "Frames", "How many frames the file holds. Each gets a percent of its own.", "d"),
)


class Pictures(NamedTuple):
    """One figure, with and without the map over its B-mode."""

    overlaid: Image.Image
    bare: Image.Image

    @property
    def png(self) -> bytes:
        file = io.BytesIO()
        self.overlaid.save(file, "PNG")
        return file.getvalue()


def render_report(rows: Sequence[Mapping[str, Any]], skipped: Sequence[tuple[str, str | None]]) -> str:
    """The page's HTML. See `render_page` for `rows` and `skipped`."""
    return render_page("aeration.html", _COLUMNS, rows, skipped)


def scan_view(pictures: Pictures, record: Mapping[str, Any]) -> bytes:
    """What the page's pane needs."""
    urls = {name: jpeg_url(picture) for name, picture in pictures._asdict().items()}
    figures = {name: record[name] for name in ("percent_aeration", "interval_90", "interval_is_conformal")}
    return view_script({**urls, **figures})


def draw_scan(bmode: BMode, estimates: Sequence[Aeration | None], frame: int = 0) -> Pictures:
    """One frame's map where it lies in the B-mode, then flattened and enlarged, then its curve.

    Where there are several frames, the percent of each follows. One that is not assessable is None.
    """
    aeration = estimates[frame]
    assert aeration is not None
    rows = bmode.z_m <= aeration.echo_depth_m.max() + _SHOWN_BELOW_M
    figure = Figure((7, 8), dpi=110, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    heights = (5, 0.9, 1.5, 1.5) if len(estimates) > 1 else (5, 0.9, 1.5)
    scan, flat, curve, *frames = figure.subplots(len(heights), height_ratios=heights)
    for axes in (scan, flat):
        axes.sharex(curve)
        axes.tick_params(labelbottom=False)
    draw_bmode(scan, replace(bmode, db=bmode.db[rows], z_m=bmode.z_m[rows]))
    limits = {"xlim": scan.get_xlim(), "ylim": scan.get_ylim()}
    x_mm, below_mm, percents = 1e3 * aeration.x_m, 1e3 * aeration.below_pleura_m, 100 * aeration.map
    depths_mm = 1e3 * aeration.echo_depth_m + below_mm[:, None]
    overlay = scan.pcolormesh(
        np.broadcast_to(x_mm, percents.shape), depths_mm, percents, shading="gouraud", **_COLOURS
    )
    low, high = aeration.interval_90
    title = f"Aeration {aeration.percent_aeration:.0f}% (90% interval {low:.0f} to {high:.0f}%)"
    if frames:
        title = f"Frame {frame}: {title.lower()}"
        _draw_frames(frames[0], estimates)
    scan.set(title=title, xlabel="", aspect="auto", **limits)

    mesh = flat.pcolormesh(x_mm, below_mm, percents, **_COLOURS)
    flat.set(ylabel="Under the\npleura (mm)")
    flat.yaxis.set_inverted(True)
    figure.colorbar(mesh, ax=[scan, flat], label="Probability of air (%)", aspect=40)
    curve.axhspan(low, high, color="#56b4e9", alpha=0.3, linewidth=0)
    curve.axhline(aeration.percent_aeration, color="#0072b2", linestyle="--", label="Mean, and its interval")
    curve.plot(x_mm, aeration.curve, color="black")
    curve.set(xlabel="Lateral position (mm)", ylabel="Aeration (%)", ylim=(0, 100), xlim=limits["xlim"])
    curve.legend(loc="best", fontsize="small", frameon=False)

    def render() -> Image.Image:
        canvas.draw()
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    overlaid = render()
    figure.set_layout_engine("none")
    overlay.set_visible(False)
    return Pictures(overlaid, render())


def _draw_frames(axes: Axes, estimates: Sequence[Aeration | None]) -> None:
    figures = [(each.percent_aeration, *each.interval_90) if each else (np.nan,) * 3 for each in estimates]
    (percents, lows, highs), frames = np.transpose(figures), np.arange(len(estimates))
    axes.vlines(frames, lows, highs, color="#56b4e9")
    axes.plot(frames, percents, "o-", color="#0072b2", markersize=3)
    axes.set(xlabel="Frame", ylabel="Aeration (%)", xlim=(-0.5, len(frames) - 0.5), ylim=(0, 100))
    axes.locator_params(axis="x", integer=True)
