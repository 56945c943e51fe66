"""One grey scale for every scanner, so that nothing later depends on gain or gamma."""

import numpy as np
from jaxtyping import Bool, Float

NEAR_FIELD = 0.35  # of the depth: mostly the chest wall, whatever the lung shows
PERCENTILES = (65, 98)  # of the near field: muscle, and the fasciae or the pleura
LEVELS = (0.39, 0.65)  # that they are given
GAMMAS = (0.4, 3.0)  # the least and the most that is applied


def standard_tone(
    grids: Float[np.ndarray, "frame depth beam"], valid: Bool[np.ndarray, "depth beam"]
) -> Float[np.ndarray, "frame depth beam"]:
    """`grids` with the gain and the gamma that give the near field's percentiles their `LEVELS`."""
    rows = round(NEAR_FIELD * grids.shape[1])
    near = grids[:: max(1, len(grids) // 16), :rows]
    shown = near[:, valid[:rows]] if valid[:rows].any() else near
    dark, bright = np.maximum(np.percentile(shown, PERCENTILES), 1e-3)
    gamma = np.clip(np.log(LEVELS[0] / LEVELS[1]) / min(np.log(dark / bright), -1e-3), *GAMMAS)
    return np.float32(LEVELS[1]) * (grids / np.float32(bright)) ** np.float32(gamma)
