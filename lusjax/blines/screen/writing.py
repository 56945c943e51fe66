"""Where each frame may hold writing. No letter is read: rows of sharp, upright strokes give it away."""

import numpy as np
from jaxtyping import Bool
from numpy.lib.stride_tricks import sliding_window_view

from lusjax.blines.screen.filters import Mask, closed, dilated, opened
from lusjax.blines.screen.graphics import FAINT_INK, LIKELY_INK, SPECKLE_MARGIN, SURE_INK, coarseness
from lusjax.blines.screen.scenes import Indices
from lusjax.blines.screen.survey import Survey

WORD_CELLS = (3, 7)  # hidden around a row of strokes, for the letters that have no sharp one
LARGE_CELLS = (5, 19)  # the same around large letters
RULE_CELLS = 11  # ink this tall, and narrower than a word, is a line
NEARBY_CELLS = 13  # a side; wide enough that a line of text is not its own measure

Cells = Bool[np.ndarray, "frame row column"]


def inked_cells(survey: Survey, frames: Indices, scan: Mask) -> Cells:
    """The cells of some frames whose strokes are too sharp for the speckle in the cells of `scan`."""
    strokes = survey.strokes[frames]
    speckle = _local_median(np.median(strokes[:: len(strokes) // 16 + 1], axis=0), scan)
    coarse = coarseness(survey.clip.shape)
    likely = np.clip(SPECKLE_MARGIN * np.median(speckle[scan]), LIKELY_INK, SURE_INK)
    sharp = strokes >= max(likely, min(0.7 * coarse, 2) * LIKELY_INK)
    # Blurred or pale text shows as a row of strokes that are strong for their part of the scan.
    strong = strokes >= np.maximum(SPECKLE_MARGIN * speckle, coarse * FAINT_INK)
    return sharp | opened(closed(strong, (1, 3)), (1, 3))


def whole_words(ink: Cells, still: Mask) -> Cells:
    """Inked cells and those around them, but a long upright line in `still` cells gets no margin."""
    rules = opened(closed(ink, (3, 1)), (RULE_CELLS, 1)) & ~opened(closed(ink, (1, 3)), (1, 3)) & still
    marks = closed(ink & ~rules, (1, WORD_CELLS[1]))
    words, lines = opened(marks, (1, 3)), opened(closed(marks, (1, 11)), (3, 11))
    turned = dilated(opened(closed(marks, (11, 1)), (RULE_CELLS, 1)), (11, 5))  # a line that runs down
    return ink | turned | dilated(marks, 3) | dilated(words, WORD_CELLS) | dilated(lines, LARGE_CELLS)


def _local_median(values: np.ndarray, scan: Mask) -> np.ndarray:
    """Over the scan's cells near each cell; 0 far from the scan."""
    padded = np.pad(np.where(scan, values, np.inf), NEARBY_CELLS // 2, constant_values=np.inf)
    nearby = np.sort(sliding_window_view(padded, (NEARBY_CELLS,) * 2).reshape(*values.shape, -1))
    middle = np.isfinite(nearby).sum(axis=-1, keepdims=True) // 2
    return np.nan_to_num(np.take_along_axis(nearby, middle, axis=-1)[..., 0], posinf=0)
