"""A-lines: the pleura's echo again, at multiples of its depth."""

import numpy as np
from jaxtyping import Bool, Float

from lusjax.blines.pleura.following import Grids
from lusjax.blines.profiles import blur, peak_position, ridge, sample
from lusjax.blines.strips import ROWS
from lusjax.blines.transform import LineTransform

COLUMNS = 16  # to which the visible pleura's beams are thinned
TILTS_DEG = np.array([-10.0, 0.0, 10.0])
HIDDEN_WALL = 0.12  # of the grid's depth: how much of the chest wall a crop may have cut off
LEAST_CLARITY = 4.0


def find_a_lines(
    grids: Grids,
    pleura_rows: Float[np.ndarray, "frame beam"],
    visible: Bool[np.ndarray, "frame beam"],
    valid: Bool[np.ndarray, "depth beam"],
    transform: LineTransform,
) -> list[Float[np.ndarray, "frame beam"]]:
    """The rows of each A-line in a block of frames, NaN in the frames that do not show it."""
    _, rows, beams = grids.shape
    unit = rows / ROWS
    shown = np.flatnonzero(visible.mean(axis=0) > 0.5)
    if len(shown) < 4:
        return []
    columns = shown[np.linspace(0, len(shown) - 1, COLUMNS).round().astype(int)]
    pleura = blur(pleura_rows, beams / 48)
    depth = float(pleura[:, columns].mean())
    hidden = 0.0 if valid[0].all() and depth > 0.2 * rows else HIDDEN_WALL * rows
    relief = pleura - depth

    def copy_at(row: np.ndarray, relief: np.ndarray) -> np.ndarray:
        """The nth echo lies n times as deep, so it also tilts and curves n times as much."""
        return row + relief * (row + hidden / 2) / (depth + hidden / 2)

    row = np.arange(rows)
    flat = sample(grids[..., columns], copy_at(row[None, :, None], relief[:, None, columns]), axis=1)
    lines = ridge(transform(flat, TILTS_DEG - 90, rows).swapaxes(1, 2), unit, 4 * unit)
    lines = blur(lines, 1.5, axis=0)
    mean = lines.mean(axis=0).max(axis=0)
    below = (row > depth + 6 * unit) & (row < rows - 3)
    if not below.any():
        return []
    least = LEAST_CLARITY * (1.5 * np.median(np.abs(lines.mean(axis=0)[1, below])) + 0.2 / 255)

    found, last, spacing = [], depth, (0.85 * depth, 1.15 * depth + hidden)
    while (window := below & (row >= last + spacing[0]) & (row <= last + spacing[1])).any():
        peak = int(np.argmax(np.where(window, mean, -np.inf)))
        if mean[peak] < least or mean[peak] < mean[peak - 1 : peak + 2].max():
            break
        near = lines.max(axis=1) * (np.abs(row - peak) <= 3 * unit)[None]
        at = np.where(near.max(axis=1) > 0.5 * least, peak_position(near), np.nan)
        found.append(copy_at(at[:, None], relief))
        last, spacing = peak, (0.85 * (peak - last), 1.15 * (peak - last))
    return found
