"""The full-wave solver: the time loop around `scheme`, differentiable in the medium and in the signal."""

from functools import partial
from math import isqrt
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from lusjax.compiled import WIDE_VECTORS, jit
from lusjax.devices import on_cpu
from lusjax.physics import scheme
from lusjax.physics.checks import check_medium, check_room, check_rows, check_signal
from lusjax.physics.medium import Grid, Maps, Medium, Row, as_floats, on_cells
from lusjax.physics.scheme import Bend, Coefficients, State
from lusjax.physics.stencil import middle

_BAND_CELLS = 160_000  # whose fields and coefficients fit in a CPU's last cache
_BAND_STEPS = 16
_TOP_STEPS, _TOP_HEIGHTS = 128, 5  # an accelerator's chunk of steps, and the heights that it is compiled for
SNAPSHOT_STEPS = _BAND_STEPS

_FRONT_MARGIN = 1.08  # relaxation and steps in density carry the grid's shortest waves a little faster

Schedule = Literal["checkpointed", "plain", "banded", "causal"]


class _Run(NamedTuple):
    """What stays the same from step to step."""

    given: Coefficients
    grid: Grid
    strides: tuple[int, ...]
    source: Row
    receivers: tuple[Row, ...]
    bend: Bend


def propagate(
    medium: Medium,
    grid: Grid,
    signal: Float[ArrayLike, "step *y x"],
    source: Row,
    receivers: tuple[Row, ...],
    schedule: Schedule = "checkpointed",
) -> Float[Array, "step receiver *y x"]:
    """Drive the `source` row with `signal`, and record the `receivers` in Pa or m/s.

    A signal that is the same in every column sends down a plane wave of that pressure. A pressure source
    sends the same wave up, and a velocity source (a force) its negative. In time steps, sample n is at n for
    a force, at n + ½ for a pressure source and for a recorded velocity, and at n + 1 for a recorded pressure.

    Every `schedule` gives the same traces. "checkpointed" lets a reverse-mode gradient store about 2 √steps
    states where "plain" stores them all. "banded" keeps a large 2-D grid in a CPU's cache. "causal" does too,
    and on any device skips rows that no wave has reached, or from which none can reach a receiver in time.

    Args:
        medium: The maps of the tissue, on the cells of `grid`, as [z, x] or [z, y, x].
        signal: What the source sends at each time step, in Pa, as [step, x] or [step, y, x].

    Returns:
        Each receiver's trace at every step and column.

    Raises:
        SettingsError: For a source in the absorbing layer or an unknown field, and, unless the values are
            traced, for an unstable step or a map that no tissue could have. Also for a run that cannot fit in
            memory.

    >>> water = Medium(np.full((64, 64), 1480.0), np.full((64, 64), 1000.0))
    >>> tone = np.sin(np.arange(100) * np.pi / 12)[:, None] * np.ones(64)
    >>> propagate(water, Grid(25e-6, 8e-9, 5.2e6), tone, Row(20), (Row(30),)).shape
    (100, 1, 64)
    """
    check_medium(medium, grid)
    check_rows(source, receivers, np.shape(medium.speed_m_s)[0], grid)
    check_signal(signal, np.shape(medium.speed_m_s)[1:], grid)
    check_room(medium, len(signal) * (1 + len(receivers)))  # type: ignore[arg-type]
    return solve(on_cells(medium), grid, signal, source, tuple(receivers), schedule)


@jit("grid", "source", "receivers", "schedule", options=WIDE_VECTORS)
def solve(
    medium: Maps,
    grid: Grid,
    signal: Float[ArrayLike, "step *y x"],
    source: Row,
    receivers: tuple[Row, ...],
    schedule: Schedule,
    bend: Bend = None,
) -> Float[Array, "step receiver *y x"]:
    """`propagate` with no checks, and with rows that may `bend` upwards."""
    rows, *across = np.shape(medium.speed_m_s)
    run, pushes = _start(medium, grid, signal, source, receivers, bend)
    state, step = scheme.at_rest(run.given), partial(_step, run)
    if schedule == "checkpointed":
        chunk = jax.checkpoint(partial(lax.scan, step), prevent_cse=False)
        traces = lax.scan(chunk, state, _chunks(pushes, isqrt(len(pushes))))[1]
    elif schedule != "plain" and len(across) == 1 and rows > 2 * _band_rows(grid, *across):
        steps, advance = (_BAND_STEPS, _by_bands) if on_cpu() else (_TOP_STEPS, _from_the_top)
        chunks = _chunks(pushes, steps)
        pace = jnp.max(medium.speed_m_s) * grid.step_s / grid.cell_m if schedule == "causal" else rows
        spans = _live_rows(run, len(chunks), steps * _FRONT_MARGIN * pace).clip(0, rows)
        traces = lax.scan(partial(advance, run), state, (chunks, spans))[1]
    else:
        traces = lax.scan(step, state, pushes)[1]
    return traces.reshape(-1, len(receivers), *across)[: len(pushes)]


def snapshots(
    medium: Maps, grid: Grid, signal: Float[ArrayLike, "step x"], source: Row, bend: Bend, stride: int
) -> Float[Array, "frame z x"]:
    """The pressure in every `stride`-th row and column, after every `SNAPSHOT_STEPS` steps."""
    rows, width = np.shape(medium.speed_m_s)
    run, pushes = _start(medium, grid, signal, source, (source,), bend)

    def frame(state: State, chunk: Array) -> tuple[State, Array]:
        if rows > 2 * _band_rows(grid, width):
            state, _ = _by_bands(run, state, (chunk, jnp.array([0, rows])))
        else:
            state, _ = lax.scan(partial(_step, run), state, chunk)
        return state, middle(state.pressure, rows * width).reshape(rows, width)[::stride, ::stride]

    return lax.scan(frame, scheme.at_rest(run.given), _chunks(pushes, SNAPSHOT_STEPS))[1]


def _start(
    medium: Maps, grid: Grid, signal: ArrayLike, source: Row, receivers: tuple[Row, ...], bend: Bend
) -> tuple[_Run, Float[Array, "step x"]]:
    medium, signal = as_floats(medium, signal)
    given = scheme.coefficients(medium, grid)
    shape = medium.speed_m_s.shape
    signal = jnp.broadcast_to(signal, (len(signal), *shape[1:])).reshape(len(signal), -1)
    pushes = signal * scheme.per_pascal(medium, given, grid, source, bend)[None]
    return _Run(given, grid, scheme.strides_of(shape), source, receivers, bend), pushes


def _step(run: _Run, state: State, push: Array) -> tuple[State, Array]:
    state = scheme.step(state, run.given, run.grid, run.strides, run.source, push, run.bend)
    return state, scheme.read(state, run.grid, run.receivers, len(push), run.bend)


def _chunks(pushes: Float[Array, "all x"], size: int) -> Float[Array, "chunk step x"]:
    return jnp.pad(pushes, ((0, -len(pushes) % size), (0, 0))).reshape(-1, size, pushes.shape[1])


def _live_rows(run: _Run, chunks: int, rows_a_chunk: ArrayLike) -> Int[Array, "chunk 2"]:
    """The first row that matters in each chunk of steps, and the row after the last."""
    since = jnp.arange(1, chunks + 1) * rows_a_chunk + _margin_rows(run.grid)
    source, until, heard = run.source, since[::-1], [row for row, _ in run.receivers]
    start = jnp.maximum(source.row - since, min(heard) - until) + (0 if run.bend is None else run.bend.min())
    stop = jnp.minimum(source.row + since, max(heard) + until)
    return jnp.stack([start, stop], axis=1).astype(int)


def _margin_rows(grid: Grid) -> int:
    """Sound crosses under ⅔ of a cell a step, so an error at a band's edge fades to rounding within this."""
    return _BAND_STEPS + grid.order


def _band_rows(grid: Grid, width: int) -> int:
    return max(_BAND_CELLS // width, 5 * _margin_rows(grid))


def _from_the_top(
    run: _Run, old: State, chunk: tuple[Float[Array, "step x"], Int[Array, " 2"]]
) -> tuple[State, Array]:
    """Step only the top rows, in the least of a few compiled heights. Bands would leave a GPU idle."""
    pushes, (_, stop) = chunk
    width = pushes.shape[1]
    rows = len(run.given.modulus) // width
    least = max(row for row, _ in (run.source, *run.receivers)) + _margin_rows(run.grid)
    heights = np.unique(np.linspace(0, rows, _TOP_HEIGHTS + 1)[1:].clip(least, rows).astype(int))

    def top(height: int, old: State) -> tuple[State, Array]:
        fewer = (rows - height) * width
        state, given = jax.tree.map(lambda values: values[: len(values) - fewer], (old, run.given))
        state, traces = lax.scan(partial(_step, run._replace(given=given)), state, pushes)
        return jax.tree.map(
            lambda whole, part: lax.dynamic_update_slice(whole, part, (0,)), old, state
        ), traces

    return lax.switch((heights < stop).sum(), [partial(top, int(height)) for height in heights], old)


def _by_bands(
    run: _Run, old: State, chunk: tuple[Float[Array, "step x"], Int[Array, " 2"]]
) -> tuple[State, Array]:
    """Take each of a few overlapping bands of rows through several steps, while it sits in the cache."""
    given, grid, strides, source, receivers, bend = run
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
        state, found = lax.scan(
            partial(_step, _Run(local, grid, strides, driven, tuple(heard), bend)), state, pushes
        )
        new = jax.tree.map(
            lambda whole, part: lax.dynamic_update_slice(
                whole, cut(part, first - top, 2 * margin), (first * width,)
            ),
            new,
            state,
        )
        places = jnp.array([row for row, _ in receivers])[None, :, None] - first
        places = places if bend is None else places + bend[None, None]
        return new, jnp.where((places >= 0) & (places < kept), found, traces)

    silence = jnp.zeros((len(pushes), len(receivers), width), pushes.dtype)
    return lax.fori_loop(0, -((start - stop) // kept), band, (old, silence))
