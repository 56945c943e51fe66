"""One pass over a clip, which keeps a thumbnail of every frame and a few frames whole."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from lusjax.blines.screen.filters import Mask, Picture
from lusjax.blines.screen.graphics import colour_flow, upright_strokes
from lusjax.blines.screen.region import is_stale
from lusjax.blines.screen.support import sketch_stride
from lusjax.clip import Clip, ClipStream

CELLS = 64  # along a thumbnail's longer side
SAMPLES = 16  # between this many frames and twice as many are kept, spread over the clip
SAMPLE_PIXELS = 50_000_000  # but fewer where they would hold more than this
KEPT_PIXELS = 50_000_000  # a clip of no more than this is decoded only once
BLANK_RANGE = 4  # grey levels
USUAL_FRAME_RATE_HZ = 25.0  # sets the filters' lengths for a clip without times


@dataclass(frozen=True)
class Survey:
    """All pictures here are of the clip's `region` alone.

    Attributes:
        stride: Every so many pixels make a sketch, on which the scan is looked for.
        cell: The side of a thumbnail's cell, in pixels.
        strokes: In each cell, the contrast of the strongest upright stroke, such as letters have.
        samples: Whole frames by their index.
        flow: The colour flow of those samples that have any, in the sketch.
        views: What `find_views` has found, for each given sector. The analysis and the pictures share them.
    """

    clip: ClipStream
    region: tuple[slice, slice]
    stride: int
    cell: int
    times_s: list[float | None]
    thumbnails: Float[np.ndarray, "frame row column"]
    strokes: UInt8[np.ndarray, "frame row column"]
    samples: dict[int, Picture]
    flow: dict[int, Mask]
    views: dict[Any, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def cells(self, mask: Mask, stride: int = 1) -> Mask:
        """The cells that a mask touches, which is of every `stride`-th pixel."""
        return _pooled(np.maximum, mask, (self.cell // stride,) * 2, bool)


def survey_clip(clip: ClipStream) -> Survey:
    """Read a clip once. The survey's `clip` has no region or scale if the header's proves stale."""
    if "survey" not in clip.memo:
        clip.memo["survey"] = _survey(replace(clip))  # a copy, so that the memo dies with the stream
    return clip.memo["survey"]


def _survey(clip: ClipStream) -> Survey:
    if clip.region and is_stale(clip.region, next(iter(clip)).frames):
        clip = replace(clip, region=None, pixel_spacing_m=None)
    top, left, bottom, right = clip.region or (0, 0, *clip.shape)
    region, shape = np.s_[top:bottom, left:right], (bottom - top, right - left)
    stride = sketch_stride(shape)
    row_stride = stride // 2 if stride % 2 == 0 else max(1, stride // 3) if stride % 3 == 0 else stride
    cell = stride * max(4, math.ceil(max(shape) / stride / CELLS))
    most = 2 * int(np.clip(SAMPLE_PIXELS // (2 * math.prod(shape)), 2, SAMPLES))
    times, thumbnails, strokes = [], [], []
    samples: dict[int, Picture] = {}
    flow: dict[int, Mask] = {}
    kept: list[Clip] = []
    seen, step, most_kept = 0, 1, KEPT_PIXELS // math.prod(clip.shape)
    for index, (chunk, place) in enumerate((c, i) for c in clip for i in range(len(c.frames))):
        if index >= most_kept:
            kept.clear()
        elif place == 0:
            kept.append(replace(chunk, frames=chunk.frames.copy(), coloured=None))
        # Thinning, unlike averaging, leaves the strokes of text sharp. Small text needs more of the rows.
        frame = chunk.frames[place][region]
        thinned = np.ascontiguousarray(frame[::row_stride, ::stride])
        times.append(None if chunk.times_s is None else float(chunk.times_s[place]))
        cells = (cell // row_stride, cell // stride)
        thumbnails.append((_pooled(np.add, thinned, cells, np.uint32) / math.prod(cells)).astype(np.float16))
        strokes.append(_pooled(np.maximum, upright_strokes(thinned), cells, np.uint8))
        if np.ptp(thinned) <= BLANK_RANGE:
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
    return float(np.clip((len(times_s) - 1) / (last - first), 1, 200))


def _pooled(join: np.ufunc, picture: Picture, cell: tuple[int, int], dtype: type) -> np.ndarray:
    """Join the pixels of each cell. The picture's edge is drawn out to fill the last cells."""
    rows, columns = (-size % side for size, side in zip(picture.shape, cell, strict=True))
    picture = np.pad(picture, ((0, rows), (0, columns)), "edge") if rows or columns else picture
    bands = join.reduce(picture.reshape(-1, cell[0], picture.shape[1]), axis=1, dtype=dtype)
    return join.reduce(bands.T.reshape(-1, cell[1], len(bands)).copy(), axis=1, dtype=dtype).T
