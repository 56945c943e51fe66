"""Turn what was found on the beam grid into lines in the picture's own pixels."""

import numpy as np
from jaxtyping import Bool, Float

from lusjax.blines.cues.candidates import CONFLUENT_SHARE
from lusjax.blines.identification import FrameResult
from lusjax.blines.screen.beam_grid import BeamGrid
from lusjax.blines.summary import count_lines
from lusjax.blines.tracking import Track
from lusjax.lines import BLine, FrameLines, Polyline

POINTS = 17  # in a polyline


def frame_lines(
    index: int, time_s: float | None, result: FrameResult, tracks: dict[int, Track], grid: BeamGrid
) -> FrameLines:
    """The lines of frame `index`, through which the numbered `tracks` pass."""
    rows, count = grid.shape
    beams = np.arange(count)
    b_lines, covers = [], []
    for number, track in tracks.items():
        middle, width = track.beams[index - track.start], track.widths[index - track.start]
        lean = np.interp(middle, beams, result.lean)
        first = np.clip(middle - lean / 2, 0, count - 1)
        top = np.interp(first, beams, result.pleura)
        axis = np.linspace([first, top], [middle + lean / 2, rows - 1], 64)
        points = np.stack(
            grid.to_pixels(*np.r_[axis, [[first - width / 2, top], [first + width / 2, top]]].T), axis=1
        )
        origin, end = _polyline(points[[0, np.flatnonzero(grid.shows(points[:-2])).max(initial=0)]], grid)
        width_px = float(np.linalg.norm(points[-1] - points[-2]))
        confluent = bool(np.median(track.widths) > CONFLUENT_SHARE * count)
        b_lines.append(BLine(origin, end, width_px, track.confidence, number, confluent))
        covers.append(np.clip(width / 2 + 0.5 - np.abs(beams - first), 0, 1))

    covered = np.max([np.zeros(count), *covers], axis=0)
    length = np.maximum(result.visible, covered).sum()
    number_of_lines = count_lines(b_lines, [100 * cover.sum() / length for cover in covers])
    # A B-line starts on the pleura, however faint the pleura is there.
    pleura = _curve(result.pleura, result.visible | (covered > 0), grid)
    if not pleura:
        return FrameLines(index, time_s, None)
    a_lines = (_curve(line, result.visible & (covered < 0.5), grid) for line in result.a_lines)
    b_lines.sort(key=lambda line: line.origin[0])
    percent = float(100 * covered.sum() / length)
    return FrameLines(
        index, time_s, pleura, tuple(filter(None, a_lines)), tuple(b_lines), number_of_lines, percent
    )


def _curve(rows: Float[np.ndarray, " beam"], shown: Bool[np.ndarray, " beam"], grid: BeamGrid) -> Polyline:
    """From the first beam that is shown to the last, within the picture."""
    points = np.stack(grid.to_pixels(np.arange(len(rows)), rows), axis=1)
    beams = np.flatnonzero(shown & grid.shows(points) & (rows < grid.shape[0]))
    if len(beams) < 2:
        return ()
    return _polyline(points[np.unique(np.linspace(beams[0], beams[-1], POINTS).round().astype(int))], grid)


def _polyline(points: Float[np.ndarray, "point 2"], grid: BeamGrid) -> Polyline:
    last = np.array([grid.picture_shape[::-1]]) - 1
    return tuple(map(tuple, np.clip(points, 0, last).tolist()))
