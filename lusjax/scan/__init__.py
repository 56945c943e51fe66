"""Channel data, with the probe and the transmits that made it.

Space: x runs along the array from its middle, and z into the body from the face.

Time: each event has its own clock, whose zero is the moment when its first element starts to fire. An element
emits `weight * pulse(t - delay)`, where `pulse` starts at 0 and its envelope peaks at `peak_time_s`. So the
echo of a point peaks at (delay + the way there + the way back + `peak_time_s`). Sample n of an event was
taken at `start_s + n / sampling_frequency_hz` on that clock.
"""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Inexact

from lusjax.errors import LusjaxError
from lusjax.scan.probes import PROBES, SOUND_SPEED_M_S, USUAL_ELEVATION, Elevation, Probe, unit_vectors
from lusjax.scan.pytree import pytree
from lusjax.scan.transmits import SequenceKind, Transmits
from lusjax.scan.truth import FINDINGS, MAP_WAVELENGTHS, Truth

__all__ = [
    "FINDINGS",
    "MAP_WAVELENGTHS",
    "PROBES",
    "SOUND_SPEED_M_S",
    "USUAL_ELEVATION",
    "Elevation",
    "Probe",
    "Scan",
    "SequenceKind",
    "Transmits",
    "Truth",
    "unit_vectors",
]


@pytree("data")
@dataclass(frozen=True, eq=False)
class Scan:
    """One frame of channel data, before receive delays.

    It is a pytree whose only leaf is `data`, which may be traced. The rest is static.

    Attributes:
        data: Real for RF. Complex for IQ, where RF = Re(data * exp(2πi * demodulation_frequency_hz * t))
            with t counted from the event's first sample.
        start_s: The time of each event's first sample, so a record may be a window.
        sound_speed_m_s: The speed that the transmit delays assume.
        provenance: The settings with which lusjax made the scan, as JSON.
        dimensions: 2 for a 2-D simulation. Real scans and 3-D simulations are 3.
    """

    data: Inexact[Any, "event sample channel"]
    probe: Probe
    transmits: Transmits
    sampling_frequency_hz: float
    start_s: Float[np.ndarray, " event"]
    sound_speed_m_s: float = SOUND_SPEED_M_S
    demodulation_frequency_hz: float = 0.0
    truth: Truth | None = None
    provenance: str = ""
    dimensions: int = 3

    def __post_init__(self) -> None:
        events, channels = self.transmits.receivers.shape
        if not isinstance(self.data, jax.Array):
            data = np.asarray(self.data)  # JAX takes no list, and no other byte order
            object.__setattr__(self, "data", data.astype(data.dtype.newbyteorder("="), copy=False))
        start_s = np.asarray(self.start_s, float)
        object.__setattr__(self, "start_s", start_s if start_s.ndim else np.full(events, start_s))
        LusjaxError.unless(
            self.data.ndim == 3 and self.data.shape[::2] == (events, channels) and self.data.size,
            f"the data's shape is {self.data.shape}, not {events} events of {channels} channels",
        )
        LusjaxError.unless(
            self.transmits.weights.shape[1] == self.probe.elements, "the transmits are for another probe"
        )
        LusjaxError.unless(
            self.start_s.shape == (events,) and (np.abs(self.start_s) < 0.01).all(),
            "each event needs a start time, in seconds and under 0.01",
        )
        LusjaxError.unless(self.dimensions in (2, 3), f"dimensions must be 2 or 3, not {self.dimensions}")
        rate, speed = self.sampling_frequency_hz, self.sound_speed_m_s
        LusjaxError.unless(
            1e5 <= rate <= 1e10, f"the sampling frequency must be 1e5 to 1e10 Hz, not {rate:g}"
        )
        LusjaxError.unless(300 <= speed <= 7000, f"the speed of sound must be 300 to 7000 m/s, not {speed:g}")
        LusjaxError.unless(
            0 < self.demodulation_frequency_hz <= 1e8 or not self.is_iq,
            "IQ data needs its demodulation frequency",
        )

    @property
    def is_iq(self) -> bool:
        return np.iscomplexobj(self.data)

    @property
    def wavelength_m(self) -> float:
        return self.sound_speed_m_s / self.probe.center_frequency_hz
