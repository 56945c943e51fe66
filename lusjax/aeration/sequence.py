"""The transmit sequence that weights are tied to, and scans put in one standard form."""

from dataclasses import dataclass, fields, replace
from fractions import Fraction

import jax
import numpy as np
from scipy.signal import resample_poly

from lusjax.errors import NotAssessable
from lusjax.physics.delays import origin_times_s
from lusjax.physics.sampling import to_rf, upsampling
from lusjax.scan import Scan

LEAST_EVENTS = 16
SAMPLES_A_PERIOD = 4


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

    def check(self, other: "Sequence", whose: str = "the weights'") -> None:
        """Refuse `other` if it is not this sequence."""
        loose = {"bandwidth": 0.15, "pulse_cycles": 0.3, "mean_apodisation": 0.1, "aperture_elements": 0}
        for name in (field.name for field in fields(self)):
            ours, theirs = getattr(self, name), getattr(other, name)
            NotAssessable.unless(
                abs(theirs - ours) <= loose.get(name, 0.02) * ours,
                f"another probe or sequence: its {name} is {theirs:.4g}, and {whose} is {ours:.4g}",
            )


def standardise(scan: Scan, depth_wavelengths: float) -> Scan:
    """The firing elements' RF, left to right, at four samples a period, with no offset and a peak of 1.

    Each record starts as the pulse leaves the face, and is cut or padded with zeros to `depth_wavelengths`.
    So all scans of one sequence and width share their compiled code.
    """
    scan = _resampled(_walking(scan))
    rate_hz, events = scan.sampling_frequency_hz, len(scan.data)
    firsts = np.rint((origin_times_s(scan) - scan.start_s) * rate_hz).astype(int)
    data = np.zeros((events, round(2 * depth_wavelengths * SAMPLES_A_PERIOD), scan.data.shape[2]), np.float32)
    peaks = []
    for record, given, first in zip(data, scan.data, firsts, strict=True):
        kept = given[max(first, 0) : max(first + len(record), 0)]
        NotAssessable.unless(np.isfinite(given).all(), "the channel data holds values that are not finite")
        offsets = np.ones(len(kept), np.float32) @ kept / max(len(kept), 1)
        np.subtract(kept, offsets, out=record[max(-first, 0) :][: len(kept)])
        peaks.append(max(record.max(), -record.min()))
    NotAssessable.unless(max(peaks) > 0, "the channel data is all zeros")
    data /= max(peaks)
    return replace(scan, data=jax.device_put(data), start_s=scan.start_s + firsts / rate_hz)


def recorded_m(scan: Scan) -> tuple[float, float]:
    """The depths between which every beam was recorded. Zeros that pad the records' ends do not count."""
    starts_s = scan.start_s - origin_times_s(scan)
    samples = scan.data.shape[1] - int(np.flip(scan.data[:: len(scan.data) // 8].any(axis=(0, 2))).argmax())
    ends_s = starts_s + samples / scan.sampling_frequency_hz
    return starts_s.max() * scan.sound_speed_m_s / 2, ends_s.min() * scan.sound_speed_m_s / 2


def _walking(scan: Scan) -> Scan:
    """The scan with its events and channels in order, if it is a walking focused aperture."""
    transmits, pitch_m = scan.transmits, scan.probe.pitch_m
    other = "another transmit sequence: "
    NotAssessable.unless(transmits.focused.all(), other + "the beams are not focused")
    NotAssessable.unless(scan.probe.radius_m is None, "another probe: the array is curved")
    NotAssessable.unless(np.abs(transmits.angles_deg).max() < 0.5, other + "the beams are steered")
    NotAssessable.unless(
        len(transmits) >= LEAST_EVENTS, f"only {len(transmits)} events; the least is {LEAST_EVENTS}"
    )
    NotAssessable.unless(np.ptp(transmits.focus_m) < scan.wavelength_m, other + "the beams have several foci")
    order = np.argsort(transmits.origins_m[:, 0])
    transmits = transmits[order]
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
    channels, data = matches.argmax(axis=2), scan.data
    if (np.diff(order) < 0).any() or data.shape[2] != aperture or (np.diff(channels) < 0).any():
        data = np.stack([data[event][:, kept] for event, kept in zip(order, channels, strict=True)])
    return replace(
        scan, data=data, transmits=replace(transmits, receivers=elements), start_s=scan.start_s[order]
    )


def _resampled(scan: Scan) -> Scan:
    wanted_hz = SAMPLES_A_PERIOD * scan.probe.center_frequency_hz
    if not scan.is_iq and abs(scan.sampling_frequency_hz / wanted_hz - 1) < 0.005:
        return scan
    lowest_hz = 0.95 * scan.probe.bandwidth * scan.probe.center_frequency_hz * (1 if scan.is_iq else 2)
    NotAssessable.unless(
        scan.sampling_frequency_hz >= lowest_hz,
        f"sampling at {scan.sampling_frequency_hz / 1e6:.3g} MHz has lost part of the probe's band",
    )
    rate_hz = upsampling(scan) * scan.sampling_frequency_hz
    ratio = Fraction(wanted_hz / rate_hz).limit_denominator(200)
    data = resample_poly(np.asarray(to_rf(scan.data, scan)), ratio.numerator, ratio.denominator, axis=1)
    return replace(scan, data=data, sampling_frequency_hz=rate_hz * float(ratio))
