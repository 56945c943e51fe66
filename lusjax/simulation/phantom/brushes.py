"""The grid of depths and beams that phantoms are painted on, and the shapes that they are painted with."""

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter

DEPTHS, BEAMS = 320, 192
DEPTH = np.linspace(0, 1, DEPTHS, dtype=np.float32)[:, None]
BEAM = np.linspace(0, 1, BEAMS, dtype=np.float32)

BeamImage = Float[np.ndarray, "depth beam"]
Profile = Float[np.ndarray, " beam"]


def texture(rng: np.random.Generator, depths: float, beams: float) -> BeamImage:
    """Noise of unit variance, smooth over so many cells."""
    noise = gaussian_filter(rng.standard_normal((DEPTHS, BEAMS), np.float32), (depths, beams))
    return (noise - noise.mean()) / noise.std()


def step(x: np.ndarray) -> np.ndarray:
    """Rises smoothly from 0 at 0 to 1 at 1."""
    x = np.clip(x, 0, 1)
    return x * x * (3 - 2 * x)


def bell(x: np.ndarray) -> np.ndarray:
    """1 at 0, and about a third at ±1."""
    return np.exp(-np.minimum(x * x, 30))
