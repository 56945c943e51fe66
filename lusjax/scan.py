"""Channel data, with the probe and the transmits that made it.

Space: x runs along the array from its middle, and z into the body from the face.

Time: each event has its own clock, whose zero is the moment when its first element starts to fire. An element
emits `weight * pulse(t - delay)`, where `pulse` starts at 0 and its envelope peaks at `peak_time_s`. So the
echo of a point peaks at (delay + the way there + the way back + `peak_time_s`). Sample n of an event was
taken at `start_s + n / sampling_frequency_hz` on that clock.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Inexact, Int

from lusjax.errors import LusjaxError, SettingsError

SOUND_SPEED_M_S = 1540.0
MAP_WAVELENGTHS = 2.6  # how far under the pleura an aeration map reaches


@dataclass(frozen=True)
class Probe:
    """An evenly spaced array. The default is the L12-5 50 mm as the LUNA paper drives it.

    Attributes:
        bandwidth: The width of the pass band at -6 dB, as a fraction of the centre frequency.
        radius_m: A convex array's radius, with the pitch measured along its arc. None for a flat array.
    """

    elements: int = 256
    pitch_m: float = 0.1953e-3
    center_frequency_hz: float = 5.2e6
    bandwidth: float = 0.7
    radius_m: float | None = None

    def __post_init__(self) -> None:
        SettingsError.unless(self.elements >= 2, f"a probe needs 2 elements or more, not {self.elements}")
        SettingsError.unless(
            1e-6 < self.pitch_m < 0.01, f"pitch_m must be in metres, under 0.01, not {self.pitch_m:g}"
        )
        frequency = self.center_frequency_hz
        SettingsError.unless(
            1e5 <= frequency <= 1e8, f"center_frequency_hz must be 1e5 to 1e8, not {frequency:g}"
        )
        SettingsError.unless(
            0 < self.bandwidth < 2, f"bandwidth must be a fraction under 2, not {self.bandwidth:g}"
        )
        SettingsError.unless(
            self.radius_m is None or self.elements * self.pitch_m / np.pi < self.radius_m < np.inf,
            f"radius_m must bend the array by less than a half circle, not {self.radius_m}",
        )

    @property
    def x_m(self) -> Float[np.ndarray, " element"]:
        """The elements' centres along the face."""
        return (np.arange(self.elements) - (self.elements - 1) / 2) * self.pitch_m

    @property
    def positions_m(self) -> Float[np.ndarray, "element 2"]:
        """(x, z) of the elements' centres. A convex array's ends lie at negative z."""
        if self.radius_m is None:
            return np.stack([self.x_m, np.zeros(self.elements)], axis=1)
        return self.radius_m * (unit_vectors(self.x_m / self.radius_m) - np.array([0.0, 1.0]))


@dataclass(frozen=True, eq=False)
class Transmits:
    """A sequence of transmit-receive events.

    Attributes:
        weights: Each element's amplitude; 0 where it does not fire.
        receivers: The element that each channel records.
        origins_m: (x, z) of the point where the beam's axis leaves the face.
        angles_deg: The axis's tilt from z towards x.
        focus_m: From the origin to the focus: infinite for a plane wave, negative for a diverging one.
    """

    delays_s: Float[np.ndarray, "event element"]
    weights: Float[np.ndarray, "event element"]
    receivers: Int[np.ndarray, "event channel"]
    origins_m: Float[np.ndarray, "event 2"]
    angles_deg: Float[np.ndarray, " event"]
    focus_m: Float[np.ndarray, " event"]
    peak_time_s: float = 0.0

    def __post_init__(self) -> None:
        LusjaxError.unless(
            self.delays_s.ndim == 2 and self.delays_s.size, "the delays must be [event, element]"
        )
        events, elements = self.delays_s.shape
        LusjaxError.unless(
            self.weights.shape == (events, elements)
            and self.receivers.shape[:-1] == self.angles_deg.shape == self.focus_m.shape == (events,)
            and self.origins_m.shape == (events, 2),
            "the transmits' arrays disagree on the number of events or elements",
        )
        values = (self.delays_s, self.weights, self.origins_m, self.angles_deg, self.peak_time_s)
        LusjaxError.unless(
            all(np.isfinite(value).all() for value in values), "a transmit setting is not finite"
        )
        LusjaxError.unless((np.abs(self.focus_m) > 0).all(), "a focal distance is zero or not a number")
        LusjaxError.unless(self.weights.any(axis=1).all(), "an event fires no element")
        LusjaxError.unless(
            ((self.receivers >= 0) & (self.receivers < elements)).all(), "a channel is wired to no element"
        )

    def __len__(self) -> int:
        return len(self.delays_s)

    def __getitem__(self, events: slice | Int[np.ndarray, " chosen"]) -> "Transmits":
        arrays = (self.delays_s, self.weights, self.receivers, self.origins_m, self.angles_deg, self.focus_m)
        delays, weights, receivers, origins, angles, focus = (array[events] for array in arrays)
        return Transmits(delays, weights, receivers, origins, angles, focus, self.peak_time_s)

    @property
    def directions(self) -> Float[np.ndarray, "event 2"]:
        """(x, z) of a unit step along each beam's axis."""
        return unit_vectors(np.radians(self.angles_deg))

    @property
    def focused(self) -> Bool[np.ndarray, " event"]:
        return np.isfinite(self.focus_m) & (self.focus_m > 0)

    @classmethod
    def walking(
        cls,
        probe: Probe,
        focus_m: float,
        events: int = 128,
        aperture: int = 64,
        cycles: float = 2.0,
        sound_speed_m_s: float = SOUND_SPEED_M_S,
    ) -> "Transmits":
        """The paper's sequence: a focused aperture that fires, listens, and steps on by one element.

        The events are the central ones, so a shorter sequence is the middle of a longer one. The pulse lasts
        `cycles` periods and peaks half way.
        """
        SettingsError.unless(
            probe.radius_m is None, "a walking aperture needs a flat array: leave radius_m out"
        )
        SettingsError.unless(0 < focus_m < np.inf, f"the focal depth must be positive, not {focus_m:g} m")
        SettingsError.unless(
            2 <= aperture <= probe.elements, f"aperture must be 2 to {probe.elements}, not {aperture}"
        )
        most = probe.elements - aperture + 1
        SettingsError.unless(
            1 <= events <= most, f"events must be 1 to {most} with this probe and aperture, not {events}"
        )
        receivers = (most - events) // 2 + np.add.outer(np.arange(events), np.arange(aperture))
        paths = np.hypot((np.arange(aperture) - (aperture - 1) / 2) * probe.pitch_m, focus_m)
        delays, weights = np.zeros((2, events, probe.elements))
        np.put_along_axis(delays, receivers, (paths.max() - paths[None]) / sound_speed_m_s, axis=1)
        np.put_along_axis(weights, receivers, 1.0, axis=1)
        origins = probe.positions_m[receivers].mean(axis=1)
        peak_time_s = cycles / probe.center_frequency_hz / 2
        return cls(
            delays, weights, receivers, origins, np.zeros(events), np.full(events, focus_m), peak_time_s
        )

    @classmethod
    def plane(
        cls,
        probe: Probe,
        angles_deg: tuple[float, ...] = (0.0,),
        peak_time_s: float = 0.0,
        sound_speed_m_s: float = SOUND_SPEED_M_S,
    ) -> "Transmits":
        """Plane waves, sent and received by the whole array."""
        angles = np.array(angles_deg, float)
        SettingsError.unless(
            angles.size and (np.abs(angles) < 90).all(), f"angles_deg must be within 90°: {angles_deg}"
        )
        ahead = unit_vectors(np.radians(angles)) @ probe.positions_m.T
        delays = (ahead - ahead.min(axis=1, keepdims=True)) / sound_speed_m_s
        receivers = np.tile(np.arange(probe.elements), (len(angles), 1))
        origins, focus = np.zeros((len(angles), 2)), np.full(len(angles), np.inf)
        return cls(delays, np.ones_like(delays), receivers, origins, angles, focus, peak_time_s)


@dataclass(frozen=True, eq=False)
class Truth:
    """What a simulated scan was made from, across its scanned width.

    Attributes:
        percent_aeration: The mean of `aeration_map`, 0-100.
        pleura_depth_m: The pleura's nominal depth; `pleura_z_m` is its depth at each of `x_m`.
        aeration_map: The share of air, 0-1, in the band under the flattened pleura.
        below_pleura_m: How far under the pleura each row of the map lies.
        wall_mask: True above the pleura, at each of `z_m` and `x_m`.
    """

    percent_aeration: float
    pleura_depth_m: float
    x_m: Float[np.ndarray, " x"]
    pleura_z_m: Float[np.ndarray, " x"]
    aeration_map: Float[np.ndarray, "below x"]
    below_pleura_m: Float[np.ndarray, " below"]
    wall_mask: Bool[np.ndarray, "z x"]
    z_m: Float[np.ndarray, " z"]

    def __post_init__(self) -> None:
        LusjaxError.unless(
            0 <= self.percent_aeration <= 100, f"percent_aeration is {self.percent_aeration}, not 0-100"
        )
        LusjaxError.unless(
            self.pleura_z_m.shape == self.x_m.shape
            and self.aeration_map.shape == (*self.below_pleura_m.shape, *self.x_m.shape)
            and self.wall_mask.shape == (*self.z_m.shape, *self.x_m.shape),
            "the truth's maps do not match their coordinates",
        )


@dataclass(frozen=True, eq=False)
class Scan:
    """One frame of channel data, before receive delays.

    Attributes:
        data: Real for RF. Complex for IQ, where RF = Re(data * exp(2πi * demodulation_frequency_hz * t))
            with t counted from the event's first sample.
        start_s: The time of each event's first sample, so a record may be a window.
        sound_speed_m_s: The speed that the transmit delays assume.
        provenance: How lusjax made the scan: its settings, as JSON.
    """

    data: Inexact[np.ndarray, "event sample channel"]
    probe: Probe
    transmits: Transmits
    sampling_frequency_hz: float
    start_s: Float[np.ndarray, " event"]
    sound_speed_m_s: float = SOUND_SPEED_M_S
    demodulation_frequency_hz: float = 0.0
    truth: Truth | None = None
    provenance: str = ""

    def __post_init__(self) -> None:
        events, channels = self.transmits.receivers.shape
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


def unit_vectors(angles_rad: Float[np.ndarray, " n"]) -> Float[np.ndarray, "n 2"]:
    """(x, z) of directions that tilt from z towards x."""
    return np.stack([np.sin(angles_rad), np.cos(angles_rad)], axis=1)
