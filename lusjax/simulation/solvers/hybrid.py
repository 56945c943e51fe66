"""The hybrid solver: one-way waves through the wall, and the full wave equation only around the pleura.

    face --sheets--> plane over the pleura --slab of lung--> plane --sheets--> face --> down again ...

The beam's first echo from the lung comes from a full-wave run in the slab. Later round trips are unfocused,
so they use the lung's response to a plane wave, from one more full-wave run that all events share. Under the
slab, the sheets continue through any airless lung.
"""

from functools import cached_property
from math import ceil
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Complex, Float

from lusjax.compiled import ONE_CORE
from lusjax.errors import SettingsError
from lusjax.physics.medium import Grid, Maps
from lusjax.physics.one_way import Handover, Sheets, descend, reverberate
from lusjax.scan import SOUND_SPEED_M_S
from lusjax.simulation.acquisition import Acquisition, ramp
from lusjax.simulation.solvers import face, slab
from lusjax.simulation.solvers.beams import Beams
from lusjax.simulation.solvers.compiling import Recorder, tuned
from lusjax.simulation.solvers.full import FullSolver
from lusjax.simulation.solvers.lattice import Lattice, spacings
from lusjax.simulation.solvers.setup import Drive, Setup, round_up
from lusjax.simulation.solvers.sheets import Gains, Wall
from lusjax.simulation.solvers.spectra import Spectra

_LEAD_PERIODS = 2  # the slab starts this long before the pulse's soft start is due
_SLAB_DELAY = 1.01  # the slab's waves are slower than the true ones, so it runs that much longer
_FASTEST_WALL_M_S = 1580.0
_STEEPEST_BEAM_DEG = 45  # the sheets take every ray to cross a layer squarely


class Shared(NamedTuple):
    sheets: Sheets  # for each band
    elements: face.Elements
    spectra: Spectra
    pulse: Complex[Array, "frequency 1"]
    sensitivity: Complex[Array, "frequency kx"]
    taper: Float[Array, " block"]


class Event(NamedTuple):
    """One event's channels, and where its field and its slab lie. `Lattice` and `Slabs` explain those."""

    delays_s: Any
    weights: Any
    numbers: Any
    x_m: Any
    gain: Any
    first: Any
    offset: Any
    plane: Any
    floor: Any
    corner: Any
    start_s: Any  # in the slab's scale model


class HybridSolver:
    """A linear solver: the probe does not hear the harmonics, and they take little energy from the beam.

    The slabs are only as deep as sound enters this anatomy's lung. With `any_lung` they have their full
    depth, so that another lung can take its place.
    """

    events_at_once = 32

    @staticmethod
    def depth_m(acquisition: Acquisition, pleura_depth_m: float, airless_m: float) -> float:
        """How deep an anatomy this solver reads, if the lung may be airless for `airless_m`."""
        slab_m = pleura_depth_m + slab.size_m(acquisition)[1] + 4 * acquisition.wavelength_m
        heard_m = FullSolver.depth_m(acquisition, pleura_depth_m, airless_m)
        return max(slab_m, min(pleura_depth_m + airless_m, heard_m))

    @staticmethod
    def bytes_needed(beams: Beams, depth_m: float, ribbed: bool) -> tuple[float, float]:
        """Roughly, for what the events share, and for each event that is being solved."""
        acquisition, wavelength_m = beams.acquisition, beams.acquisition.wavelength_m
        heard_s = beams.transmits.delays_s.max() + 4 * depth_m / SOUND_SPEED_M_S
        record_s = min(acquisition.record_s, heard_s + (acquisition.after_pleura_s or np.inf))
        frequencies = (
            len(Spectra.of(acquisition, 1024).bins) / 1024 * record_s * acquisition.sampling_frequency_hz
        )
        block, thickness = spacings(beams, ribbed=ribbed)
        sheets = depth_m / (thickness * wavelength_m)
        a_metre = 8 * frequencies / (block * wavelength_m)
        field_m, convex = beams.fields_m(depth_m)[1], acquisition.probe.radius_m is not None
        lit_m = 0 if beams.upright else np.ptp(beams.lit_m(beams.pleura_depth_m), axis=1).max()
        traces = (
            4
            * record_s
            / acquisition.grid.step_s
            * (slab.size_m(acquisition)[0] + lit_m)
            / acquisition.cell_m
        )
        shared = 5 * sheets * beams.domain_width_m(depth_m) + convex * acquisition.probe.elements * field_m
        return a_metre * shared, a_metre * (4 * sheets + convex * acquisition.channels) * field_m + 6 * traces

    def __init__(self, setup: Setup, *, any_lung: bool = False) -> None:
        self.setup, acquisition, grid = setup, setup.acquisition, setup.grid
        steepest_deg = np.abs(setup.transmits.angles_deg).max()
        SettingsError.unless(
            steepest_deg <= _STEEPEST_BEAM_DEG,
            f"a beam tilts by {steepest_deg:.0f}°, and the hybrid solver follows none past "
            f"{_STEEPEST_BEAM_DEG}°; use the full solver (--solver full), or a narrower sequence",
        )
        self.lattice = Lattice(setup)
        self.slabs = slab.Slabs(setup, self.lattice, any_lung=any_lung)
        lead_s = (_LEAD_PERIODS + acquisition.cycles / 2) / grid.frequency_hz
        margin_s = lead_s + slab.FADE_PERIODS / grid.frequency_hz
        rate_hz = acquisition.sampling_frequency_hz
        record_s = max(setup.samples / rate_hz, setup.last_echo_s + margin_s)
        self.spectra = Spectra.of(acquisition, round_up((record_s + 2 * margin_s) * rate_hz, 128))
        self.wall = Wall(setup, self.spectra, self.lattice, any_lung=any_lung)

        planes_m = self.slabs.planes * self.lattice.thickness * grid.cell_m
        arrivals_s = self._arrivals_s(planes_m)
        self.starts_s = arrivals_s - lead_s
        duration_s = (record_s - arrivals_s - planes_m / self.wall.speed_m_s).max()
        if acquisition.after_pleura_s is not None and setup.beams.upright:
            gap_s = 2 * self.slabs.gap * grid.cell_m / SOUND_SPEED_M_S
            duration_s = min(duration_s, acquisition.after_pleura_s + gap_s)
        self.scale = slab.model_scale(setup)
        model_s = self.scale * _SLAB_DELAY * (duration_s + margin_s)
        self.steps = round_up(model_s / self.slabs.grid.step_s, 128)
        mirror_row = min(setup.pleura_rows(setup.axes).min(), setup.rib_row or np.inf)
        round_trip_s = 2 * mirror_row * grid.cell_m / self.wall.speed_m_s
        self.round_trips = max(2, ceil(record_s / round_trip_s - 0.25))

    @property
    def gradient_bytes(self) -> float:
        """Roughly, for one event: the sheets and its fields, each with its cotangent."""
        setup = self.setup
        depth_m = len(setup.anatomy.labels) * setup.grid.cell_m
        return 2 * sum(self.bytes_needed(setup.beams, depth_m, setup.rib_row is not None))

    @cached_property
    def mirror(self) -> slab.Mirror:
        return slab.Mirror(self.setup, self.lattice)

    @property
    def record(self) -> Recorder:
        """It gives a whole period of channel data, of which the record is the start."""
        return Recorder(_record, (self.slabs.shape, self.slabs.grid, self.steps, self.round_trips))

    def check_speeds(self, speed_m_s: Float[np.ndarray, "z x"]) -> None:
        """Refuse a lung that is too fast for the slabs, whose step is longer than that of the plan's grid."""
        slabs, mirror = self.slabs, self.mirror
        strip, (height, width) = self.setup.window(speed_m_s, slabs.rows, self.lattice.span), slabs.shape
        in_slabs = max(strip[row : row + height, left : left + width].max() for row, left in slabs.corners)
        slab.check_speed(in_slabs, slabs.grid)
        slab.check_speed(speed_m_s.take(mirror.cells).max(), mirror.grid)

    def prepare(self, medium: Maps, drive: Drive, lung: Any = None) -> tuple[Any, Any]:
        """What all events share, and what each has of its own, stacked."""
        medium = medium._replace(b_over_a=None)
        mirror = self.wall.to_mirror * self.mirror.reflection(medium, self.spectra)
        shared, events = self.shared(medium, drive, mirror, gains=None)
        strip = slab.model_medium(self.setup.window(medium, self.slabs.rows, self.lattice.span), self.scale)
        return (shared, jax.tree.map(jnp.asarray, strip), self.spectra.slowed(self.scale)), events

    def shared(self, medium: Maps, drive: Drive, mirror: Array, gains: Gains | None) -> tuple[Shared, Event]:
        """All that `prepare` gives but the slabs, which give the lung's first echo."""
        setup, lattice, slabs, spectra = self.setup, self.lattice, self.slabs, self.spectra
        probe, cell_m = setup.acquisition.probe, setup.grid.cell_m
        response = setup.acquisition.band_pass(spectra.real_hz).astype(np.float32)[:, None]
        strength = response * np.float32(probe.pitch_m / (lattice.block * cell_m))
        shared = Shared(
            self.wall.sheets(medium, face.reflection(setup, spectra, lattice), mirror, gains),
            face.elements(probe, spectra, lattice),
            spectra,
            _pulse(spectra, drive.pulse, setup.grid.step_s, float(setup.pulse_time_s[0]), strength),
            # The slab's start and end spread some echo to the band's ends, which would ring if cut off.
            jnp.asarray(self.wall.cosines * ramp(10 * response)),
            jnp.asarray(slabs.taper),
        )
        x_m = setup.beams.elements_m[..., 0] - lattice.columns[lattice.firsts].mean(axis=1)[:, None] * cell_m
        events = Event(
            delays_s=setup.of_channels(drive.delays_s),
            weights=setup.of_channels(drive.weights),
            numbers=setup.transmits.receivers,
            x_m=x_m.astype(np.float32),
            gain=setup.listening(np.arange(spectra.samples) * spectra.sample_s),
            first=lattice.firsts,
            offset=slabs.offsets,
            plane=slabs.planes,
            floor=slabs.floors,
            corner=slabs.corners,
            start_s=(self.scale * self.starts_s).astype(np.float32),
        )
        return shared, events

    def _arrivals_s(self, planes_m: Float[np.ndarray, " event"]) -> Float[np.ndarray, " event"]:
        """When each event's pulse first reaches its slab's plane."""
        setup = self.setup
        if setup.beams.upright:
            return setup.last_delays_s + planes_m / self.wall.speed_m_s
        lefts = self.lattice.span.start + self.slabs.corners[:, 1:]
        x_m, z_m = np.moveaxis(setup.beams.elements_m, 2, 0)
        nearest_m = np.clip(x_m, lefts * setup.grid.cell_m, (lefts + self.slabs.shape[1]) * setup.grid.cell_m)
        paths_m = np.hypot(x_m - nearest_m, planes_m[:, None] - z_m)
        fastest_m_s = max(self.wall.speed_m_s, _FASTEST_WALL_M_S)
        return (setup.of_channels(setup.transmits.delays_s) + paths_m / fastest_m_s).min(axis=1)


def _record(
    prepared: tuple[Shared, Maps, Spectra],
    event: Event,
    shape: tuple[int, int],
    grid: Grid,
    steps: int,
    round_trips: int,
) -> Float[Array, "sample channel"]:
    shared, strip, spectra = prepared
    arriving, incident = send(shared, event)
    lung = slab.cut(strip, event.corner, shape=shape)
    echo = slab.answer(lung, spectra, incident, event.start_s, grid=grid, steps=steps)
    return listen(shared, event, arriving, _handover(shared, event, echo), round_trips=round_trips)


@tuned(ONE_CORE)
def _pulse(spectra: Spectra, pulse: Any, step_s: float, start_s: float, response: Any) -> Array:
    return spectra.from_time(pulse[:, None], step_s, start_s) * response


@tuned(ONE_CORE)
def send(shared: Shared, event: Event) -> tuple[Array, Complex[Array, "frequency block"]]:
    """The beam as it arrives at each sheet, and the part of it that the slab takes."""
    signals = shared.pulse * shared.spectra.delay(event.delays_s) * event.weights[None]
    sent = shared.spectra.in_bands(shared.elements.send(signals, event.numbers, event.x_m))
    arriving = lax.map(lambda band: descend(band[0], event.first, band[1]), (shared.sheets, sent))
    at_plane = arriving[:, event.plane].reshape(len(signals), -1)
    over_slab = lax.dynamic_slice_in_dim(at_plane, event.offset, len(shared.taper), axis=1)
    return arriving, over_slab * shared.taper[None]


@tuned(ONE_CORE)
def _handover(shared: Shared, event: Event, echo: Array) -> Handover:
    """The slab's `echo` takes the place of the sheets' within it."""
    sheets, width = np.arange(shared.sheets.transmission.shape[1]), shared.sheets.edges.shape[1]
    returned = lax.dynamic_update_slice_in_dim(
        jnp.zeros((len(echo), width), echo.dtype), echo, event.offset, 1
    )
    taken = lax.dynamic_update_slice_in_dim(jnp.zeros(width, "float32"), shared.taper, event.offset, 0)
    in_slab = (sheets >= event.plane) & (sheets < event.floor)
    return Handover(event.plane, shared.spectra.in_bands(returned), share=in_slab[:, None] * taken[None])


@tuned(ONE_CORE, "round_trips")
def listen(shared: Shared, event: Event, arriving: Array, handover: Handover, *, round_trips: int) -> Array:
    """A whole period of channel data, once the lung has given its first echo in each band."""

    def band(given: tuple[Sheets, Array, Array]) -> Array:
        return reverberate(given[0], event.first, given[1], handover._replace(returned=given[2]), round_trips)

    heard = lax.map(band, (shared.sheets, arriving, handover.returned)).reshape(-1, arriving.shape[-1])
    channels = shared.elements.hear(heard * shared.sensitivity, event.numbers, event.x_m)
    return shared.spectra.to_time(channels, shared.spectra.sample_s, len(event.gain)) * event.gain[:, None]
