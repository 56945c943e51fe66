"""Physical checks that a scan shows air under a chest wall, and was recorded whole."""

import numpy as np
from jaxtyping import Float

from lusjax.aeration.sequence import recorded_m
from lusjax.aeration.window import PERIODS, EchoWindow, power_profile
from lusjax.errors import NotAssessable
from lusjax.physics.bmode import BMode
from lusjax.scan import Scan

_LEAST_CONTRAST_DB = 10.0
_LEAST_OVER_WALL_DB = 6.0
_LATEST_PEAK_PERIODS = 8
_MOST_SILENT = 0.25
_LEAST_AIR_DB = 24.5  # the lung's total echo, over the echo of one wavelength of chest wall
_SURELY_NO_AIR_DB, _NARROW_F_NUMBER = 19.5, 2.5  # a narrower aperture misses part of a tilted pleura's echo
_THINNEST_WALL_WAVELENGTHS = 16  # a thinner wall is lost in the pleura's echo, so gives no reference level
_FASCIAE_DB = 11.5
_FILM_UNDER_WALL_DB, _FLUID_UNDER_WALL_DB, _FLUID_UNDER_LUNG_DB = 8.0, 9.0, 54.0

_STEP = 0.125
_OFFSETS = np.arange(-128, 8, _STEP)
"""In wavelengths, from the pleura's echo."""


def check_pleura(
    bmode: BMode, events: slice, window: EchoWindow, echo_m: Float[np.ndarray, " event"], lead_periods: int
) -> Float[np.ndarray, " offset"]:
    """Refuse `events` whose line is lost in noise or among fasciae. Gives the profile for `check_air`."""
    _check_contrast(window.take(events), lead_periods)
    profile = _depth_profile(bmode, events, echo_m[events])
    _check_brightness(profile)
    return profile


def check_recording(scan: Scan, window: EchoWindow, echo_m: Float[np.ndarray, " event"]) -> None:
    """Refuse a record that starts late, is mostly silent or is clipped."""
    NotAssessable.unless(
        recorded_m(scan)[0] <= echo_m.min() / 4,
        "the record starts too late: it must hold most of the chest wall",
    )
    _check_silence(window)
    _check_clipping(scan, echo_m)


def _depth_profile(
    bmode: BMode, events: slice, echo_m: Float[np.ndarray, " event"]
) -> Float[np.ndarray, " offset"]:
    """The B-mode's mean power at each of `_OFFSETS`."""
    lines = zip(echo_m, bmode.db.T[events], strict=True)
    aligned = [np.interp(depth_m + _OFFSETS * bmode.wavelength_m, bmode.z_m, line) for depth_m, line in lines]
    return np.exp(np.array(aligned, np.float32) * np.float32(np.log(10) / 10)).mean(axis=0)


def _check_brightness(profile: Float[np.ndarray, " offset"]) -> None:
    """Refuse a line that is little brighter than the tissue above it, since it is probably a fascia."""
    over_db = _db(profile[_between(-0.9, 3)].max() / profile[_between(-15, -2.5)].max())
    NotAssessable.unless(
        over_db >= _LEAST_OVER_WALL_DB, "no pleura is seen: no line outshines the tissue above it"
    )


def check_air(
    profile: Float[np.ndarray, " offset"], window: EchoWindow, lead_periods: int, *, strict: bool
) -> None:
    """Refuse a scan if the lung's echo is too faint, beside the chest wall's, to come from air.

    Even a little air reflects most of a beam, and soft tissue only a hundredth as much. The reference level
    is the wall just above. Fluid there is dark, and would make any tissue under it look like air.

    Args:
        strict: Apply the full test. Otherwise a network has already seen air, and only a lung that is surely
            airless is refused.
    """
    NotAssessable.unless(
        not strict or power_profile(window.echoes).argmax() < lead_periods + _LATEST_PEAK_PERIODS,
        "no pleura is seen: a stronger echo lies under the line that was found",
    )
    if window.pleura.min() < _THINNEST_WALL_WAVELENGTHS:
        return
    early = window.echoes[:, lead_periods - 3 : lead_periods + 16]
    in_focus = np.mean(np.abs(early.mean(axis=2)) ** 2) / power_profile(early).mean()
    returned = _STEP * profile[_between(-1.5, 8)].sum() / in_focus
    top = -0.75 * window.pleura.min()  # the receiver is not yet open above this
    wall, nearby, nearest = (profile[_between(max(top, -reach), -2.5)] for reach in (128, 30, 14))
    darkest = np.percentile(nearest, 25)
    dark_db = _db(np.median(wall) / darkest)
    if dark_db >= _FLUID_UNDER_WALL_DB and _db(returned / darkest) >= _FLUID_UNDER_LUNG_DB:
        NotAssessable.unless(not strict, "a layer without echoes lies over the lung, as an effusion does")
        return
    # A film of fluid, too thin to count as an effusion, still lowers the reference level. Allow for that.
    over_db = _db(returned / nearby.mean()) - max(dark_db - _FILM_UNDER_WALL_DB, 0)
    # A wall without fasciae lowers it too, so the reference is at least a set margin over the speckle.
    over_db = min(over_db, _db(returned / darkest) - _FASCIAE_DB)
    f_number = float(np.mean(window.pleura / window.aperture))
    least_db = _LEAST_AIR_DB if strict else _SURELY_NO_AIR_DB - max(_db(f_number / _NARROW_F_NUMBER), 0)
    NotAssessable.unless(
        over_db >= least_db,
        f"no air is seen: the lung is airless, or hidden by bone or noise. Its echo stands {over_db:.0f} dB "
        f"over the wall's, and air's is at least {least_db:.3g} dB",
    )


def _check_contrast(window: EchoWindow, lead_periods: int) -> None:
    """Refuse a noisy scan, in which the pleura's echo does not stand well above what comes before it."""
    power = power_profile(window.echoes)
    contrast_db = _db(power.max() / (power[: lead_periods // 2].mean() + 1e-30))
    NotAssessable.unless(
        contrast_db >= _LEAST_CONTRAST_DB,
        f"no pleura is seen above the noise: its echo stands {contrast_db:.0f} dB over what comes before it, "
        f"and the least is {_LEAST_CONTRAST_DB:.0f} dB",
    )


def _check_silence(window: EchoWindow) -> None:
    silent = np.mean(window.echoes[:, PERIODS // 2] == 0)
    NotAssessable.unless(
        silent <= _MOST_SILENT, f"{silent:.0%} of the channels are silent; the most is {_MOST_SILENT:.0%}"
    )


def check_length(scan: Scan, echo_m: Float[np.ndarray, " event"], lead_periods: int) -> None:
    """Refuse a record that ends inside the window."""
    periods = PERIODS - lead_periods - 4
    NotAssessable.unless(
        recorded_m(scan)[1] >= echo_m.max() + periods * scan.wavelength_m / 2,
        f"the record ends too soon: it must go on for {periods} periods after the pleura's echo",
    )


def _check_clipping(scan: Scan, echo_m: Float[np.ndarray, " event"]) -> None:
    """Refuse a clipped echo. It looks weak beside the ringing after it, which would read as less air."""
    top_m, step_m = recorded_m(scan)[0], scan.sound_speed_m_s / scan.sampling_frequency_hz / 2
    first, last = (
        round((depth_m - top_m) / step_m) for depth_m in (echo_m.min(), echo_m.max() + 8 * scan.wavelength_m)
    )
    echoes = scan.data[:, max(first - 4, 0) : last, 2::8].real.astype(np.float32)
    at_limit = np.mean(np.sum(np.abs(echoes) >= 0.9999 * np.abs(echoes).max(), axis=1))
    # A gain after the clipping leaves no common limit, but each trace keeps its flat top.
    swings = np.abs(echoes - echoes.mean(axis=1, keepdims=True))
    at_top = np.mean(np.sum(swings > 0.97 * swings.max(axis=1, keepdims=True), axis=1))
    most_at_top = 2.5 * max(1, scan.sampling_frequency_hz / scan.probe.center_frequency_hz / 8)
    NotAssessable.unless(
        at_limit <= 0.25 and at_top <= most_at_top, "the pleura's echo is clipped: lower the gain"
    )


def _between(top: float, bottom: float) -> np.ndarray:
    return (top <= _OFFSETS) & (bottom > _OFFSETS)


def _db(power: float) -> float:
    return 10 * np.log10(power + 1e-30)
