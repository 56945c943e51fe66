"""Which pixels of a clip belong to the scan, as opposed to background, banners, rulers and text."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, UInt8
from scipy import ndimage

from lusjax.clip import Clip

SKETCH_SIDE = 540  # longer pictures are thinned to at most this many pixels a side
SKETCH_FRAMES = 16  # between this many frames and twice as many are kept, spread over the clip
LEVEL_TOLERANCE = 1.0  # grey levels by which compression moves a flat background
MIN_SHARE = 0.03  # of the picture; less is a logo or a block of text, not a scan


@dataclass(frozen=True)
class Sketch:
    """Some frames from all over a clip, with every `stride`-th pixel from (`top`, `left`)."""

    frames: UInt8[np.ndarray, "frame row column"]
    stride: int
    top: int
    left: int


def sketch_clip(chunks: Iterable[Clip]) -> Sketch | None:
    """Sample a clip of any length in bounded memory. None if every frame is blank."""
    kept: list[np.ndarray] = []
    seen, step = 0, 1
    for chunk in chunks:
        top, left, bottom, right = chunk.region or (0, 0, *chunk.frames.shape[1:])
        stride = math.ceil(max(bottom - top, right - left) / SKETCH_SIDE)
        # Thinning, unlike averaging, leaves the strokes of text thin and apart.
        for frame in chunk.frames[:, top:bottom:stride, left:right:stride]:
            if int(frame.max()) - int(frame.min()) <= 4:
                continue
            if seen % step == 0:
                kept.append(frame.copy())
            seen += 1
            if len(kept) == 2 * SKETCH_FRAMES:
                kept, step = kept[::2], 2 * step
    return Sketch(np.stack(kept), stride, top, left) if kept else None


def scan_support(frames: UInt8[np.ndarray, "frame row column"]) -> Bool[np.ndarray, "row column"] | None:
    """The largest solid region that is not background. None if there is no such region of any size."""
    mean = frames.mean(axis=0, dtype=np.float32)
    still = np.ptp(frames, axis=0) <= 2 * LEVEL_TOLERANCE
    size = 2 * max(2, round(max(mean.shape) / 130)) + 1
    foreground = ~_background(mean, still)
    solid = _opened(foreground & ~_lettering(mean, still, size), size)
    solid = _opened(foreground & ~_opened(~solid, 3 * size), size)  # bright lines within the scan come back
    labels, count = ndimage.label(solid)
    if count == 0:
        return None
    areas = np.bincount(labels.ravel())[1:]
    moving = np.bincount(labels.ravel(), ~still.ravel())[1:]
    main = np.argmax(areas + 4 * moving)
    # A shadow or poor contact can cut the scan in parts. Parts that move with it belong to it.
    parts = (moving > 0.5 * areas) & (areas > 0.15 * areas[main])
    parts[main] = True
    support = np.r_[False, parts][labels]
    return support if support.mean() >= MIN_SHARE and is_large_enough(support) else None


def is_large_enough(mask: Bool[np.ndarray, "row column"]) -> bool:
    """Whether a region has the rows and columns that lines need."""
    return bool(min(mask.any(axis=0).sum(), mask.any(axis=1).sum()) >= 16)


def _background(
    mean: Float[np.ndarray, "row column"], still: Bool[np.ndarray, "row column"]
) -> Bool[np.ndarray, "row column"]:
    """Flat areas at the darkest level, and still ones at any common level (banners, margins)."""
    flat = ndimage.maximum_filter(mean, 5) - ndimage.minimum_filter(mean, 5) <= LEVEL_TOLERANCE / 2
    share = np.bincount(np.rint(mean[flat & still]).astype(int), minlength=256) / mean.size
    background = _opened(mean <= np.percentile(mean, 0.5) + LEVEL_TOLERANCE, 3)
    for level in np.flatnonzero(share > 0.01):
        background |= _opened(still & (np.abs(mean - level) <= LEVEL_TOLERANCE), 3)
    return background


def _lettering(
    mean: Float[np.ndarray, "row column"], still: Bool[np.ndarray, "row column"], size: int
) -> Bool[np.ndarray, "row column"]:
    """Around still, bright strokes with dark gaps. Blur and compression can make such text a solid block."""
    level = mean - np.percentile(mean, 0.5)
    strokes = ndimage.maximum_filter(level * still, size)
    return (strokes > 128) & (ndimage.grey_opening(level, size) < 0.15 * strokes)


def _opened(mask: Bool[np.ndarray, "row column"], size: int) -> Bool[np.ndarray, "row column"]:
    return ndimage.maximum_filter(ndimage.minimum_filter(mask, size), size)
