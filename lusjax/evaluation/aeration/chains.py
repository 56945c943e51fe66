"""Receive chains that a scan does not declare, to evaluate with.

Their filters are causal Butterworth ones, a family that training's augmentation does not draw. Frequencies
are in multiples of the centre frequency; the comments give them for the LUNA paper's 5.2 MHz.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import fft, signal

from lusjax.physics.sampling import to_rf, upsampling
from lusjax.scan import Scan

_PADDING = 256  # samples, for the filters' tails
_DEPTH_GAIN_DB_A_PERIOD = 0.05
_ELEMENT_GAIN_DB, _ELEMENT_DELAY_PERIODS, _DEAD_SHARE, _NOISE_DB = 1.0, 0.02, 0.03, -50.0


def _filtered(scan: Scan, response: Callable[[np.ndarray], np.ndarray]) -> Scan:
    """`response` takes [frequency, 1] and gives anything that multiplies [event, frequency, channel]."""
    rf, rate_hz = np.asarray(to_rf(scan.data, scan)), upsampling(scan) * scan.sampling_frequency_hz
    length = fft.next_fast_len(rf.shape[1] + _PADDING, real=True)
    frequencies = fft.rfftfreq(length, scan.probe.center_frequency_hz / rate_hz)[:, None]
    spectra = fft.rfft(rf, length, axis=1) * response(frequencies).astype(np.complex64)
    data = fft.irfft(spectra, length, axis=1)[:, : rf.shape[1]]
    return replace(scan, data=data, sampling_frequency_hz=rate_hz, demodulation_frequency_hz=0.0)


def _band_pass(scan: Scan, order: int, edges: tuple[float, float]) -> Scan:
    above, below = signal.butter(order, edges, "bandpass", analog=True)
    return _filtered(scan, lambda at: np.polyval(above, 1j * at) / np.polyval(below, 1j * at))


def _one_more_cycle(scan: Scan) -> Scan:
    return _filtered(scan, lambda at: (1 + np.exp(-2j * np.pi * at)) / 2)


def _imperfect_hardware(scan: Scan) -> Scan:
    """Element errors, dead elements, noise and gain for depth."""
    rng, receivers = np.random.default_rng(0), scan.transmits.receivers[:, None]
    gain_db, delays = rng.standard_normal((2, scan.probe.elements))
    alive = rng.random(scan.probe.elements) >= _DEAD_SHARE
    gains, delays = 10 ** (_ELEMENT_GAIN_DB * gain_db / 20), _ELEMENT_DELAY_PERIODS * delays
    scan = _filtered(scan, lambda at: gains[receivers] * np.exp(-2j * np.pi * at * delays[receivers]))
    noise = 10 ** (_NOISE_DB / 20) * np.abs(scan.data).max() * rng.standard_normal(scan.data.shape, "f4")
    periods = np.arange(scan.data.shape[1]) * scan.probe.center_frequency_hz / scan.sampling_frequency_hz
    depth_gain = 10 ** (_DEPTH_GAIN_DB_A_PERIOD * periods[:, None] / 20)
    return replace(scan, data=((scan.data + noise) * alive[receivers] * depth_gain).astype(np.float32))


CHAINS: dict[str, Callable[[Scan], Scan]] = {
    "wide filter": partial(_band_pass, order=4, edges=(0.65, 1.35)),  # 3.4-7 MHz
    "narrow filter": partial(_band_pass, order=4, edges=(0.77, 1.25)),  # 4-6.5 MHz
    "transducer": partial(_band_pass, order=2, edges=(0.96, 2.3)),  # 5-12 MHz
    "longer pulse": _one_more_cycle,
    "hardware": _imperfect_hardware,
}
