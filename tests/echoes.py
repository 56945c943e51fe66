"""Echoes of a point, wavelet by wavelet, which share no arithmetic with the beamformer."""

import numpy as np

from lusjax.scan import Probe, Scan, Transmits

SPEED = 1540.0
PROBE = Probe(elements=48)
WAVELENGTH = SPEED / PROBE.center_frequency_hz


def analytic_echoes(elements, delays, weights, point, times, frequency_hz=PROBE.center_frequency_hz):
    """[sample, element] of one event: each firing element sends a Gaussian pulse that peaks at its delay."""
    way = np.linalg.norm(elements - point, axis=1) / SPEED
    arrivals = (delays + way)[weights != 0]
    grid = np.arange(arrivals.min() - 2e-6, arrivals.max() + 2e-6, 4e-9)
    cycles = (grid[:, None] - arrivals) * frequency_hz
    incident = np.exp(-(cycles**2) + 2j * np.pi * cycles) @ weights[weights != 0]
    return np.interp(times[:, None] - way, grid, incident, left=0, right=0)


def point_scan(transmits, point, probe=PROBE, rate_hz=20.8e6, start_s=0.0, span_s=20e-6, iq=False):
    starts = np.broadcast_to(start_s, len(transmits)).astype(float)
    elapsed = np.arange(round(span_s * rate_hz)) / rate_hz
    events = zip(transmits.delays_s, transmits.weights, transmits.receivers, starts, strict=True)
    data = np.stack(
        [
            analytic_echoes(
                probe.positions_m,
                delays + transmits.peak_time_s,
                weights,
                np.array(point),
                start + elapsed,
                probe.center_frequency_hz,
            )[:, receivers]
            for delays, weights, receivers, start in events
        ]
    )
    if iq:
        data = data * np.exp(-2j * np.pi * probe.center_frequency_hz * elapsed)[:, None]
        return Scan(data.astype("c8"), probe, transmits, rate_hz, starts, SPEED, probe.center_frequency_hz)
    return Scan(data.real.astype("f4"), probe, transmits, rate_hz, starts)


def walking(focus_m=0.01, events=17):
    return Transmits.walking(PROBE, focus_m, events, aperture=32)


def aimed(probe, origins, angles_deg, focus_m):
    """Whole-array transmits that converge on, or diverge from, a point on each beam's axis."""
    angles = np.radians(angles_deg)
    foci = origins + focus_m * np.stack([np.sin(angles), np.cos(angles)], axis=1)
    delays = -np.sign(focus_m) * np.linalg.norm(probe.positions_m - foci[:, None], axis=2) / SPEED
    delays -= delays.min(axis=1, keepdims=True)
    receivers = np.tile(np.arange(probe.elements), (len(angles), 1))
    focus = np.full(len(angles), focus_m)
    return Transmits(delays, np.ones_like(delays), receivers, origins, np.array(angles_deg), focus, 2e-7)


def miss_in_wavelengths(bmode, point):
    row, column = np.unravel_index(bmode.db.argmax(), bmode.db.shape)
    return np.hypot(bmode.x_m[column] - point[0], bmode.z_m[row] - point[1]) / WAVELENGTH
