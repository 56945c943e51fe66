"""Places under the pleura with an aeration of their own: patches, and the pockets under a broken pleura."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Integer

from lusjax.errors import SettingsError
from lusjax.simulation.noise import Noise

DEEPEST_BREAK_M = 2.2e-3  # of the airless pockets under a broken pleura
CONSOLIDATED_PERCENT = 5  # lung with no more air than this is a consolidation


@dataclass(frozen=True)
class Patch:
    """A pocket under the pleura with an aeration of its own."""

    x_m: float = 0.0
    width_m: float = 2e-3
    depth_m: float = 2e-3
    aeration_percent: float = 15.0

    def __post_init__(self) -> None:
        SettingsError.unless(
            abs(self.x_m) <= 0.1, f"a patch's x_m is {self.x_m:g}; it must be within 0.1 of the centre"
        )
        for name, high in (("width_m", 0.1), ("depth_m", 0.1), ("aeration_percent", 100)):
            value = getattr(self, name)
            SettingsError.unless(
                0 <= value <= high, f"a patch's {name} is {value:g}; it must be from 0 to {high}"
            )

    def depths_m(self, x_m: Float[np.ndarray, " x"]) -> Float[np.ndarray, " x"]:
        """How far under the pleura it reaches at each place."""
        return _pocket(x_m - self.x_m, self.width_m, self.depth_m)


@dataclass(frozen=True)
class Pockets:
    """A lung's patches and breaks. `noise` seeds all that is random in that lung, but the healthy foam."""

    noise: Noise
    patchy: bool = False
    patches: tuple[Patch, ...] = ()
    broken_share: float = 0.0

    def break_depths_m(self, x_m: Float[np.ndarray, " x"]) -> Float[np.ndarray, " x"]:
        """How deep the lung is airless where the pleura is broken: pockets 1 to 3 mm wide. Elsewhere, 0."""
        if not self.broken_share:
            return np.zeros(len(x_m))
        rng = self.noise.child("breaks").generator()
        width_m, gap, depth_m = rng.uniform(
            [1e-3, 0.5, 0.8e-3], [3e-3, 1.5, DEEPEST_BREAK_M], size=(400, 3)
        ).T
        return _scattered_pockets(x_m, width_m, 2e-3 * gap * (1 / self.broken_share - 1), depth_m)[1]

    def logit_drops(self, z_m: np.ndarray, x_m: np.ndarray) -> Float[np.ndarray, "depth x"] | float:
        """How far the random patches lower the logit of the aeration."""
        return _random_patches(self.noise.child("patches"), z_m, x_m) if self.patchy else 0.0


def require_reached(percent: float, reached: float) -> None:
    """Refuse an aeration that the lung between the patches cannot make up."""
    SettingsError.unless(
        abs(reached - percent) <= 1,
        f"an aeration of {percent:g}% is out of reach with these patches, the nearest is "
        f"{reached:.0f}%; narrow them, scan more events or give no aeration",
    )


def _pocket(x_m: np.ndarray, width_m: np.ndarray | float, depth_m: np.ndarray | float) -> np.ndarray:
    """The floor of a shape that hangs from the pleura at x = 0, with steep sides and a rounded bottom."""
    across = np.minimum(2 * np.abs(x_m) / np.maximum(width_m, 1e-9), 1)
    return depth_m * (1 - across**4) ** 0.25


def _scattered_pockets(
    x_m: np.ndarray, width_m: np.ndarray, gap_m: np.ndarray, depth_m: np.ndarray
) -> tuple[Integer[np.ndarray, " x"], Float[np.ndarray, " x"]]:
    """Pockets in a row from 0.4 m left of the probe: the last one begun at each place, and its floor."""
    starts_m = np.cumsum(width_m + gap_m) - width_m - gap_m - 0.4
    pocket = np.searchsorted(starts_m, x_m) - 1
    return pocket, _pocket(x_m - starts_m[pocket] - width_m[pocket] / 2, width_m[pocket], depth_m[pocket])


def _random_patches(noise: Noise, z_m: np.ndarray, x_m: np.ndarray) -> Float[np.ndarray, "depth x"]:
    """How far the logit of the aeration drops: patches 1 to 5 mm wide, with 1 to 8 mm between them."""
    width_m, gap_m, depth_m, drop = (
        noise.generator().uniform([1e-3, 1e-3, 1.5e-3, 1], [5e-3, 8e-3, 6e-3, 4], size=(128, 4)).T
    )
    patch, floor_m = _scattered_pockets(x_m, width_m, gap_m, depth_m)
    return (z_m[:, None] < floor_m) * drop[patch]
