"""The Radon transform by Joseph's method, its exact adjoint and filtered back-projection.

With x to the right of the image's centre and y below it, in pixels, the line at (offset, θ) is
x·cos θ − y·sin θ = offset. So 0° integrates down the columns, with offsets growing to the right, and −90°
integrates along the rows, with offsets growing downwards. Offsets are one pixel apart and centred on zero.

All three are differentiable in their first argument, in both modes; the angles count as constants. The batch
is the innermost axis of every gather, so one call on many frames is far quicker than many calls.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, wraps
from inspect import signature
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from lusjax.compiled import ONE_CORE, WIDE_VECTORS, Function, jit, traced
from lusjax.devices import map_in_threads, on_cpu, usable_cores
from lusjax.errors import LusjaxError

Angles = Float[ArrayLike, " angle"] | Sequence[float]

# Interpolations added in one pass over the result. Fewer are bound by memory, and more spill registers.
_TERMS = 4
_ACCELERATOR_TERMS = 64  # more on an accelerator, where each pass launches a kernel
_ANGLES, _LINES = 45, 4500  # in a CPU's tile of the sinogram
_FEW_IMAGES = 16
_MOST_THREADS, _LEAST_THREADED_TERMS = 8, 10**7  # each thread copies the images
_LEAST_DRIFT = 1e-9  # in pixels a step. It avoids a division by zero


def _checked(function: Function) -> Function:
    """Let a compiled transform take lists, ranges and any byte order, and name what is wrong with them."""
    parameters = signature(function)
    first, _, last = parameters.parameters

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Array:
        given = parameters.bind(*arguments, **keywords).arguments
        arrays, angles = _real(given[first], first), _real(given["angles_deg"], "angles_deg")
        LusjaxError.unless(
            arrays.ndim >= 2 and arrays.size, f"{first} must have 2 axes or more, not {arrays.shape}"
        )
        LusjaxError.unless(
            angles.ndim <= 1 and angles.size, f"angles_deg must be a list of angles, not {angles.shape}"
        )
        size = given.get(last)
        if last == "shape":
            size = _whole_numbers(size, 2, "shape must be (rows, columns)")
        elif size is not None:
            (size,) = _whole_numbers(size, 1, "offsets must be a number")
        return function(arrays, angles.reshape(-1), size)

    return cast(Function, call)


def _whole_numbers(given: Any, count: int, rule: str) -> tuple[int, ...]:
    values = np.ravel(given)
    fits = len(values) == count and values.dtype.kind in "iu" and values.min() > 0
    LusjaxError.unless(fits, f"{rule}, whole and above 0, not {given}")
    return tuple(values.tolist())


def _real(values: Any, name: str) -> Array:
    try:
        if not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(values)):
            values = np.asarray(values)
        if not jnp.iscomplexobj(values):
            return jnp.asarray(values, float)
    except (TypeError, ValueError):
        pass
    raise LusjaxError(f"{name} must be an array of real numbers")


def centred(count: int) -> Float[Array, " count"]:
    """`count` positions one apart, centred on zero: a sinogram's offsets, or an image's x or y."""
    return jnp.arange(count, dtype=float) - (count - 1) / 2


@_checked
def radon(
    images: Float[ArrayLike, "*batch row column"], angles_deg: Angles, offsets: int | None = None
) -> Float[Array, "*batch offset angle"]:
    """Line integrals in pixels, at the central `offsets` offsets; by default, enough for the diagonal.

    Args:
        angles_deg: The angles of the lines' normals, so vertical lines are at 0°.

    Returns:
        A sinogram for each image.

    >>> radon(jnp.ones((4, 6)), [0.0], offsets=6)[:, 0].tolist()
    [4.0, 4.0, 4.0, 4.0, 4.0, 4.0]
    """
    images, angles_deg = jnp.asarray(images), jnp.asarray(angles_deg)
    if not _is_for_threads(images, angles_deg):
        return _radon(images, angles_deg, offsets)
    groups = _angles_of_threads(angles_deg, min(usable_cores(), _MOST_THREADS))
    parts = map_in_threads(lambda group: _radon_on_one_core(images, group, offsets), groups, len(groups))
    return jax.lax.slice_in_dim(jnp.concatenate(list(parts), axis=-1), 0, len(angles_deg), axis=-1)


@jit("threads")
def _angles_of_threads(angles_deg: Array, threads: int) -> list[Array]:
    return list(_even_parts(angles_deg, math.ceil(len(angles_deg) / threads)))


def _is_for_threads(images: Array, angles_deg: Array) -> bool:
    """With few images, each pass is so short that XLA's own threads mostly wait for each other."""
    is_long = images.size * len(angles_deg) >= _LEAST_THREADED_TERMS and len(angles_deg) > _ANGLES
    are_few = math.prod(images.shape[:-2]) <= _FEW_IMAGES
    return is_long and are_few and on_cpu() and not traced((images, angles_deg))


def _transform(images: Array, angles_deg: Array, offsets: int | None) -> Array:
    angles, shape = _radians(angles_deg), images.shape[-2:]
    offsets = offsets or math.ceil(math.hypot(*shape))
    forward, adjoint = lambda x, at: _project(x, at, offsets), lambda y, at: _smear(y, at, shape)
    return _linear(forward, adjoint, images, angles, (offsets, len(angles)))


_radon = jit("offsets", options=WIDE_VECTORS)(_transform)
_radon_on_one_core = jit("offsets", options=ONE_CORE)(_transform)


@jit("offsets", options=WIDE_VECTORS)
def mean_along_lines(
    images: Float[ArrayLike, "*batch row column"], angles_deg: Angles, offsets: int | None = None
) -> Float[Array, "*batch offset angle"]:
    """The mean grey level along each line: `radon`, divided by the line's length inside the image.

    A line that misses the image gives zero.
    """
    sinograms = radon(images, angles_deg, offsets)
    *_, rows, columns = jnp.shape(images)
    chords = _chords(
        rows, columns, jax.lax.stop_gradient(_radians(angles_deg)).reshape(-1), sinograms.shape[-2]
    )
    return sinograms / jnp.broadcast_to(jnp.maximum(chords, 1), sinograms.shape)


@_checked
@jit("shape", options=WIDE_VECTORS)
def backproject(
    sinograms: Float[ArrayLike, "*batch offset angle"], angles_deg: Angles, shape: tuple[int, ...]
) -> Float[Array, "*batch row column"]:
    """The exact adjoint of `radon`, for images of `shape`.

    Args:
        angles_deg: Those of the sinograms.
        shape: (rows, columns) of the images.

    Returns:
        In each pixel, the sum of the lines through it.

    >>> backproject(jnp.ones((6, 1)), [0.0], (4, 6))[0].tolist()
    [1.0, 1.0, 1.0, 1.0, 1.0, 1.0]
    """
    sinograms, angles = jnp.asarray(sinograms, float), _radians(angles_deg)
    offsets = sinograms.shape[-2]
    return _linear(
        lambda y, at: _smear(y, at, shape), lambda x, at: _project(x, at, offsets), sinograms, angles, shape
    )


@_checked
@jit("shape", options=WIDE_VECTORS)
def fbp(
    sinograms: Float[ArrayLike, "*batch offset angle"], angles_deg: Angles, shape: tuple[int, ...]
) -> Float[Array, "*batch row column"]:
    """The inverse of `radon` by filtered back-projection, for angles spread evenly over 180° or 360°.

    Args:
        angles_deg: Those of the sinograms.
        shape: (rows, columns) of the images.

    Returns:
        An image for each sinogram.

    >>> angles = jnp.arange(180.0)
    >>> round(float(fbp(radon(jnp.ones((32, 32)), angles), angles, (32, 32))[16, 16]), 1)
    1.0
    """
    angles = _radians(angles_deg)
    filtered = ramp_filter(jnp.asarray(sinograms, float))
    return _smear(filtered, angles, shape, adjoint=False) * (jnp.pi / len(angles))


def ramp_filter(sinograms: Float[Array, "*batch offset angle"]) -> Float[Array, "*batch offset angle"]:
    """Multiply by |frequency| along the offsets. The Ram-Lak kernel is sampled in space, to keep the mean."""
    offsets = sinograms.shape[-2]
    lag = jnp.arange(2 * offsets)
    lag = jnp.minimum(lag, 2 * offsets - lag)
    kernel = jnp.where(lag == 0, 0.25, -(lag % 2) / (jnp.pi * jnp.maximum(lag, 1)) ** 2)
    spectra = jnp.fft.rfft(sinograms, 2 * offsets, axis=-2)
    ramp = jnp.broadcast_to(jnp.fft.rfft(kernel).real[:, None], spectra.shape)
    return jnp.fft.irfft(spectra * ramp, axis=-2)[..., :offsets, :]


def _radians(angles_deg: Angles) -> Array:
    return jnp.deg2rad(jnp.asarray(angles_deg, float))


def _linear(forward: Callable, adjoint: Callable, x: Array, angles: Array, shape: tuple[int, ...]) -> Array:
    """`forward(x, angles)`, whose last axes have `shape`, with `adjoint` as its transpose.

    Plain differentiation would store every index and scatter. `custom_linear_solve` is the one public way to
    name a transpose that keeps forward mode and `vmap`. It wants a square map, hence the pairs.
    """

    def transposable(x: Array, angles: Array) -> Array:
        unused = jnp.broadcast_to(x[..., :1, :1], (*x.shape[:-2], *shape))  # JAX needs it to have a tangent
        return jax.lax.custom_linear_solve(
            lambda pair: pair,
            (x, unused),
            lambda _, pair: (jnp.zeros_like(pair[0]), forward(pair[0], angles)),
            lambda _, pair: (adjoint(pair[1], angles), jnp.zeros_like(pair[1])),
        )[1]

    plain = jax.custom_jvp(forward)  # so that the adjoint is traced only for a derivative
    plain.defjvp(lambda given, tangents: (plain(*given), transposable(tangents[0], given[1])))
    return plain(x, angles)


def _table(arrays: Array) -> Array:
    """[..., a, b] to [(a + 3)·(b + 3), batch], with one zero before each axis and two after."""
    stack = jnp.moveaxis(arrays.reshape(-1, *arrays.shape[-2:]), 0, -1)
    padded = jnp.pad(stack, ((1, 2), (1, 2), (0, 0)))
    return padded.reshape(math.prod(padded.shape[:2]), -1)


def _sum_terms(span: tuple[Any, Any], locate: Callable, term: Callable, shape: tuple[int, ...]) -> Array:
    """Σ term(*locate(i)) for i in range(*span); terms past its end must be zero."""
    return (_sum_by_few if on_cpu() else _sum_by_many)(span, locate, term, shape)


def _sum_by_many(span: tuple[int, int], locate: Callable, term: Callable, shape: tuple[int, ...]) -> Array:
    """Each pass is one reduction. The span is fixed, or a GPU would report to the host after every pass."""
    count = span[1] - span[0]
    passes = math.ceil(count / _ACCELERATOR_TERMS)
    terms = span[0] + np.arange(passes * math.ceil(count / passes)).reshape(passes, -1, 1, 1)

    def add(total: Array, some: Array) -> tuple[Array, None]:
        indices, fractions = locate(some)
        return total + jax.vmap(term)(indices, fractions[..., None]).sum(axis=0), None

    return jax.lax.scan(add, jnp.zeros(shape), jnp.asarray(terms))[0]


def _sum_by_few(span: tuple[Any, Any], locate: Callable, term: Callable, shape: tuple[int, ...]) -> Array:
    """Each pass locates the next one's terms. Otherwise XLA works out every index anew for each frame."""

    def add(block: Array, carry: tuple) -> tuple:
        total, (indices, fractions) = carry
        for index, fraction in zip(indices, fractions, strict=True):
            total += term(index, fraction[..., None])
        return total, locate(first + (block + 1) * _TERMS)

    first, count = span[0] + np.arange(_TERMS)[:, None, None], span[1] - span[0]
    return jax.lax.fori_loop(0, -(-count // _TERMS), add, (jnp.zeros(shape), locate(first)))[0]


def _rounded(product: Array) -> Array:
    """Keep a product from being fused with the sum that follows.

    XLA works a place out once for its index and once for its fraction. If it fused only one of them, a place
    on a pixel's centre could round to both sides of it, and take the wrong pixel.
    """
    return jnp.minimum(product, np.finfo(np.float32).max)


def _take(table: Array, index: Array) -> Array:
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


@jax.named_scope("radon")
def _project(images: Array, angles: Array, offsets: int) -> Array:
    if math.prod(images.shape[:-2]) > _FEW_IMAGES:
        return _project_at(images, angles, centred(offsets))
    # With few images, working out the indices dominates. A copy turned by 180° gives the other half of the
    # offsets from the same indices.
    pair = jnp.stack([images, images[..., ::-1, ::-1]])
    left, right = _project_at(pair, angles, centred(offsets)[: (offsets + 1) // 2])
    return jnp.concatenate([left, right[..., : offsets // 2, :][..., ::-1, :]], axis=-2)


def _project_at(images: Array, angles: Array, offsets: Array) -> Array:
    """A CPU projects in tiles, so that the running sums stay in its cache and few steps miss the image."""
    walk = partial(_walk, _table(images), images.shape[-2], images.shape[-1])
    groups = _even_parts(angles, _ANGLES)
    runs = _even_parts(offsets, _LINES // groups.shape[1])
    if not on_cpu() or len(groups) == len(runs) == 1:
        sums = walk(angles, offsets)
    else:
        tiles = jax.lax.map(lambda group: jax.lax.map(partial(walk, group), runs), groups)
        sums = tiles.swapaxes(1, 2).reshape(groups.size, runs.size, -1)[: len(angles), : len(offsets)]
    return sums.T.reshape(*images.shape[:-2], len(offsets), len(angles))


def _even_parts(values: Array, longest: int) -> Float[Array, "part value"]:
    parts = -(-len(values) // longest)
    if len(values) % parts:
        values = jnp.pad(values, (0, -len(values) % parts), mode="edge")
    return values.reshape(parts, -1)


def _chords(rows: int, columns: int, angles: Array, offsets: int) -> Float[Array, "offset angle"]:
    """The transform of an image of ones, which needs no gathers and is quicker to trace."""
    _, steps, width, start, slope, length = _paths(rows, columns, angles, centred(offsets))
    step = np.arange(max(rows, columns), dtype=np.float32)[:, None, None]
    at = start[None] + slope[None] * step
    inside = jnp.clip(jnp.minimum(at, width[None] + 1 - at), 0, 1) * (step < steps[None])
    return (inside.sum(axis=0) * length).T


def _paths(rows: int, columns: int, angles: Array, offsets: Array) -> tuple[Array, ...]:
    """Steep lines are walked row by row, and shallow ones column by column. All are [angle, offset or 1].

    Returns:
        Whether the line is steep, its steps, the image's size across it, its first place across the padded
        image, its drift in a step, and a step's length.
    """
    cos, sin = jnp.cos(angles)[:, None], jnp.sin(angles)[:, None]
    steep = abs(cos) >= abs(sin)
    choose: Callable[..., Any] = partial(jnp.where, steep)
    steps, width, along = choose(rows, columns), choose(columns, rows), choose(cos, sin)
    slope = choose(sin, cos) / along
    start = _rounded(offsets[None] / choose(cos, -sin)) + (width + 1) / 2 - _rounded(slope * (steps - 1) / 2)
    return steep, steps, width, start, slope, 1 / abs(along)


def _walk(table: Array, rows: int, columns: int, angles: Array, offsets: Array) -> Array:
    """Walk along each line, interpolating across it."""
    steep, steps, width, start, slope, length = _paths(rows, columns, angles, offsets)
    step_stride, stride = jnp.where(steep, columns + 3, 1), jnp.where(steep, 1, columns + 3)

    def locate(step: Array) -> tuple[Array, Array]:
        at = jnp.clip(start[None] + _rounded(slope[None] * step), 0, width[None] + 1)
        below = at.astype(int)
        return below * stride[None] + (jnp.minimum(step, steps[None]) + 1) * step_stride[None], at - below

    def term(index: Array, fraction: Array) -> Array:
        low = _take(table, index)
        return low + fraction * (_take(table, index + stride) - low)

    span = _steps_inside(steps, width, start, slope) if on_cpu() else (0, max(rows, columns))
    sums = _sum_terms(span, locate, term, (len(angles), len(offsets), table.shape[1]))
    return sums * length[..., None]


def _steps_inside(steps: Array, width: Array, start: Array, slope: Array) -> tuple[Array, Array]:
    """The first step at which any of these lines is in the image, and the step after the last."""
    drift = jnp.where(abs(slope) < _LEAST_DRIFT, _LEAST_DRIFT, slope)
    edges = jnp.clip(jnp.stack([-start, width + 1 - start]) / drift[None], 0, steps[None])
    enters, leaves = jnp.floor(edges.min(axis=0)), jnp.ceil(edges.max(axis=0))
    meets = leaves > enters
    first, end = jnp.where(meets, enters, steps.max()).min(), jnp.where(meets, leaves, 0).max()
    return first.astype(int), end.astype(int)


@jax.named_scope("backproject")
def _smear(sinograms: Array, angles: Array, shape: tuple[int, ...], adjoint: bool = True) -> Array:
    """Give each pixel its two nearest offsets at every angle.

    Joseph's weights are a hat of half-width max(|cos|, |sin|). That leaves a moiré, so `fbp` uses a full one.
    """
    *batch, offsets, count = sinograms.shape
    if count != len(angles):
        raise LusjaxError(f"the sinograms have {count} angles, but {len(angles)} were given")
    table = _table(sinograms.swapaxes(-1, -2))
    y, x = centred(shape[0])[None, :, None], centred(shape[1])[None, None]
    cosines, sines = jnp.cos(angles), jnp.sin(angles)
    hats = jnp.maximum(abs(cosines), abs(sines)) if adjoint else jnp.ones(count)

    def locate(angle: Array) -> tuple[Array, Array]:
        cos, sin, hat = (values.at[angle].get(mode="clip") for values in (cosines, sines, hats))
        at = jnp.clip(_rounded(x * cos) - _rounded(y * sin) + (offsets + 1) / 2, 0, offsets + 1)
        below = at.astype(int)
        weights = [jnp.maximum(hat - gap, 0) / hat**2 for gap in (at - below, below + 1 - at)]
        return below + (jnp.minimum(angle, count) + 1) * (offsets + 3), jnp.stack(weights, axis=1)

    def term(index: Array, weights: Array) -> Array:
        return weights[0] * _take(table, index) + weights[1] * _take(table, index + 1)

    images = _sum_terms((0, count), locate, term, (*shape, table.shape[1]))
    return jnp.moveaxis(images, -1, 0).reshape(*batch, *shape)
