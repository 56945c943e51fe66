"""From beam grids to the lines of every frame: the pleura, then A-lines, then tracks of B-lines."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from jaxtyping import Bool, Float

from lusjax.blines.cues.candidates import Candidate, merge_candidates
from lusjax.blines.cues.lung import Lung, transform_lung
from lusjax.blines.cues.ridges import ridge_candidates
from lusjax.blines.cues.spans import span_candidates
from lusjax.blines.pleura.a_lines import find_a_lines
from lusjax.blines.pleura.following import Grids, Pleura, clarity, follow_pleura, seed_courses, visible_beams
from lusjax.blines.screen.beam_grid import BeamGrid
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.transform import LineTransform

BLOCK_FRAMES = 32  # frames that share a seed
LEAST_CLARITY = 5.0  # speckle alone reaches about 4
LEAST_MOVING_S = 0.3  # a shorter clip is read as pictures
STILL_IN_A_CLIP = 1.7  # how much stronger a ridge must be that stays still, as in a held breath


@dataclass(frozen=True)
class FrameResult:
    """What one frame shows, on the beam grid. B-lines are still candidates, to be tracked."""

    pleura: Float[np.ndarray, " beam"]
    visible: Bool[np.ndarray, " beam"]
    a_lines: list[Float[np.ndarray, " beam"]]
    lean: Float[np.ndarray, " beam"]
    candidates: list[Candidate]


def analyse_segment(
    grids: Grids, grid: BeamGrid, frame_rate_hz: float, settings: DetectionSettings, transform: LineTransform
) -> list[FrameResult | None]:
    """Read some seconds of a clip. A frame with no pleural line gives None."""
    blocks = np.array_split(grids, max(1, round(len(grids) / BLOCK_FRAMES)))
    tilts = np.linspace(-1, 1, 11) * settings.horizontal_deg
    seeds = seed_courses(blocks, grid, tilts, transform)
    clarities = np.array(
        [clarity(block, seed, grid.valid) for block, seed in zip(blocks, seeds, strict=True)]
    )
    # A line that is clear at some time may be followed while it is less so.
    clear = (clarities >= 0.6 * LEAST_CLARITY) & (clarities.max() >= LEAST_CLARITY)
    if not clear.any():
        return [None] * len(grids)
    parts = [
        follow_pleura(block, seed, grid.valid, transform) for block, seed in zip(blocks, seeds, strict=True)
    ]
    pleura = Pleura.joined(parts)
    lengths = [len(block) for block in blocks]
    visible = visible_beams(pleura, frame_rate_hz) & np.repeat(clear, lengths)[:, None]

    a_lines = []
    for block, part, shown in zip(blocks, parts, np.split(visible, np.cumsum(lengths)[:-1]), strict=True):
        lines = find_a_lines(block, part.rows, shown, grid.valid, transform)
        a_lines += [[line[i] for line in lines if np.isfinite(line[i, 0])] for i in range(len(block))]

    lung = transform_lung(
        grids, pleura.rows, grid.valid, np.linspace(-1, 1, 5) * settings.vertical_deg, transform
    )
    candidates = _candidates(lung, pleura, frame_rate_hz, settings)
    return [
        FrameResult(pleura.rows[i], visible[i], a_lines[i], lung.lean, candidates[i])
        if visible[i].sum() > 1
        else None
        for i in range(len(grids))
    ]


def _candidates(
    lung: Lung, pleura: Pleura, frame_rate_hz: float, settings: DetectionSettings
) -> list[list[Candidate]]:
    frames, find_ridges = len(lung.layers), partial(ridge_candidates, lung, pleura, frame_rate_hz)
    if frames >= max(6, LEAST_MOVING_S * frame_rate_hz) and np.ptp(lung.layers, axis=0).mean() > 0.5 / 255:
        ridges = find_ridges(settings.flicker_threshold, motion=True)
        ridges += find_ridges(STILL_IN_A_CLIP * settings.picture_threshold, motion=False)
    else:
        ridges = find_ridges(settings.picture_threshold, motion=False)
    spans = span_candidates(lung, pleura, frame_rate_hz, settings.edge_threshold)
    return merge_candidates(spans, ridges, frames)
