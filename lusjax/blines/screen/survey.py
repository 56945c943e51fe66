"""One pass over a clip, which keeps a thumbnail of every frame and a few frames whole."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from lusjax.blines.screen.filters import Box, Mask, Picture
from lusjax.blines.screen.graphics import colour_flow, upright_strokes
from lusjax.blines.screen.support import sketch_stride
from lusjax.blines.screen.thresholds import Strips, Surveying
from lusjax.clip import Clip, ClipStream

# Sets the filters' lengths for a clip without times. Scanners save 8 to 30 frames a second, and a rate that
# is taken too high smooths brief B-lines away.
USUAL_FRAME_RATE_HZ = 15.0


@dataclass(frozen=True)
class Survey:
    """All pictures here are of the clip's `region` alone.

    Attributes:
        stride: Every so many pixels make a sketch, on which the scan is looked for.
        cell: The side of a thumbnail's cell, in pixels.
        strokes: In each cell, the contrast of the strongest upright stroke, such as letters have.
        samples: Whole frames by their index.
        flow: The colour flow of those samples that have any, in the sketch.
        scenes: What `find_scenes` has found.
        views: What `find_views` has found, for each given sector. The analysis and the pictures share them.
        unread: For each given sector, the frames of each live scene that may be a scan but cannot be read.
    """

    clip: ClipStream
    region: Box
    stride: int
    cell: int
    times_s: list[float | None]
    thumbnails: Float[np.ndarray, "frame row column"]
    strokes: UInt8[np.ndarray, "frame row column"]
    samples: dict[int, Picture]
    flow: dict[int, Mask]
    scenes: list[Any] = field(default_factory=list, init=False, compare=False, repr=False)
    views: dict[Any, Any] = field(default_factory=dict, init=False, compare=False, repr=False)
    unread: dict[Any, list[np.ndarray]] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def shape(self) -> tuple[int, int]:
        """The region's rows and columns."""
        return _shape(self.region)

    def thumbnails_within(self, frames: np.ndarray, box: Box) -> Float[np.ndarray, "frame row column"]:
        """The cells of the first `frames` that lie wholly in a box of the sketch."""
        cell = self.cell // self.stride
        rows, columns = (slice(side.start // cell + 1, side.stop // cell) for side in box)
        return self.thumbnails[frames[: Strips.FRAMES[1]], rows, columns]

    def cells(self, mask: Mask, stride: int = 1) -> Mask:
        """The cells that a mask touches, which is of every `stride`-th pixel."""
        return _pooled(np.maximum, mask, (self.cell // stride,) * 2, bool)


def take_survey(clip: ClipStream, region: Box, *, keep: bool = False) -> Survey:
    """Read a clip once. With `keep`, the survey's clip holds the frames in memory, unless they are many."""
    shape = _shape(region)
    stride = sketch_stride(shape)
    row_stride = stride // 2 if stride % 2 == 0 else max(1, stride // 3) if stride % 3 == 0 else stride
    cell = stride * max(Surveying.LEAST_CELL, math.ceil(max(shape) / stride / Surveying.CELLS))
    most = 2 * int(np.clip(Surveying.SAMPLE_PIXELS // (2 * math.prod(shape)), 2, Surveying.SAMPLES))
    times, thumbnails, strokes = [], [], []
    samples: dict[int, Picture] = {}
    flow: dict[int, Mask] = {}
    kept: list[Clip] = []
    seen, step, most_kept = 0, 1, Surveying.KEPT_PIXELS // math.prod(clip.shape) if keep else 0
    for index, (chunk, place) in enumerate((c, i) for c in clip for i in range(len(c.frames))):
        if index - place + len(chunk.frames) > most_kept:
            kept.clear()
        elif place == 0:
            kept.append(replace(chunk, frames=chunk.frames.copy()))
        # Thinning, unlike averaging, leaves the strokes of text sharp. Small text needs more of the rows.
        frame = chunk.frames[place][region]
        thinned = np.ascontiguousarray(frame[::row_stride, ::stride])
        times.append(None if chunk.times_s is None else float(chunk.times_s[place]))
        cells = (cell // row_stride, cell // stride)
        thumbnails.append((_pooled(np.add, thinned, cells, np.uint32) / math.prod(cells)).astype(np.float16))
        strokes.append(_pooled(np.maximum, upright_strokes(thinned), cells, np.uint8))
        if np.ptp(thinned) <= Surveying.BLANK_RANGE:
            continue
        if seen % step == 0:
            samples[index] = frame.copy()
            if chunk.coloured and (colour := chunk.coloured(place)[region][::stride, ::stride]).any():
                flow[index] = colour_flow(frame[::stride, ::stride], colour)
        seen += 1
        if len(samples) == most:
            samples, step = dict(list(samples.items())[::2]), 2 * step
    if kept:
        clip = replace(clip, chunks=kept.__iter__)
    return Survey(clip, region, stride, cell, times, np.stack(thumbnails), np.stack(strokes), samples, flow)


def each_frame(clip: ClipStream) -> Iterator[Picture]:
    """The frames of all chunks."""
    return (frame for chunk in clip for frame in chunk.frames)


def frame_rate_hz(times_s: list[float | None]) -> float:
    """The mean frame rate."""
    first, last = times_s[0], times_s[-1]
    if first is None or last is None or last <= first:
        return USUAL_FRAME_RATE_HZ
    return float(np.clip((len(times_s) - 1) / (last - first), *Surveying.FRAME_RATES_HZ))


def _shape(box: Box) -> tuple[int, int]:
    rows, columns = box
    return rows.stop - rows.start, columns.stop - columns.start


def _pooled(join: np.ufunc, picture: Picture, cell: tuple[int, int], dtype: type) -> np.ndarray:
    """Join the pixels of each cell. The picture's edge is drawn out to fill the last cells."""
    rows, columns = (-size % side for size, side in zip(picture.shape, cell, strict=True))
    picture = np.pad(picture, ((0, rows), (0, columns)), "edge") if rows or columns else picture
    bands = join.reduce(picture.reshape(-1, cell[0], picture.shape[1]), axis=1, dtype=dtype)
    return join.reduce(bands.T.reshape(-1, cell[1], len(bands)).copy(), axis=1, dtype=dtype).T
