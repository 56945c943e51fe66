"""Verasonics workspaces, saved after VSX has run. Indices start at 1, and lengths are in wavelengths."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from lusjax.errors import LusjaxError
from lusjax.io.rf.common import Recording, check_size, fit_array
from lusjax.io.rf.matlab import Workspace, field, structs
from lusjax.scan import SOUND_SPEED_M_S, Probe, Scan, Transmits

Struct = Mapping[str, Any]


def recognises(workspace: Workspace) -> bool:
    return "Trans" in workspace


def open_recording(workspace: Workspace) -> Recording:
    """The first receive buffer that the sequence fills."""
    for name in ("TX", "TW", "Receive", "Event", "Resource"):
        LusjaxError.unless(name in workspace, f"the variable {name} is missing; save the whole workspace")
    trans, resource = workspace["Trans"], workspace["Resource"]
    buffer, sends, receives = _first_frame(workspace)
    firsts = np.array([int(field(receive, "startSample")) - 1 for receive in receives])
    samples = int(_shared(receives, "endSample", firsts))
    wiring = np.array([_wiring(trans, receive) for receive in receives])
    listens = np.array(
        [_by_element(rx, "Apod", wires) != 0 for rx, wires in zip(receives, wiring, strict=True)]
    )
    # The elements that listen come first, in order. An event with fewer than the others is padded with zeros.
    receivers = np.argsort(~listens, axis=1, kind="stable")[:, : listens.sum(axis=1).max()]
    channels, live = (np.take_along_axis(table, receivers, axis=1) for table in (wiring - 1, listens))
    check_size(len(receives), samples, receivers.shape[1])
    buffers = structs(field(resource, "RcvBuffer"))
    sides = ("rowsPerFrame", "colsPerFrame", "numFrames")
    workspace.check_values(sum(prod(int(field(each, side, 1)) for side in sides) for each in buffers))

    speed = float(field(field(resource, "Parameters", {}), "speedOfSound", SOUND_SPEED_M_S))
    frequency_hz = 1e6 * float(field(trans, "frequency"))
    unit_m = 1e-3 if field(trans, "units") == "mm" else speed / frequency_hz
    pulse = structs(workspace["TW"])[int(field(sends[0], "waveform", 1)) - 1]
    lens_s = 2 * float(field(trans, "lensCorrection", 0.0)) * unit_m / speed
    peak_s = float(field(pulse, "peak")) / frequency_hz + lens_s
    transmits = _transmits(trans, sends, receivers, peak_s, speed)
    band = np.ravel(field(trans, "Bandwidth", ()))
    bandwidth = 1e6 * float(np.ptp(band)) / frequency_hz if len(band) == 2 else Probe.bandwidth
    carrier_hz = 1e6 * _shared(receives, "demodFrequency", default=frequency_hz / 1e6)
    probe, transmits = fit_array(field(trans, "ElementPos")[:, :3] * unit_m, carrier_hz, bandwidth, transmits)
    modes = {str(field(receive, "sampleMode", "NS200BW")) for receive in receives}
    known = modes in ({"NS200BW"}, {"BS67BW"}, {"BS100BW"}, {"BS50BW"})
    LusjaxError.unless(known, "Receive.sampleMode must be NS200BW, BS100BW, BS67BW or BS50BW throughout")
    is_iq = modes <= {"BS100BW", "BS50BW"}
    rate_hz = 1e6 * _shared(receives, "decimSampleRate") / _shared(receives, "quadDecim", default=1.0)
    start_s = np.array([2 * float(field(receive, "startDepth")) / frequency_hz for receive in receives])
    stored = workspace.samples("RcvData", buffer)
    frames, columns, rows = (1, *stored.shape)[-3:]
    check_size(1, samples, columns)
    LusjaxError.unless(
        firsts.min() >= 0 and firsts.max() + samples <= rows, "RcvData is shorter than Receive says"
    )
    oldest = int(field(buffers[buffer], "lastFrame", 0))  # the frames form a ring

    def read(frame: int) -> Scan:
        page = ((oldest + frame) % frames,) if stored.ndim == 3 else ()
        data = np.empty((len(firsts), samples, receivers.shape[1]), np.float32)
        for event, first in enumerate(firsts):
            record = stored[(*page, slice(None), slice(first, first + samples))]
            data[event] = record[channels[event]].T * live[event]
        if is_iq:
            iq = _join_pairs(data, rate_hz / 2 / carrier_hz)
            return Scan(iq, probe, transmits, rate_hz / 2, start_s, speed, carrier_hz)
        return Scan(data, probe, transmits, rate_hz, start_s, speed)

    return Recording(frames, read)


def _first_frame(workspace: Workspace) -> tuple[int, list[Struct], list[Struct]]:
    """The buffer's index, and the TX and Receive of each acquisition. Accumulations do not count."""
    sends, receives = structs(workspace["TX"]), structs(workspace["Receive"])
    found: dict[tuple[int, int], tuple[Struct, Struct]] = {}
    for event in structs(workspace["Event"]):
        if (rcv := int(field(event, "rcv", 0))) and int(field(receive := receives[rcv - 1], "framenum")) == 1:
            place = (int(field(receive, "bufnum")) - 1, int(field(receive, "acqNum")))
            if (tx := int(field(event, "tx", 0))) and not field(receive, "mode", 0):
                found[place] = (sends[tx - 1], receive)
    LusjaxError.unless(found, "no event both transmits and receives")
    buffer = min(found)[0]
    pairs = [found[place] for place in sorted(found) if place[0] == buffer]
    return buffer, [send for send, _ in pairs], [receive for _, receive in pairs]


def _shared(receives: list[Struct], name: str, less: Any = 0, default: float | None = None) -> float:
    values = np.unique(np.array([float(field(receive, name, default)) for receive in receives]) - less)
    LusjaxError.unless(len(values) == 1, f"the acquisitions differ in Receive.{name}")
    return float(values[0])


def _wiring(trans: Struct, user: Struct) -> np.ndarray:
    """The channel of each element, or 0, for a TX or a Receive."""
    if mux := field(trans, "HVMux", {}):
        table = field(mux, "ApertureES" if "ApertureES" in mux else "Aperture")
        return table.reshape(len(table), -1)[:, int(field(user, "aperture")) - 1].astype(int)
    in_order = 1 + np.arange(len(field(trans, "ElementPos")))
    return field(trans, "ConnectorES", field(trans, "Connector", in_order)).astype(int)


def _by_element(user: Struct, name: str, wiring: np.ndarray) -> np.ndarray:
    """A field for every element. It is stored either so, or for the connected ones only."""
    values, connected = np.asarray(field(user, name), float), wiring > 0
    LusjaxError.unless(
        values.size in (len(wiring), connected.sum()), f"{name} does not match the probe's elements"
    )
    spread = np.zeros(len(wiring))
    spread[connected] = values[connected] if values.size == len(wiring) else values
    return spread


def _transmits(
    trans: Struct, sends: list[Struct], receivers: np.ndarray, peak_s: float, speed: float
) -> Transmits:
    frequency_hz = 1e6 * float(field(trans, "frequency"))
    wavelength_m, wiring = speed / frequency_hz, [_wiring(trans, send) for send in sends]
    delays, weights = (
        np.array([_by_element(send, name, wires) for send, wires in zip(sends, wiring, strict=True)])
        for name in ("Delay", "Apod")
    )
    origins = np.array([field(send, "Origin", np.zeros(3))[::2] for send in sends], float) * wavelength_m
    angles = np.array([field(send, "Steer", np.zeros(2))[0] for send in sends], float)
    focus = np.array([float(field(send, "focus", 0.0)) or np.inf for send in sends]) * wavelength_m
    if int(field(trans, "type", 0)) == 1:  # a convex array steers from the normal to its face
        angles += np.arcsin(origins[:, 0] / (float(field(trans, "radius")) * wavelength_m))
    for event, send in enumerate(sends):
        if len(point := field(send, "FocalPt", ())):
            x, z = point[::2] * wavelength_m - origins[event]
            angles[event], focus[event] = np.arctan(x / z), np.copysign(np.hypot(x, z), z)
    return Transmits(delays / frequency_hz, weights, receivers, origins, np.degrees(angles), focus, peak_s)


def _join_pairs(data: np.ndarray, pairs_a_cycle: float) -> np.ndarray:
    """IQ from pairs of RF samples. The second of a pair is -Q, taken a quarter of a cycle after I."""
    pairs = data.shape[1] // 2
    delay = np.exp(-2j * np.pi * np.fft.rfftfreq(pairs) * pairs_a_cycle / 4).astype(np.complex64)[:, None]
    quadrature = np.fft.irfft(np.fft.rfft(data[:, 1::2], axis=1) * delay, pairs, axis=1)
    return data[:, : 2 * pairs : 2] - 1j * quadrature
