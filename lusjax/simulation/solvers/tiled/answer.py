"""A 3-D lung's *answer*: its tile's impulse response, from which its echo of any beam follows.

The answer depends on the air alone. The tile is stepped by the second-order wave equation, with no loss and a
speed of one cell a unit of time. The tissue's speed and attenuation only shift the frequencies at which the
answer is read. Each run drives a set of lines that lie a span apart, and the next run the lines beside them.

Fields are one long row, as in `physics.stencil`, with a copy of the opposite side around each face. The top
and the bottom meet in one absorbing layer.
"""

from functools import partial
from math import ceil, prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from lusjax.compiled import ONE_CORE, traced
from lusjax.devices import map_in_threads, on_cpu, usable_cores
from lusjax.physics.surfaces import air_and_release, steadied
from lusjax.simulation.acquisition import ramp
from lusjax.simulation.anatomy.tile import HEIGHT_WAVELENGTHS, POINTS_A_CELL, SPAN_WAVELENGTHS
from lusjax.simulation.solvers.compiling import tuned

COURANT = 0.55  # the limit in 3-D is 0.577
BINS = round(1.5 * HEIGHT_WAVELENGTHS)  # the answer is kept at so many places across the scan's plane
CHUNK_PERIODS = 8
_LAYER_ROWS, _LAYER_NEPERS = 14, 8.0
_HEAD_ROWS = _LAYER_ROWS + 2  # the layer, and a row on each side of the plane from which the tile is lit
_PULSE_PERIODS, _PULSE_START = 0.19, 1.0  # the spread of a Gaussian whose derivative is sent, and its peak
_SILENT = 1e-3  # of the pulse's peak: a run ends once its echo is weaker
_ACCELERATOR_CELLS = 150e6  # of all the runs that are stepped at once

Answer = Float[Any, "run time bin place"]


class Runs(NamedTuple):
    """How a tile is solved.

    Attributes:
        lines: How many lines a span has. Each has its own run, and the echo is recorded at each.
        chunks: A run's greatest length, in multiples of `CHUNK_PERIODS`.
        span: The distance between the lines of one run, in cells.
    """

    lines: int
    chunks: int
    span: int

    @property
    def steps_a_period(self) -> float:
        return self.span / SPAN_WAVELENGTHS / COURANT

    @property
    def every(self) -> int:
        """Steps from one sample to the next: an even number, which leaves five samples a period or more."""
        return 2 * int(self.steps_a_period / 10)

    @property
    def samples(self) -> int:
        """How many samples a chunk has."""
        return round(CHUNK_PERIODS * self.steps_a_period / self.every)

    def pulse(self, steps: Any) -> Any:
        """What is sent at these steps."""
        spreads = (steps / self.steps_a_period - _PULSE_START) / _PULSE_PERIODS
        return spreads * np.e ** ((1 - spreads**2) / 2)


class _Fields(NamedTuple):
    now: Array
    before: Array
    on_faces: Array  # the absorbing layer's memory of the first difference along z
    in_cells: Array  # and of the second


def solve(distance: Float[ArrayLike, "z y x"], runs: Runs) -> Answer:
    """The answer of a tile, from the distance to its surfaces on `POINTS_A_CELL` points along each cell."""
    air, release = air_and_release(distance, POINTS_A_CELL, periodic=True)
    weights, numbers = _weights(air, release), np.arange(runs.lines)
    some = partial(_some_runs, weights, runs=runs)
    at_once = (
        1
        if on_cpu()
        else max(
            n
            for n in numbers + 1
            if runs.lines % n == 0 and (n == 1 or n * weights.size <= _ACCELERATOR_CELLS)
        )
    )
    batches = numbers.reshape(-1, at_once)
    if traced(weights):
        found = lax.map(jax.checkpoint(some), batches)
        return found.reshape(-1, *found.shape[2:])
    first = np.asarray(some(batches[0]))  # alone, so that it compiles once
    others = map_in_threads(some, batches[1:], usable_cores() if on_cpu() else 1)
    return np.concatenate([first, *map(np.asarray, others)])


def sampling(places: Any, count: int, cells: int) -> Float[Array, "place cell"]:
    """Periodic sinc interpolators: each is 1 at one of `places`, and 0 at the rest of `count` places."""
    turns = jnp.arange(cells)[None] / cells - jnp.asarray(places)[:, None] / count
    harmonics = np.arange(count // 2 + 1)
    weights = np.where((harmonics == 0) | (2 * harmonics == count), 1, 2) / count
    waves = jnp.cos(2 * np.pi * (turns[..., None] * harmonics[None, None] % 1))
    return (waves * weights[None, None].astype(np.float32)).sum(axis=2)


@tuned(ONE_CORE)
def _weights(air: Array, release: Array) -> Float[Array, "z y x"]:
    """The weight of the neighbours in each cell's step, from which its own follows. Air's is zero."""
    last_rows = jnp.arange(len(air))[:, None, None] >= len(air) - 2  # the foam is cut off under these
    release = jnp.where(last_rows, jnp.maximum(release, 0), release)
    inside = jnp.where(air, 0, steadied(release, dimensions=3))
    return COURANT**2 * jnp.pad(inside, ((_HEAD_ROWS - 1, 0), (0, 0), (0, 0)), constant_values=1)


@tuned(ONE_CORE, "runs")
def _some_runs(weights: Float[Array, "z y x"], numbers: Any, *, runs: Runs) -> Answer:
    rows, height, width = weights.shape
    spans, plane = width // runs.span, (height + 2) * (width + 2)
    lines = jnp.tile(sampling(numbers, runs.lines, runs.span), (1, spans))
    lines = jnp.tile(jnp.pad(lines, ((0, 0), (1, 1))), (1, height + 2))
    to_bins = sampling(np.arange(BINS), BINS, height) * (BINS / height)
    to_places = sampling(np.arange(spans * runs.lines), spans * runs.lines, width) * (runs.lines / runs.span)
    flat = jnp.pad(weights, ((0, 0), (1, 1), (1, 1))).ravel()
    step = partial(_step, flat[None], _copies(weights.shape), width + 2, plane)

    def sample(fields: _Fields, first_step: Array) -> tuple[_Fields, Array]:
        sides = fields.now[:, (_HEAD_ROWS - 1) * plane : (_HEAD_ROWS + 1) * plane]
        echo = sides.reshape(-1, 2, height + 2, width + 2).mean(axis=1)[:, 1:-1, 1:-1]
        echo = jnp.einsum("by,ryx,px->rbp", to_bins, echo, to_places, precision="highest")
        echo, fields = lax.optimization_barrier((echo, fields))  # or the field would be copied, to keep it
        for later in range(runs.every):
            fields = step(fields, runs.pulse(first_step + later).astype(lines.dtype) * lines)
        return fields, echo

    def going_on(fields: _Fields, number: Array) -> tuple[_Fields, Array]:
        steps = (number * runs.samples + jnp.arange(runs.samples)) * runs.every
        return lax.scan(jax.checkpoint(sample, prevent_cse=False), fields, steps)

    def ended(fields: _Fields, _: Array) -> tuple[_Fields, Array]:
        return fields, jnp.zeros((runs.samples, len(numbers), BINS, len(to_places)), lines.dtype)

    there_and_back = 2 * (rows - _HEAD_ROWS) / COURANT / runs.steps_a_period
    first_quiet = ceil((there_and_back + 3 * _PULSE_START) / CHUNK_PERIODS)
    fade = ramp(np.linspace(1, 0, runs.samples)).astype(np.float32)[:, None]

    def chunk(carry: tuple[_Fields, Array], number: Array) -> tuple[tuple[_Fields, Array], Array]:
        fields, live = carry
        fields, echo = lax.cond(live.any(), going_on, ended, fields, number)
        # The sum along x leaves out the waves that graze the surface, which linger and which no probe hears.
        upright = echo.reshape(*echo.shape[:3], spans, -1).sum(axis=4)
        is_loud = (upright**2).mean(axis=(0, 2)).max(axis=1) > _SILENT**2
        goes_on = live & (is_loud | (number < first_quiet)) & (number < runs.chunks - 1)
        return (fields, goes_on), echo * jnp.where(goes_on[None], 1, fade * live[None])[..., None, None]

    rest = partial(jnp.zeros, dtype=lines.dtype)
    field, memory = rest((len(numbers), (rows + 2) * plane)), (len(numbers), _HEAD_ROWS + 1, plane)
    start = _Fields(field, field, rest(memory), rest(memory)[:, 1:]), jnp.ones(len(numbers), bool)
    echoes = lax.scan(jax.checkpoint(chunk, prevent_cse=False), start, jnp.arange(runs.chunks))[1]
    return echoes.reshape(-1, *echoes.shape[2:]).swapaxes(0, 1)


def _step(
    weights: Array, copies: tuple[Array, Array], line: int, plane: int, fields: _Fields, force: Array
) -> _Fields:
    """Each field has the runs as its first axis. Under `vmap`, it would not be updated in place."""
    now, before = fields.now, fields.before

    def advanced(start: int, stop: int) -> Array:
        """With `steadied`, a cell's own weight is linear in its neighbours', so it needs no map."""
        here = now[:, start:stop]
        around = sum(
            now[:, start + away : stop + away] for step in (1, line, plane) for away in (step, -step)
        )
        stepped = (
            weights[:, start - plane : stop - plane] * (around + 6 * here) + (2 - 12 * COURANT**2) * here
        )
        return stepped - before[:, start:stop]

    # A perfectly matched layer, which stretches both differences along z.
    kept_on_faces, kept_in_cells = _kept(np.arange(_HEAD_ROWS + 1)), _kept(np.arange(_HEAD_ROWS) + 0.5)
    first = jnp.diff(now[:, : (_HEAD_ROWS + 2) * plane].reshape(len(now), -1, plane), axis=1)
    on_faces = kept_on_faces * (fields.on_faces + first) - first
    second = jnp.diff(first + on_faces, axis=1)
    in_cells = kept_in_cells * (fields.in_cells + second) - second
    sides = np.append(np.zeros(_HEAD_ROWS - 2), [-2, 2]).astype(np.float32)[None, :, None]
    added = COURANT**2 * (jnp.diff(on_faces, axis=1) + in_cells + sides * force[:, None])

    split = (_HEAD_ROWS + 1) * plane
    head, body = advanced(plane, split) + added.reshape(len(now), -1), advanced(split, now.shape[1] - plane)
    new = jnp.concatenate([now[:, :plane], head, body, now[:, :plane]], axis=1)  # the ends are copied below
    outer, inner = copies
    sure: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
    new = new.at[:, outer].set(
        new.at[:, inner].get(**sure), unique_indices=True, indices_are_sorted=True, **sure
    )
    return _Fields(new, now, on_faces, in_cells)


def _kept(rows: np.ndarray) -> Float[np.ndarray, "1 row 1"]:
    inside = np.clip(1 - np.abs(2 * rows / _LAYER_ROWS - 1), 0, 1)
    return np.exp(-3 * _LAYER_NEPERS * COURANT / _LAYER_ROWS * inside**2).astype(np.float32)[None, :, None]


def _copies(shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The cells around the tile, and those within it of which they are copies."""
    padded = np.add(shape, 2)
    cells = np.arange(prod(padded), dtype=np.int32).reshape(padded)
    originals = np.pad(cells[1:-1, 1:-1, 1:-1], 1, mode="wrap")
    return jnp.asarray(cells[cells != originals]), jnp.asarray(originals[cells != originals])
