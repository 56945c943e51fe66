"""Where each event's sound goes, by straight rays: enough to size a domain before anything is solved."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from lusjax.scan import Transmits
from lusjax.simulation.acquisition import Acquisition

EDGE_SHARE = 1 / 8  # of a field's width, on each side, in which the hybrid solver absorbs
_STEEPEST_RAD = np.radians(60)  # an element sends little further from the vertical
_MARGIN_WAVELENGTHS = 16

Depth = float | Float[np.ndarray, " event"]


@dataclass(frozen=True)
class Beams:
    """The events of an acquisition, focused for a pleura at `pleura_depth_m` under the probe's centre."""

    acquisition: Acquisition
    pleura_depth_m: float

    @cached_property
    def transmits(self) -> Transmits:
        return self.acquisition.transmits(self.pleura_depth_m)

    @property
    def upright(self) -> bool:
        """Whether every beam is narrow and goes straight down, as a flat array's walking beams do."""
        return self.acquisition.sequence == "walking" and self.acquisition.probe.radius_m is None

    @cached_property
    def elements_m(self) -> Float[np.ndarray, "event channel 2"]:
        """(x, z) of the elements that fire and listen."""
        return self.acquisition.probe.positions_m[self.transmits.receivers]

    @cached_property
    def edges_rad(self) -> Float[np.ndarray, "event 2"]:
        """The tilts of the rays that leave the two ends of each aperture."""
        outward_m = self.elements_m[:, [0, -1]] - self.transmits.origins_m[:, None]
        rays = self.transmits.directions[:, None] - outward_m / self.transmits.focus_m[:, None, None]
        return np.clip(np.arctan2(rays[..., 0], rays[..., 1]), -_STEEPEST_RAD, _STEEPEST_RAD)

    def axes_m(self, depth_m: Depth) -> Float[np.ndarray, " event"]:
        """Where each beam's axis crosses a depth."""
        x_m, z_m = self.transmits.origins_m.T
        tilts_rad = np.clip(np.radians(self.transmits.angles_deg), -_STEEPEST_RAD, _STEEPEST_RAD)
        return x_m + (depth_m - z_m) * np.tan(tilts_rad)

    def lit_m(self, depth_m: Depth) -> Float[np.ndarray, "event 2"]:
        """From where to where each event lights a depth, but for diffraction."""
        x_m, z_m = np.moveaxis(self.elements_m[:, [0, -1]], 2, 0)
        return np.sort(x_m + (np.reshape(depth_m, (-1, 1)) - z_m) * np.tan(self.edges_rad), axis=1)

    def fields_m(self, depth_m: float) -> tuple[Float[np.ndarray, " event"], float]:
        """The middle of the field that holds each event down to a depth, and the width that they share."""
        if self.upright:
            return self.transmits.origins_m[:, 0], self.acquisition.field_width_m
        corners_m = np.c_[self.lit_m(depth_m), self.elements_m[:, [0, -1], 0]]
        left_m, right_m = corners_m.min(axis=1), corners_m.max(axis=1)
        needed_m = (right_m - left_m).max() + _MARGIN_WAVELENGTHS * self.acquisition.wavelength_m
        return (left_m + right_m) / 2, max(needed_m / (1 - 2 * EDGE_SHARE), self.acquisition.field_width_m)

    @property
    def scanned_width_m(self) -> float:
        """How wide a stretch of the pleura the scan sees."""
        if self.upright:
            return self.acquisition.scanned_width_m
        seen_m = self.axes_m if self.transmits.focused.all() else self.lit_m
        return 2 * float(np.abs(seen_m(self.pleura_depth_m)).max()) + self.acquisition.probe.pitch_m

    def domain_width_m(self, depth_m: float) -> float:
        """How wide an anatomy holds every event's field down to a depth."""
        middles_m, width_m = self.fields_m(depth_m)
        spread_m = self.scanned_width_m if self.upright else 2 * np.abs(middles_m).max()
        return float(spread_m + width_m + 4 * self.acquisition.wavelength_m)
