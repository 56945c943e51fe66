"""The transmit sequence that weights are tied to, and scans put in one standard form."""

from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import Any

import jax.numpy as jnp
import numpy as np
import scipy  # whose `signal` is slow to load, and loads only when it is used
from jaxtyping import Bool

from lusjax.errors import LusjaxError, NotAssessable
from lusjax.physics.delays import origin_times_s
from lusjax.physics.sampling import to_rf, upsampling
from lusjax.scan import Scan, Transmits
from lusjax.scan.pytree import is_traced, on_host

LEAST_EVENTS = 16
SAMPLES_A_PERIOD = 4
_BLOCK_SAMPLES = 128  # resampled at once


@dataclass(frozen=True)
class Sequence:
    """What shapes the echoes of a walking focused aperture, apart from the focus and the sampling rate."""

    frequency_mhz: float
    pitch_mm: float
    aperture_elements: int
    event_spacing_mm: float
    bandwidth: float
    pulse_cycles: float
    mean_apodisation: float
    sound_speed_m_s: float

    @classmethod
    def of(cls, scan: Scan) -> "Sequence":
        """The sequence of a scan from `standardise`."""
        probe, transmits = scan.probe, scan.transmits
        weights = np.abs(transmits.weights[transmits.weights != 0])
        return cls(
            probe.center_frequency_hz / 1e6,
            probe.pitch_m * 1e3,
            scan.data.shape[2],
            float(np.diff(transmits.origins_m[:, 0]).mean() * 1e3),
            probe.bandwidth,
            2 * transmits.peak_time_s * probe.center_frequency_hz,
            float(weights.mean() / weights.max()),
            scan.sound_speed_m_s,
        )

    @property
    def traits(self) -> dict[str, float]:
        """The sequence's fields, with the lengths in wavelengths."""
        wavelength_mm = self.sound_speed_m_s / self.frequency_mhz / 1e3
        lengths_mm = {
            "pitch": self.pitch_mm,
            "aperture": self.aperture_elements * self.pitch_mm,
            "event_spacing": self.event_spacing_mm,
        }
        others = "frequency_mhz", "bandwidth", "pulse_cycles", "mean_apodisation", "sound_speed_m_s"
        return {name: getattr(self, name) for name in others} | {
            f"{name}_wavelengths": length / wavelength_mm for name, length in lengths_mm.items()
        }

    def check(self, other: "Sequence", whose: str = "the weights'") -> None:
        """Refuse `other` if it is not this sequence."""
        loose = {"bandwidth": 0.15, "pulse_cycles": 0.3, "mean_apodisation": 0.1, "aperture_elements": 0}
        for name in (field.name for field in fields(self)):
            ours, theirs = getattr(self, name), getattr(other, name)
            NotAssessable.unless(
                abs(theirs - ours) <= loose.get(name, 0.02) * ours,
                f"another probe or sequence: its {name} is {theirs:.4g}, and {whose} is {ours:.4g}",
            )


class Standardiser:
    """Puts scans of one sequence into the form that the networks read.

    That is the RF of the firing elements, left to right, at four samples a period, with no DC offset and a
    peak near 1.

    Each record starts as the pulse leaves the face, and is cut or padded with zeros to `depth_wavelengths`.
    So all scans of one sequence and width share their compiled code. An event that was fired inverted, or
    more weakly than the others, is scaled to match them.

    It is planned on one scan, which it may refuse. The call is linear, and the data may be traced.
    """

    def __init__(self, scan: Scan, depth_wavelengths: float) -> None:
        self._order, self._channels, transmits = _walking(scan)
        self._shape, self._ratio = scan.data.shape, _rate_ratio(scan)
        self._samples = round(2 * depth_wavelengths * SAMPLES_A_PERIOD)
        drives = np.take_along_axis(transmits.weights, np.abs(transmits.weights).argmax(axis=1)[:, None], 1)
        transmits = replace(transmits, weights=transmits.weights / drives)
        NotAssessable.unless(
            transmits.weights.min() >= 0, "another transmit sequence: an event's elements differ in polarity"
        )
        self._gains = (np.abs(drives).max() / drives[:, 0] / _peak(scan.data)).tolist()

        rate_hz = scan.sampling_frequency_hz
        if self._ratio:
            rate_hz *= upsampling(scan) * float(self._ratio)
        ordered = replace(
            scan,
            data=np.broadcast_to(np.float32(0), (len(transmits), self._samples, self._channels.shape[1])),
            transmits=transmits,
            sampling_frequency_hz=rate_hz,
            start_s=scan.start_s[self._order],
        )
        self._firsts = np.rint((origin_times_s(ordered) - ordered.start_s) * rate_hz).astype(int)
        self._header = replace(ordered, start_s=ordered.start_s + self._firsts / rate_hz)

    def __call__(self, scan: Scan) -> Scan:
        LusjaxError.unless(
            scan.data.shape == self._shape,
            f"the data's shape is {scan.data.shape}; the plan's is {self._shape}",
        )
        data = on_host(scan.data)
        in_order = (np.diff(self._order) > 0).all() and (np.diff(self._channels) > 0).all()
        if not in_order or data.shape[::2] != self._channels.shape:
            data = data[self._order[:, None], :, self._channels].swapaxes(1, 2)
        if self._ratio:
            data = _resample(on_host(to_rf(data, scan)), self._ratio, self._firsts.max() + self._samples)
        records = map(self._record, data, self._firsts, self._gains)
        if is_traced(data):
            return replace(self._header, data=jnp.stack(list(records)))
        record = np.dtype((np.float32, self._header.data.shape[1:]))
        return replace(self._header, data=np.fromiter(records, record, len(data)))

    def _record(self, given: Any, first: int, gain: float) -> Any:
        kept = given[max(first, 0) : max(first + self._samples, 0)]
        offsets = np.ones((1, len(kept)), np.float32) @ kept / max(len(kept), 1)
        before = min(max(-first, 0), self._samples)
        ends = before, self._samples - before - len(kept)
        record = (kept - offsets) * gain
        return record.__array_namespace__().pad(record, (ends, (0, 0))) if any(ends) else record


def standardise(scan: Scan, depth_wavelengths: float) -> Scan:
    """One scan in the `Standardiser`'s form."""
    return Standardiser(scan, depth_wavelengths)(scan)


def recorded_m(scan: Scan) -> tuple[float, float]:
    """The depths between which every beam was recorded. Zeros that pad the records' ends do not count."""
    starts_s = scan.start_s - origin_times_s(scan)
    samples = scan.data.shape[1] - int(np.flip(scan.data[:: len(scan.data) // 8].any(axis=(0, 2))).argmax())
    ends_s = starts_s + samples / scan.sampling_frequency_hz
    return starts_s.max() * scan.sound_speed_m_s / 2, ends_s.min() * scan.sound_speed_m_s / 2


def _walking(scan: Scan) -> tuple[np.ndarray, np.ndarray, Transmits]:
    """A walking focused aperture's events and each one's channels, from left to right, and its transmits."""
    transmits, pitch_m = scan.transmits, scan.probe.pitch_m
    other = "another transmit sequence: "
    NotAssessable.unless(transmits.focused.all(), other + "the beams are not focused")
    NotAssessable.unless(scan.probe.radius_m is None, "another probe: the array is curved")
    NotAssessable.unless(np.abs(transmits.angles_deg).max() < 0.5, other + "the beams are steered")
    NotAssessable.unless(np.ptp(transmits.focus_m) < scan.wavelength_m, other + "the beams have several foci")
    order = np.argsort(transmits.origins_m[:, 0])
    order = order[_whole_apertures(transmits.weights[order] != 0)]
    transmits = transmits[order]
    NotAssessable.unless(
        len(transmits) >= LEAST_EVENTS, f"only {len(transmits)} events; the least is {LEAST_EVENTS}"
    )
    steps_m = np.diff(transmits.origins_m[:, 0])
    NotAssessable.unless(np.ptp(steps_m) < 0.05 * steps_m.mean(), other + "the beams are not evenly spaced")

    fires = transmits.weights != 0
    aperture = int(fires[0].sum())
    elements = fires.argmax(axis=1)[:, None] + np.arange(aperture)
    matches = transmits.receivers[:, None, :] == elements[:, :, None]
    NotAssessable.unless((fires.sum(axis=1) == aperture).all(), other + "the aperture changes its size")
    NotAssessable.unless(matches.any(axis=2).all(), other + "not every element that fires is recorded")
    offsets_m = scan.probe.x_m[elements].mean(axis=1) - transmits.origins_m[:, 0]
    NotAssessable.unless(
        np.abs(offsets_m).max() <= pitch_m, other + "the apertures are not centred on their beams"
    )
    return order, matches.argmax(axis=2), replace(transmits, receivers=elements)


def _whole_apertures(fires: Bool[np.ndarray, "event element"]) -> Bool[np.ndarray, " event"]:
    """False for the events whose aperture an end of the array cuts short, as in Verasonics' own scripts."""
    sizes = fires.sum(axis=1)
    return (sizes == sizes.max()) | ~(fires[:, 0] | fires[:, -1])


def _peak(data: np.ndarray) -> float:
    parts = (data.real, data.imag) if np.iscomplexobj(data) else (data,)
    peak = float(np.abs([float(end) for part in parts for end in (part.min(), part.max())]).max())
    NotAssessable.unless(np.isfinite(peak), "the channel data holds values that are not finite")
    NotAssessable.unless(peak > 0, "the channel data is all zeros")
    return peak


def _rate_ratio(scan: Scan) -> Fraction | None:
    """The standard rate over that of `to_rf`. None if the scan is at the standard rate as it is."""
    wanted_hz = SAMPLES_A_PERIOD * scan.probe.center_frequency_hz
    if not scan.is_iq and abs(scan.sampling_frequency_hz / wanted_hz - 1) < 0.005:
        return None
    lowest_hz = 0.95 * scan.probe.bandwidth * scan.probe.center_frequency_hz * (1 if scan.is_iq else 2)
    NotAssessable.unless(
        scan.sampling_frequency_hz >= lowest_hz,
        f"sampling at {scan.sampling_frequency_hz / 1e6:.3g} MHz has lost part of the probe's band",
    )
    return Fraction(wanted_hz / upsampling(scan) / scan.sampling_frequency_hz).limit_denominator(200)


def _resample(rf: Any, ratio: Fraction, most: int) -> Any:
    """The first `most` samples of SciPy's `resample_poly`, by products that NumPy and JAX can both take."""
    if ratio == 1:
        return rf
    up, down = ratio.as_integer_ratio()
    half = 10 * max(up, down)
    low_pass = scipy.signal.firwin(2 * half + 1, 1 / max(up, down), window=("kaiser", 5.0))
    taps = np.pad(up * low_pass, 1).astype(np.float32)
    ticks = down * np.arange(min(-(-rf.shape[1] * up // down), max(most, 1)))
    blocks = []
    for block in np.split(ticks, range(_BLOCK_SAMPLES, len(ticks), _BLOCK_SAMPLES)):
        first, end = max((block[0] - half) // up, 0), min((block[-1] + half) // up + 1, rf.shape[1])
        weights = taps.take(1 + half + block[:, None] - up * np.arange(first, end), mode="clip")
        blocks.append(weights[None] @ rf[:, first:end])
    return rf.__array_namespace__().concatenate(blocks, axis=1)
