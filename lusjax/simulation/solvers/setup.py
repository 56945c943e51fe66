"""An acquisition placed on an anatomy: what both solvers start from."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jaxtyping import ArrayLike, Float, Integer

from lusjax.errors import SettingsError
from lusjax.physics.medium import Grid, Maps
from lusjax.physics.stencil import courant_limit
from lusjax.physics.surfaces import air_and_release, passive_at_edges
from lusjax.scan import SOUND_SPEED_M_S, Transmits
from lusjax.simulation.acquisition import Acquisition
from lusjax.simulation.anatomy import Anatomy
from lusjax.simulation.anatomy.tile import POINTS_A_CELL
from lusjax.simulation.anatomy.tissues import Label
from lusjax.simulation.solvers.beams import Beams

GEL_M_S = SOUND_SPEED_M_S  # fills the wedge between a convex face and the skin
_SLOWEST_WALL_M_S = 1500.0
# Relaxation and steps in density each carry the grid's shortest waves a little faster, and most so in bone.
_SOFT_MARGIN, _BONE_MARGIN = 1.05, 1.15
_CLEAR_WAVELENGTHS = 2  # a stretch of lung this wide lets sound down as far as ...
_CLEAR_SHARE = 0.2  # ... this share of its columns is free of air


class Drive(NamedTuple):
    """What the probe sends. An element emits `weights` × `pulse`, late by `delays_s`.

    Attributes:
        pulse: The pressure at the face, in Pa, at each of the plan's `pulse_time_s`.
        weights: Only those of the elements that an event listens on are read.
    """

    pulse: Float[ArrayLike, " step"]
    delays_s: Float[ArrayLike, "event element"]
    weights: Float[ArrayLike, "event element"]


@dataclass(frozen=True)
class Setup:
    """An anatomy and an acquisition. A grid on which waves would be unstable or under-sampled is refused.

    Rows count cells from the probe's apex, and columns from its centre.
    """

    anatomy: Anatomy
    acquisition: Acquisition

    def __post_init__(self) -> None:
        grid, speeds = self.acquisition.grid, self.anatomy.table("speed_m_s")
        SettingsError.unless(
            np.isclose(self.anatomy.cell_m, grid.cell_m, atol=0),
            f"the anatomy's cell_m is {self.anatomy.cell_m:g}; this acquisition needs {grid.cell_m:g}",
        )
        limit = self.stable_courant(grid.order, bone=False)
        SettingsError.unless(
            grid.courant <= limit,
            f"courant is {self.acquisition.numerics.courant:g}, which is unstable at order {grid.order} in "
            f"tissue of {speeds[: Label.BONE].max():.0f} m/s; use {np.floor(95 * limit) / 100:g} or less",
        )
        self.acquisition.pulse(np.zeros(1), self.focus_m)  # refuses a shock at the face
        record_s = self.acquisition.record_s
        SettingsError.unless(
            self.listening(np.array([record_s])).min() == 1,
            f"record_s is {record_s:g}, which ends while the probe is still transmitting",
        )
        points = speeds.min() / grid.frequency_hz / grid.cell_m
        SettingsError.unless(
            points >= 7,
            f"points_per_wavelength is {self.acquisition.numerics.points_per_wavelength:g}, which leaves "
            f"only {points:.1f} in tissue of {speeds.min():.0f} m/s; it needs 7",
        )

    def stable_courant(self, order: int, *, bone: bool, dimensions: int = 2) -> float:
        """The longest safe step, in cells at 1540 m/s, in the soft tissues and, with `bone`, in any rib."""
        speeds = self.anatomy.table("speed_m_s")
        margins = np.where(np.arange(len(speeds)) == Label.BONE, _BONE_MARGIN * bone, _SOFT_MARGIN)
        fastest_m_s = float((speeds * margins).max())
        courant = 0.0 if bone and len(speeds) > Label.BONE else self.acquisition.grid.courant
        return courant_limit(order, courant, dimensions) * SOUND_SPEED_M_S / fastest_m_s

    @property
    def dimensions(self) -> int:
        return 2 if self.anatomy.tile is None else 3

    @cached_property
    def steps_per_sample(self) -> int:
        """The acquisition's steps a sample, or more where ribs or a third dimension need a shorter step."""
        grid, usual = self.acquisition.grid, self.acquisition.steps_per_sample
        courant = self.stable_courant(grid.order, bone=True, dimensions=self.dimensions)
        return max(usual, ceil(usual * grid.courant / courant))

    @cached_property
    def grid(self) -> Grid:
        step_s = 1 / (self.acquisition.sampling_frequency_hz * self.steps_per_sample)
        return replace(self.acquisition.grid, step_s=step_s)

    @cached_property
    def staircase(self) -> Maps:
        """The anatomy's maps in the scan's plane, with each cell either air or tissue."""
        tissue = {
            name: self.anatomy.property_map(name) for name in Maps._fields if name not in ("air", "release")
        }
        return Maps(air=self.anatomy.air().astype(np.float32), release=None, **tissue)

    @cached_property
    def maps(self) -> Maps:
        """The same maps, with the air's surfaces between the cells."""
        if self.anatomy.air_distance_m is None:
            return self.staircase
        _, release = air_and_release(self.anatomy.air_distance_m, POINTS_A_CELL)
        return self.staircase._replace(release=passive_at_edges(release, cells=1))

    @cached_property
    def pulse_time_s(self) -> Float[np.ndarray, " step"]:
        """From half the pulse's length before it starts, to as long after it ends."""
        half_s = self.acquisition.cycles / 2 / self.grid.frequency_hz
        return np.arange(-half_s, 3 * half_s, self.grid.step_s)

    @cached_property
    def drive(self) -> Drive:
        pulse = self.acquisition.pulse(self.pulse_time_s, self.focus_m)
        given = pulse, self.transmits.delays_s, self.transmits.weights
        return Drive(*(values.astype(np.float32) for values in given))

    @cached_property
    def beams(self) -> Beams:
        return Beams(self.acquisition, self.central_depth_m)

    @property
    def transmits(self) -> Transmits:
        return self.beams.transmits

    @property
    def focus_m(self) -> float:
        return self.acquisition.focal_depth_m(self.central_depth_m)

    @property
    def central_depth_m(self) -> float:
        """The pleura's depth under the probe's centre."""
        return float(self.pleura_rows(np.array(0)) * self.anatomy.cell_m)

    @cached_property
    def axes(self) -> Integer[np.ndarray, " event"]:
        """The column in which each beam's axis meets the lung."""
        columns = np.zeros(len(self.transmits), int)
        for _ in range(4):
            columns = self.columns(self.beams.axes_m(self.pleura_rows(columns) * self.anatomy.cell_m))
        return columns

    @cached_property
    def lit(self) -> Integer[np.ndarray, "event 2"]:
        """The first and the last column of the lung that each event lights. An upright beam's is its axis."""
        if self.beams.upright:
            return np.c_[self.axes, self.axes]
        return self.columns(self.beams.lit_m(self.pleura_rows(self.axes) * self.anatomy.cell_m))

    @cached_property
    def rib_row(self) -> int | None:
        """The top of the shallowest rib that the beams may cross."""
        reach = self.inside(np.c_[self.columns(self.beams.elements_m[..., 0]), self.lit])
        (rows,) = np.nonzero(
            (self.anatomy.labels[:, reach.min() : reach.max() + 1] == Label.BONE).any(axis=1)
        )
        return int(rows[0]) if len(rows) else None

    @cached_property
    def clear_rows(self) -> Integer[np.ndarray, " x"]:
        """How far sound goes into the lung in each of the anatomy's columns, before air stops it."""
        pleura_row = self.anatomy.pleura_row
        top = min(int(pleura_row.min()), len(self.anatomy.labels) - 1)
        air = self.anatomy.air((slice(top, None), slice(None)))
        clear = np.maximum(top + np.where(air.any(axis=0), air.argmax(axis=0), len(air)) - pleura_row, 0)
        width = self.cells(_CLEAR_WAVELENGTHS * self.acquisition.wavelength_m)
        stretches = np.pad(clear, (0, -len(clear) % width)).reshape(-1, width)
        reach = np.quantile(stretches, 1 - _CLEAR_SHARE, axis=1).astype(int)
        return np.repeat(reach, width)[: len(clear)]

    @property
    def fields_m(self) -> tuple[Float[np.ndarray, " event"], float]:
        """The middle of each event's field, and their width."""
        rows = self.pleura_rows(self.axes) + self.clear_rows[self.inside(self.axes)]
        return self.beams.fields_m(rows.max() * self.anatomy.cell_m)

    @cached_property
    def last_delays_s(self) -> Float[np.ndarray, " event"]:
        """When each event's last element fires, which is when an upright beam leaves the face."""
        return self.transmits.delays_s.max(axis=1)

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
        cell_m, pitch_m = self.anatomy.cell_m, self.acquisition.probe.pitch_m
        hits_m = np.c_[self.axes, self.pleura_rows(self.axes)] * cell_m
        down_m = np.hypot(*(hits_m - self.transmits.origins_m).T)
        across_m, deep_m = np.abs(hits_m[:, None] - self.beams.elements_m).T
        up_m = np.hypot(across_m + pitch_m / 2, deep_m).max(axis=0)
        if self.beams.upright:
            up_m = np.hypot(hits_m[:, 1], self.acquisition.aperture * pitch_m / 2)
        return float((self.last_delays_s + (down_m + up_m) / _SLOWEST_WALL_M_S).max())

    def listening(self, time_s: Float[np.ndarray, " time"]) -> Float[np.ndarray, "event time"]:
        """The receiver's gain."""
        return self.acquisition.listening(time_s, self.last_delays_s[:, None]).astype(np.float32)

    def of_channels(self, values: Float[Any, "event element"]) -> Float[Any, "event channel"]:
        """A drive's delays or weights, for the elements that fire and listen."""
        return values[np.arange(len(values))[:, None], self.transmits.receivers]

    def cells(self, length_m: float, multiple: int = 1) -> int:
        """How many cells cover a length, rounded up to a `multiple`."""
        return round_up(length_m / self.anatomy.cell_m, multiple)

    def columns(self, x_m: Float[np.ndarray, "*x"]) -> Integer[np.ndarray, "*x"]:
        """The nearest column to each place."""
        return np.rint(x_m / self.anatomy.cell_m).astype(int)

    def pleura_rows(self, columns: Integer[np.ndarray, "*x"]) -> Integer[np.ndarray, "*x"]:
        """The first row of lung in each of `columns`."""
        return self.anatomy.pleura_row[self.inside(columns)]

    def inside(self, columns: Integer[np.ndarray, "*x"]) -> Integer[np.ndarray, "*x"]:
        """Indices into the anatomy, whose edge cells continue for ever."""
        half = len(self.anatomy.pleura_row) // 2
        return np.clip(columns, -half, half) + half

    def window(self, maps: Any, rows: range, columns: range) -> Any:
        """A rectangle of each of `maps`, which lie on the anatomy's grid and continue past its edges."""
        height, width = self.anatomy.labels.shape
        down, down_margins = _overlap(rows.start, rows.stop, height)
        across, side_margins = _overlap(columns.start + width // 2, columns.stop + width // 2, width)

        def cut(values: Any) -> Any:
            pad = jnp.pad if isinstance(values, Tracer) else np.pad
            return pad(values[down, across], (down_margins, side_margins), mode="edge")

        return jax.tree.map(cut, maps)


def round_up(value: float, multiple: int) -> int:
    """Sizes go up in steps, so that scans of different anatomy share compiled code."""
    return multiple * ceil(value / multiple - 1e-9)


def _overlap(start: int, stop: int, size: int) -> tuple[slice, tuple[int, int]]:
    """The part of a span that lies within `size` cells, or else the nearest cell, and the two margins."""
    first = min(max(start, 0), size - 1)
    last = max(min(stop, size), first + 1)
    before = min(max(first - start, 0), stop - start - (last - first))
    return slice(first, last), (before, stop - start - (last - first) - before)
