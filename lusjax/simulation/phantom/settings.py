"""What a B-mode phantom shows. Positions across are fractions of the beams, from 0 at the left to 1."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from lusjax.errors import SettingsError

ProbeShape = Literal["linear", "convex", "phased"]
PROBE_SHAPES: tuple[ProbeShape, ...] = get_args(ProbeShape)


@dataclass(frozen=True)
class Streak:
    """A vertical artefact that starts at the pleura: a B-line, a band of them, or a Z-line.

    Attributes:
        width: The full visible width, at which the contrast is down to a sixth.
        slides: Whether it moves with the lung.
        shown: The part of the breath, which runs from -1 to 1, in which it lies in the scan plane.
    """

    beam: float
    width: float = 0.05
    contrast_db: float = 12.0
    confluent: bool = False
    slides: bool = True
    shown: tuple[float, float] = (-2.0, 2.0)

    def __post_init__(self) -> None:
        SettingsError.unless(self.width > 0, f"a streak's width must be positive, not {self.width}")


@dataclass(frozen=True)
class PhantomSettings:
    """One clip. Levels are in dB over the chest wall's, and depths are fractions of the beams' length.

    Attributes:
        zoom: At 1 the sector fills the picture's height. Its sides are cut off only if `cropped`.
        half_angle_deg: Half of a fan's opening.
        marks: Whether text-like marks and a ruler stand beside the sector.
        curvature: How much deeper than a straight line the pleura lies at the outermost beams.
        ribs: (centre, width) of each rib.
        a_line_db: The first A-line's contrast; 0 for none.
        lung_db: The haze under the pleura, which makes the bright column between two rib shadows.
        fade_db: How much of that haze is lost over the beams' length. B-lines lose a quarter less.
        slide: How far the lung moves to each side in a breath.
        drift: How far the probe wanders to each side.
        wall_grey: The chest wall's grey level, from 0 to 1.
        speckle: The speckle's contrast, where 1 is fully developed. Scanners smooth it to 0.3–0.7.
        grain: The speckle's size, where 1 is typical.
    """

    probe: ProbeShape = "convex"
    shape: tuple[int, int] = (350, 350)
    frames: int = 48
    frame_rate_hz: float = 16.0
    depth_m: float = 0.12
    zoom: float = 0.95
    cropped: bool = False
    half_angle_deg: float = 30.0
    marks: bool = False
    pleura_depth: float = 0.22
    tilt_deg: float = 0.0
    curvature: float = 0.01
    pleura_db: float = 20.0
    ribs: tuple[tuple[float, float], ...] = ((0.1, 0.2), (0.9, 0.2))
    fascia_db: float = 10.0
    a_line_db: float = 10.0
    b_lines: tuple[Streak, ...] = (Streak(0.4), Streak(0.6))
    z_lines: tuple[Streak, ...] = ()
    lung_db: float = -3.0
    fade_db: float = 16.0
    noise_db: float = -20.0
    slide: float = 0.04
    drift: float = 0.005
    breath_s: float = 3.0
    wall_grey: float = 0.4
    dynamic_range_db: float = 60.0
    speckle: float = 0.5
    grain: float = 1.0

    def __post_init__(self) -> None:
        SettingsError.unless(self.probe in PROBE_SHAPES, f"probe must be one of {', '.join(PROBE_SHAPES)}")
        SettingsError.unless(
            min(self.shape) >= 32, f"a phantom needs at least 32 pixels a side, not {self.shape}"
        )
        SettingsError.unless(0.1 <= self.pleura_depth <= 0.6, "pleura_depth must lie between 0.1 and 0.6")
        SettingsError.unless(5 <= self.half_angle_deg <= 60, "half_angle_deg must lie between 5 and 60")
        SettingsError.unless(abs(self.tilt_deg) <= 45, "tilt_deg must lie between -45 and 45")
        SettingsError.unless(
            0 <= self.slide <= 0.25 and 0 <= self.drift <= 0.25, "slide and drift must lie in 0–0.25"
        )
        for name in ("frames", "frame_rate_hz", "depth_m", "zoom", "breath_s", "dynamic_range_db", "grain"):
            SettingsError.unless(
                getattr(self, name) > 0, f"{name} must be positive, not {getattr(self, name)}"
            )


def random_settings(seed: int, **fixed: Any) -> PhantomSettings:
    """Draw a phantom's settings, but for those that are `fixed`. Successive seeds cycle the probe shapes."""
    rng = np.random.default_rng([seed, 0])
    uniform = rng.uniform
    probe = fixed.get("probe", PROBE_SHAPES[seed % len(PROBE_SHAPES)])
    linear, cropped = probe == "linear", rng.random() < 0.35
    ribs, window = _draw_ribs(rng)
    b_lines = _draw_b_lines(rng, window)
    z_beams = uniform(*window, rng.integers(1, 4) * (rng.random() < 0.45))
    drawn = {
        "probe": probe,
        "shape": ((350, 350), (300, 400), (384, 320), (256, 256))[rng.integers(4)],
        "frame_rate_hz": uniform(12, 25),
        "depth_m": uniform(0.04, 0.06) if linear else uniform(0.1, 0.15),
        "zoom": uniform(1.0, 1.1) if cropped else uniform(0.84, 0.97),
        "cropped": cropped,
        "half_angle_deg": uniform(34, 44) if probe == "phased" else uniform(24, 36),
        "marks": rng.random() < 0.4,
        "pleura_depth": uniform(0.22, 0.45) if linear else uniform(0.15, 0.33),
        "tilt_deg": float(np.clip(rng.normal(0, 8 if linear else 13), -30, 30)),
        "curvature": uniform(-0.015, 0.05),
        "pleura_db": uniform(12, 24),
        "ribs": ribs,
        "fascia_db": uniform(6, 15),
        "a_line_db": uniform(5, 15) * (rng.random() < 0.8),
        "b_lines": b_lines,
        "z_lines": tuple(Streak(b, uniform(0.03, 0.07), uniform(5, 11), slides=False) for b in z_beams),
        "lung_db": uniform(-7, 2),
        "fade_db": uniform(10, 26),
        "noise_db": uniform(-28, -18),
        "slide": uniform(0.015, 0.07),
        "drift": uniform(0, 0.015),
        "breath_s": uniform(2, 4),
        "wall_grey": uniform(0.27, 0.5),
        "dynamic_range_db": uniform(50, 75),
        "speckle": uniform(0.3, 0.75),
        "grain": uniform(0.8, 1.5),
    }
    return PhantomSettings(**(drawn | fixed))


def _draw_ribs(rng: np.random.Generator) -> tuple[tuple[tuple[float, float], ...], tuple[float, float]]:
    """Ribs, and the span of beams in which streaks may start."""
    view, width = rng.random(), rng.uniform(0.16, 0.28)
    if view < 0.2:  # along the gap between two ribs
        return (), (0.12, 0.88)
    if view < 0.4:  # across one rib, with lung on both sides
        return ((rng.uniform(0.35, 0.65), width),), (0.12, 0.88)
    centre, half_gap = rng.uniform(0.42, 0.58), rng.uniform(0.16, 0.3)
    left, right = centre - half_gap, centre + half_gap
    return ((left - width / 2, width), (right + width / 2, width)), (left + 0.03, right - 0.03)


def _draw_b_lines(rng: np.random.Generator, window: tuple[float, float]) -> tuple[Streak, ...]:
    """No line (30%), up to five separate lines (50%), a band among lines (12%), or white lung (8%)."""
    pattern, (left, right) = rng.random(), window
    if pattern < 0.3:
        return ()
    if pattern > 0.92:
        width = (right - left + 0.06) * rng.uniform(0.7, 1.0)
        return (Streak((left + right) / 2, width, rng.uniform(8, 14), confluent=True, slides=False),)
    lines = []
    if pattern > 0.8:
        width = rng.uniform(0.13, min(0.3, right - left))
        beam = rng.uniform(left + width / 2, right - width / 2)
        lines.append(Streak(beam, width, rng.uniform(6, 13), confluent=True))
    for _ in range(rng.integers(1, 7)):
        shown = ((-2.0, 2.0), (-2.0, 0.3), (-0.3, 2.0))[rng.choice(3, p=(0.8, 0.1, 0.1))]
        new = Streak(rng.uniform(left, right), rng.uniform(0.03, 0.08), rng.uniform(5, 14), shown=shown)
        if len(lines) < 5 and all(
            abs(new.beam - old.beam) > (new.width + old.width) / 2 + 0.02 for old in lines
        ):
            lines.append(new)
    return tuple(sorted(lines, key=lambda line: line.beam))
