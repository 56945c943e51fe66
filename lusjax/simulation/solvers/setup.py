"""An acquisition placed on an anatomy: what both solvers start from."""

import os
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Integer

from lusjax.errors import SettingsError
from lusjax.physics.medium import Medium
from lusjax.physics.stencil import courant_limit
from lusjax.scan import Transmits
from lusjax.simulation.acquisition import Acquisition
from lusjax.simulation.anatomy import Anatomy

# XLA's CPU back end leaves half of an AVX-512 register unused unless it is told. Other back ends ignore this.
WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}
# For work that fits in one core's cache: each core then takes an event of its own.
ONE_CORE = {
    **WIDE_VECTORS,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_multi_thread_eigen": False,
}
_SLOWEST_WALL_M_S = 1500.0
_CONTRAST_MARGIN = (
    1.05  # relaxation and steps in density each carry the grid's shortest waves a little faster
)


@dataclass(frozen=True)
class Setup:
    """Construction refuses a grid on which this anatomy's waves would be unstable or under-sampled."""

    anatomy: Anatomy
    acquisition: Acquisition

    def __post_init__(self) -> None:
        grid, speeds = self.acquisition.grid, self.anatomy.table("speed_m_s")
        SettingsError.unless(
            np.isclose(self.anatomy.cell_m, grid.cell_m, atol=0),
            f"the anatomy's cell_m is {self.anatomy.cell_m:g}; this acquisition needs {grid.cell_m:g}",
        )
        limit = courant_limit(grid.order, grid.courant) * grid.speed_m_s / speeds.max() / _CONTRAST_MARGIN
        SettingsError.unless(
            grid.courant <= limit,
            f"courant is {self.acquisition.numerics.courant:g}, which is unstable at order {grid.order} "
            f"in tissue of {speeds.max():.0f} m/s; use {np.floor(95 * limit) / 100:g} or less",
        )
        SettingsError.unless(
            self.acquisition.sequence == "walking" and self.acquisition.probe.radius_m is None,
            "the solvers take only a walking aperture on a flat array",
        )
        self.pulse(np.zeros(1))  # refuses a shock at the face
        record_s = self.acquisition.record_s
        SettingsError.unless(
            self.acquisition.listening(np.array(record_s), self.last_delay_s) == 1,
            f"record_s is {record_s:g}, which ends while the probe is still transmitting",
        )
        points = speeds.min() / grid.frequency_hz / grid.cell_m
        SettingsError.unless(
            points >= 7,
            f"points_per_wavelength is {self.acquisition.numerics.points_per_wavelength:g}, which leaves "
            f"only {points:.1f} in tissue of {speeds.min():.0f} m/s; it needs 7",
        )

    @cached_property
    def transmits(self) -> Transmits:
        return self.acquisition.transmits(self.central_depth_m)

    @property
    def central_depth_m(self) -> float:
        """The pleura's depth under the probe's centre."""
        return float(self.pleura_rows(np.array(0)) * self.anatomy.cell_m)

    @cached_property
    def axes(self) -> Integer[np.ndarray, " event"]:
        """The column on each beam's axis. Columns count from the probe's centre."""
        return np.rint(self.transmits.origins_m[:, 0] / self.anatomy.cell_m).astype(int)

    @cached_property
    def last_delay_s(self) -> float:
        """When the middle of an aperture fires, which is when the beam leaves the face."""
        return float(self.transmits.delays_s.max())

    @cached_property
    def samples(self) -> int:
        """The record's length."""
        record_s, after_s = self.acquisition.record_s, self.acquisition.after_pleura_s
        if after_s is not None:
            record_s = min(record_s, self.last_echo_s + after_s)
        return round(record_s * self.acquisition.sampling_frequency_hz)

    @property
    def last_echo_s(self) -> float:
        """A time by which the pleural echo has begun on every channel of every event."""
        depth_m = self.pleura_rows(self.axes).max() * self.anatomy.cell_m
        edge_m = np.hypot(depth_m, self.acquisition.aperture * self.acquisition.probe.pitch_m / 2)
        return self.last_delay_s + (depth_m + edge_m) / _SLOWEST_WALL_M_S

    def elements(self, event: int) -> tuple[Float[np.ndarray, " channel"], ...]:
        """The lateral place, the delay and the weight of each element that fires and listens."""
        active = self.transmits.receivers[event]
        delays_s, weights = self.transmits.delays_s[event], self.transmits.weights[event]
        return self.acquisition.probe.x_m[active], delays_s[active], weights[active]

    def pulse(self, time_s: np.ndarray) -> np.ndarray:
        """The pressure at the face of an element that fires at time 0."""
        return self.acquisition.pulse(time_s, self.transmits.focus_m[0])

    def cells(self, length_m: float, multiple: int = 1) -> int:
        """How many cells cover a length, rounded up to a `multiple`."""
        return round_up(length_m / self.anatomy.cell_m, multiple)

    def pleura_rows(self, columns: Integer[np.ndarray, "*x"]) -> Integer[np.ndarray, "*x"]:
        """The first row of lung in each of `columns`."""
        return self.anatomy.pleura_row[self._inside(columns)]

    def window(self, rows: np.ndarray, columns: Integer[np.ndarray, " x"]) -> tuple[np.ndarray, np.ndarray]:
        """Indices into the anatomy, whose edge cells continue for ever. `rows` is [z, 1] or [z, x]."""
        return np.clip(rows, 0, len(self.anatomy.labels) - 1), self._inside(columns)[None]

    def medium(self, rows: np.ndarray, columns: Integer[np.ndarray, " x"]) -> Medium:
        """The tissue in a `window`."""
        window = self.window(rows, columns)
        maps = {name: self.anatomy.property_map(name, window) for name in Medium._fields if name != "air"}
        return Medium(air=self.anatomy.air(window), **maps)

    def _inside(self, columns: np.ndarray) -> np.ndarray:
        half = len(self.anatomy.pleura_row) // 2
        return np.clip(columns, -half, half) + half


def round_up(value: float, multiple: int) -> int:
    """Sizes go up in steps, so that scans of different anatomy share compiled code."""
    return multiple * ceil(value / multiple - 1e-9)


def on_cpu() -> bool:
    """Whether JAX's default device is a CPU."""
    with jax.ensure_compile_time_eval():
        return jnp.zeros(()).devices().pop().platform == "cpu"


def usable_cores() -> int:
    """On Linux, only those that this process may use, which for a cluster's job is not the whole node."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
