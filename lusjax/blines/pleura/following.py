"""Follow the pleura from frame to frame."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float

from lusjax.blines.pleura.seed import best_course, pleura_scores
from lusjax.blines.profiles import blur, peak_position, ridge, sample
from lusjax.blines.screen.beam_grid import BeamGrid
from lusjax.blines.strips import ROWS, cut_strips, to_beams
from lusjax.blines.transform import LineTransform

Grids = Float[np.ndarray, "frame depth beam"]

REACH = 8  # rows by which a frame's pleura may lie above or below the seed
STEADYING_S = 0.05
TILTS_DEG = np.array([-12.0, 0.0, 12.0])  # from the seed's own tilt


@dataclass(frozen=True)
class Pleura:
    """The pleura in some frames, continued through shadows and out to both sides of the sector.

    Attributes:
        rows: Where it crosses each beam.
        echo: Its grey level there, 0–1.
        contrast: By how much it is brighter than what lies just above and below.
        wall: The grey level of the chest wall above it.
        under: The grey level just below it, which is low in a rib's shadow.
    """

    rows: Float[np.ndarray, "frame beam"]
    echo: Float[np.ndarray, "frame beam"]
    contrast: Float[np.ndarray, "frame beam"]
    wall: Float[np.ndarray, "frame beam"]
    under: Float[np.ndarray, "frame beam"]

    @classmethod
    def joined(cls, parts: Sequence["Pleura"]) -> "Pleura":
        """The frames of `parts`, one after another."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @cached_property
    def typical_echo(self) -> float:
        """The echo where the pleura is well seen."""
        return float(np.percentile(blur(self.echo.mean(axis=0), 2), 95)) + 1e-6

    @cached_property
    def typical_contrast(self) -> float:
        """The contrast where the pleura is well seen."""
        return max(float(np.percentile(blur(self.contrast.mean(axis=0), 1), 90)), 1e-6)


def seed_courses(
    blocks: list[Grids],
    grid: BeamGrid,
    tilts_deg: Float[np.ndarray, " angle"],
    frame_rate_hz: float,
    transform: LineTransform,
) -> list[Float[np.ndarray, " beam"]]:
    """A seed for each block of frames, drawn towards the course of them all so that it keeps to one line."""
    rows, beams = grid.shape

    def course(scores: np.ndarray) -> np.ndarray:
        return best_course(
            (scores / (scores.max() + 1e-12)) ** 1.5, tilts_deg, beams, grid.straight_curvature
        )

    scores = [pleura_scores(block, grid.valid, tilts_deg, frame_rate_hz, transform) for block in blocks]
    if len(blocks) == 1:
        return [course(scores[0])]
    shared = blur(np.mean(scores, axis=0), rows / ROWS)
    distance = np.arange(rows)[None] - cut_strips(course(shared)[None]).mean(axis=-1)
    closeness = 0.15 + np.exp(-0.5 * (distance * ROWS / rows / 5) ** 2)
    return [course((own + shared) * closeness[:, None]) for own in scores]


def follow_pleura(
    grids: Grids,
    seed: Float[np.ndarray, " beam"],
    valid: Bool[np.ndarray, "depth beam"],
    frame_rate_hz: float,
    transform: LineTransform,
) -> Pleura:
    """Find each frame's pleura as Radon peaks in the strips of a band that is flattened along `seed`."""
    _, rows, beams = grids.shape
    unit = rows / ROWS
    steps = unit * np.arange(-REACH, REACH + 1)
    band = sample(grids, (seed + steps[:, None])[None], axis=1)
    lines = transform(cut_strips(band), TILTS_DEG - 90, len(steps))
    peaks = np.maximum(ridge(lines.swapaxes(-1, -2), 0.8, 3).max(axis=-2), 0)  # [frame, strip, offset]
    peaks = blur(peaks, STEADYING_S * frame_rate_hz, axis=0) ** 2

    # The whole line moves with the breath and the hand. Each strip then departs a little from that.
    offsets = np.arange(len(steps))[None]
    whole = peaks.sum(axis=1) * np.exp(-0.5 * ((offsets - REACH) / 4) ** 2)
    shift = peak_position(whole + 1e-12 * (offsets == REACH))[:, None]
    near = peaks * np.exp(-0.5 * ((offsets - shift) / 2.5) ** 2)[:, None]
    weight = near.max(axis=-1)
    prior = 0.05 * weight.max(axis=-1, keepdims=True) + 1e-12
    departure = blur(weight * (peak_position(near) - shift), 0.8) / (blur(weight, 0.8) + prior)
    found = seed[None] + unit * to_beams(shift + departure - REACH, beams)

    across = sample(grids, found[:, None] + unit * np.array([-5, -3, -0.6, 0.6, 3, 5])[None, :, None], axis=1)
    seen = sample(valid[None].astype(np.float32), found[:, None], axis=1)[:, 0] > 0.5
    echo = across[:, 2:4].mean(axis=1)
    wall = sample(grids, found[:, None] - unit * np.arange(4, 16, 2)[None, :, None], axis=1).mean(axis=1)
    under = sample(grids, found[:, None] + unit * np.arange(10, 46, 4)[None, :, None], axis=1).mean(axis=1)
    contrast = echo - across[:, [0, 1, 4, 5]].mean(axis=1)
    return Pleura(found, seen * echo, seen * contrast, wall, under)


def clarity(grids: Grids, seed: Float[np.ndarray, " beam"], valid: Bool[np.ndarray, "depth beam"]) -> float:
    """How far the best stretch of `seed` stands out in the mean frame, over the spread of parallel curves."""
    _, rows, beams = grids.shape
    depths = seed[None] + np.arange(-12, 70)[:, None] * rows / ROWS
    flat = sample(grids.mean(axis=0), depths, axis=0)
    seen = (sample(valid.astype(np.float32), depths, axis=0) > 0.99) & (depths >= 0) & (depths < rows - 1)
    ridges, central = ridge(flat.T, 0.8, 4).T * seen, np.abs(np.linspace(-1, 1, beams)) < 0.8
    lines = blur(ridges, beams / 24)
    best = lines[11:14].max(axis=0) * central  # not in a corner alone
    near = np.abs(np.arange(beams) - best.argmax()) <= beams / 12
    below = np.abs(lines[22:, near][seen[22:, near]])
    if below.size <= near.sum() * 20:
        return 0.0  # below a line at the very bottom there is no lung to read
    over_others = best.max() / (1.5 * np.median(below) + 0.5 / 255)
    # In one picture the wall's reverberations fill the lung with lines. But speckle draws no unbroken one.
    along = ridges[10:15, central].max(axis=0)
    level = np.median(along)
    evenness = level / (3 * np.median(np.abs(along - level)) + 2 / 255) if len(grids) == 1 else 0
    return float(max(over_others, evenness))
