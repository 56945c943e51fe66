"""Turn a frame's record of covered beams into lines in the picture's own pixels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float

from lusjax.blines.cover import Cover, Run, confidence, find_runs
from lusjax.blines.screen.beam_grid import BeamGrid
from lusjax.lines import BLine, FrameLines, Polyline

Rows = Float[np.ndarray, " beam"]

POINTS = 17  # in a polyline
AXIS_POINTS = 64  # at which a B-line is checked to be in the picture


def draw_frame(
    frame: FrameLines,
    cover: Cover,
    grid: BeamGrid,
    *,
    pleura_rows: Rows,
    a_line_rows: Sequence[Rows],
    lean: Rows,
    tracks: Sequence[int],
) -> FrameLines:
    """`frame` with its lines and figures. `tracks` number the runs of `cover`."""
    pieces = _curves(pleura_rows, cover.pleura, grid)
    if not pieces:
        return frame
    uncovered = cover.pleura.copy()
    for run in cover.runs:
        uncovered[run.start : run.stop] = False
    numbered = zip(cover.runs, tracks, strict=True)
    return replace(
        frame,
        pleura=max(pieces, key=lambda piece: abs(piece[-1][0] - piece[0][0])),
        pleura_pieces=pieces,
        a_lines=tuple(piece for rows in a_line_rows for piece in _curves(rows, uncovered, grid)),
        b_lines=tuple(sorted((_b_line(*pair, pleura_rows, lean, grid) for pair in numbered), key=_across)),
        b_line_count=cover.line_count,
        percent_pleura=cover.percent(*cover.runs),
    )


def _across(line: BLine) -> float:
    return line.origin[0]


def _b_line(run: Run, track: int, pleura_rows: Rows, lean: Rows, grid: BeamGrid) -> BLine:
    beams = np.arange(len(pleura_rows))
    top, drift = (np.interp(run.centre, beams, values) for values in (pleura_rows, lean))
    axis = np.linspace([run.centre, top], [run.centre + drift, grid.shape[0] - 1], AXIS_POINTS)
    sides = [[run.centre - run.width / 2, top], [run.centre + run.width / 2, top]]
    points = np.stack(grid.to_pixels(*np.r_[axis, sides].T), axis=1)
    origin, end = _polyline(points[[0, np.flatnonzero(grid.shows(points[:-2])).max(initial=0)]], grid)
    width_px = float(np.linalg.norm(points[-1] - points[-2]))
    return BLine(origin, end, width_px, confidence(run.strength), track, run.confluent)


def _curves(rows: Rows, shown: Bool[np.ndarray, " beam"], grid: BeamGrid) -> tuple[Polyline, ...]:
    """A polyline for each unbroken stretch of beams that is shown, and in the picture."""
    points = np.stack(grid.to_pixels(np.arange(len(rows)), rows), axis=1)
    return tuple(
        _polyline(points[np.linspace(start, stop - 1, min(POINTS, stop - start)).round().astype(int)], grid)
        for start, stop in find_runs(shown & grid.shows(points) & (rows < grid.shape[0]))
        if stop - start > 1
    )


def _polyline(points: Float[np.ndarray, "point 2"], grid: BeamGrid) -> Polyline:
    last = np.array([grid.picture_shape[::-1]]) - 1
    return tuple(map(tuple, np.clip(points, 0, last).tolist()))
