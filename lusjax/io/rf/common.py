"""What the readers of channel data share: limits, bounded reads, and arrays given as element positions."""

from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from lusjax.errors import LusjaxError, SettingsError
from lusjax.scan import Probe, Scan, Transmits
from lusjax.scan.probes import USUAL_ELEVATION

MAX_EVENTS = 4096
MAX_ELEMENTS = 1024
MAX_FRAME_VALUES = 2**28
_MAX_HEADER_VALUES = 2**25


class Recording(NamedTuple):
    """An open file's frames, oldest first."""

    frames: int
    read: Callable[[int], Scan]


def check_size(events: int, samples: int, channels: int) -> None:
    """Refuse a frame from its header, before any of it is read."""
    LusjaxError.unless(
        events <= MAX_EVENTS, f"a frame has {events:,} events, and the limit is {MAX_EVENTS:,}"
    )
    LusjaxError.unless(
        channels <= MAX_ELEMENTS, f"there are {channels:,} channels, and the limit is {MAX_ELEMENTS:,}"
    )
    values = prod(map(int, (events, samples, channels)))
    LusjaxError.unless(
        values <= MAX_FRAME_VALUES, f"a frame has {values:,} values, and the limit is {MAX_FRAME_VALUES:,}"
    )
    LusjaxError.unless(values > 0, "it holds no channel data")


def small(dataset: Any) -> np.ndarray:
    """An HDF5 dataset other than the channel data, whole."""
    LusjaxError.unless(
        dataset.size <= _MAX_HEADER_VALUES, f"a header field has over {_MAX_HEADER_VALUES:,} values"
    )
    return np.asarray(dataset[()])


def numbers(group: Any, name: str, default: Any = None) -> np.ndarray:
    """A field of an HDF5 group, as floats. Without a default it must be there."""
    LusjaxError.unless(name in group or default is not None, f"the field {name} is missing")
    return (small(group[name]) if name in group else np.asarray(default)).astype(float)


def number(group: Any, name: str, default: float | None = None) -> float:
    """A field that holds one value, perhaps repeated for each event."""
    values = np.unique(numbers(group, name, default))
    LusjaxError.unless(len(values) == 1, f"{name} must be the same for every event")
    return float(values[0])


def tidy(value: float) -> float:
    """Round off the noise of single precision, so that a probe read back equals the one written."""
    return float(f"{value:.6g}")


def fit_array(
    positions_m: Float[np.ndarray, "element 3"], frequency_hz: float, bandwidth: float, transmits: Transmits
) -> tuple[Probe, Transmits]:
    """The probe whose elements lie at `positions_m`, and `transmits` in its coordinates and element order."""
    elements = len(positions_m)
    LusjaxError.unless(
        2 <= elements <= MAX_ELEMENTS, f"the probe must have 2 to {MAX_ELEMENTS:,} elements, not {elements}"
    )
    LusjaxError.unless(
        elements == transmits.weights.shape[1], "the transmits are for another number of elements"
    )
    order = np.argsort(positions_m[:, 0])
    x, y, z = positions_m[order].T
    pitch_m, radius_m = np.hypot(np.diff(x), np.diff(z)).mean(), None
    if np.ptp(z) > pitch_m / 20 and elements > 2:
        chords = np.arctan2(-np.diff(z), np.diff(x))
        turn = (chords[-1] - chords[0]) / (elements - 2)
        LusjaxError.unless(turn > 0, "the probe is neither a flat nor a convex array")
        pitch_m /= np.sinc(turn / (2 * np.pi))
        radius_m = tidy(pitch_m / turn)
    probe = Probe(elements, tidy(pitch_m), frequency_hz, tidy(bandwidth), radius_m)
    shifts = np.stack([x, z], axis=1) - probe.positions_m
    LusjaxError.unless(
        max(np.ptp(shifts, axis=0).max(), np.ptp(y)) < pitch_m / 5,
        "the probe is not one evenly spaced row of elements, flat or convex",
    )
    return probe, replace(
        transmits,
        delays_s=transmits.delays_s[:, order],
        weights=transmits.weights[:, order],
        receivers=np.argsort(order)[transmits.receivers],
        origins_m=transmits.origins_m - shifts.mean(axis=0).round(8),
    )


def with_elevation(probe: Probe, height_m: float, focus_m: float = 0.0) -> Probe:
    """The probe with its elements' height and its lens's focus. A zero or impossible height is ignored.

    Most formats state no focus. A lens is then taken to have the usual F-number.
    """
    usual_focus_m = height_m * USUAL_ELEVATION.focus_m / USUAL_ELEVATION.height_m
    focus_m = focus_m if 0 < focus_m < np.inf else usual_focus_m
    try:
        return replace(probe, height_m=tidy(height_m), elevation_focus_m=tidy(focus_m))
    except SettingsError:
        return probe


def all_elements(events: int, elements: int) -> np.ndarray:
    """The receivers of a file that has one channel for each element."""
    return np.tile(np.arange(elements), (events, 1))
