"""Phantoms' settings, drawn at random."""

from dataclasses import replace
from typing import Any

import numpy as np

from lusjax.simulation.phantom.settings import PROBE_SHAPES, PhantomSettings, Streak


def random_settings(seed: int, *, varied: bool = False, **fixed: Any) -> PhantomSettings:
    """Draw a phantom's settings, but for those that are `fixed`. Successive seeds cycle the probe shapes.

    Args:
        varied: Also draw narrow rib spaces, soft bands and the wall's reverberation, as patients have them.
    """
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
    if varied:
        drawn |= _variations(np.random.default_rng([seed, 2]), b_lines)
    return PhantomSettings(**(drawn | fixed))


def _variations(rng: np.random.Generator, b_lines: tuple[Streak, ...]) -> dict[str, Any]:
    """Reverberation and softer bands; and in one phantom of three, one or two narrow rib spaces."""
    drawn = {
        "reverberation": rng.uniform(0, 1),
        "airless_depth": rng.uniform(0.2, 0.8),
        "b_lines": tuple(replace(b, edge=rng.uniform(0.03, 0.08)) if b.confluent else b for b in b_lines),
    }
    if rng.random() > 1 / 3:
        return drawn
    space, rib = rng.uniform(0.2, 0.3), rng.uniform(0.2, 0.3)
    first = rng.uniform(0.4, 0.6) - rng.integers(2) * (space + rib) / 2
    centres = [centre for centre in first + (space + rib) * np.arange(-2, 3) if 0 < centre < 1]
    ribs = [(centre + side * (space + rib) / 2, rib) for centre in centres for side in (-1, 1)]
    streaks = []
    for centre in (centre for centre in centres if 0.2 < centre < 0.8):
        pattern = rng.random()
        if pattern < 0.35:
            width, edge = space * rng.uniform(0.7, 1.1), rng.uniform(0.03, 0.08)
            streaks.append(Streak(centre, width, rng.uniform(8, 14), confluent=True, slides=False, edge=edge))
        elif pattern < 0.65:
            beam = centre + space * rng.uniform(-0.2, 0.2)
            streaks.append(Streak(beam, rng.uniform(0.03, 0.05), rng.uniform(6, 14)))
    distinct = tuple(sorted({(round(float(centre), 6), width) for centre, width in ribs}))
    return drawn | {"ribs": distinct, "b_lines": tuple(streaks), "z_lines": ()}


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
