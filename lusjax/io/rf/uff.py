"""The Ultrasound File Format of USTB. Its clock reads zero as the wave's peak passes the origin.

The first `channel_data` is read, with each wave's `apodization_vector`. An aperture that is given only by a
window and an F-number is read as the whole array. The pulse is taken to last two periods. If the file has no
pulse, the centre frequency is the echoes' mean frequency. The lens's focus is taken as four times the
elements' height; USTB's default for that height, ten times their width, is ignored.
"""

from dataclasses import replace

import h5py
import numpy as np

from lusjax.errors import LusjaxError
from lusjax.io.rf.common import (
    Recording,
    all_elements,
    check_size,
    fit_array,
    number,
    numbers,
    with_elevation,
)
from lusjax.scan import Probe, Scan, Transmits, unit_vectors

_PLANE, _SPHERICAL = 0, 1


def recognises(file: h5py.File) -> bool:
    return bool(_channel_data(file))


def _channel_data(file: h5py.File) -> list[h5py.Group]:
    return [
        node for node in file.values() if np.asarray(node.attrs.get("class", ""), str) == "uff.channel_data"
    ]


def open_recording(file: h5py.File) -> Recording:
    """The file's first channel data."""
    group = _channel_data(file)[0]
    stored = group["data"]
    parts = [stored["real"], stored["imag"]] if isinstance(stored, h5py.Group) else [stored]
    frames, events, channels, samples = (1, 1, *parts[0].shape)[-4:]  # MATLAB drops trailing axes of one
    check_size(events, samples, channels)
    positions = numbers(group["probe"], "geometry")[:3].T
    LusjaxError.unless(len(positions) == channels, "it does not have one channel for each element")
    speed, rate_hz = number(group, "sound_speed"), number(group, "sampling_frequency")
    carrier_hz, pulse = number(group, "modulation_frequency", 0.0), group.get("pulse", {})
    LusjaxError.unless(
        len(parts) == 2 or not carrier_hz, "its data is real, but it has a modulation frequency"
    )
    sequence = group["sequence"]
    waves = [sequence] if "source" in sequence else [sequence[name] for name in sorted(sequence)]
    LusjaxError.unless(len(waves) == events, f"it describes {len(waves)} waves but holds {events}")
    transmits, first_s = _transmits(waves, positions[:, ::2], speed)
    start_s = (
        number(group, "initial_time") + np.array([number(wave, "delay", 0.0) for wave in waves]) - first_s
    )

    def samples_of(frame: int) -> np.ndarray:
        real, *imaginary = (
            (part[frame] if part.ndim == 4 else part[()]).astype(np.float32) for part in parts
        )
        data = real + 1j * imaginary[0] if carrier_hz else real
        return data.reshape(events, channels, samples).transpose(0, 2, 1)

    frequency_hz = number(pulse, "center_frequency", 0.0) or carrier_hz or _centroid(samples_of(0)) * rate_hz
    bandwidth = number(pulse, "fractional_bandwidth", 0.0) or Probe.bandwidth
    # UFF does not state the pulse's length. It is taken to peak one period after its start, as zea takes it.
    transmits, start_s = replace(transmits, peak_time_s=1 / frequency_hz), start_s + 1 / frequency_hz
    probe, transmits = fit_array(positions, frequency_hz, bandwidth, transmits)
    probe = with_elevation(probe, _height_m(group["probe"]))
    return Recording(
        frames, lambda frame: Scan(samples_of(frame), probe, transmits, rate_hz, start_s, speed, carrier_hz)
    )


def _height_m(probe: h5py.Group) -> float:
    """The elements' height, or 0. Where none was given, USTB fills in ten times their width."""
    sizes = numbers(probe, "geometry")[5:7, 0]
    width, height = sizes if len(sizes) == 2 else (0.0, 0.0)
    return 0.0 if np.isclose(height, 10 * width, atol=0) else float(height)


def _centroid(data: np.ndarray) -> float:
    """The echoes' mean frequency in cycles a sample, because the pulse is an optional field."""
    traces = data[len(data) // 2].astype(float)
    power = (np.abs(np.fft.rfft(traces - traces.mean(axis=0), axis=0)) ** 2).sum(axis=1)
    return float(np.average(np.fft.rfftfreq(len(traces)), weights=power))


def _point(wave: h5py.Group, name: str) -> tuple[float, float]:
    """(distance, azimuth) of one of a wave's points."""
    point = wave.get(name, {})
    LusjaxError.unless(abs(number(point, "elevation", 0.0)) < 1e-6, "its waves are steered out of the plane")
    return number(point, "distance", 0.0), number(point, "azimuth", 0.0)


def _apodisation(wave: h5py.Group, elements: int) -> np.ndarray:
    """How strongly each element fires. Without a vector, or with MATLAB's empty one, all fire alike."""
    weights = numbers(wave.get("apodization", {}), "apodization_vector", ()).ravel()
    if not weights.any():
        return np.ones(elements)
    LusjaxError.unless(len(weights) == elements, "a wave's apodization_vector does not match the probe")
    return weights


def _transmits(waves: list[h5py.Group], elements: np.ndarray, speed: float) -> tuple[Transmits, np.ndarray]:
    """The waves, and the time on UFF's clock at which each one's first element fires."""
    kinds = np.array([number(wave, "wavefront", _SPHERICAL) for wave in waves])
    LusjaxError.unless(np.isin(kinds, (_PLANE, _SPHERICAL)).all(), "it holds photoacoustic data")
    distances, azimuths = np.array([_point(wave, "source") for wave in waves]).T
    plane = (kinds == _PLANE) | np.isinf(distances)
    distances = np.where(plane, 0.0, distances)
    sources = distances[:, None] * unit_vectors(azimuths)
    paths = np.linalg.norm(elements - sources[:, None], axis=2)
    single = ~plane & (paths.min(axis=1) < 1e-5)  # synthetic aperture: the source is an element
    behind = ~plane & (sources[:, 1] < -1e-3)
    focused = ~(plane | single) & (sources[:, 1] > 0)
    source_m = np.where(behind, -distances, distances)[:, None]
    fired_m = source_m + np.where(focused[:, None], -paths, paths)
    fired_s = np.where(plane[:, None], unit_vectors(azimuths) @ elements.T, fired_m) / speed
    stated = np.array([_apodisation(wave, len(elements)) for wave in waves])
    weights = np.where(single[:, None], paths < 1e-5, stated)
    first_s = np.where(weights != 0, fired_s, np.inf).min(axis=1)

    origins = np.where(focused[:, None], _origins(waves, sources, elements), 0.0)
    x, z = (np.where(focused, 1, -1)[:, None] * (sources - origins)).T
    angles = np.where(plane, azimuths, np.where(single, 0.0, np.arctan2(x, z)))
    focus = np.where(plane | single, np.inf, np.where(focused, 1, -1) * np.hypot(x, z))
    delays, receivers = np.where(weights != 0, fired_s - first_s[:, None], 0.0), all_elements(*weights.shape)
    return Transmits(delays, weights, receivers, origins, np.degrees(angles), focus), first_s


def _origins(waves: list[h5py.Group], foci: np.ndarray, elements: np.ndarray) -> np.ndarray:
    """Where focused beams leave the face. Files often leave this at zero, and then the foci tell."""
    distances, azimuths = np.array([_point(wave, "origin") for wave in waves]).T
    if distances.any() or np.ptp(np.linalg.norm(foci, axis=1)) < 1e-6 < np.ptp(foci[:, 1]):
        return distances[:, None] * unit_vectors(azimuths)  # stated, or a sector about the origin
    sag, half = np.ptp(elements[:, 1]), np.ptp(elements[:, 0]) / 2
    if sag < 1e-6:
        return foci * np.array([1.0, 0.0])
    radius = (half**2 + sag**2) / (2 * sag)
    centre = np.array([0.0, elements[:, 1].max() - radius])
    return centre + radius * (foci - centre) / np.linalg.norm(foci - centre, axis=1, keepdims=True)
