"""The Radon transform of the lung below the pleura, in layers of depth, near the direction of the beams."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from lusjax.blines.pleura.following import Grids
from lusjax.blines.profiles import blur, ridge, sample
from lusjax.blines.strips import ROWS
from lusjax.blines.transform import LineTransform

LAYERS = 6
LAYER_ROWS = 8
BEAMS = 96  # widths are stated for a grid of this many beams, and scaled to the one in use
DEPTHS = (
    np.arange(LAYERS) + 0.5
) / LAYERS - 0.5  # of the layers, from the lung's middle, as shares of its depth


@dataclass(frozen=True)
class Lung:
    """The mean grey level along lines that run down through the lung, named by their beam at mid-depth.

    Attributes:
        layers: The level in each layer, from the pleura down. A B-line is bright in all of them.
        seen: Which of those lie in the picture.
        stripes: How much the level rises and falls along the line: high where A-lines stand.
        layering: The same for structures many beams wide, such as fasciae, in which speckle has no part.
        lean: Beams by which the line drifts to the right over the lung's depth.
    """

    layers: Float[np.ndarray, "frame layer beam"]
    seen: Bool[np.ndarray, "layer beam"]
    stripes: Float[np.ndarray, "frame beam"]
    layering: Float[np.ndarray, "frame beam"]
    lean: Float[np.ndarray, " beam"]

    def mean(self, values: Float[np.ndarray, "frame layer beam"], top: int, bottom: int) -> np.ndarray:
        """The mean of the seen layers from `top` to before `bottom`, or else the last seen one above."""
        count = self.seen.cumsum(axis=0)
        last = self.seen & (count == count[-1])
        weights = self.seen * (np.arange(LAYERS)[:, None] >= top) | last
        weights[bottom:] = False
        return np.einsum(
            "flb,lb->fb", values, (weights / np.maximum(weights.sum(axis=0), 1)).astype(np.float32)
        )


def transform_lung(
    grids: Grids,
    pleura_rows: Float[np.ndarray, "frame beam"],
    valid: Bool[np.ndarray, "depth beam"],
    angles_deg: Float[np.ndarray, " angle"],
    transform: LineTransform,
) -> Lung:
    """Stretch each beam from its pleura to its end, and transform that in `LAYERS` layers."""
    frames, rows, beams = grids.shape
    top = blur(pleura_rows, 2 * beams / BEAMS)[:, None] + 3 * rows / ROWS
    shares = (np.arange(LAYERS * LAYER_ROWS) + 0.5) / (LAYERS * LAYER_ROWS)
    depths = top + shares[None, :, None] * (rows - 1 - top)
    lung = sample(blur(grids, rows / ROWS, axis=1), depths, axis=1)
    seen = (
        sample(valid.astype(np.float32), depths.mean(axis=0), axis=0).reshape(LAYERS, -1, beams).mean(axis=1)
    )
    sinograms = transform(lung.reshape(frames, LAYERS, LAYER_ROWS, beams), angles_deg, beams)

    lean = _common_lean(sinograms[..., len(angles_deg) // 2], seen, np.tan(np.radians(angles_deg[-1])))
    angle = np.degrees(np.arctan(lean / (LAYERS * LAYER_ROWS)))
    at_angle = sample(
        sinograms, np.interp(angle, angles_deg, np.arange(len(angles_deg)))[None, None, :, None]
    )
    paths = np.arange(beams) + np.outer(DEPTHS, lean)
    centre = (beams - 1) / 2
    layers = sample(at_angle[..., 0], (centre + (paths - centre) * np.cos(np.radians(angle)))[None])
    across = blur(grids, beams / BEAMS)
    unevenness = np.abs(across - blur(across, 3 * rows / ROWS, axis=1))
    row = np.arange(rows)[None, :, None]
    upper = (row > depths[:, 3:4]) & (row < depths[:, 4 * LAYER_ROWS, None]) & valid[None]
    stripes = sample((unevenness * upper).sum(axis=1) / np.maximum(upper.sum(axis=1), 1), paths[None, 1])
    broad = blur(lung[:, 3 : 5 * LAYER_ROWS], 4 * beams / BEAMS).swapaxes(1, 2)
    layering = np.sqrt((ridge(broad, 0.3, 1.5)[..., 2:-2] ** 2).mean(axis=-1))
    return Lung(
        layers, (sample(seen, paths) > 0.9) & (np.abs(paths - centre) <= beams / 2), stripes, layering, lean
    )


def _common_lean(
    layers: Float[np.ndarray, "frame layer beam"], seen: Float[np.ndarray, "layer beam"], max_slope: float
) -> Float[np.ndarray, " beam"]:
    """The lean, linear across the beams, along which the edges of lines and shadows add up best.

    Artefacts follow the true beams, so it is zero unless those were steered, or a crop hid their spread.
    """
    beams = layers.shape[-1]
    some = layers[:: max(1, len(layers) // 8)]
    edges = np.gradient(blur(some, beams / BEAMS), axis=-1) * (seen > 0.9)[None]
    edges /= np.sqrt((edges**2).mean(axis=(0, 2), keepdims=True)) + 1e-3
    steps = np.linspace(-1, 1, 17) * max_slope * LAYERS * LAYER_ROWS
    paths = np.arange(beams) + steps[:, None, None] * DEPTHS[:, None]
    energy = (sample(edges[None], paths[:, None]).sum(axis=2) ** 2).sum(axis=1)  # [lean, beam]
    across = np.linspace(-1, 1, beams)
    fields = (steps[:, None, None] + 1.5 * steps[None, steps >= 0, None] * across).reshape(-1, beams)
    totals = sample(energy, np.interp(fields, steps, np.arange(len(steps))), axis=0).sum(axis=1)
    upright = energy[len(steps) // 2].sum()
    return np.clip(fields[totals.argmax()], steps[0], steps[-1]) * (totals.max() > 1.2 * upright)
