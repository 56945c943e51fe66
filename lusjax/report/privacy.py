"""Which pixels of a clip may be shown. Text beside the scan may name the patient."""

import numpy as np
from jaxtyping import Bool
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import ConvexHull

from lusjax.blines.screen.support import scan_support, sketch_clip
from lusjax.clip import ClipStream
from lusjax.lines import ClipLines

Mask = Bool[np.ndarray, "row column"]

_MIN_FLOOR = 0.15  # Among echoes, the darkest pixels are at least this share of the brightest nearby.
_MIN_PART = 0.1  # of the largest part


def visible_pixels(stream: ClipStream, lines: ClipLines, sector_given: bool = False) -> Mask | None:
    """The part of the sector that may be shown, or None if there is none.

    A fitted sector can overshoot the scan, as where a fan was cropped, so it is cut to the outline of the
    echoes. A still without a pleura is not shown at all: it may be a page of the patient's details.
    """
    if lines.sector is None or not (sector_given or lines.summary.assessable or len(lines.frames) > 1):
        return None
    top, left, bottom, right = stream.region or (0, 0, *stream.shape)
    mask = np.zeros(stream.shape, bool)
    mask[top:bottom, left:right] = lines.sector.mask(stream.shape)[top:bottom, left:right]
    if not sector_given:
        mask &= _echo_outline(stream)
    return mask if mask.any() else None


def _echo_outline(stream: ClipStream) -> Mask:
    """The convex hull of the large patches of echo. Text differs by the gaps between its strokes."""
    outline = Image.new("1", stream.shape[::-1])
    sketch = sketch_clip(stream)
    if sketch is None or (support := scan_support(sketch.frames)) is None:
        return np.asarray(outline)
    mean = sketch.frames.mean(axis=0, dtype=np.float32)
    mean -= np.percentile(mean, 0.5)
    size = 2 * max(2, max(mean.shape) // 130) + 1
    echo = support & (ndimage.grey_opening(mean, size) >= _MIN_FLOOR * ndimage.maximum_filter(mean, size))
    labels, count = ndimage.label(ndimage.maximum_filter(ndimage.minimum_filter(echo, size), size))
    if count:
        areas = np.bincount(labels.ravel())[1:]
        kept = np.r_[False, areas >= _MIN_PART * areas.max()][labels]
        points = np.argwhere(kept & ~ndimage.binary_erosion(kept))
        corners = points[ConvexHull(points).vertices] * sketch.stride + (sketch.top, sketch.left)
        ImageDraw.Draw(outline).polygon(corners[:, ::-1].ravel().tolist(), fill=1)
    return np.asarray(outline)
