"""From a clip to segments of beam grids: all that the detector needs to know of the screen."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float, Int

from lusjax.blines.screen.beam_grid import BeamGrid
from lusjax.blines.screen.sector import find_sector
from lusjax.blines.screen.support import is_large_enough
from lusjax.clip import ClipStream
from lusjax.errors import LusjaxError
from lusjax.sector import Sector

SEGMENT_S = 8.0  # frames this close in time share what counts as still
SEGMENT_FRAMES = (64, 400)  # the bounds of that, whatever the frame rate
USUAL_FRAME_RATE_HZ = 25.0  # sets the filters' lengths for a clip without times
MIN_CONTRAST = 0.25  # of the clip's usual contrast; a frame with less is blank


@dataclass(frozen=True)
class Segment:
    """Live frames that share a sector. `frames` are their indices in the clip, rising, perhaps with gaps.

    Attributes:
        graphics: Cells under a trace, a line or text. `grids` has them filled from their neighbours.
    """

    frames: Int[np.ndarray, " frame"]
    grid: BeamGrid
    graphics: Bool[np.ndarray, "depth beam"]
    _grids: list[np.ndarray]

    def grids(self) -> Float[np.ndarray, "frame depth beam"]:
        """The beam grids, 0–1, made anew at each call."""
        return self.grid.extended(np.stack(self._grids, dtype=np.float32))


@dataclass(frozen=True)
class Screen:
    """What a clip shows: a scan in `sector`, or the `reason` that it cannot be read."""

    clip: ClipStream
    times_s: list[float | None]
    sector: Sector | None
    segments: tuple[Segment, ...] = ()
    reason: str | None = None

    @property
    def rate_hz(self) -> float:
        """The mean frame rate."""
        first, last = self.times_s[0], self.times_s[-1]
        if first is None or last is None or last <= first:
            return USUAL_FRAME_RATE_HZ
        return float(np.clip((len(self.times_s) - 1) / (last - first), 1, 200))

    def pictures(self) -> Iterator[tuple[int, np.ndarray, Sector]]:
        """The index, whole picture and sector of each live frame, read again from the clip."""
        assert self.sector is not None
        for index, picture in enumerate(frame for chunk in self.clip for frame in chunk.frames):
            yield index, picture, self.sector


def read_screen(clip: ClipStream, grid_shape: tuple[int, int] | None, given: Sector | None = None) -> Screen:
    """Find the scan, unless `given`, and resample it to `grid_shape`. Without that there are no segments."""
    spacing = clip.pixel_spacing_m
    aspect = spacing[0] / spacing[1] if spacing else clip.pixel_aspect
    known = given or clip.sector
    sector = replace(known, pixel_aspect=aspect) if known else find_sector(clip, aspect)
    if sector and given and not is_large_enough(sector.mask(clip.shape)):
        size = f"{clip.shape[1]}×{clip.shape[0]} pixels"
        raise LusjaxError(f"the given sector is too small, or lies outside the picture of {size}")
    grid = BeamGrid(sector, clip.shape, grid_shape) if sector and grid_shape else None
    grids: list[np.ndarray] = []
    times: list[float | None] = []
    for chunk in clip:
        grids.extend(grid.resample(chunk.frames).astype(np.float16) if grid else ())
        times += [None] * len(chunk.frames) if chunk.times_s is None else chunk.times_s.tolist()
    screen = Screen(clip, times, sector)
    if grid is None:
        return screen if sector else replace(screen, reason="the clip is blank, or shows no ultrasound scan")
    contrast = np.array([frame[::4, ::4].std(dtype=np.float32) for frame in grids])
    live = np.flatnonzero(contrast > MIN_CONTRAST * np.percentile(contrast, 90))
    if len(live) == 0:
        return replace(screen, reason="the sector is blank")
    parts = np.array_split(live, math.ceil(len(live) / np.clip(SEGMENT_S * screen.rate_hz, *SEGMENT_FRAMES)))
    graphics = np.zeros(grid.shape, bool)
    return replace(screen, segments=tuple(Segment(p, grid, graphics, [grids[i] for i in p]) for p in parts))
