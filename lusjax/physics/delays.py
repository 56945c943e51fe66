"""Receive delays: where in each channel's record the echo of a point on the beam's axis lies."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from lusjax.compiled import jit
from lusjax.devices import map_to_fit
from lusjax.errors import LusjaxError
from lusjax.physics.sampling import interpolate, to_rf, upsampling
from lusjax.scan import Probe, Scan, Transmits


class Apertures(NamedTuple):
    """The receivers' positions relative to each event's beam, in the distance that sound goes in a sample.

    Attributes:
        along: How far ahead of the beam's origin each receiver is.
        across: How far it is from the beam's axis.
        offset: The sample at which the pulse's peak passes the origin.
    """

    along: Float[Array, "*event channel"]
    across: Float[Array, "*event channel"]
    offset: Float[Array, "*event"]

    @classmethod
    def of(cls, scan: Scan) -> "Apertures":
        transmits, scale = scan.transmits, samples_a_metre(scan)
        receivers = scan.probe.positions_m[transmits.receivers] - transmits.origins_m[:, None]
        along, across = beam_coordinates(receivers, transmits.directions[:, None])
        offset_m = (origin_times_s(scan) - scan.start_s) * scan.sound_speed_m_s
        return cls(*(jnp.asarray(scale * metres) for metres in (along, across, offset_m)))

    def echoes(self, ranges: Float[Array, " range"]) -> Float[Array, "range channel"]:
        """For one event, the samples at which the echoes from `ranges` along the axis peak."""
        ahead = ranges[:, None]
        return self.offset + ahead + jnp.sqrt((ahead - self.along[None]) ** 2 + self.across[None] ** 2 + 1e-9)


def samples_a_metre(scan: Scan) -> float:
    """How many samples of `to_rf` pass while sound travels a metre."""
    return upsampling(scan) * scan.sampling_frequency_hz / scan.sound_speed_m_s


def beam_coordinates(points: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far (x, z) `points` lie along `directions`, and how far to the right of them."""
    (x, z), (sine, cosine) = np.moveaxis(points, -1, 0), np.moveaxis(directions, -1, 0)
    return x * sine + z * cosine, x * cosine - z * sine


def origin_times_s(scan: Scan) -> Float[np.ndarray, " event"]:
    """When each event's pulse peaks at its beam's origin, from the delays of the elements that fire."""
    transmits = scan.transmits
    means, spreads = fit_wavefronts(scan.probe, transmits, scan.sound_speed_m_s)
    periods = spreads * scan.probe.center_frequency_hz
    LusjaxError.unless(
        (periods < 1)[transmits.focused].all(), "the transmit delays do not aim at the stated focus"
    )
    return means + transmits.peak_time_s


def fit_wavefronts(
    probe: Probe, transmits: Transmits, speed_m_s: float
) -> tuple[Float[np.ndarray, " event"], Float[np.ndarray, " event"]]:
    """When each stated wavefront passes its origin, and how far the delays scatter about it, in seconds."""
    event, element = np.nonzero(transmits.weights)
    places = probe.positions_m[element] - transmits.origins_m[event]
    along, across = beam_coordinates(places, transmits.directions[event])
    plane = np.isinf(transmits.focus_m[event])
    focus = np.where(plane, 0.0, transmits.focus_m[event])
    ahead = np.where(plane, along, focus - np.sign(focus) * np.hypot(along - focus, across))
    times = transmits.delays_s[event, element] - ahead / speed_m_s
    means = np.bincount(event, times) / np.bincount(event)
    return means, np.sqrt(np.bincount(event, (times - means[event]) ** 2) / np.bincount(event))


def recorded_depths_m(scan: Scan) -> Float[np.ndarray, " depth"]:
    """The depths along the beams that the records cover, one for each sample of `to_rf`."""
    start_m = (scan.start_s - origin_times_s(scan)) * scan.sound_speed_m_s / 2
    step_m = 1 / (2 * samples_a_metre(scan))
    first = round(max(start_m.min(), 0.0) / step_m)
    last = round(start_m.max() / step_m) + upsampling(scan) * scan.data.shape[1]
    LusjaxError.unless(last > first + 1, "the record ends before the first echo can arrive")
    LusjaxError.unless(
        last * step_m <= 0.5, f"the record reaches {last * step_m:.2f} m deep, and the limit is 0.5 m"
    )
    return np.arange(first, last) * step_m


@jit()
def apply_delays(
    rf: Float[Array, "event sample channel"], apertures: Apertures, ranges: Float[Array, "event range"]
) -> Float[Array, "event range channel"]:
    """The core of `delay_channels`, with `ranges` in samples. It is differentiable in every argument."""

    def delay(event: tuple[Array, Apertures, Array]) -> Array:
        traces, aperture, along_beam = event
        return interpolate(traces, aperture.echoes(along_beam))

    return map_to_fit(delay, (rf, apertures, ranges), ranges.shape[1] * rf.shape[2])


def delay_channels(scan: Scan, depths_m: ArrayLike | None = None) -> Float[Array, "event depth channel"]:
    """RF after receive delays, LUNA's input: an echo from a beam's axis is aligned across channels.

    Args:
        depths_m: Along the beams, as [depth], or as [event, depth] for a window that follows the pleura.
            Only these are computed, and their step sets the sampling rate. By default, `recorded_depths_m`.
    """
    depths = jnp.asarray(recorded_depths_m(scan) if depths_m is None else depths_m)
    ranges = jnp.broadcast_to(depths * samples_a_metre(scan), (len(scan.transmits), depths.shape[-1]))
    return apply_delays(to_rf(scan.data, scan), Apertures.of(scan), ranges)
