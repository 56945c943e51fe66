"""Ink on a screen: text, traces, boxes, callipers and lines.

A beam is wider than a pixel, so echoes change gently from side to side. Ink has sharp upright edges, and
since it is opaque it also keeps its grey level while the scan moves around it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import UInt8
from scipy import ndimage

from lusjax.blines.screen.filters import (
    Box,
    Frames,
    Mask,
    Picture,
    box_around,
    closed,
    dilated,
    eroded,
    opened,
)
from lusjax.blines.screen.thresholds import Ink


def upright_strokes(pictures: UInt8[np.ndarray, "... row column"], gap: int = 1) -> np.ndarray:
    """At each rising edge that is three pixels tall, the lesser of its step and a falling one's close by."""
    rising, falling = (eroded(step, (3, 1)) for step in _steps(pictures, gap))
    return np.minimum(rising, dilated(falling, (1, 2 * Ink.BOLD_WIDTH * gap + 1)))


def _steps(pictures: np.ndarray, gap: int) -> tuple[np.ndarray, np.ndarray]:
    """By how much the grey level rises, and falls, over `gap` pixels to the right."""
    right = np.concatenate([pictures[..., gap:], pictures[..., -gap:]], axis=-1)
    higher = np.maximum(pictures, right)
    return higher - pictures, higher - right


def _lines(picture: Picture, gap: int) -> Picture:
    """The contrast of thin lines and dots, in any direction."""

    def across(picture: Picture) -> Picture:
        return np.minimum(*(dilated(step, (1, 4 * gap + 3)) for step in _steps(picture, gap)))

    return np.maximum(across(picture), across(np.ascontiguousarray(picture.T)).T)


def coarseness(shape: tuple[int, ...]) -> float:
    """How many times sharper than usual the echoes of a small picture are."""
    return max(1, Ink.COARSE_SIDE / max(shape))


def speckle_contrast(picture: Picture, gap: int = 1) -> float:
    """The usual contrast of the strongest stroke nearby, among the echoes."""
    echoes = opened(picture, Ink.STROKE_WIDTH * gap)[::4, ::4] > int(picture.min()) + Ink.ECHO
    contrasts = dilated(upright_strokes(picture, gap), Ink.STROKE_WIDTH * gap)[::4, ::4][echoes]
    return float(np.median(contrasts)) if len(contrasts) else 0.0


@dataclass(frozen=True)
class Graphics:
    """The ink of a stretch of frames.

    Attributes:
        still: Ink that stays put.
        lanes: Where ink moves, or comes and goes, with at least `contrast`.
    """

    still: Mask
    lanes: Mask
    contrast: float
    gap: int

    def within(self, mask: Mask) -> "Graphics":
        """Only those that matter to `mask`."""
        near = dilated(mask, 4 * Ink.STROKE_WIDTH * self.gap + 1)
        return Graphics(self.still & near, self.lanes & near, self.contrast, self.gap)

    def erase(self, picture: Picture) -> Picture:
        """The picture with its ink filled in from either side."""
        if not self._lanes_box:
            return self._still_filling(picture)
        box, ink = self._lanes_box, self.still.copy()
        part, least = np.ascontiguousarray(picture[box]), max(Ink.FAINT, Ink.FLANK_SHARE * self.contrast)
        moving = (_lines(part, self.gap) >= least) & (_standing_out(part, self.gap) >= least)
        ink[box] |= dilated(moving, 2 * self.gap + 3) & self.lanes[box]
        return _Filling(ink)(picture)

    @cached_property
    def _lanes_box(self) -> Box | None:
        return box_around(self.lanes) if self.lanes.any() else None

    @cached_property
    def _still_filling(self) -> "_Filling":
        return _Filling(self.still)


def find_graphics(frames: Frames, flow: Mask | None = None) -> Graphics:
    """The graphics in some frames from all over a stretch. Any colour `flow` counts as still ink."""
    gap = 1 + 2 * (max(frames.shape[1:]) // (2 * Ink.PLAIN_SIDE))  # odd, like the filters' sizes
    width, middle = Ink.STROKE_WIDTH * gap, frames[len(frames) // 2]
    speckle = speckle_contrast(middle, gap)
    sure = float(np.clip(Ink.SPECKLE_MARGIN * speckle, Ink.SURE, 2 * Ink.SURE))
    # Bright ink outlasts the speckle in the darkest of the frames, and dark ink in the brightest.
    darkest, brightest = frames.min(axis=0), frames.max(axis=0)
    variation = brightest - darkest
    still = np.zeros(darkest.shape, bool)
    for picture, frame in ((darkest, middle), (255 - brightest, 255 - middle)):
        # The gaps between the places of something that moves stand out in no single frame.
        relief = np.minimum(_standing_out(picture, gap), _standing_out(frame, gap))
        strokes = dilated(upright_strokes(picture, gap), (3, width))
        seeds = (strokes >= sure) & (relief >= sure)
        opaque = (variation <= Ink.OPAQUE_SHARE * relief) & (
            2 * variation.astype(int) < dilated(variation, width)
        )
        sharp = (strokes >= Ink.OPAQUE_STROKE * sure) | (_lines(picture, gap) >= Ink.BEYOND_DOUBT * sure)
        seeds |= opaque & sharp & (relief >= Ink.LIKELY)
        depth, level = (dilated(values * seeds, width + 2) for values in (relief, picture))
        still |= (depth > 0) & (relief >= Ink.FLANK_SHARE * depth) & (picture >= level - depth // 3)
    still = dilated(still if flow is None else still | flow, 2 * gap + 1)

    strongest = np.zeros_like(darkest)
    for frame in frames[:: max(1, len(frames) // 8)]:
        bright = dilated(_standing_out(frame, gap), (1, width))  # the gap that sweeps a strip is no trace
        np.maximum(strongest, np.minimum(upright_strokes(frame, gap), bright), out=strongest)
    strongest[dilated(still, 2 * width + 1)] = 0
    moving = (strongest >= Ink.BEYOND_DOUBT * sure) | _in_a_band(
        strongest >= max(Ink.TRACE, Ink.TRACE_MARGIN * speckle), width
    )
    lanes = dilated(closed(moving, (1, frames.shape[2] // 6 * 2 + 1)), (2 * width + 1, 12 * width + 1))
    contrast = float(np.percentile(strongest[moving], 75)) if moving.any() else 0.0
    return Graphics(still, lanes, contrast, gap)


def _in_a_band(strokes: Mask, width: int) -> Mask:
    """The strokes that line up in a long, low band, as a blurred trace's do and echoes' do not."""
    rows, columns = strokes.shape
    labels, _ = ndimage.label(closed(dilated(strokes, width), (1, columns // 12 * 2 + 1)))
    boxes = ndimage.find_objects(labels)
    bands = [
        x.stop - x.start > Ink.TRACE_WIDTH * columns
        and y.stop - y.start < Ink.TRACE_HEIGHT * rows
        and y.start > Ink.TRACE_TOP * rows
        for y, x in boxes
    ]
    return strokes & np.r_[False, np.array(bands, bool)][labels]


def colour_flow(picture: Picture, coloured: Mask) -> Mask:
    """The patches of colour in a picture, unless the whole scan is tinted."""
    patches = opened(coloured, 3)
    if patches.any():
        low, high = np.percentile(picture[patches], [25, 75])
        as_bright = opened((picture >= low - Ink.AS_BRIGHT) & (picture <= high + Ink.AS_BRIGHT) | patches, 3)
        return patches & (coloured[as_bright].mean() < Ink.TINTED_SHARE)
    return patches


def _standing_out(picture: Picture, gap: int) -> Picture:
    """By how much thin things are brighter than their surroundings."""
    return picture - opened(picture, Ink.STROKE_WIDTH * gap)


class _Filling:
    """Gives each pixel of `ink` the mean of the nearest two clear ones that face each other across it."""

    def __init__(self, ink: Mask) -> None:
        (height, width), self._found = ink.shape, []
        rows, columns = np.divmod(np.flatnonzero(ink), width)
        for down, across in (step for reach in Ink.REACHES for step in ((0, reach), (reach, 0))):
            if len(rows) == 0:
                break
            before = np.maximum(rows - down, 0) * width + np.maximum(columns - across, 0)
            after = np.minimum(rows + down, height - 1) * width + np.minimum(columns + across, width - 1)
            clear = ~(ink.take(before) | ink.take(after))
            self._found.append(np.stack([rows * width + columns, before, after])[:, clear])
            rows, columns = rows[~clear], columns[~clear]
        self._enclosed = rows, columns  # which get the darkest level near the ink
        reach = Ink.REACHES[-1]
        box = box_around(ink) if len(rows) else ()
        self._near = tuple(slice(max(0, side.start - reach), side.stop + reach) for side in box)

    def __call__(self, picture: Picture) -> Picture:
        if not self._found:
            return picture
        result = picture.copy()
        flat = result.ravel()
        for ink, before, after in self._found:
            flat[ink] = flat.take(before) // 2 + flat.take(after) // 2
        if self._near:
            result[self._enclosed] = picture[self._near].min()
        return result
