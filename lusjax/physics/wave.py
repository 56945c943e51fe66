"""The full-wave solver: the time loop around `scheme`, differentiable in the medium and in the signal."""

from functools import partial
from math import isqrt
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from lusjax.physics import scheme
from lusjax.physics.compiled import jit
from lusjax.physics.medium import Grid, Medium, Row
from lusjax.physics.scheme import Coefficients, State

_BAND_CELLS = 160_000  # whose fields and coefficients fit in a CPU's last cache
_BAND_STEPS = 16

_FRONT_MARGIN = 1.08  # relaxation and steps in density carry the grid's shortest waves a little faster

Schedule = Literal["checkpointed", "plain", "banded", "causal"]


@jit("grid", "source", "receivers", "schedule")
def propagate(
    medium: Medium,
    grid: Grid,
    signal: Float[ArrayLike, "step x"],
    source: Row,
    receivers: tuple[Row, ...],
    schedule: Schedule = "checkpointed",
) -> Float[Array, "step receiver x"]:
    """Drive the `source` row with `signal`, and record the `receivers` in Pa or m/s.

    A signal that is the same in every column sends down a plane wave of that pressure. A pressure source
    sends the same wave up, and a velocity source (a force) its negative. In time steps, sample n is at n for
    a force, at n + ½ for a pressure source and for a recorded velocity, and at n + 1 for a recorded pressure.

    Every `schedule` gives the same traces. "checkpointed" lets a reverse-mode gradient store about 2 √steps
    states where "plain" stores them all. "banded" keeps a large grid in a CPU's cache. "causal" does too, and
    skips the rows that no wave has reached, or from which none can reach a receiver in time.

    Args:
        medium: The maps of the tissue, on the cells of `grid`.
        signal: What the source sends at each time step, in Pa.

    Returns:
        Each receiver's trace at every step and column.

    >>> water = Medium(np.full((64, 64), 1480.0), np.full((64, 64), 1000.0))
    >>> tone = np.sin(np.arange(100) * np.pi / 12)[:, None] * np.ones(64)
    >>> propagate(water, Grid(25e-6, 8e-9, 5.2e6), tone, Row(20), (Row(30),)).shape
    (100, 1, 64)
    """
    rows, width = np.shape(medium.speed_m_s)
    for row, _ in (source, *receivers):
        if not 0 <= row < rows:
            raise ValueError(f"row {row} is outside the medium's {rows} rows")
    given = scheme.coefficients(medium, grid)
    pushes = jnp.asarray(signal) * scheme.per_pascal(medium, given, grid, source)[None]
    state, step = scheme.at_rest(given), partial(_step, given, grid, source, receivers)
    if schedule == "checkpointed":
        chunk = jax.checkpoint(partial(lax.scan, step), prevent_cse=False)
        traces = lax.scan(chunk, state, _chunks(pushes, isqrt(len(pushes))))[1]
    elif schedule != "plain" and rows > 2 * _band_rows(grid, width):
        chunks = _chunks(pushes, _BAND_STEPS)
        pace = jnp.max(medium.speed_m_s) * grid.step_s / grid.cell_m if schedule == "causal" else rows
        spans = _live_rows(source, receivers, len(chunks), _FRONT_MARGIN * pace, grid).clip(0, rows)
        traces = lax.scan(partial(_by_bands, given, grid, source, receivers), state, (chunks, spans))[1]
    else:
        return lax.scan(step, state, pushes)[1]
    return traces.reshape(-1, *traces.shape[2:])[: len(pushes)]


def _step(
    given: Coefficients, grid: Grid, source: Row, receivers: tuple[Row, ...], state: State, push: Array
) -> tuple[State, Array]:
    state = scheme.step(state, given, grid, source, push)
    return state, scheme.read(state, grid, receivers, len(push))


def _chunks(pushes: Float[Array, "all x"], size: int) -> Float[Array, "chunk step x"]:
    return jnp.pad(pushes, ((0, -len(pushes) % size), (0, 0))).reshape(-1, size, pushes.shape[1])


def _live_rows(
    source: Row, receivers: tuple[Row, ...], chunks: int, rows_a_step: ArrayLike, grid: Grid
) -> Int[Array, "chunk 2"]:
    """The first row that matters in each chunk of steps, and the row after the last."""
    since = jnp.arange(1, chunks + 1) * _BAND_STEPS * rows_a_step + _margin_rows(grid)
    until, heard = since[::-1], [row for row, _ in receivers]
    start = jnp.maximum(source.row - since, min(heard) - until)
    stop = jnp.minimum(source.row + since, max(heard) + until)
    return jnp.stack([start, stop], axis=1).astype(int)


def _margin_rows(grid: Grid) -> int:
    """Sound crosses under ⅔ of a cell a step, so an error at a band's edge fades to rounding within this."""
    return _BAND_STEPS + grid.order


def _band_rows(grid: Grid, width: int) -> int:
    return max(_BAND_CELLS // width, 5 * _margin_rows(grid))


def _by_bands(
    given: Coefficients,
    grid: Grid,
    source: Row,
    receivers: tuple[Row, ...],
    old: State,
    chunk: tuple[Float[Array, "step x"], Int[Array, " 2"]],
) -> tuple[State, Array]:
    """Take each of a few overlapping bands of rows through several steps, while it sits in the cache."""
    pushes, (start, stop) = chunk
    width = pushes.shape[1]
    rows, height, margin = len(given.modulus) // width, _band_rows(grid, width), _margin_rows(grid)
    kept = height - 2 * margin

    def cut(values: Array, top: Array, fewer: int) -> Array:
        return lax.dynamic_slice(values, (top * width,), (len(values) - fewer * width,))

    def band(index: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        new, traces = carry
        first = jnp.minimum(start + index * kept, rows - kept)
        top = jnp.clip(first - margin, 0, rows - height)
        state, local = jax.tree.map(lambda values: cut(values, top, rows - height), (old, given))
        driven, *heard = (Row(row - top, field) for row, field in (source, *receivers))  # type: ignore[arg-type]
        state, found = lax.scan(partial(_step, local, grid, driven, tuple(heard)), state, pushes)
        new = jax.tree.map(
            lambda whole, part: lax.dynamic_update_slice(
                whole, cut(part, first - top, 2 * margin), (first * width,)
            ),
            new,
            state,
        )
        places = jnp.array([row for row, _ in receivers])[None, :, None] - first
        return new, jnp.where((places >= 0) & (places < kept), found, traces)

    silence = jnp.zeros((len(pushes), len(receivers), width), pushes.dtype)
    return lax.fori_loop(0, -((start - stop) // kept), band, (old, silence))
