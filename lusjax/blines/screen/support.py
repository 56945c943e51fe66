"""Which pixels of a scene belong to the scan, as opposed to background, banners, rulers and text."""

import math

import numpy as np
from scipy import ndimage

from lusjax.blines.screen.background import Background, Level
from lusjax.blines.screen.filters import Mask, blurred, closed, dilated, eroded, hull, large_parts, opened

SMALL_SIDE, SKETCH_SIDE = (
    736,
    540,
)  # pictures that are not small are thinned to at most this many pixels a side
MIN_SHARE = 0.03  # of the picture; less is a logo or a block of text, not a scan
MIN_PART = 0.15  # of the main part
RINGING_PIXELS, RINGING_SHARE = 8, 0.05  # how far compression spreads an edge, and what share of it
MOST_RINGING = 6  # grey levels
MIN_FLOOR = 0.15  # among echoes, the darkest pixels are at least this share of the brightest nearby
BRIGHT = 25  # grey levels over black
MOTION_WEIGHT = 4  # a moving pixel counts this much more in choosing the main part


def scan_support(mean: Level, background: Background, lanes: Mask | None = None) -> Mask | None:
    """The largest solid region that is not background, and what moves with it. None if there is none."""
    size, foreground = solid_size(mean.shape), ~(background.empty | _ringing(mean, background.empty))
    solid = opened(foreground & ~_lettering(mean, background.still, size), size)
    solid = opened(foreground & ~opened(~solid, 3 * size), size)  # bright lines within the scan come back
    if lanes is not None and lanes.any():  # compression smears a trace into a band, beside the scan too
        solid &= ~lanes | (mean > np.percentile(mean, 0.5) + MOST_RINGING / 2)
        solid = opened(solid & dilated(solid & ~lanes, (len(solid) // 6 * 2 + 1, size)), size)
    labels, count = ndimage.label(solid)
    if count == 0:
        return None
    areas = np.bincount(labels.ravel())[1:]
    moving = np.bincount(labels.ravel(), ~background.still.ravel())[1:]
    main = np.argmax(areas + MOTION_WEIGHT * moving)
    # A shadow or poor contact can cut the scan in parts. Parts that move with it belong to it.
    parts = (moving > 0.5 * areas) & (areas > MIN_PART * areas[main])
    parts[main] = True
    support = np.r_[False, parts][labels]
    return support if support.mean() >= MIN_SHARE and is_large_enough(support) else None


def without_text(support: Mask, text: Mask) -> Mask:
    """Without the text that clings to the scan from outside, which blur has made solid."""
    size = solid_size(support.shape)
    clear = opened(support & ~dilated(text, size), 2 * size + 1)
    kept = support & (dilated(hull(large_parts(clear, 0.05 * clear.sum())), 3) | ~dilated(text, 3 * size))
    return _trimmed(support, kept, least_share=0.5) if text.any() else support


def without_panels(pane: Mask, mean: Level, background: Background) -> Mask:
    """Without the plain, still bars that touch a moving scan from outside."""
    size = solid_size(mean.shape)
    moving = opened(pane & ~background.still, size)
    outside = ~hull(large_parts(moving, 0.02 * moving.sum()))
    plain = np.abs(blurred(mean, 3) - blurred(mean, 7)) < 1
    panels = outside & background.still & opened(plain, 3) & (mean > np.percentile(mean, 0.5) + BRIGHT)
    return _trimmed(pane, pane & ~panels, least_share=0.25) if panels.any() else pane


def _trimmed(whole: Mask, kept: Mask, least_share: float) -> Mask:
    """The solid parts of `kept`, unless they are too little of the whole to be the scan."""
    kept = opened(kept, solid_size(kept.shape))
    kept = large_parts(kept, 0.05 * kept.sum())
    return kept if kept.sum() > least_share * whole.sum() and is_large_enough(kept) else whole


def solid_echoes(mean: Level, pane: Mask) -> Mask:
    """The pane within the convex hull of its large patches of echo. Text has gaps between its strokes."""
    size, level = solid_size(mean.shape), mean - np.percentile(mean, 0.5)
    solid = opened(pane & (opened(level, size) >= MIN_FLOOR * dilated(level, size)), size)
    return hull(large_parts(solid, 0.05 * solid.sum())) & closed(pane, 8 * size + 1)


def bright_surround(pane: Mask, mean: Level, background: Background) -> Mask:
    """Grey background and banners around a pane, with their blurred edges."""
    least = BRIGHT if background.noisy else BRIGHT / 2  # a camera's glare lies on the scan's shadows too
    bright = background.empty & (mean > np.percentile(mean, 0.5) + least)
    return (
        dilated(large_parts(bright, MIN_SHARE * pane.sum()) & ~ndimage.binary_fill_holes(pane), 9)
        if bright.any()
        else bright
    )


def sketch_stride(shape: tuple[int, ...]) -> int:
    """Every so many pixels make a sketch, on which the scan is looked for."""
    return 1 if max(shape) <= SMALL_SIDE else math.ceil(max(shape) / SKETCH_SIDE)


def solid_size(shape: tuple[int, ...]) -> int:
    """The side of a square that fits into a patch of echo, but into no letter or line."""
    return 2 * max(2, round(max(shape) / 130)) + 1


def is_large_enough(mask: Mask) -> bool:
    """Whether a region has the rows and columns that lines need."""
    return bool(min(mask.any(axis=0).sum(), mask.any(axis=1).sum()) >= 16)


def _ringing(mean: Level, empty: Mask) -> Mask:
    """The faint halo that compression leaves on the background, beside a bright edge."""
    reach = 2 * RINGING_PIXELS + 1
    beside = dilated(np.where(opened(empty, RINGING_PIXELS + 1), mean, -np.inf), reach)
    departure = np.abs(mean - beside)
    edge = np.maximum(dilated(mean, reach) - beside, beside - eroded(mean, reach))
    return np.isfinite(beside) & (departure < np.minimum(RINGING_SHARE * edge, MOST_RINGING))


def _lettering(mean: Level, still: Mask, size: int) -> Mask:
    """Around still, bright strokes with dark gaps. Blur and compression can make such text a solid block."""
    level = mean - np.percentile(mean, 0.5)
    strokes = dilated(level * still, size)
    return (strokes > 128) & (opened(level, size) < 0.15 * strokes)
