"""The pleura's course in the mean of many frames, from which each frame's pleura is then followed."""

import numpy as np
from jaxtyping import Bool, Float

from lusjax.blines.profiles import blur, ramp, ridge, sample, window_mean
from lusjax.blines.strips import ROWS, STRIPS, cut_strips, strip_stride
from lusjax.blines.transform import LineTransform

Scores = Float[np.ndarray, "strip angle depth"]

CHANGE_S = 0.16  # over which sliding renews the speckle, and a video codec shows that it has
BEND_COST = 0.03  # for turning by 10° between strips, in units of the best peak
SLIP_COST = 0.03  # for leaving the line that the angles predict by one row


def pleura_scores(
    grids: Float[np.ndarray, "frame depth beam"],
    valid: Bool[np.ndarray, "depth beam"],
    tilts_deg: Float[np.ndarray, " angle"],
    frame_rate_hz: float,
    transform: LineTransform,
) -> Scores:
    """How like the pleura each near-horizontal line through each strip is, the best being 1.

    The pleura is a thin, bright line. Unlike a fascia it has layers above it and none below, and the
    speckle below it changes. Unlike a rib it casts no shadow.
    """
    rows = grids.shape[1]
    unit = rows / ROWS
    sinograms = transform(cut_strips(grids.mean(axis=0)), -90 - tilts_deg, rows).swapaxes(1, 2)
    # A line that crosses its strip's middle at some row has the offset (row - centre) cos(tilt).
    centre = (rows - 1) / 2
    offsets = centre + np.outer(np.cos(np.radians(tilts_deg)), np.arange(rows) - centre)
    lines = sample(sinograms, offsets[None])
    lines = np.maximum(lines, 0) / (np.percentile(lines, 99.5) + 1e-6)

    def around(values: np.ndarray, start: int, stop: int) -> np.ndarray:
        return window_mean(values, start * unit, stop * unit)

    standing_out = np.maximum(ridge(lines, 0.8 * unit, 3 * unit) + ridge(lines, 1.2 * unit, 6 * unit), 0)
    bright = blur(lines, 0.8 * unit) + 0.02
    layers = np.abs(ridge(lines, 0.7 * unit, 2 * unit)) + 0.005
    last_layer = around(layers, -24, -4) ** 0.3 / around(layers, 4, 24)
    unshadowed = (around(lines, 4, 14) + 0.05) * (around(lines, 4, 50) + 0.05)
    below_skin = np.exp(0.7 * ramp(np.arange(rows) / rows, 0, 0.25))
    central = np.exp(-0.25 * np.linspace(-1, 1, STRIPS) ** 2)[:, None, None]
    scores = standing_out * (bright * unshadowed) ** 0.7 * last_layer * below_skin * central
    if len(grids) > 2 * (lag := max(1, round(CHANGE_S * frame_rate_hz))):
        change = cut_strips(np.abs(np.diff(grids[::lag], axis=0)).mean(axis=0)).mean(axis=-1)[:, None]
        scores *= around(change, 0, 12) + 0.2 * change.mean() + 1e-4
    scores *= cut_strips(valid).mean(axis=-1)[:, None] > 0.7
    return scores / (scores.max() + 1e-12)


def best_course(
    scores: Scores, tilts_deg: Float[np.ndarray, " angle"], beams: int, straight: Float[np.ndarray, " depth"]
) -> Float[np.ndarray, " beam"]:
    """The row in each beam of the smooth curve that gathers the highest score, by dynamic programming.

    Args:
        straight: The curvature on the grid of a line that is straight in the body, which costs nothing.
    """
    _, angles, rows = scores.shape
    stride = strip_stride(beams)
    slopes = np.tan(np.radians(tilts_deg))
    # Every move into the state (angle, row): from a nearby angle, and a row near the one they predict.
    turn, slip = (axis.reshape(-1, 1, 1) for axis in np.meshgrid(np.arange(-3, 4), np.arange(-2, 3)))
    angle = np.arange(angles)[:, None]
    from_angle = np.clip(angle + turn, 0, angles - 1)
    from_row = np.arange(rows) - np.rint(stride * (slopes[angle] + slopes[from_angle]) / 2).astype(int) + slip
    source = from_angle * rows + np.clip(from_row, 0, rows - 1)
    free_turn = np.degrees(stride * straight / (1 + slopes[angle] ** 2))
    bend = tilts_deg[angle] - tilts_deg[from_angle] - free_turn
    cost = (BEND_COST * (bend / 10) ** 2 + SLIP_COST * slip**2).astype(np.float32)

    total, choices = scores[0], []
    for strip in scores[1:]:
        offers = total.ravel()[source] - cost
        choice = offers.argmax(axis=0)[None]
        choices.append(np.take_along_axis(source, choice, 0).ravel())
        total = strip + offers.max(axis=0)
    states = [int(total.argmax())]
    for choice in reversed(choices):
        states.append(choice[states[-1]])
    tilt, row = np.divmod(states[::-1], rows)
    centres = stride * np.arange(STRIPS + 2) - 0.5
    ends = row[0] - stride * slopes[tilt[0]], row[-1] + stride * slopes[tilt[-1]]
    return blur(np.interp(np.arange(beams), centres, [ends[0], *row, ends[1]]), stride / 3)
