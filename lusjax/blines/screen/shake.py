"""Whether the screen itself moves in the picture, as it does before a camera in a hand."""

import numpy as np
from scipy import fft

from lusjax.blines.screen.filters import Frames, Mask, Picture, blurred

MOST_SHAKE = 0.008  # of the picture's longer side
LEAST_EDGE = 12  # grey levels across an edge of the screen's furniture
LEAST_MATCH = 0.6  # the correlation of the furniture in two frames, once aligned


def is_shaking(frames: Frames, beside: Mask) -> bool:
    """Whether the text, rulers and frames `beside` the scan move together, and not just sideways."""
    if len(frames) < 2:
        return False
    first, *others = (_edges(frame) * beside for frame in frames[:: len(frames) // 6 + 1])
    if np.count_nonzero(first) < 0.002 * first.size:
        return False
    reference, shape, shifts = fft.rfft2(first).conj(), np.array(first.shape), [np.zeros(2)]
    for other in others:
        match = fft.irfft2(reference * fft.rfft2(other), first.shape)
        if match.max() > max(LEAST_MATCH * np.linalg.norm(first) * np.linalg.norm(other), 1.1 * match[0, 0]):
            shifts.append((np.unravel_index(match.argmax(), match.shape) + shape // 2) % shape - shape // 2)
    down, across = np.ptp(shifts, axis=0)
    # A trace or a strip scrolls only sideways.
    return bool(len(shifts) > 2 and down >= 1 and np.hypot(down, across) > MOST_SHAKE * shape.max())


def _edges(picture: Picture) -> np.ndarray:
    steps = np.hypot(*np.gradient(blurred(picture, 3))) * 3
    return steps * (steps > LEAST_EDGE)
