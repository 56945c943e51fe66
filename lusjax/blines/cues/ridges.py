"""B-lines that show themselves as narrow ridges.

A B-line rides on the sliding lung, so it moves and flickers. The bright column between two ribs, which is
the commonest false B-line, stays put, and A-lines cross it.
"""

import numpy as np

from lusjax.blines.cues.candidates import BORDER, FAINTEST, Candidate
from lusjax.blines.cues.lung import BEAMS, Lung
from lusjax.blines.pleura.following import Pleura
from lusjax.blines.profiles import blur, peak_position, ramp, ridge, sample, window_mean

BROAD = 0.5  # a broad ridge counts for less, being more like a column


def ridge_candidates(
    lung: Lung, pleura: Pleura, frame_rate_hz: float, threshold: float, *, motion: bool
) -> list[Candidate]:
    """Ridges, scored by their contrast over the stripes along them.

    With `motion`, what is always there does not count, and the score grows with the ridge's flicker.
    """
    beams = lung.layers.shape[-1]
    unit = beams / BEAMS
    # Levels are shares of the pleura's echo, so that gain drops out.
    levels = blur(lung.layers, 0.03 * frame_rate_hz, axis=0) / pleura.typical_echo
    stripes = blur(lung.stripes, 0.04 * frame_rate_hz, axis=0) / pleura.typical_echo
    ridges = ridge(levels, unit, 3.5 * unit)
    passing = ridges - np.percentile(ridges, 30, axis=0).astype(np.float32) if motion else ridges

    level, whole, height = (lung.mean(values, 0, 5) for values in (levels, ridges, passing))
    narrow, broad = (blur(level, 0.8 * w) - _brighter_flank(level, 3 * w, 5 * w) for w in (unit, 1.8 * unit))
    contrast = np.maximum(np.maximum(narrow, BROAD * broad), 0)
    strength = (contrast + 0.02) / (stripes + 0.005) / threshold
    if motion:
        moment = max(0.12 * frame_rate_hz, 1.5)
        strength *= (blur(np.abs(whole - blur(whole, moment, axis=0)), moment, axis=0) + 0.001) ** 0.8

    upper, deep = (np.maximum(lung.mean(passing, *layers), 0) for layers in ((0, 2), (2, 6)))
    strength *= ramp(deep / (upper + 1e-4), 0.05, 0.25)  # a Z-line fades early
    strength *= ramp(whole / (np.abs(height) + 1e-4), 0, 0.5)  # the trough beside a line also comes and goes
    echo = blur(pleura.echo, unit) / pleura.typical_echo
    echo[:, [0, -1]] = 0
    strength *= ramp(_brighter_flank(echo, 3 * unit, 6 * unit), 0.3, 0.7)  # a column has shadow on both sides
    readable = (lung.seen.sum(axis=0) >= 3) & (np.abs(np.linspace(-0.5, 0.5, beams)) < 0.5 - 2 * BORDER)

    peaks = (height > np.maximum(np.roll(height, 1, axis=1), 0)) & (height >= np.roll(height, -1, axis=1))
    frames, places = np.nonzero(peaks & readable[None] & (pleura.echo > 0) & (strength >= FAINTEST))
    centres, widths = _outline(blur(level, 0.5 * unit)[frames], peak_position(height[frames], places), unit)
    return list(map(Candidate, *(v.tolist() for v in (frames, centres, widths, strength[frames, places]))))


def _brighter_flank(values: np.ndarray, near: float, far: float) -> np.ndarray:
    return np.maximum(window_mean(values, -far, -near), window_mean(values, near, far))


def _outline(profiles: np.ndarray, peaks: np.ndarray, unit: float) -> tuple[np.ndarray, np.ndarray]:
    """The middle of, and the distance between, the steepest slopes on either side of each peak."""
    reach = unit * np.arange(1, 4.6, 0.5)
    slopes = np.gradient(profiles, axis=-1)
    left = peaks - reach[sample(slopes, peaks[:, None] - reach[None]).argmax(axis=1)]
    right = peaks + reach[sample(slopes, peaks[:, None] + reach[None]).argmin(axis=1)]
    return (left + right) / 2, right - left
