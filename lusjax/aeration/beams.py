"""Which beams LUNA reads: the widest run that meets the pleura, and neither a rib nor its shadow."""

from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from lusjax.aeration.sequence import LEAST_EVENTS
from lusjax.aeration.window import EchoWindow, beam_powers
from lusjax.errors import NotAssessable
from lusjax.physics.bmode import BMode

Flags = Bool[np.ndarray, " event"]
Depths = Float[np.ndarray, " event"]

_MOST_UNDER_BRIGHTEST_DB = 35.0
_STEEPEST = 1.5  # a steeper slope is a jump to another structure
_ECHO_PERIODS = -3, 8  # around the pleura's expected time: the echo itself. Its ringing follows

_SHADOW_DB, _SHADOW_REACH_M, _PENUMBRA_M = 7.0, 3e-3, 1.5e-3
_LIKELY_RIB = 0.6
_WIDEST_PATCH_M, _PLEURA_STEP_M = 7e-3, 0.5e-3  # a rib is wider
_WIDEST_RIB_M = 0.016
_RIB_CURVATURE_PER_M = 55.0
_FAINT_RINGING = 0.1  # of the echo's amplitude. Louder ringing makes the curvature less certain
_RIB_ROUGHNESS = 0.1  # root mean square of the slope
_RIB_HEIGHT_M = 2.5e-3  # at least, over the pleura
_PLEURA_SLOPE = 0.25  # at most, between two places where it is seen
_DEEPER_LINE_DB, _DEEPER_LINE_EVENTS = 10.0, 5  # a deeper line counts unless fainter or shorter than this


def on_one_bright_line(bmode: BMode, echo_m: Depths) -> Flags:
    """False on and beside beams whose echo is faint, or that leap to another depth: they show no pleura."""
    near = np.abs(bmode.z_m[:, None] - echo_m[None] - bmode.wavelength_m) < 2 * bmode.wavelength_m
    levels_db = np.where(near, bmode.db, -np.inf).max(axis=0)
    good = (levels_db > -_MOST_UNDER_BRIGHTEST_DB) & (np.abs(np.gradient(echo_m, bmode.x_m)) < _STEEPEST)
    return ndimage.binary_erosion(good, iterations=2, border_value=True)


def wide_runs(flags: Flags, least: int = LEAST_EVENTS) -> list[slice]:
    """The runs of at least `least` beams, widest first."""
    runs = [run for (run,) in ndimage.find_objects(ndimage.label(flags)[0]) if run.stop - run.start >= least]
    return sorted(runs, key=lambda run: run.start - run.stop)


def bridged(echo_m: Depths, seen: Flags, x_m: Float[np.ndarray, " event"]) -> tuple[Depths, Flags]:
    """Interpolate the pleura across short gaps. Leaving out an airless patch would raise the percent."""
    echo_m, seen = echo_m.copy(), seen.copy()
    for left, right in pairwise(sorted(wide_runs(seen, _DEEPER_LINE_EVENTS), key=lambda run: run.start)):
        ends, gap = [left.stop - 1, right.start], slice(left.stop, right.start)
        width_m = np.ptp(x_m[ends])
        if width_m <= _WIDEST_PATCH_M and np.ptp(echo_m[ends]) <= _PLEURA_SLOPE * width_m + _PLEURA_STEP_M:
            echo_m[gap], seen[gap] = np.interp(x_m[gap], x_m[ends], echo_m[ends]), True
    return echo_m, seen


def beside_ribs(rib: Float[np.ndarray, " event"], x_m: Float[np.ndarray, " event"]) -> Flags:
    """The beams that the chest wall network finds on a rib, and those that its edge shades."""
    on_rib = ndimage.median_filter(rib, 3, mode="mirror") > _LIKELY_RIB
    return ndimage.maximum_filter1d(on_rib, 2 * round(_PENUMBRA_M / (x_m[1] - x_m[0])) + 1)


def clear_of_ribs(
    seen: Flags, window: EchoWindow, bmode: BMode, echo_m: Depths, lead_periods: int, by_echo: bool = True
) -> slice:
    """The widest run of the `seen` beams that is neither a rib's top nor in shadow, by physical rules.

    Args:
        by_echo: Also tell bone by its echo, for networks that have not learnt to.

    Raises:
        NotAssessable: If there is none.
    """
    powers = beam_powers(window.echoes)
    first, end = (lead_periods + periods for periods in _ECHO_PERIODS)
    echo_db, ringing_db = (
        10 * np.log10(part.sum(axis=1) + 1e-30) for part in (powers[:, first:end], powers[:, end:])
    )
    lines, lit = wide_runs(seen, _DEEPER_LINE_EVENTS), seen.copy()
    for line in lines:
        narrow = np.ptp(bmode.x_m[line]) <= _WIDEST_RIB_M
        if narrow and (
            any(_lies_over(line, other, bmode.x_m, echo_m, echo_db) for other in lines)
            or (
                by_echo
                and _echoes_like_bone(
                    window.take(line), powers[line], bmode.x_m[line], bmode.wavelength_m, first, end
                )
            )
        ):
            lit[line] = False
    NotAssessable.unless(
        wide_runs(lit),
        "the bright line may be a rib, or a bronchus in airless lung: it lies above the pleura, bulges, "
        "or is rough and does not ring",
    )
    step_m = bmode.x_m[1] - bmode.x_m[0]
    # A patch of little air has a weaker echo too, but it rings the more.
    shadow = powers.any(axis=1) & _dimmed(echo_db, lit, step_m) & _dimmed(ringing_db, lit, step_m)
    runs = wide_runs(lit & ~ndimage.maximum_filter1d(shadow, 2 * round(_PENUMBRA_M / step_m) + 1))
    NotAssessable.unless(
        runs, "too much of the pleura is dim: it lies in a rib's shadow, or has no air under it"
    )
    return runs[0]


def _dimmed(levels_db: Float[np.ndarray, " event"], lit: Flags, step_m: float) -> Flags:
    """The beams that are much dimmer than one nearby. A curved pleura also fades, but gradually."""
    size = 2 * round(_SHADOW_REACH_M / step_m) + 1
    return levels_db < ndimage.maximum_filter1d(np.where(lit, levels_db, -np.inf), size) - _SHADOW_DB


def _lies_over(line: slice, other: slice, x_m: np.ndarray, echo_m: Depths, echo_db: np.ndarray) -> bool:
    """Whether `line` is well above another line, which is too bright to be a reverberation."""
    top = line.start + echo_m[line].argmin()
    nearest = other.start if other.start > line.start else other.stop - 1
    height_m = echo_m[nearest] - echo_m[top] - _PLEURA_SLOPE * abs(x_m[nearest] - x_m[top])
    bright = echo_db[other].max() > echo_db[line].max() - _DEEPER_LINE_DB
    return other != line and bright and height_m > _RIB_HEIGHT_M


def _echoes_like_bone(
    window: EchoWindow, powers: np.ndarray, x_m: np.ndarray, wavelength_m: float, first: int, end: int
) -> bool:
    """Whether a line looks like bone: it is more curved than a lung, or rough without ringing.

    A lung's surface is rough only where sound enters it, and it then rings.
    """
    line = window.echoes[:, first:end].mean(axis=2)
    turns = (line[1:] * line[:-1].conj()).sum(axis=1)
    radians_a_period = 2 * np.pi + np.angle((line[:, 1:] * line[:, :-1].conj()).sum())
    slopes = (np.diff(window.pleura) - np.angle(turns) / radians_a_period / 2) * wavelength_m / np.diff(x_m)
    trend = np.polyfit(x_m[1:], slopes, 1, w=np.abs(turns / np.abs(turns).max()) ** 0.5)
    roughness = np.std(slopes - np.polyval(trend, x_m[1:]))

    peaks = first + powers[:, first:end].argmax(axis=1, keepdims=True)
    from_peak = np.take_along_axis(powers, peaks + np.arange(10), axis=1).mean(axis=0)
    ringing = np.sqrt(from_peak[3:].mean() / from_peak[0])
    bulges = trend[0] > _RIB_CURVATURE_PER_M * max(1, ringing / _FAINT_RINGING)
    return bulges or roughness > max(_RIB_ROUGHNESS, ringing)
