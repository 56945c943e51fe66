"""The frames that CPSNet trains on, each with the one after it."""

from collections.abc import Iterable
from itertools import chain, islice, pairwise

import numpy as np

from lusjax.blines.screen.beam_grid import BeamGrid
from lusjax.clip import Clip
from lusjax.sector import Sector
from lusjax.training.sinogram_pairs import FramePairs


def spread_pairs(chunks: Iterable[Clip], count: int) -> FramePairs:
    """Up to `count` frames with their successors, evenly spread, from a clip of unknown length."""
    frames = (frame.copy() for chunk in chunks for frame in chunk.frames)
    start = list(islice(frames, 2))
    kept, stride = [], 1
    if len(start) == 1:
        start *= 2  # a still pairs with itself
    for index, pair in enumerate(pairwise(chain(start, frames))):
        if index % stride == 0:
            kept.append(pair)
        if len(kept) > 2 * count:
            kept, stride = kept[::2], 2 * stride
    return np.array([kept[i] for i in np.linspace(0, len(kept) - 1, min(count, len(kept))).astype(int)])


def scan_only(pairs: FramePairs, sector: Sector, grid: tuple[int, int] | None) -> FramePairs:
    """Keep only the scan, so that no text beside it is learnt: on a `grid` of beams, or else cropped."""
    shape = pairs.shape[2:]
    if grid:
        grids = BeamGrid(sector, shape, grid).resample(pairs.reshape(-1, *shape))
        return np.rint(255 * grids).astype(np.uint8).reshape(-1, 2, *grid)
    mask = sector.mask(shape)
    return (pairs * mask)[:, :, mask.any(axis=1)][..., mask.any(axis=0)]
