"""Check a header's tissue region against the picture: a resized export keeps the old one."""

import numpy as np

from lusjax.blines.screen.background import find_background
from lusjax.blines.screen.filters import Frames, dilated
from lusjax.blines.screen.panes import looks_like_strip, split_panes
from lusjax.blines.screen.support import is_large_enough, scan_support, sketch_stride
from lusjax.blines.screen.texture import Texture

STALE_SHARE = 0.2  # of a scan lies outside a region that is not its own


def is_stale(region: tuple[int, int, int, int], frames: Frames) -> bool:
    """Whether the speckle of a scan runs on well beyond (top, left, bottom, right)."""
    stride = sketch_stride(frames.shape[1:])
    sketch = frames[:: len(frames) // 8 + 1, ::stride, ::stride]
    mean = sketch.mean(axis=0, dtype=np.float32)
    support = scan_support(mean, find_background(sketch, mean))
    if support is None:
        return False
    top, left, bottom, right = (edge // stride for edge in region)
    inside = np.zeros_like(support)
    inside[top:bottom, left:right] = True
    pane = max(split_panes(sketch, support), key=lambda pane: (pane & inside).sum())
    beyond = pane & ~dilated(inside, 5)
    if not (pane & inside).any() or beyond.sum() < STALE_SHARE * pane.sum() or not is_large_enough(beyond):
        return False
    return Texture.of(sketch, beyond).is_scan and not looks_like_strip(sketch, beyond)
