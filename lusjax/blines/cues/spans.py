"""B-lines and confluent bands that show themselves by their outline, with or without motion."""

import numpy as np

from lusjax.blines.cues.candidates import BORDER, CONFLUENT_SHARE, FAINTEST, Candidate
from lusjax.blines.cues.lung import BEAMS, Lung
from lusjax.blines.pleura.following import Pleura
from lusjax.blines.profiles import blur, peak_position, ramp, sample

EDGES = 12  # of each sign, the strongest so many in a frame
LAYERING = 0.035  # the most in white lung, as a share of its brightness
MARGIN = 6  # dark beams added at each side, so that a band which leaves the sector has an edge there


def span_candidates(lung: Lung, pleura: Pleura, frame_rate_hz: float, threshold: float) -> list[Candidate]:
    """Bright spans between a rising and a falling edge, both of which last from the pleura to the far field.

    A Z-line's edges fade with depth. The column between ribs has such edges, but it has shadow on both sides,
    where a B-line has pleura on one at least. A span between shadows counts only as white lung: as bright
    deep down as the chest wall, and free of A-lines.
    """
    beams = lung.layers.shape[-1]
    unit = beams / BEAMS

    def framed(values: np.ndarray, seconds: float) -> np.ndarray:
        return np.pad(blur(values, seconds * frame_rate_hz, axis=0), ((0, 0), (MARGIN, MARGIN)))

    thirds = np.stack([framed(lung.mean(lung.layers, top, top + 2), 0.025) for top in (0, 2, 4)], axis=1)
    thirds = blur(thirds, 0.7 * unit)
    frames, left, right = _spans(thirds[:, 1:].mean(axis=1) + 0.5 * thirds[:, 0], unit)
    width, centres = right - left, (left + right) / 2 - MARGIN
    inset = np.minimum(2 * unit, width / 2)

    def inside(values: np.ndarray) -> np.ndarray:
        return sample(values[frames], np.linspace(left + width / 5, right - width / 5, 7, axis=1)).mean(
            axis=1
        )

    def beside(values: np.ndarray) -> np.ndarray:
        return sample(values[frames], np.stack([left - 3.5 * unit, right + 3.5 * unit], axis=1))

    # The lower edge, in the third of the depth where it is lowest, against the stripes along the span.
    places = np.stack([left - 2 * unit, left + inset, right - inset, right + 2 * unit], axis=1)
    levels = sample(thirds[frames], places[:, None])
    edge = np.minimum(levels[..., 1] - levels[..., 0], levels[..., 2] - levels[..., 3]).min(axis=1)
    sharpness = edge / (inside(framed(lung.stripes, 0.04)) + 0.003 * pleura.typical_echo) / threshold

    echo = framed(blur(pleura.echo, unit), 0.08) / pleura.typical_echo
    contrast = framed(blur(pleura.contrast, 1.2 * unit), 0.08) / pleura.typical_contrast
    pleura_beside = (ramp(beside(echo), 0.4, 0.7) * ramp(beside(contrast), 0.2, 0.55)).max(axis=1)
    pleura_beside *= (left > MARGIN + BORDER * beams) & (right < MARGIN + (1 - BORDER) * beams - 1)

    # Each of these reaches 1 in white lung, even in the span's darkest tenth.
    throughout = np.linspace(left + inset, right - inset, 24, axis=1)[:, None]
    upper, middle, deep = np.percentile(sample(thirds[frames], throughout), 10, axis=-1).T + 1e-6
    signs_of_white = [
        middle / (inside(framed(pleura.wall, 0.025)) + 1e-6),
        middle / (0.5 * pleura.typical_echo),
        deep / (0.6 * upper),
        LAYERING * middle / (inside(framed(lung.layering, 0.04)) + 1e-6),
        width / (CONFLUENT_SHARE * beams),
    ]
    whiteness = np.minimum(np.min(signs_of_white, axis=0) ** 3, 2 * sharpness)

    strength = np.maximum(sharpness * pleura_beside, whiteness) * ramp(inside(echo), 0.3, 0.6)
    kept = (strength >= FAINTEST) & (np.interp(centres, np.arange(beams), lung.seen[2]) > 0.5)
    return list(map(Candidate, *(values[kept].tolist() for values in (frames, centres, width, strength))))


def _spans(levels: np.ndarray, unit: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(frame, left, right) of each pair of edges between which the level stays above that of both edges."""
    slopes = np.gradient(levels, axis=1)
    (rises, is_rise), (falls, is_fall) = _steepest(slopes), _steepest(-slopes)
    pairs = is_rise[:, :, None] & is_fall[:, None] & (falls[:, None] - rises[:, :, None] > 1.5 * unit)
    frames, rise, fall = np.nonzero(pairs)
    edges = np.stack([rises[frames, rise], falls[frames, fall]], axis=1)
    inset = np.minimum(unit, np.diff(edges) / 2 - 0.5)
    beam = np.arange(levels.shape[1])[None]
    between = (beam >= edges[:, :1] + inset) & (beam <= edges[:, 1:] - inset)
    lowest = np.where(between, levels[frames], np.inf).min(axis=1)
    slack = 0.25 * unit * np.abs(sample(slopes[frames], edges)).min(axis=1)
    kept = lowest > sample(levels[frames], edges).max(axis=1) - slack
    return frames[kept], edges[kept, 0], edges[kept, 1]


def _steepest(slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of each frame's `EDGES` highest peaks of slope, and which of those exist."""
    peaks = (slopes > 0) & (slopes >= np.roll(slopes, 1, axis=1)) & (slopes > np.roll(slopes, -1, axis=1))
    order = np.argsort(-slopes * peaks, axis=1)[:, :EDGES]
    return peak_position(slopes[:, None], order), np.take_along_axis(peaks, order, axis=1)
