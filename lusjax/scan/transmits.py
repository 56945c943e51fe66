"""Sequences of transmits: walking, steered, plane and diverging."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from jaxtyping import Bool, Float, Int

from lusjax.errors import LusjaxError, SettingsError
from lusjax.scan.probes import SOUND_SPEED_M_S, Probe, unit_vectors

SequenceKind = Literal["walking", "steered", "plane", "diverging"]
Angles = Sequence[float] | Float[np.ndarray, " event"]

_SECTOR_DEG = 60.0  # the usual span of steered beams
_COMPOUNDING_DEG = 20.0  # and of plane or diverging waves
_MOST_EVENTS = 4096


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
        for name in ("delays_s", "weights", "receivers", "origins_m", "angles_deg", "focus_m"):
            object.__setattr__(self, name, np.asarray(getattr(self, name)))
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

    def __getitem__(self, events: int | slice | Int[np.ndarray, " chosen"]) -> "Transmits":
        chosen = events if isinstance(events, slice) else np.atleast_1d(events)
        arrays = (self.delays_s, self.weights, self.receivers, self.origins_m, self.angles_deg, self.focus_m)
        delays, weights, receivers, origins, angles, focus = (array[chosen] for array in arrays)
        return Transmits(delays, weights, receivers, origins, angles, focus, self.peak_time_s)

    @property
    def directions(self) -> Float[np.ndarray, "event 2"]:
        """(x, z) of a unit step along each beam's axis."""
        return unit_vectors(np.radians(self.angles_deg))

    @property
    def focused(self) -> Bool[np.ndarray, " event"]:
        return np.isfinite(self.focus_m) & (self.focus_m > 0)

    @classmethod
    def of(
        cls,
        kind: SequenceKind,
        probe: Probe,
        *,
        events: int,
        focus_m: float,
        aperture: int = 64,
        cycles: float = 2.0,
        span_deg: float | None = None,
    ) -> "Transmits":
        """A sequence of any kind, with a pulse of `cycles` periods that peaks half way.

        Args:
            focus_m: The focal depth of walking and steered beams.
            aperture: How many elements a walking beam uses. The other kinds use the whole array.
            span_deg: The range over which the angles are evenly spread. By default it is 60° for steered
                beams, and 20° for plane and diverging waves. Walking beams ignore it.

        Returns:
            The events, from left to right.

        >>> lusjax.Transmits.of("plane", lusjax.Probe(), events=3, focus_m=0.02).angles_deg
        array([-10.,   0.,  10.])
        """
        kinds = get_args(SequenceKind)
        SettingsError.unless(kind in kinds, f"the sequence is {kind!r}; it must be one of {', '.join(kinds)}")
        if kind == "walking":
            return cls.walking(probe, focus_m, events, aperture, cycles)
        SettingsError.unless(1 <= events <= _MOST_EVENTS, f"events must be 1 to {_MOST_EVENTS}, not {events}")
        if span_deg is None:
            span_deg = _SECTOR_DEG if kind == "steered" else _COMPOUNDING_DEG
        SettingsError.unless(0 <= span_deg < 180, f"span_deg is {span_deg:g}; it must be from 0 to under 180")
        angles_deg = np.linspace(-span_deg, span_deg, events) / 2 if events > 1 else np.zeros(1)
        if kind == "steered":
            return cls.steered(probe, focus_m, angles_deg, cycles)
        unfocused = cls.plane if kind == "plane" else cls.diverging
        return unfocused(probe, angles_deg, peak_time_s=_peak_time_s(probe, cycles))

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

        The events are the central ones, so a shorter sequence is the middle of a longer one. Each beam is
        square to the face, so a convex array's fan out. The pulse lasts `cycles` periods and peaks half way.
        """
        _check_focus(focus_m)
        SettingsError.unless(
            2 <= aperture <= probe.elements, f"aperture must be 2 to {probe.elements}, not {aperture}"
        )
        most = probe.elements - aperture + 1
        SettingsError.unless(
            1 <= events <= most, f"events must be 1 to {most} with this probe and aperture, not {events}"
        )
        receivers = (most - events) // 2 + np.add.outer(np.arange(events), np.arange(aperture))
        across_m, ahead_m = probe.face_m((np.arange(aperture) - (aperture - 1) / 2) * probe.pitch_m).T
        paths_m = np.hypot(across_m, focus_m - ahead_m)
        delays, weights = np.zeros((2, events, probe.elements))
        np.put_along_axis(delays, receivers, (paths_m.max() - paths_m[None]) / sound_speed_m_s, axis=1)
        np.put_along_axis(weights, receivers, 1.0, axis=1)
        centres_m = probe.x_m[receivers].mean(axis=1)
        return cls(
            delays_s=delays,
            weights=weights,
            receivers=receivers,
            origins_m=probe.face_m(centres_m),
            angles_deg=np.degrees(centres_m / probe.radius_m) if probe.radius_m else np.zeros(events),
            focus_m=np.full(events, focus_m),
            peak_time_s=_peak_time_s(probe, cycles),
        )

    @classmethod
    def steered(
        cls,
        probe: Probe,
        focus_m: float,
        angles_deg: Angles,
        cycles: float = 2.0,
        sound_speed_m_s: float = SOUND_SPEED_M_S,
    ) -> "Transmits":
        """A phased array's sector: focused beams from the middle of the face, by the whole array."""
        _check_focus(focus_m)
        return cls._whole_array(probe, angles_deg, focus_m, _peak_time_s(probe, cycles), sound_speed_m_s)

    @classmethod
    def plane(
        cls,
        probe: Probe,
        angles_deg: Angles = (0.0,),
        peak_time_s: float = 0.0,
        sound_speed_m_s: float = SOUND_SPEED_M_S,
    ) -> "Transmits":
        """Plane waves, sent and received by the whole array."""
        return cls._whole_array(probe, angles_deg, np.inf, peak_time_s, sound_speed_m_s)

    @classmethod
    def diverging(
        cls,
        probe: Probe,
        angles_deg: Angles = (0.0,),
        peak_time_s: float = 0.0,
        sound_speed_m_s: float = SOUND_SPEED_M_S,
        *,
        width_deg: float = 90.0,
    ) -> "Transmits":
        """Waves from a point behind the face, from which the array spans `width_deg` when none is steered."""
        SettingsError.unless(0 < width_deg < 180, f"width_deg is {width_deg:g}; it must be between 0 and 180")
        end_x_m, end_z_m = probe.positions_m[-1]
        behind_m = end_x_m / np.tan(np.radians(width_deg / 2)) - end_z_m
        return cls._whole_array(probe, angles_deg, -behind_m, peak_time_s, sound_speed_m_s)

    @classmethod
    def _whole_array(
        cls, probe: Probe, angles_deg: Angles, focus_m: float, peak_time_s: float, sound_speed_m_s: float
    ) -> "Transmits":
        angles = np.array(angles_deg, float)
        SettingsError.unless(
            angles.ndim == 1 and angles.size and (np.abs(angles) < 90).all(),
            f"angles_deg must be a list of angles within 90°: {angles_deg}",
        )
        directions = unit_vectors(np.radians(angles))
        if np.isinf(focus_m):
            ahead_m = directions @ probe.positions_m.T
        else:
            paths_m = np.linalg.norm(probe.positions_m - focus_m * directions[:, None], axis=2)
            ahead_m = -np.sign(focus_m) * paths_m
        return cls(
            delays_s=(ahead_m - ahead_m.min(axis=1, keepdims=True)) / sound_speed_m_s,
            weights=np.ones_like(ahead_m),
            receivers=np.tile(np.arange(probe.elements), (len(angles), 1)),
            origins_m=np.zeros((len(angles), 2)),
            angles_deg=angles,
            focus_m=np.full(len(angles), focus_m),
            peak_time_s=peak_time_s,
        )


def _check_focus(focus_m: float) -> None:
    SettingsError.unless(
        0 < focus_m < 0.5, f"the focal depth must be positive, in metres and under 0.5, not {focus_m:g}"
    )


def _peak_time_s(probe: Probe, cycles: float) -> float:
    return cycles / probe.center_frequency_hz / 2
