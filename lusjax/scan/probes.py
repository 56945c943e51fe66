"""Arrays of elements, and the named ones."""

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lusjax.errors import SettingsError

SOUND_SPEED_M_S = 1540.0


class Elevation(NamedTuple):
    """The elements' height, across the scan's plane, and the depth at which their lens focuses."""

    height_m: float
    focus_m: float


USUAL_ELEVATION = Elevation(5e-3, 0.02)
"""What is assumed for a linear probe whose height and lens are unknown."""


@dataclass(frozen=True)
class Probe:
    """An evenly spaced array. The default is the L12-5 50 mm as the LUNA paper drives it.

    Attributes:
        bandwidth: The width of the pass band at -6 dB, as a fraction of the centre frequency.
        radius_m: A convex array's radius, with the pitch measured along its arc. None for a flat array.
        height_m, elevation_focus_m: The elements' height, and the depth at which their lens focuses. Give
            both or neither. Without them, a 3-D simulation takes a named probe's, or 5 and 20 mm.
        elements: At most 1,024.
        pitch_m: From one element to the next. The simulator takes at most 4 wavelengths.
    """

    elements: int = 256
    pitch_m: float = 0.1953e-3
    center_frequency_hz: float = 5.2e6
    bandwidth: float = 0.7
    radius_m: float | None = None
    height_m: float | None = None
    elevation_focus_m: float | None = None

    def __post_init__(self) -> None:
        SettingsError.unless(
            isinstance(self.elements, Real) and self.elements % 1 == 0,
            f"elements must be a whole number, not {self.elements!r}; Probe.named takes a name",
        )
        SettingsError.unless(self.elements >= 2, f"a probe needs 2 elements or more, not {self.elements}")
        SettingsError.unless(
            1e-6 < self.pitch_m < 0.01, f"pitch_m must be in metres, under 0.01, not {self.pitch_m:g}"
        )
        frequency = self.center_frequency_hz
        SettingsError.unless(
            1e5 <= frequency <= 1e8, f"center_frequency_hz must be 1e5 to 1e8, not {frequency:g}"
        )
        SettingsError.unless(
            0 < self.bandwidth < 2, f"bandwidth must be a fraction under 2, not {self.bandwidth:g}"
        )
        SettingsError.unless(
            self.radius_m is None or self.elements * self.pitch_m / np.pi < self.radius_m < np.inf,
            f"radius_m must bend the array by less than a half circle, not {self.radius_m}",
        )
        if (self.height_m, self.elevation_focus_m) != (None, None):
            SettingsError.unless(
                0.5e-3 <= (self.height_m or 0) <= 0.03 and 2e-3 <= (self.elevation_focus_m or 0) < np.inf,
                "give height_m, from 0.0005 to 0.03, together with elevation_focus_m, from 0.002",
            )

    @classmethod
    def named(cls, name: str) -> "Probe":
        """A probe from its maker's figures.

        Args:
            name: One of `PROBES`, in any letter case.

        Returns:
            The probe, at the frequency at which it is usually driven.

        >>> lusjax.Probe.named("C5-2").elements
        128
        """
        key = str(name).strip().upper()
        SettingsError.unless(key in PROBES, f"the probe is {name!r}; it must be one of {', '.join(PROBES)}")
        return PROBES[key]

    @property
    def elevation(self) -> Elevation | None:
        """The stated height and lens, or else those of a named probe with the same array, or else None."""
        if self.height_m and self.elevation_focus_m:
            return Elevation(self.height_m, self.elevation_focus_m)
        for name, named in PROBES.items():
            signs = ["elements", "pitch_m"] + ["center_frequency_hz", "bandwidth"] * (name in _COMMON_ARRAYS)
            if all(np.isclose(getattr(named, s), getattr(self, s), rtol=2e-3, atol=0) for s in signs):
                return _ELEVATIONS[name]
        return None

    @property
    def phased(self) -> bool:
        """Whether it is a short flat array, fine enough to steer its beams over a sector."""
        pitch_wavelengths = self.pitch_m * self.center_frequency_hz / SOUND_SPEED_M_S
        return self.radius_m is None and pitch_wavelengths <= 0.65 and self.elements <= 96

    @property
    def x_m(self) -> Float[np.ndarray, " element"]:
        """The elements' centres along the face."""
        return (np.arange(self.elements) - (self.elements - 1) / 2) * self.pitch_m

    @property
    def positions_m(self) -> Float[np.ndarray, "element 2"]:
        """(x, z) of the elements' centres. A convex array's ends lie at negative z."""
        return self.face_m(self.x_m)

    def face_m(self, along_m: Float[np.ndarray, " place"]) -> Float[np.ndarray, "place 2"]:
        """(x, z) of the places that lie `along_m` along the face from its middle."""
        if self.radius_m is None:
            return np.stack([along_m, np.zeros(len(along_m))], axis=1)
        return self.radius_m * (unit_vectors(along_m / self.radius_m) - np.array([0.0, 1.0]))


# Verasonics' figures for the ATL probes and its own L11-4v. A bandwidth is its stated band over its nominal
# frequency. The L12-5's nominal frequency is 7.8 MHz; here it has the LUNA paper's frequency and band.
PROBES = {
    "L12-5": Probe(),
    "L11-4": Probe(elements=128, pitch_m=0.3e-3, center_frequency_hz=6.25e6, bandwidth=0.96),
    "L7-4": Probe(elements=128, pitch_m=0.298e-3, center_frequency_hz=5.208e6, bandwidth=0.58),
    "C5-2": Probe(
        elements=128, pitch_m=0.4246e-3, center_frequency_hz=3.125e6, bandwidth=0.8, radius_m=0.041219
    ),
    "P4-2": Probe(elements=64, pitch_m=0.32e-3, center_frequency_hz=2.5e6, bandwidth=0.8),
}
_COMMON_ARRAYS = ("L11-4",)  # Many probes have 128 elements 0.3 mm apart, so its band must match too.
# Nominal figures: makers seldom state them exactly.
_ELEVATIONS = {
    "L12-5": Elevation(7.5e-3, 0.02),
    "L11-4": Elevation(5e-3, 0.018),
    "L7-4": Elevation(7.5e-3, 0.025),
    "C5-2": Elevation(13.5e-3, 0.06),
    "P4-2": Elevation(14e-3, 0.06),
}


def unit_vectors(angles_rad: Float[np.ndarray, " n"]) -> Float[np.ndarray, "n 2"]:
    """(x, z) of directions that tilt from z towards x."""
    return np.stack([np.sin(angles_rad), np.cos(angles_rad)], axis=1)
