"""How a scan is taken: the probe, its pulse and record, and the grid that the solvers use."""

from dataclasses import field, replace
from math import ceil
from typing import Annotated, Any, Literal

import numpy as np
from jaxtyping import Float

from lusjax.errors import SettingsError, check_kind
from lusjax.physics.medium import Grid
from lusjax.scan import SOUND_SPEED_M_S, USUAL_ELEVATION, Elevation, Probe, SequenceKind, Transmits
from lusjax.settings import between, changed_default, checked

LUNA_WINDOW_S = 12.3e-6
_SHOCK_PA = 6e6  # above this, a shock forms within ten wavelengths, which the grid cannot resolve
_MOST_ELEMENTS = 1024  # as many as a scan's file may have
_APERTURE_WAVELENGTHS, _APERTURE_M = 42.2, 12.5e-3  # the LUNA paper's aperture, which suits a chest wall
_STEERED_EVENTS, _WIDEST_SECTOR_DEG = 80, 75.0


@checked
class Numerics:
    """The grid of the full-wave solver, and the size of the hybrid solver's slab.

    The step is rounded down to divide the sampling period, and shortened for ribs. By default the slab is 20
    by 9 wavelengths, or 16 by 5 if the record or `after_pleura_s` is under 24.6 µs. A well-aerated lung gets
    less depth, down to 2.

    Attributes:
        courant: The Courant number: the most cells that sound at 1540 m/s may cross in a step.
        order: The order of the full solver's derivatives in space: even, from 2 to 12. Order 2 is also of
            second order in time.
        relaxations: How many relaxation mechanisms approximate the power law of attenuation.
        field_width_apertures: How wide a field is solved around each beam.
        slab_width_wavelengths: The slab's width. By default it follows from the record's length.
        air_surfaces: "smooth" surfaces lie between cells. On the paper's "staircase", each cell is air or
            tissue.
        points_per_wavelength: How many cells a wavelength has, at the centre frequency.
        slab_depth_wavelengths: The slab's depth of lung, and a 3-D tile's depth.
    """

    points_per_wavelength: Annotated[float, between(8, 48)] = 12.0
    courant: Annotated[float, between(0.05, 0.7)] = 0.5
    order: int = 4
    relaxations: Annotated[int, between(1, 4)] = 2
    field_width_apertures: Annotated[float, between(1.2, 8)] = 2.0
    slab_width_wavelengths: Annotated[float | None, between(6, 200)] = None
    slab_depth_wavelengths: Annotated[float | None, between(2, 100)] = None
    air_surfaces: Literal["smooth", "staircase"] = changed_default("smooth", formerly="staircase")

    def __post_init__(self) -> None:
        SettingsError.unless(
            self.order in range(2, 13, 2), f"order is {self.order}; it must be even, from 2 to 12"
        )


@checked
class Acquisition:
    """A probe and what it sends. The defaults are the LUNA paper's.

    Attributes:
        aperture: How many elements a walking beam uses. The other sequences use the whole array.
        pressure_pa: The pressure at the focus, if the medium were lossless and linear. Plane and diverging
            waves drive each element as hard as a walking beam would.
        after_pleura_s: If given, the record ends this long after the latest event's pleural echo starts.
        focus_m: None focuses on the pleura under the probe's centre, plus `focus_error_m`.
        face_reflection: The share of an echo's pressure that the probe's face sends back down. The default
            is our choice, and no measurement.
        sequence: "walking" or "steered" focused beams, or "plane" or "diverging" waves.
        span_deg: The angle from the first event to the last. Walking beams ignore it. None puts steered beams
            half a beam's width apart, and spreads plane or diverging waves over 20°.
        response_hz: The transducer's two-way band at −6 dB, which the pulse does not depend on. None is the
            probe's `bandwidth` around the pulse's frequency. It is cut off at twice that frequency.
        events: How many transmits. A walking beam steps on by one element for each.
        cycles: The pulse's length, at the probe's centre frequency.
        sampling_frequency_hz: At least twice the top of the probe's band.
        record_s: The record's length, from the first element's firing. The receiver is off until the last
            element has finished.
        focus_error_m: Added to the focal depth.
    """

    probe: Probe = field(default_factory=Probe)
    events: int = 128
    aperture: int = 64
    cycles: Annotated[float, between(1, 20)] = 2.0
    pressure_pa: Annotated[float, between(1, _SHOCK_PA)] = 2.5e6
    sampling_frequency_hz: float = 20.8e6
    record_s: Annotated[float, between(1e-6, 400e-6)] = 87.6e-6
    after_pleura_s: Annotated[float | None, between(1e-6, 400e-6)] = None
    focus_m: Annotated[float | None, between(1e-3, 0.3)] = None
    focus_error_m: Annotated[float, between(-0.03, 0.03)] = 0.0
    face_reflection: Annotated[float, between(0, 0.9)] = 0.5
    numerics: Numerics = field(default_factory=Numerics)
    sequence: SequenceKind = "walking"
    span_deg: float | None = None
    response_hz: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        bandwidth = self.probe.bandwidth
        SettingsError.unless(0.1 <= bandwidth <= 1, f"bandwidth is {bandwidth:g}; it must be from 0.1 to 1")
        SettingsError.unless(
            self.probe.elements <= _MOST_ELEMENTS,
            f"a probe of {self.probe.elements:,} elements needs "
            f"{16e-9 * self.events * self.probe.elements:,.2g} GB for its delays and weights alone; "
            f"the limit is {_MOST_ELEMENTS:,} elements",
        )
        SettingsError.unless(self.aperture >= 2, f"aperture must be 2 or more, not {self.aperture}")
        self.transmits(0.1)
        lowest_hz = 2 * self.probe.center_frequency_hz * (1 + self.probe.bandwidth)
        SettingsError.unless(
            lowest_hz <= self.sampling_frequency_hz <= 1e9,
            f"sampling_frequency_hz is {self.sampling_frequency_hz:g}; "
            f"it must be from {lowest_hz:g}, twice the top of the probe's band, to 1e9",
        )
        if self.response_hz is not None:
            (low_hz, high_hz), pulse_hz = self.response_hz, self.probe.center_frequency_hz
            SettingsError.unless(
                0 < low_hz <= pulse_hz <= high_hz < np.inf and high_hz - low_hz >= 0.1 * pulse_hz,
                f"response_hz is [{low_hz:g}, {high_hz:g}]; it must be a band in Hz that holds the pulse's "
                f"{pulse_hz:g}, and is at least a tenth of that wide",
            )

    def with_probe(self, probe: Probe | str) -> "Acquisition":
        """The same with another probe, and with a sequence, aperture, events and sampling rate that suit it.

        Args:
            probe: A probe, or the name of one.

        Returns:
            The acquisition. Any of those four that was changed from its default keeps its value.

        >>> Acquisition(events=16).with_probe("P4-2").sequence
        'steered'
        """
        probe = Probe.named(probe) if isinstance(probe, str) else probe
        check_kind(Probe, probe=probe)
        before, suited = _suited(self.probe), _suited(probe)
        changes = {
            name: value
            for name, value in suited.items()
            if getattr(self, name) in (getattr(Acquisition, name), before[name])
        }
        if self.sequence in ("plane", "diverging"):
            changes.pop("events", None)
        elif "events" in changes and changes.get("sequence", self.sequence) == "walking":
            changes["events"] = _walking_events(probe, changes.get("aperture", self.aperture))
        return replace(self, probe=probe, **changes)

    @property
    def channels(self) -> int:
        """How many elements fire and listen in an event."""
        return self.aperture if self.sequence == "walking" else self.probe.elements

    @property
    def elevation(self) -> Elevation:
        """The probe's, or a usual one where that is not known."""
        return self.probe.elevation or USUAL_ELEVATION

    @property
    def wavelength_m(self) -> float:
        return SOUND_SPEED_M_S / self.probe.center_frequency_hz

    @property
    def cell_m(self) -> float:
        return self.wavelength_m / self.numerics.points_per_wavelength

    @property
    def steps_per_sample(self) -> int:
        longest_step_s = self.numerics.courant * self.cell_m / SOUND_SPEED_M_S
        return ceil(1 / (self.sampling_frequency_hz * longest_step_s) - 1e-6)

    @property
    def grid(self) -> Grid:
        step_s = 1 / (self.sampling_frequency_hz * self.steps_per_sample)
        order, relaxations = self.numerics.order, self.numerics.relaxations
        return Grid(self.cell_m, step_s, self.probe.center_frequency_hz, SOUND_SPEED_M_S, order, relaxations)

    @property
    def scanned_width_m(self) -> float:
        return self.events * self.probe.pitch_m

    @property
    def field_width_m(self) -> float:
        """How wide an event's waves may spread, which is at least 40 wavelengths."""
        aperture_m = self.aperture * self.probe.pitch_m
        return max(self.numerics.field_width_apertures * aperture_m, 40 * self.wavelength_m)

    def focal_depth_m(self, pleura_depth_m: float) -> float:
        """How far from the face the beams focus, over a pleura at this depth."""
        return (self.focus_m or pleura_depth_m) + self.focus_error_m

    def transmits(self, pleura_depth_m: float) -> Transmits:
        """The events, over a pleura at this depth."""
        span_deg = self.span_deg
        if span_deg is None and self.sequence == "steered":
            apart_deg = np.degrees(self.wavelength_m / (2 * self.channels * self.probe.pitch_m))
            span_deg = min(apart_deg * max(self.events - 1, 0), _WIDEST_SECTOR_DEG)
        return Transmits.of(
            self.sequence,
            self.probe,
            events=self.events,
            focus_m=self.focal_depth_m(pleura_depth_m),
            aperture=self.aperture,
            cycles=self.cycles,
            span_deg=span_deg,
        )

    def pulse(self, time_s: np.ndarray, focus_m: float) -> np.ndarray:
        """The pressure at an element's face, scaled so that the aperture gives `pressure_pa` at its focus."""
        probe = self.probe
        count = probe.elements if self.sequence == "steered" else min(self.aperture, probe.elements)
        along_m = (np.arange(count) - (count - 1) / 2) * probe.pitch_m
        rays_m = np.array([0, focus_m]) - probe.face_m(along_m)
        paths_m = np.hypot(*rays_m.T)
        facing = np.cos(np.arctan2(*rays_m.T) - along_m / (probe.radius_m or np.inf))
        gain = np.sum(probe.pitch_m * np.maximum(facing, 0) / np.sqrt(self.wavelength_m * paths_m))
        SettingsError.unless(
            self.pressure_pa / gain <= _SHOCK_PA,
            f"pressure_pa is {self.pressure_pa:g}, which with this aperture and focus makes a shock "
            f"at the face; use {0.9 * _SHOCK_PA * gain:.2g} or less",
        )
        return self.pressure_pa / gain * burst(time_s * self.probe.center_frequency_hz, self.cycles)

    def band_pass(self, frequency_hz: Float[np.ndarray, " frequency"]) -> Float[np.ndarray, " frequency"]:
        """The transducer's response: a raised cosine, which is zero at the harmonics and cannot alias."""
        pulse_hz = self.probe.center_frequency_hz
        if self.response_hz is None:
            return _raised_cosine((frequency_hz / pulse_hz - 1) / self.probe.bandwidth)
        low_hz, high_hz = self.response_hz
        top_hz = min(2 * pulse_hz, self.sampling_frequency_hz / 2)
        room = np.minimum(frequency_hz, top_hz - frequency_hz) / pulse_hz
        anti_aliasing = ramp(room / min(0.3, top_hz / pulse_hz - 1))
        return anti_aliasing * _raised_cosine((frequency_hz - (low_hz + high_hz) / 2) / (high_hz - low_hz))

    def listening(self, time_s: np.ndarray, last_delay_s: np.ndarray) -> np.ndarray:
        """The receiver's gain: it opens over two periods, once the last element has fallen silent."""
        periods = (time_s - last_delay_s) * self.probe.center_frequency_hz - 1.5 * self.cycles
        return ramp(periods / 2)


def _suited(probe: Probe) -> dict[str, Any]:
    width_m = min(_APERTURE_WAVELENGTHS * SOUND_SPEED_M_S / probe.center_frequency_hz, _APERTURE_M)
    aperture = int(np.clip(2 * round(width_m / probe.pitch_m / 2), 2, max(probe.elements // 2, 2)))
    return {
        "sequence": "steered" if probe.phased else "walking",
        "aperture": aperture,
        "events": _STEERED_EVENTS if probe.phased else _walking_events(probe, aperture),
        "sampling_frequency_hz": 4 * probe.center_frequency_hz,
    }


def _walking_events(probe: Probe, aperture: int) -> int:
    return min(Acquisition.events, probe.elements - aperture + 1)


def _raised_cosine(offset: np.ndarray) -> np.ndarray:
    return np.where(np.abs(offset) < 1, np.cos(np.pi / 2 * offset) ** 2, 0)


def burst(periods: np.ndarray, cycles: float) -> np.ndarray:
    """A sine that lasts from 0 to `cycles` periods, with soft ends."""
    centred = periods - cycles / 2
    return np.sin(2 * np.pi * centred) * np.exp(-(np.minimum(np.abs(2 * centred / cycles), 4) ** 4))


def ramp(share: np.ndarray) -> np.ndarray:
    """A smooth step from 0 to 1, as `share` goes from 0 to 1."""
    return np.sin(np.pi / 2 * np.clip(share, 0, 1)) ** 2
