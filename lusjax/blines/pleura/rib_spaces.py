"""Where the pleura is in view: between the ribs, and not where its line runs on through shadow or wall."""

from functools import partial

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from lusjax.blines.pleura.evidence import LEVEL_FLOOR
from lusjax.blines.pleura.following import Grids, Pleura
from lusjax.blines.pleura.parameters import PleuraParameters, SpaceSigns, log_odds
from lusjax.blines.profiles import blur
from lusjax.blines.strips import BEAMS, within_borders

Levels = Float[np.ndarray, "frame beam"]

STEADYING_S = 0.4  # ribs move only with the probe
STEADYING_BEAMS = 1.5
NARROWEST_SPACE = 7  # beams; also the narrowest rib
FLOOR = 0.1  # added to each share, so that noise does not decide its logarithm
# A scanner may show a shadow as grey, so most of the darkest level under the line is taken off all of them.
SHADOW_SHARE = 0.8
FAINTEST_SHADOW = 0.75  # of the level under the pleura; a view with nothing darker has no rib
STILL = 0.002  # of the grey scale: less change than this is none, as in a picture
LEAST_CHANGE = 0.5  # a stiller stretch counts no more against the line, since it may be a pneumothorax
# Lung between two B-lines is darker than they are, but is no rib while the line and the level under it keep
# these shares of their usual values. Over a rib, the line's support falls to about a tenth.
UNBROKEN_SUPPORT, UNBROKEN_UNDER = 0.3, 0.55

FAR_FIELD = (0.4, 0.8)  # shares of the beams' length
NARROWEST_COLUMN = 9  # beams
MUCH_BRIGHTER = 1.2


def space_signs(pleura: Pleura, frame_rate_hz: float) -> SpaceSigns[Levels]:
    """The signs that each beam of each frame meets the pleura."""
    steady = partial(_steady, frame_rate_hz=frame_rate_hz)
    support = steady(pleura.support)
    typical = partial(_typical, support=support)

    def relative(values: Levels) -> Levels:
        return np.log(values / (typical(values) + 1e-6) + FLOOR)

    under = steady(pleura.under)
    darkest = under[:, within_borders(under.shape[1])].min(axis=1, keepdims=True)
    shadow = np.minimum(darkest, FAINTEST_SHADOW * typical(under))

    return SpaceSigns(
        support=relative(support),
        echo=relative(steady(pleura.echo)),
        under=relative(np.maximum(under - SHADOW_SHARE * shadow, 0)),
        change=np.maximum(relative(steady(pleura.change) + STILL), np.log(LEAST_CHANGE)),
        near_side=np.broadcast_to(np.linspace(-1, 1, support.shape[1]) ** 2, support.shape),
        constant=np.ones_like(support),
    )


def rib_spaces(
    pleura: Pleura, frame_rate_hz: float, parameters: PleuraParameters
) -> Bool[np.ndarray, "frame beam"]:
    """The beams that meet the pleura. Each unbroken run of them is a rib space."""
    in_view = log_odds(space_signs(pleura, frame_rate_hz), parameters.space) > 0
    width = 2 * round(NARROWEST_SPACE * in_view.shape[1] / BEAMS / 2 - 0.5) + 1
    in_view = ndimage.grey_closing(in_view, (1, width), mode="nearest") & (pleura.echo > 0)
    wide_enough = ndimage.grey_opening(in_view & within_borders(in_view.shape[1]), (1, width))
    spaces = ndimage.binary_propagation(wide_enough, np.ones((1, 3)), in_view)  # out into the borders
    return _joined(spaces, pleura, frame_rate_hz)


def _joined(
    spaces: Bool[np.ndarray, "frame beam"], pleura: Pleura, frame_rate_hz: float
) -> Bool[np.ndarray, "frame beam"]:
    """`spaces` without the gaps that hold no rib, since those would part three B-lines into two and one."""
    support, under = (_steady(values, frame_rate_hz) for values in (pleura.support, pleura.under))
    is_unbroken = (support >= UNBROKEN_SUPPORT * _typical(support, support)) & (
        under >= UNBROKEN_UNDER * _typical(under, support)
    )
    is_unbroken[:, [0, -1]] = False  # what reaches the sector's side is no gap
    return ~ndimage.binary_propagation(~spaces & ~is_unbroken, np.ones((1, 3)), ~spaces)


def _steady(values: Levels, frame_rate_hz: float) -> Levels:
    values = blur(values, STEADYING_S * frame_rate_hz, axis=0)
    return blur(values, STEADYING_BEAMS * values.shape[1] / BEAMS)


def _typical(values: Levels, support: Levels) -> Levels:
    """Each frame's value where the pleura is well seen."""
    return np.average(values, axis=1, weights=support**2 + 1e-9, keepdims=True)


def leaves_out_a_bright_column(
    grids: Grids, valid: Bool[np.ndarray, "depth beam"], spaces: Bool[np.ndarray, "frame beam"]
) -> bool:
    """Whether much more sound returns from beside the rib spaces than from them: it may be white lung."""
    _, rows, beams = grids.shape
    far = slice(*(round(share * rows) for share in FAR_FIELD))
    levels = (grids[:, far] * valid[far]).mean(axis=1)
    width = round(NARROWEST_COLUMN * beams / BEAMS)
    beside = ndimage.minimum_filter1d(levels * ~spaces, width, mode="constant").max(axis=1)
    within = (levels * spaces).max(axis=1)
    return bool(beside.mean() > MUCH_BRIGHTER * (within.mean() + LEVEL_FLOOR))
