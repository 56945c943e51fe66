"""Where the pleura is in view: between the ribs, whose surfaces are as bright but which cast shadows."""

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from lusjax.blines.pleura.following import Pleura
from lusjax.blines.profiles import blur
from lusjax.blines.strips import BEAMS

STEADYING_S = 0.4  # ribs move only with the probe
NARROWEST_SPACE = 7  # beams; also the narrowest rib
# Each as a share of its value where the pleura is well seen.
MIN_ECHO = 0.62
MIN_UNDER = 0.62
MIN_CONTRAST = 0.35  # somewhere in the space; over white lung the pleura has little


def openness(pleura: Pleura, frame_rate_hz: float) -> Float[np.ndarray, "frame beam"]:
    """At least 1 where the line is bright and sound gets past it."""
    echo, under = (_relative(values, frame_rate_hz) for values in (pleura.echo, pleura.under))
    return np.sqrt(echo / MIN_ECHO * under / MIN_UNDER) * (pleura.echo > 0)


def rib_spaces(pleura: Pleura, frame_rate_hz: float) -> Bool[np.ndarray, "frame beam"]:
    """The beams that meet the pleura. Each unbroken run of them is a rib space."""
    width = 2 * round(NARROWEST_SPACE * pleura.echo.shape[1] / BEAMS / 2 - 0.5) + 1
    clear = ndimage.grey_closing(openness(pleura, frame_rate_hz), (1, width), mode="nearest")
    clear = ndimage.grey_opening(clear, (1, width), mode="constant") >= 1
    spaces, _ = ndimage.label(clear, [[0, 0, 0], [1, 1, 1], [0, 0, 0]])
    thin = _relative(np.maximum(pleura.contrast, 0), frame_rate_hz) > MIN_CONTRAST
    has_line = np.bincount(spaces.ravel(), thin.ravel()) > 0
    return clear & has_line[spaces]


def _relative(values: Float[np.ndarray, "frame beam"], frame_rate_hz: float) -> np.ndarray:
    steady = blur(blur(values, STEADYING_S * frame_rate_hz, axis=0), 1.5 * values.shape[1] / BEAMS)
    return steady / (np.percentile(steady, 90, axis=1, keepdims=True) + 1e-6)
