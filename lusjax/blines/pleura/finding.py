"""The pleura through some seconds of a clip."""

import numpy as np

from lusjax.blines.pleura.following import Grids, Pleura, clarity, follow_pleura, seed_courses
from lusjax.blines.screen.beam_grid import BeamGrid
from lusjax.blines.transform import LineTransform

BLOCK_S = 1.3  # frames this close in time share a seed
TILTS = 11


def split_blocks(frames: int, frame_rate_hz: float) -> list[slice]:
    """Equal stretches of about `BLOCK_S`."""
    count = int(np.clip(round(frames / (BLOCK_S * frame_rate_hz)), 1, frames))
    ends = np.linspace(0, frames, count + 1).round().astype(int)
    return list(map(slice, ends[:-1], ends[1:]))


def find_pleura(
    grids: Grids, grid: BeamGrid, frame_rate_hz: float, horizontal_deg: float, transform: LineTransform
) -> tuple[Pleura, np.ndarray]:
    """The line that is most like a pleura, and how clearly it stands out from the speckle in each frame."""
    blocks = [grids[block] for block in split_blocks(len(grids), frame_rate_hz)]
    seeds = seed_courses(blocks, grid, np.linspace(-1, 1, TILTS) * horizontal_deg, frame_rate_hz, transform)
    pairs = list(zip(blocks, seeds, strict=True))
    pleura = Pleura.joined([follow_pleura(*pair, grid.valid, frame_rate_hz, transform) for pair in pairs])
    return pleura, np.repeat([clarity(*pair, grid.valid) for pair in pairs], list(map(len, blocks)))
