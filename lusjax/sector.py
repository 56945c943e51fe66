"""The scan sector: the part of a picture that the probe's beams cover."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float

from lusjax.errors import SettingsError

Coordinates = Float[np.ndarray, "..."]


@dataclass(frozen=True)
class Sector:
    """A fan or a rectangle, given by its corners as (x, y) in the picture's pixels.

    The top corners are where the outermost beams leave the probe, and the bottom corners where they end.
    Corners may lie outside a cropped picture. Parallel sides make a linear probe's rectangle; sides that
    diverge make a fan, whose top and bottom are arcs about the point where the sides meet.

    Attributes:
        pixel_aspect: A pixel's height over its width. The arcs are circles in the body, not in the picture.
        crop: (left, top, right, bottom) of the part of the picture that shows the scan, if it has a margin.
    """

    top_left: tuple[float, float]
    top_right: tuple[float, float]
    bottom_left: tuple[float, float]
    bottom_right: tuple[float, float]
    pixel_aspect: float = 1.0
    crop: tuple[float, float, float, float] | None = None

    def __post_init__(self) -> None:
        for name in ("top_left", "top_right", "bottom_left", "bottom_right"):
            corner = np.ravel(getattr(self, name))
            SettingsError.unless(
                len(corner) == 2, f"{name} must be (x, y); Sector.rectangle takes four numbers"
            )
            object.__setattr__(self, name, tuple(corner.tolist()))
        object.__setattr__(self, "crop", None if self.crop is None else tuple(self.crop))
        corners = np.array([self.top_left, self.top_right, self.bottom_left, self.bottom_right], float)
        SettingsError.unless(np.isfinite(corners).all(), "the sector's corners must be finite")
        SettingsError.unless(self.pixel_aspect > 0, f"pixel_aspect must be positive, not {self.pixel_aspect}")
        top, bottom = corners[1, 0] - corners[0, 0], corners[3, 0] - corners[2, 0]
        SettingsError.unless(
            top >= 0 and bottom > 0 and (top > 0 or self.polar),
            "the sector's left corners must lie left of its right corners",
        )
        SettingsError.unless(bottom >= 0.98 * top, "the sector must not narrow with depth")
        SettingsError.unless(
            (corners[2:, 1] > corners[:2, 1]).all(), "the sector's top corners must lie above the bottom"
        )

    @classmethod
    def rectangle(cls, left: float, top: float, right: float, bottom: float) -> "Sector":
        """A linear probe's sector."""
        return cls((left, top), (right, top), (left, bottom), (right, bottom))

    @classmethod
    def fan(
        cls,
        apex: tuple[float, float],
        radii: tuple[float, float],
        angles_deg: tuple[float, float],
        pixel_aspect: float = 1.0,
    ) -> "Sector":
        """A convex or phased probe's sector. Radii are in pixel widths; 0° is down and positive is right."""
        a, b, c, d = (
            (float(apex[0] + radius * np.sin(angle)), float(apex[1] + radius * np.cos(angle) / pixel_aspect))
            for radius in radii
            for angle in np.radians(angles_deg)
        )
        return cls(a, b, c, d, pixel_aspect)

    @cached_property
    def polar(self) -> tuple[tuple[float, float], tuple[float, float], tuple[float, float]] | None:
        """The arguments of `fan` (apex, radii, angles in degrees), or None for a rectangle."""
        scale = np.array([1.0, self.pixel_aspect])
        corners = np.array([self.top_left, self.top_right, self.bottom_left, self.bottom_right]) * scale
        sides = corners[2:] - corners[:2]
        left, right = np.degrees(np.arctan2(sides[:, 0], sides[:, 1]))
        if right - left < 1.0:
            return None
        along = np.linalg.solve(np.stack([sides[0], -sides[1]], axis=1), corners[1] - corners[0])
        apex = corners[0] + along[0] * sides[0]
        near, far = np.linalg.norm(corners - apex, axis=1).reshape(2, 2).mean(axis=1)
        x, y = apex / scale
        return (float(x), float(y)), (float(near), float(far)), (float(left), float(right))

    def to_pixels(self, beam: Coordinates, depth: Coordinates) -> tuple[Coordinates, Coordinates]:
        """(x, y) of points whose `beam` runs 0–1 from left to right and `depth` 0–1 from the probe down."""
        if (polar := self.polar) is None:
            origin, axes = self._axes()
            x, y = (origin[i] + beam * axes[i, 0] + depth * axes[i, 1] for i in (0, 1))
            return x, y
        (x0, y0), (near, far), (left, right) = polar
        radius, angle = near + depth * (far - near), np.radians(left + beam * (right - left))
        return x0 + radius * np.sin(angle), y0 + radius * np.cos(angle) / self.pixel_aspect

    def to_beams(self, x: Coordinates, y: Coordinates) -> tuple[Coordinates, Coordinates]:
        """(beam, depth) of pixels: the inverse of `to_pixels`."""
        if (polar := self.polar) is None:
            origin, axes = self._axes()
            beam, depth = (row[0] * (x - origin[0]) + row[1] * (y - origin[1]) for row in np.linalg.inv(axes))
            return beam, depth
        (x0, y0), (near, far), (left, right) = polar
        across, down = x - x0, (y - y0) * self.pixel_aspect
        angle = np.degrees(np.arctan2(across, down))
        return (angle - left) / (right - left), (np.hypot(across, down) - near) / (far - near)

    def mask(self, shape: tuple[int, int]) -> Bool[np.ndarray, "row column"]:
        """Which pixels of a picture lie in the sector."""
        y, x = np.indices(shape, dtype=np.float32)
        beam, depth = self.to_beams(x, y)
        inside = (np.abs(beam - 0.5) <= 0.5 + 1e-6) & (np.abs(depth - 0.5) <= 0.5 + 1e-6)
        return inside & self.shown(x, y, shape)

    def shown(self, x: Coordinates, y: Coordinates, shape: tuple[int, int]) -> Bool[np.ndarray, "..."]:
        """Which points lie in a picture of `shape`, and in the crop."""
        left, top, right, bottom = self.crop or (0, 0, shape[1], shape[0])
        across = (x >= max(left, 0) - 0.5) & (x <= min(right, shape[1] - 1) + 0.5)
        return across & (y >= max(top, 0) - 0.5) & (y <= min(bottom, shape[0] - 1) + 0.5)

    def _axes(self) -> tuple[np.ndarray, np.ndarray]:
        origin = np.array(self.top_left, float)
        return origin, np.stack([self.top_right - origin, self.bottom_left - origin], axis=1)
