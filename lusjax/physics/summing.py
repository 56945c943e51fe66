"""Delay-and-sum: from channel data to RF along lines."""

from collections.abc import Callable, Iterable, Iterator
from math import ceil

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lusjax.compiled import jit
from lusjax.devices import map_to_fit, on_cpu
from lusjax.errors import LusjaxError
from lusjax.physics.delays import Apertures, recorded_depths_m, samples_a_metre
from lusjax.physics.sampling import interpolate, taps, to_rf, upsampling
from lusjax.scan import Scan, unit_vectors

MAX_TERMS = 10**11
_EVENTS_A_PIECE = 32

Kernel = Callable[[Array | np.ndarray], Array]
Taps = list[tuple[Array, Array]]


class DelayAndSum:
    """A beamformer for one acquisition. Called on data, it gives RF as [line, range].

    The call is linear, and works under `jit`, `vmap` and `grad`. Focused events give a line each, along their
    own axes. Plane and diverging waves are added coherently on lines that cover the field. Build it once,
    outside `jit`.

    Args:
        f_number: The receive aperture is at most the range over this. By default it is 1, or more for a
            coarse pitch, whose oblique echoes are mostly grating lobes.

    Attributes:
        origins_m: (x, z) of each line's start.
        angles_rad: Each line's tilt from z towards x.
        ranges_m: The distances along the lines.
    """

    def __init__(self, scan: Scan, f_number: float | None = None) -> None:
        if f_number is None:
            f_number = max(1.0, 1.5 * scan.probe.pitch_m / scan.wavelength_m)
        transmits, focused = scan.transmits, scan.transmits.focused
        LusjaxError.unless(
            focused.all() or not focused.any(), "the sequence mixes focused and unfocused transmits"
        )
        self.ranges_m = recorded_depths_m(scan)
        with jax.ensure_compile_time_eval():  # the plan stays concrete inside a traced function
            ranges = jnp.asarray(self.ranges_m * samples_a_metre(scan))
            if focused.all():
                self.origins_m, self.angles_rad = transmits.origins_m, np.radians(transmits.angles_deg)
                self.kernel = _plan_focused(scan, ranges, f_number)
            else:
                self.origins_m, self.angles_rad = _covering_lines(scan)
                self.kernel = _plan_unfocused(scan, self.origins_m, self.angles_rad, ranges, f_number)

    def __call__(self, data: Array | np.ndarray) -> Float[Array, "line range"]:
        return self.kernel(data)


def _open(ranges: Array, across: Array, f_number: float) -> Array:
    """1 for the receivers inside the aperture at each range, and 0 for the others."""
    return (2 * f_number * jnp.abs(across)[None] <= ranges[:, None]).astype(ranges.dtype)


def _plan_focused(scan: Scan, ranges: Array, f_number: float) -> Kernel:
    apertures = Apertures.of(scan)
    if on_cpu() and all(np.ptp(np.asarray(part), axis=0).max() < 1e-3 for part in apertures):
        return SharedDelays(scan, jax.tree.map(lambda part: part[0], apertures), ranges, f_number)
    return lambda data: _sum_each(apertures, ranges, f_number, to_rf(data, scan))


class SharedDelays:
    """A CPU's delay-and-sum of events that differ only by a shift along the array.

    With the events as the innermost axis, each tap reads a whole vector of them. Transposing the data for
    that costs more than the sum, so it is done in pieces that fit in the cache.
    """

    def __init__(self, scan: Scan, aperture: Apertures, ranges: Array, f_number: float) -> None:
        self._scan = scan
        self._taps = _shared_taps(aperture, ranges, f_number, upsampling(scan) * scan.data.shape[1])

    def __call__(self, data: Array | np.ndarray) -> Float[Array, "event range"]:
        return self.sum(self.arrange(data))

    def arrange(self, data: Array | np.ndarray) -> Iterator[Float[Array, "channel sample event"]]:
        for first in range(0, len(data), _EVENTS_A_PIECE):
            yield to_rf(data[first : first + _EVENTS_A_PIECE], self._scan).T

    def sum(self, pieces: Iterable[Array]) -> Float[Array, "event range"]:
        return jnp.concatenate([_sum_shared(self._taps, piece) for piece in pieces])


@jit("samples")
def _shared_taps(aperture: Apertures, ranges: Array, f_number: float, samples: int) -> Taps:
    """One event's indices and weights, each as [channel, range]."""
    gate = _open(ranges, aperture.across, f_number)
    return [(index.T, (gate * weight).T) for index, weight in taps(aperture.echoes(ranges), samples)]


@jit()
@jax.named_scope("delay_and_sum")
def _sum_shared(table: Taps, rf: Array) -> Array:
    def add(total: Array, channel: tuple[Array, Taps]) -> tuple[Array, None]:
        traces, pairs = channel
        for index, weight in pairs:
            total += weight[:, None] * traces.at[index].get(mode="promise_in_bounds")
        return total, None

    ranges, events = table[0][0].shape[1], rf.shape[2]
    return jax.lax.scan(add, jnp.zeros((ranges, events), table[0][1].dtype), (rf, table))[0].T


@jit()
def _sum_each(apertures: Apertures, ranges: Array, f_number: float, rf: Array) -> Array:
    @jax.checkpoint
    def line(event: tuple[Array, Apertures]) -> Array:
        traces, aperture = event
        delayed = interpolate(traces, aperture.echoes(ranges))
        return (delayed * _open(ranges, aperture.across, f_number)).sum(axis=1)

    return map_to_fit(line, (rf, apertures), len(ranges) * rf.shape[2])


def _covering_lines(scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    """Lines from the face, about a wavelength apart or less. They fan out as the face or the waves do."""
    probe, transmits = scan.probe, scan.transmits
    half_m, spread = probe.x_m[-1], 0.0
    if probe.radius_m is not None:
        spread = half_m / probe.radius_m
    elif (transmits.weights != 0).mean() > 0.5:
        spread = min(np.arctan(half_m / np.median(np.abs(transmits.focus_m))), np.pi / 4)
    gaps = (probe.elements - 1) * ceil(probe.pitch_m / scan.wavelength_m * (1 + 3 * spread) - 0.1)
    places = np.linspace(-1, 1, min(gaps, 2047) + 1)
    origins = [np.interp(places * half_m, probe.x_m, axis) for axis in probe.positions_m.T]
    return np.stack(origins, axis=1), places * spread


def _plan_unfocused(
    scan: Scan, origins_m: np.ndarray, angles_rad: np.ndarray, ranges: Array, f_number: float
) -> Kernel:
    transmits, scale = scan.transmits, samples_a_metre(scan)
    terms = len(origins_m) * len(ranges) * transmits.weights.size
    LusjaxError.unless(
        terms <= MAX_TERMS, f"compounding this scan takes {terms:.1e} terms; the limit is {MAX_TERMS:.0e}"
    )
    fired_s = transmits.delays_s + transmits.peak_time_s - scan.start_s[:, None]
    fired = np.where(transmits.weights != 0, fired_s * scan.sound_speed_m_s * scale, np.inf)
    arrays = (scan.probe.positions_m * scale, fired, transmits.receivers, origins_m * scale)
    add: Callable[..., Array] = _compound
    return lambda data: add(*arrays, unit_vectors(angles_rad), ranges, f_number, to_rf(data, scan))


@jit()
def _compound(
    elements: Array,
    fired: Array,
    receivers: Array,
    origins: Array,
    directions: Array,
    ranges: Array,
    f_number: float,
    rf: Array,
) -> Array:
    """Compound unfocused waves. Each arrives at a point with its earliest element's wavelet."""

    @jax.checkpoint
    def line(ray: tuple[Array, Array]) -> Array:
        origin, (sine, cosine) = ray
        x, z = (elements - origin[None]).T
        along, across = x * sine + z * cosine, x * cosine - z * sine

        def paths(chosen: Array | slice) -> Array:
            return jnp.sqrt((ranges[:, None] - along[chosen][None]) ** 2 + across[chosen][None] ** 2)

        def add(total: Array, event: tuple[Array, Array, Array]) -> tuple[Array, None]:
            traces, times, channels = event
            arrival = (times[None] + paths(slice(None))).min(axis=1, keepdims=True)
            delayed = interpolate(traces, arrival + paths(channels))
            return total + (delayed * _open(ranges, across[channels], f_number)).sum(axis=1), None

        return jax.lax.scan(add, jnp.zeros_like(ranges), (rf, fired, receivers))[0]

    return map_to_fit(line, (origins, directions), len(ranges) * len(elements))
