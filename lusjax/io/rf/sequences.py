"""What other programs' files leave unsaid: where the beams aim, and when the sequence repeats.

If a Verasonics or zea file states no focus, it is fitted to the delays. On a convex array, the delays also
show whether the angles count from the face's normal, as zea's converter leaves them. A stored frame that
repeats its sequence becomes one frame for each repeat, except in files that lusjax wrote.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from lusjax.physics.delays import fit_wavefronts
from lusjax.scan import Probe, Transmits

_MISFIT_PERIODS = 0.1  # Delays are rounded far more finely, so a larger scatter is another wavefront's.
_LEAST_ELEMENTS = 5  # that must fire, for a focus to be fitted


def period(transmits: Transmits, others: Sequence[Hashable]) -> int:
    """After how many events the sequence repeats itself, or else its length. Each round is a frame.

    Args:
        others: Whatever else tells one event from another.
    """
    parts = zip(transmits.delays_s, transmits.weights, transmits.receivers, others, strict=True)
    kinds: dict[Hashable, int] = {}
    events = [
        kinds.setdefault((*(a.tobytes() for a in arrays), other), len(kinds)) for *arrays, other in parts
    ]
    rounds = (n for n in range(1, len(events) // 2 + 1) if events[n] == 0 and events[n:] == events[:-n])
    return next(rounds, len(events))


def aimed_by_delays(probe: Probe, transmits: Transmits, speed_m_s: float) -> Transmits:
    """The transmits, with the angles and foci that their delays show where the stated ones do not fit."""

    def misfit(candidate: Transmits) -> np.ndarray:
        return fit_wavefronts(probe, candidate, speed_m_s)[1] * probe.center_frequency_hz

    if probe.radius_m:  # zea copies Verasonics' angles, which count from the normal to the face.
        normals_deg = np.degrees(np.arcsin(np.clip(transmits.origins_m[:, 0] / probe.radius_m, -1, 1)))
        turned = replace(transmits, angles_deg=transmits.angles_deg + normals_deg)
        if misfit(turned).sum() < misfit(transmits).sum() / 2:
            transmits = turned
    can_tell = np.isinf(transmits.focus_m) & (np.count_nonzero(transmits.weights, axis=1) >= _LEAST_ELEMENTS)
    if not (misfit(transmits)[can_tell] > _MISFIT_PERIODS).any():
        return transmits
    points_m = np.full((len(transmits), 2), np.nan)
    for event in np.flatnonzero(can_tell):
        fires = transmits.weights[event] != 0
        points_m[event] = _focal_point(probe.positions_m[fires], speed_m_s * transmits.delays_s[event, fires])
    fitted = aimed_at(probe, transmits, points_m)
    is_better = misfit(fitted).max() < _MISFIT_PERIODS and fitted.focused.all() == fitted.focused.any()
    return fitted if is_better else transmits


def aimed_at(probe: Probe, transmits: Transmits, points_m: Float[np.ndarray, "event 2"]) -> Transmits:
    """The transmits, with a focus or a virtual source at each (x, z) that is not NaN.

    A walking aperture whose origins are not stated sends each beam square to the face.
    """
    stated, origins_m = ~np.isnan(points_m[:, 0]), transmits.origins_m
    walks = len(np.unique(transmits.weights != 0, axis=0)) > 1
    if walks and not np.ptp(origins_m, axis=0).any():
        origins_m = np.where(stated[:, None], _feet(probe, points_m), origins_m)
    x, z = (points_m - origins_m).T
    return replace(
        transmits,
        origins_m=origins_m,
        angles_deg=np.where(stated, np.degrees(np.arctan(x / z)), transmits.angles_deg),
        focus_m=np.where(stated, np.copysign(np.hypot(x, z), z), transmits.focus_m),
    )


def _feet(probe: Probe, points_m: np.ndarray) -> np.ndarray:
    """The nearest place on the face to each point."""
    if not probe.radius_m:
        return points_m * [1.0, 0.0]
    centre = np.array([0.0, -probe.radius_m])
    return centre + probe.radius_m * (points_m - centre) / np.hypot(*(points_m - centre).T)[:, None]


def _focal_point(elements_m: np.ndarray, leads_m: np.ndarray) -> np.ndarray:
    """The point in front that delays converge on, or that behind which they spread from."""
    from scipy.optimize import least_squares  # slow to import, and seldom needed

    middle, width = elements_m.mean(axis=0), np.ptp(elements_m[:, 0])

    def scatter(offset: np.ndarray, side: int) -> np.ndarray:
        arrivals = leads_m + side * np.linalg.norm(elements_m - middle - width * offset, axis=1)
        return (arrivals - arrivals.mean()) / width

    fits = {side: least_squares(scatter, [0.0, side], args=(side,), gtol=1e-12) for side in (1, -1)}
    side = min(fits, key=lambda side: fits[side].cost)
    across, along = fits[side].x
    return middle + width * np.array([across, side * abs(along)])
