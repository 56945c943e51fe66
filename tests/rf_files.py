"""Files of channel data from a point, as other programs write them."""

import h5py
import numpy as np
import pyuff_ustb as uff
from scipy.io import savemat

from lusjax.aeration.sequence import Sequence, standardise
from lusjax.io.scans import read_scan
from tests.echoes import PROBE, SPEED, WAVELENGTH, analytic_echoes

POINT = np.array([0.63e-3, 10.1e-3])
ELEMENTS, FREQUENCY, RATE = PROBE.positions_m, 5.2e6, 20.8e6
TIMES = np.arange(320) / RATE


def write_uff(path, kind, iq=False):
    waves, events = [], []
    sources = {
        "plane": [(np.inf, angle) for angle in (-0.1, 0.15)],
        "diverging": [(0.01, 3.0)],
        "focused": [(np.hypot(x, 0.012), np.arctan2(x, 0.012)) for x in PROBE.x_m[18:30]],
        "sector": [(0.012, angle) for angle in np.linspace(-0.1, 0.1, 13)],
        "elements": [(abs(x), np.sign(x) * np.pi / 2) for x in PROBE.x_m[::4]],
    }[kind]
    for index, (distance, azimuth) in enumerate(sources):
        direction, weights, delay = np.array([np.sin(azimuth), np.cos(azimuth)]), np.ones(48), 0.13e-6 * index
        if kind == "plane":
            lead = ELEMENTS @ direction
        else:
            paths = np.linalg.norm(ELEMENTS - distance * direction, axis=1)
            lead = paths - distance if kind == "diverging" else distance - paths
            weights = 1.0 * (paths < 1e-6) if kind == "elements" else weights
        events.append(analytic_echoes(ELEMENTS, lead / SPEED, weights, POINT, 4e-6 + delay + TIMES))
        wavefront = uff.Wavefront.plane if kind == "plane" else uff.Wavefront.spherical
        source = uff.Point(distance=distance, azimuth=azimuth, elevation=0.0)
        waves.append(uff.Wave(wavefront=wavefront, source=source, delay=delay))
    data = np.stack(events, axis=2)
    data = data * np.exp(-2j * np.pi * FREQUENCY * (4e-6 + TIMES))[:, None, None] if iq else data.real
    uff.ChannelData(
        sampling_frequency=RATE,
        initial_time=4e-6,
        sound_speed=SPEED,
        modulation_frequency=FREQUENCY * iq,
        sequence=waves if len(waves) > 1 else waves[0],
        probe=uff.Probe(geometry=np.r_[[PROBE.x_m], np.zeros((6, 48))]),
        data=data if len(waves) > 1 else data[..., 0],
    ).write(str(path), "channel_data", ignore_missing_compulsory_fields=True)


def sequence_of(path):
    return Sequence.of(standardise(read_scan(path), 50))


def workspace(mode="NS200BW", short_fields=True):
    """48 elements multiplexed onto 32 scrambled channels; 17 beams; a ring of 2 frames, newest first."""
    channel_of = np.random.default_rng(0).permutation(32)[np.arange(48) % 32] + 1
    connected = (np.arange(48)[:, None] - np.arange(17)) // 32 == 0
    keep = {"NS200BW": np.arange(320), "BS67BW": np.arange(0, 320, 3), "BS100BW": np.arange(320)}[mode]
    keep = keep[keep % 4 < 2] if mode == "BS100BW" else keep
    peak, lens_mm, start_depth, rows = 1.5, 0.6, 10.0, len(keep)
    buffer, sends = np.zeros((17 * rows + 5, 32, 2), np.int16), []
    for event, active in enumerate(connected.T):
        x = PROBE.x_m[active].mean()
        paths = np.hypot(PROBE.x_m - x, 0.01)
        delays = active * (paths[active].max() - paths) / SPEED
        times = (2 * start_depth - peak) / FREQUENCY - 2e-3 * lens_mm / SPEED + TIMES[keep]
        echoes = analytic_echoes(ELEMENTS, delays, 1.0 * active, POINT, times).real[:, active]
        buffer[event * rows : (event + 1) * rows, channel_of[active] - 1] = echoes[..., None] * [400, 200]
        stored = active if short_fields else slice(None)
        sends.append(
            {"waveform": 1, "aperture": event + 1, "focus": 0.01 / WAVELENGTH, "Steer": np.zeros(2)}
            | {"Origin": np.array([x / WAVELENGTH, 0, 0]), "FocalPt": np.empty(0)}
            | {"Delay": delays[stored] * FREQUENCY, "Apod": 1.0 * active[stored]}
        )
    receives = [
        {"bufnum": 1, "framenum": frame, "acqNum": event + 1, "mode": 0, "aperture": event + 1}
        | {"startSample": event * rows + 1, "endSample": (event + 1) * rows, "startDepth": start_depth}
        | {"sampleMode": mode, "demodFrequency": 5.2, "Apod": sends[event]["Apod"]}
        | {"decimSampleRate": 20.8 / (3 if mode == "BS67BW" else 1), "quadDecim": 1 + (mode == "BS100BW")}
        for frame in (1, 2)
        for event in range(17)
    ]
    ring = {"rowsPerFrame": len(buffer), "colsPerFrame": 32, "numFrames": 2, "lastFrame": 1}
    return {
        "RcvData": (buffer,),
        "Trans": {"frequency": 5.2, "units": "mm", "lensCorrection": lens_mm, "type": 0}
        | {"ElementPos": np.c_[1e3 * PROBE.x_m, np.zeros((48, 4))]}
        | {"HVMux": {"ApertureES" if short_fields else "Aperture": connected * channel_of[:, None]}},
        "TW": {"peak": peak},
        "TX": sends,
        "Receive": receives,
        "Event": [{"tx": n % 17 + 1, "rcv": n + 1} for n in range(34)] + [{"tx": 0, "rcv": 0}],
        "Resource": {"Parameters": {"speedOfSound": SPEED}, "RcvBuffer": ring},
    }


def save_v5(path, variables):
    def convert(value):
        if isinstance(value, tuple):
            cell = np.empty(1, object)
            cell[0] = value[0]
            return cell
        if isinstance(value, list):
            return np.array([tuple(item.values()) for item in value], [(name, object) for name in value[0]])
        return value

    savemat(path, {name: convert(value) for name, value in variables.items()}, do_compression=True)


def save_v73(path, variables):
    """As MATLAB does: axes reversed, and cells and the members of struct arrays behind references."""

    def refer(group, name, values):
        references = [put(store, str(len(store)), value).ref for value in values]
        return group.create_dataset(name, data=np.array(references, h5py.ref_dtype)[:, None])

    def put(group, name, value):
        if isinstance(value, dict | list):
            node, kind = group.create_group(name), "struct"
            for key in value if isinstance(value, dict) else value[0]:
                put(node, key, value[key]) if isinstance(value, dict) else refer(
                    node, key, [v[key] for v in value]
                )
        elif isinstance(value, tuple):
            node, kind = refer(group, name, value), "cell"
        elif isinstance(value, str):
            node, kind = group.create_dataset(name, data=np.array([[ord(c)] for c in value], "u2")), "char"
        elif not np.size(value):
            node, kind = group.create_dataset(name, data=np.zeros(2, "u8")), "double"
            node.attrs["MATLAB_empty"] = np.uint8(1)
        else:
            node, kind = group.create_dataset(name, data=np.atleast_2d(value).T), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        store = file.create_group("#refs#")
        for name, value in variables.items():
            put(file, name, value)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file")


def write_must(path, save=save_v5):
    delays = (PROBE.x_m - PROBE.x_m[0]) * np.sin(0.1) / SPEED
    delays[-3:] = np.nan
    echoes = analytic_echoes(ELEMENTS, delays, 1.0 * np.isfinite(delays), POINT, 4e-6 + TIMES).real
    param = {"fs": RATE, "fc": FREQUENCY, "pitch": PROBE.pitch_m, "t0": 4e-6, "TXdelay": delays}
    save(path, {"RF": echoes, "param": param})


def write_pybf(path):
    with h5py.File(path, "w") as file:
        for shot, sine in enumerate(np.sin(np.radians([-6, 0, 6])), 1):
            delays = (PROBE.x_m * sine + PROBE.x_m[-1] * abs(sine)) / SPEED
            echoes = analytic_echoes(ELEMENTS, delays, np.ones(48), POINT, 5e-6 - 1e-6 + TIMES)
            file[f"data/rf_data/frame_1/shot_{shot}"] = echoes.real.T
        file["data/f_sampling"], file["data/tx_mode/PW_3_6"] = RATE, 0
        file["hardware_params/start_time"], file["hardware_params/correction_time"] = 5e-6, 1e-6
        for name, value in {
            "x_num_of_elements": 48,
            "x_pitch": PROBE.pitch_m,
            "f_central": FREQUENCY,
        }.items():
            file[f"trans_params/{name}"] = [value]
