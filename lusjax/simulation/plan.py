"""A scan as a pure function of the tissue and of what the probe sends."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property, partial
from numbers import Integral, Real
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jaxtyping import Float, Integer

from lusjax.compiled import traced
from lusjax.devices import device_bytes, map_in_threads, on_cpu, usable_cores
from lusjax.errors import LusjaxError, SettingsError, check_kind
from lusjax.physics.checks import check_medium
from lusjax.physics.medium import Grid, Maps, Medium
from lusjax.scan import Scan, Transmits, Truth
from lusjax.simulation import media
from lusjax.simulation.acquisition import Acquisition
from lusjax.simulation.anatomy import OPAQUE_PERCENT, Anatomy
from lusjax.simulation.anatomy.tile import POINTS_A_CELL
from lusjax.simulation.in_turn import in_turn
from lusjax.simulation.memory import refusing_gradients
from lusjax.simulation.solvers.compiling import make_room_for_code, record_together
from lusjax.simulation.solvers.full import FullSolver
from lusjax.simulation.solvers.full_3d import FullSolver3D
from lusjax.simulation.solvers.hybrid import HybridSolver
from lusjax.simulation.solvers.setup import Drive, Setup
from lusjax.simulation.solvers.tiled import TiledSolver, answer
from lusjax.simulation.solvers.tiled.kept import Store, tile_answer

SOLVERS: dict[str, dict[int, Any]] = {
    "hybrid": {2: HybridSolver, 3: TiledSolver},
    "full": {2: FullSolver, 3: FullSolver3D},
}
_MOST_THREADS = 16  # a tenth of an event's time is spent in Python, which does not run in parallel
_GRADIENT_BYTES = 3e9  # past this, a gradient solves each event again in place of keeping its fields

Events = Integer[np.ndarray, " event"]
Records = Float[Any, "event sample channel"]


class _Job(NamedTuple):
    """What a solver is given. `lung` is a 3-D one, in the form that the solver takes."""

    solver: Any
    maps: Maps
    drive: Drive
    lung: Any


class ScanPlan:
    """An acquisition placed on an anatomy, with every shape and table fixed. `lusjax.plan_scan` makes one.

    The plan also fixes where the hybrid solver's slabs lie and when they run, and how long the record is. So
    keep the delays within two periods of the planned ones.

    Attributes:
        medium: The tissue. Row i lies at the depth `z_m[i]`, and column j at `x_m[j]`. In 3-D its maps hold
            for every plane, and `air_distance_m` is the lung's flat tile, as [z, y, x].
        drive: The pulse, at `pulse_time_s`, and each event's delays and weights.
        grid: A cell and a step on which `propagate` is stable in `medium`.
    """

    def __init__(
        self,
        anatomy: Anatomy,
        acquisition: Acquisition,
        solver: str = "hybrid",
        provenance: str = "",
        store: Store | None = None,
    ) -> None:
        self.anatomy, self.acquisition, self.provenance = anatomy, acquisition, provenance
        self.setup, self._store = Setup(anatomy, acquisition), store
        with jax.ensure_compile_time_eval():
            self.solver = solver_named(solver, self.setup.dimensions)(self.setup)
        self.grid: Grid = self.setup.grid
        self.x_m, self.z_m = anatomy.x_m, np.arange(len(anatomy.labels)) * anatomy.cell_m
        self.pulse_time_s = self.setup.pulse_time_s
        self._truth = anatomy.truth()

    @cached_property
    def medium(self) -> Medium:
        return _medium_of(self.setup)

    @cached_property
    def drive(self) -> Drive:
        with jax.ensure_compile_time_eval():
            return jax.tree.map(jnp.asarray, self.setup.drive)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of the channel data: events, samples and channels."""
        return self.acquisition.events, self.setup.samples, self.acquisition.channels

    def sample(self, seed: int, aeration_percent: float | None = None) -> tuple[Medium, Truth]:
        """Another wall and lung in the plan's shapes, under a pleura of the same shape.

        Args:
            seed: Which random anatomy.
            aeration_percent: By default, the plan's.

        Returns:
            A medium for `run`, and what a scan of it is judged by.

        >>> plan = lusjax.plan_scan(aeration_percent=80, pleura_depth_m=0.005, events=2, record_s=15e-6)
        >>> round(plan.sample(1, aeration_percent=20)[1].percent_aeration, -1)
        20.0
        """
        check_kind(Integral, seed=seed)
        check_kind(Real, aeration_percent=aeration_percent)
        settings = self.anatomy.settings
        if aeration_percent is not None:
            settings = replace(settings, aeration_percent=aeration_percent)
        SettingsError.unless(
            self.anatomy.settings.lets_sound_through or not settings.lets_sound_through,
            f"sound goes on through a lung of under {OPAQUE_PERCENT}% air, deeper than this plan reaches; "
            "sample it from a plan of such a lung",
        )
        anatomy = self.anatomy.remake(settings, seed)
        return _medium_of(Setup(anatomy, self.acquisition)), anatomy.truth()

    def run(
        self, medium: Medium, drive: Drive, events: Sequence[int] | Integer[Any, " event"] | None = None
    ) -> Scan:
        """Solve the scan. It works under `jit`, `vmap` and `grad`, in every array of `medium` and `drive`.

        Args:
            medium: `self.medium`, a `sample`, or other maps of that shape. Change `air_distance_m` to move
                the air's surfaces, or `air` to give each cell's share of air in their place.
            drive: `self.drive`, or other values of those shapes.
            events: The numbers of the events to solve; by default, all. If they are traced, so are the
                scan's transmits, and only its `data` can be used.

        Returns:
            The channel data in pascals, with the plan's transmits. It has a truth only for the plan's medium.

        Raises:
            SettingsError: For the hybrid solver, if the lung's surface is over ⅔ of a wavelength above the
                planned one, or two wavelengths under it. Under tracing, the data is NaN instead.

        >>> plan = lusjax.plan_scan(aeration_percent=40, pleura_depth_m=0.005, events=2, record_s=15e-6)
        >>> plan.run(plan.medium, plan.drive, events=[1]).data.shape
        (1, 312, 64)
        """
        chosen, own = self._chosen(events), self._own_maps(medium)
        medium, drive = self._checked(medium, drive)
        if own >= {"air", "air_distance_m"}:
            planned = self._own_cells
            maps = Maps(*medium)._replace(air=planned.air, release=planned.release)
            job, validity = _Job(self.solver, maps, drive, self.lung()), 1.0
        else:
            job, validity = self._with_other_air(medium, drive, own_tile="air_distance_m" in own)
        if traced((job[1:], chosen)):
            solve = partial(self._traced_records, job.solver)
            records = validity * (in_turn(solve, job[1:], chosen) if on_cpu() else solve(job[1:], chosen))
        else:
            records = np.concatenate([found for _, found in self._batches(job, chosen)])
        scan = self.scan(records, chosen)
        return scan if own == set(Medium._fields) else replace(scan, truth=None, provenance="")

    def batches(self, events: Sequence[int] | None = None) -> Iterator[tuple[Events, Records]]:
        """Solve the plan's own medium and drive on JAX's default device, and yield events as they finish."""
        if events is None or len(events):
            job = _Job(self.solver, self._own_cells, self.setup.drive, self.lung())
            yield from self._batches(job, self._chosen(events))

    def lung(self) -> Any:
        """The plan's 3-D lung, if it has one, as its solver takes it. The hybrid solver solves each once."""
        if self.anatomy.tile is None:
            return None
        if isinstance(self.solver, TiledSolver):
            return tile_answer(self.anatomy.tile, self.solver.runs, self._store)
        return self.anatomy.tile.distance_m()

    def scan(self, records: Records, events: Events | None = None) -> Scan:
        """The scan that holds the `records` of these `events`, or of all."""
        transmits = self.setup.transmits
        if events is not None:
            transmits = (
                _traced_transmits(transmits, events) if isinstance(events, Tracer) else transmits[events]
            )
        return Scan(
            records,
            self.acquisition.probe,
            transmits,
            self.acquisition.sampling_frequency_hz,
            np.zeros(len(records)),
            truth=self._truth,
            provenance=self.provenance,
            dimensions=self.setup.dimensions,
        )

    @cached_property
    def _own_cells(self) -> Maps:
        if isinstance(self.solver, FullSolver3D):  # It takes a map's air to cross every plane.
            return self.setup.maps._replace(air=media.air_under_tile(self.setup))
        return self.setup.maps

    @cached_property
    def _solver_for_any_lung(self) -> Any:
        with jax.ensure_compile_time_eval():
            return type(self.solver)(self.setup, any_lung=True)

    def _with_other_air(self, medium: Medium, drive: Drive, *, own_tile: bool) -> tuple[_Job, Any]:
        """The job, and the factor that makes its traced records NaN if they would be wrong."""
        solver, setup, lung, release = self._solver_for_any_lung, self.setup, None, None
        is_hybrid, air = isinstance(solver, HybridSolver), medium.air
        if setup.dimensions == 2:
            first_row = max(self.anatomy.pleura_row.min() - setup.cells(self.acquisition.wavelength_m), 0)
            air, release = media.air_on_cells(medium, setup, first_row * is_hybrid)
        elif is_hybrid:
            air = media.air_in_plane(medium, setup)
        validity = (
            media.refused(media.surface_faults(medium, air, setup, solver.lattice.span)) if is_hybrid else 1.0
        )
        if setup.dimensions == 3:
            lung = refusing_gradients(solver.gradient_bytes, medium.air_distance_m)
            if is_hybrid:
                lung = self.lung() if own_tile else answer.solve(lung, solver.runs)
        return _Job(solver, Maps(*medium)._replace(air=air, release=release), drive, lung), validity

    def _traced_records(self, solver: Any, given: tuple[Maps, Drive, Any], events: Any) -> Records:
        shared, each = solver.prepare(*refusing_gradients(solver.gradient_bytes, given))
        record: Callable[[Any], Any] = partial(solver.record, shared)
        fills_device = solver.events_at_once == 1 and len(events) > 1
        if fills_device or len(events) * self._event_bytes > _GRADIENT_BYTES:
            record = jax.checkpoint(record, prevent_cse=False)
        at_once = self._events_at_once(len(events))
        each = _take(jax.tree.map(jnp.asarray, each), events)
        records = jax.lax.map(record, each, batch_size=at_once if at_once > 1 else None)
        exists = (events >= 0) & (events < self.acquisition.events)
        return records[:, : self.setup.samples] * jnp.where(exists, 1, jnp.nan)[:, None, None]

    def _batches(self, job: _Job, events: Events) -> Iterator[tuple[Events, Records]]:
        """A CPU gives each core an event of its own. An accelerator takes many at once."""
        make_room_for_code()
        record, size = job.solver.record, self._events_at_once(len(events))
        threads = min(usable_cores(), _MOST_THREADS, self._events_that_fit) if on_cpu() else 1
        shared, each = job.solver.prepare(*job[1:])

        def solve(batch: Events) -> tuple[Events, Records]:
            if size == 1:
                records = np.asarray(record(shared, _take(each, batch[0])))[None]
            else:
                records = np.asarray(
                    record_together(shared, _take(each, np.resize(batch, size)), record=record)
                )
            # Cut on the host: each scan has a length of its own, for which even a slice would be compiled.
            records = records[: len(batch), : self.setup.samples]
            LusjaxError.unless(
                np.isfinite(records).all(),
                f"the field of event {batch[0]} is not finite: lower pressure_pa or courant",
            )
            return batch, records

        yield from map_in_threads(solve, np.split(events, range(size, len(events), size)), threads)

    def _events_at_once(self, events: int) -> int:
        return 1 if on_cpu() else min(self.solver.events_at_once, self._events_that_fit, events)

    @property
    def _events_that_fit(self) -> int:
        return int(np.clip(device_bytes() / 2 / self._event_bytes, 1, self.acquisition.events))

    @cached_property
    def _event_bytes(self) -> float:
        return float(
            self.solver.bytes_needed(self.setup.beams, self.z_m[-1], self.setup.rib_row is not None)[1]
        )

    def _chosen(self, events: Any) -> Any:
        every = np.arange(self.acquisition.events)
        if events is None or isinstance(events, slice):
            events = every[events or slice(None)]
        is_traced = any(isinstance(leaf, Tracer) for leaf in jax.tree.leaves(events))
        chosen = (jnp if is_traced else np).asarray(events)
        is_list = chosen.ndim == 1 and chosen.size and chosen.dtype.kind in "iu"
        SettingsError.unless(
            is_list and (is_traced or np.isin(chosen, every).all()),
            f"events is {events}; it must list numbers from 0 to {every[-1]}",
        )
        return chosen

    def _own_maps(self, medium: Any) -> set[str]:
        """The names of the maps that are known to be the plan's."""
        return {
            name
            for name, given, own in zip(Medium._fields, medium, cast(Any, self.medium), strict=True)
            if given is own or (not isinstance(given, Tracer) and np.array_equal(given, own))
        }

    def _checked(self, medium: Medium, drive: Drive) -> tuple[Medium, Drive]:
        """Whole maps of floats, on the host unless they are traced."""
        shape, tile, distance_m = (
            self.anatomy.labels.shape,
            self.anatomy.tile,
            cast(Any, medium.air_distance_m),
        )
        SettingsError.unless(
            np.shape(medium.speed_m_s) == shape,
            f"speed_m_s has the shape {np.shape(medium.speed_m_s)}, and the plan's maps have {shape}",
        )
        check_medium(medium._replace(air_distance_m=None) if tile else medium, self.grid)
        if tile:
            points = tuple(POINTS_A_CELL * cells for cells in tile.shape)
            SettingsError.unless(
                np.shape(distance_m) == points,
                f"air_distance_m has the shape {np.shape(distance_m)}, and the plan's 3-D lung has {points}",
            )
        if isinstance(self.solver, HybridSolver) and not isinstance(medium.speed_m_s, Tracer):
            self._solver_for_any_lung.check_speeds(np.asarray(medium.speed_m_s))
        for name, values, planned in zip(Drive._fields, drive, self.setup.drive, strict=True):
            SettingsError.unless(
                np.shape(values) == np.shape(planned),
                f"{name} has the shape {np.shape(values)}, and the plan's has {np.shape(planned)}",
            )
        none = {name: 0.0 for name in ("air", "attenuation_db_cm_mhz") if getattr(medium, name) is None}
        medium = jax.tree.map(partial(_floats, shape=shape), medium._replace(air_distance_m=None, **none))
        if distance_m is not None:
            medium = medium._replace(air=medium.air, air_distance_m=_floats(distance_m, np.shape(distance_m)))
        return medium, Drive(*(_floats(values, np.shape(values)) for values in drive))


def solver_named(name: str, dimensions: int) -> Any:
    """The class of the "hybrid" or the "full" solver."""
    SettingsError.unless(name in SOLVERS, f"the solver is {name!r}; it must be {' or '.join(SOLVERS)}")
    SettingsError.unless(dimensions in (2, 3), f"dimensions is {dimensions}; it must be 2 or 3")
    return SOLVERS[name][dimensions]


def _medium_of(setup: Setup) -> Medium:
    with jax.ensure_compile_time_eval():
        return jax.tree.map(jnp.asarray, media.planned_medium(setup))


def _traced_transmits(transmits: Transmits, events: Any) -> Transmits:
    """They pass over the class's checks, which would read their values."""
    chosen = object.__new__(Transmits)
    for each in fields(transmits):
        values = getattr(transmits, each.name)
        vars(chosen)[each.name] = jnp.asarray(values)[events] if np.ndim(values) else values
    return chosen


def _floats(values: Any, shape: tuple[int, ...]) -> Any:
    library: Any = jnp if isinstance(values, Tracer) else np
    return library.broadcast_to(library.asarray(values, jax.dtypes.canonicalize_dtype(float)), shape)


def _take(stacked: Any, events: Any) -> Any:
    return jax.tree.map(lambda values: values[events], stacked)
