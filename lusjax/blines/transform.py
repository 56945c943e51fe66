"""The step from patches of a picture to the sinograms in which lines are looked for."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from lusjax.compiled import jit
from lusjax.physics.radon import mean_along_lines

PIXELS_PER_CALL = 16_000  # of sinogram; the last call is padded to this, so that each shape compiles once


class LineTransform:
    """Runs `method(*parameters, patches, angles_deg, offsets=...)`: the mean grey level along each line."""

    def __init__(self, method: Callable[..., Array], *parameters: Any) -> None:
        self.line_means = jax.tree_util.Partial(method, *jax.device_put(parameters))
        """The same as a pytree of the parameters, for use inside a compiled function."""

    def __call__(
        self,
        patches: Float[np.ndarray, "... row column"],
        angles_deg: Float[np.ndarray, " angle"],
        offsets: int,
    ) -> Float[np.ndarray, "... offset angle"]:
        flat = patches.reshape(-1, *patches.shape[-2:]).astype(np.float32, copy=False)
        batch = min(max(1, PIXELS_PER_CALL // (offsets * len(angles_deg))), 256)
        padded = np.pad(flat, ((0, -len(flat) % batch), (0, 0), (0, 0)))
        angles = np.asarray(angles_deg, np.float32)
        parts = [
            _run(self.line_means, padded[start : start + batch], angles, offsets)
            for start in range(0, len(padded), batch)
        ]
        return np.concatenate(parts)[: len(flat)].reshape(*patches.shape[:-2], offsets, len(angles))


@jit("offsets")
def _run(line_means: Callable[..., Array], patches: Any, angles_deg: Any, offsets: int) -> Array:
    return line_means(patches, angles_deg, offsets=offsets)


PLAIN = LineTransform(mean_along_lines)
"""Without restoration. The pleura and A-lines are averaged over so many pixels that they need none."""
