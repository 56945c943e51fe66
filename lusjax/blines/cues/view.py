"""The plan for the cues, made on the host: where the lung lies on the beam grids, and how it is lit."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from lusjax.blines.pleura.following import Grids, Pleura
from lusjax.blines.profiles import blur, ramp, sample
from lusjax.blines.strips import BEAMS, ROWS

LAYERS = 6  # of depth, from the pleura to the end of the beams
LAYER_DEPTHS = (np.arange(LAYERS) + 0.5) / LAYERS - 0.5  # from the lung's middle, as shares of its depth
LEAN_ROWS = 48  # `vertical_deg` is an angle on a lung of so many rows
PLEURA_ROWS = 3  # below its middle, the lung begins
MIN_MOVING_S = 0.3  # a shorter clip is read as pictures
MIN_LEAN_GAIN = 1.2  # edges must add up this much better along a lean than upright


class LungView(NamedTuple):
    """What the cues need beside the grids. Levels are shares of the pleura's echo where it is well seen.

    Attributes:
        top: The row at which the lung begins.
        echo: The pleura's level.
        pleura: How surely the beam shows a thin, bright pleura, from 0 to 1.
        wall: The chest wall's level.
        seen: Which layers of each line lie in the picture, as 0 or 1.
        lean: Beams by which lines drift to the right over the lung's depth.
        wall_depth: The pleura's depth, as a share of the beams' length.
        full_echo: The grey level that the others are shares of.
        moving: 1 for a clip that shows motion, and 0 for pictures.
    """

    times_s: Float[np.ndarray, " frame"]
    top: Float[np.ndarray, "frame beam"]
    echo: Float[np.ndarray, "frame beam"]
    pleura: Float[np.ndarray, "frame beam"]
    wall: Float[np.ndarray, "frame beam"]
    seen: Float[np.ndarray, "layer beam"]
    lean: Float[np.ndarray, " beam"]
    wall_depth: Float[np.ndarray, ""]
    full_echo: Float[np.ndarray, ""]
    moving: Float[np.ndarray, ""]

    def of_frames(self, frames: np.ndarray) -> "LungView":
        """The view of the frames with these indices."""
        times_s, top, echo, pleura, wall = (values[frames] for values in self[:5])
        return self._replace(times_s=times_s, top=top, echo=echo, pleura=pleura, wall=wall)


def view_lung(
    grids: Grids,
    pleura: Pleura,
    valid: Bool[np.ndarray, "depth beam"],
    frame_rate_hz: float,
    vertical_deg: float,
) -> LungView:
    """Plan the cues of some seconds of a clip. A line is named by the beam in which it leaves the pleura."""
    frames, rows, beams = grids.shape
    unit = beams / BEAMS
    top = blur(pleura.rows, 2 * unit) + PLEURA_ROWS * rows / ROWS
    some = slice(None, None, max(1, frames // 8))
    shares = (np.arange(LEAN_ROWS) + 0.5) / LEAN_ROWS
    depths = top[some, None] + shares[None, :, None] * (rows - 1 - top[some, None])
    layers = sample(grids[some], depths, axis=1).reshape(len(depths), LAYERS, -1, beams).mean(axis=2)
    inside = sample(valid.astype(np.float32), depths.mean(axis=0), axis=0)
    seen = inside.reshape(LAYERS, -1, beams).mean(axis=1) > 0.9
    lean = _common_lean(layers / pleura.typical_echo, seen, np.tan(np.radians(vertical_deg)) * LEAN_ROWS)
    paths = np.arange(beams) + np.outer(LAYER_DEPTHS + 0.5, lean)
    seen = (sample(seen.astype(np.float32), paths) > 0.9) & (np.abs(paths - (beams - 1) / 2) <= beams / 2)

    echo = blur(pleura.echo, unit) / pleura.typical_echo
    contrast = blur(pleura.contrast, 1.2 * unit) / pleura.typical_contrast
    echo, contrast = (blur(values, 0.08 * frame_rate_hz, axis=0) for values in (echo, contrast))
    lasts = frames >= max(4, MIN_MOVING_S * frame_rate_hz)
    view = LungView(
        times_s=np.arange(frames) / frame_rate_hz,
        top=top,
        echo=echo,
        pleura=ramp(echo, 0.4, 0.7) * ramp(contrast, 0.2, 0.55),
        wall=blur(pleura.wall, 3 * unit) / pleura.typical_echo,
        seen=seen,
        lean=lean,
        wall_depth=np.average(pleura.rows, weights=pleura.echo**2 + 1e-9) / rows,
        full_echo=np.array(pleura.typical_echo),
        moving=np.array(lasts and np.ptp(layers, axis=0).mean() > 0.003 * pleura.typical_echo),
    )
    return LungView(*(np.asarray(part, np.float32) for part in view))


def _common_lean(
    layers: Float[np.ndarray, "frame layer beam"], seen: Bool[np.ndarray, "layer beam"], most: float
) -> Float[np.ndarray, " beam"]:
    """The lean, linear across the beams, along which the edges of lines and shadows add up best.

    Artefacts follow the true beams, so it is zero unless those were steered, or a crop hid their spread.
    """
    beams = layers.shape[-1]
    edges = np.gradient(blur(layers, beams / BEAMS), axis=-1) * seen[None]
    edges /= np.sqrt((edges**2).mean(axis=(0, 2), keepdims=True)) + 1e-3
    steps = np.linspace(-1, 1, 17) * most
    paths = np.arange(beams) + steps[:, None, None] * LAYER_DEPTHS[:, None]
    energy = (sample(edges[None], paths[:, None]).sum(axis=2) ** 2).sum(axis=1)  # [lean, beam]
    across = np.linspace(-1, 1, beams)
    fields = (steps[:, None, None] + 1.5 * steps[None, steps >= 0, None] * across).reshape(-1, beams)
    totals = sample(energy, np.interp(fields, steps, np.arange(len(steps))), axis=0).sum(axis=1)
    upright = energy[len(steps) // 2].sum()
    return np.clip(fields[totals.argmax()], steps[0], steps[-1]) * (totals.max() > MIN_LEAN_GAIN * upright)
