"""The lung below the pleura, measured along each line in each frame. CPSNet restores its Radon transform."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lusjax.blines.cues.filters import Values, across, gaussian
from lusjax.blines.cues.view import LAYERS, LungView
from lusjax.blines.strips import BEAMS

LineMeans = Callable[[Array, Array, int], Array]
"""(patches [..., row, column], angles in degrees, offsets) to the mean grey level along each line."""

LAYER_ROWS = 16
ANGLES_DEG = (-8.0, 0.0, 8.0)  # the lung is upright by then; the neighbours are for the network
STRIPED_ROWS = slice(6, 4 * LAYER_ROWS)  # clear of the pleura's own glow and of the far field's noise
STRIPE_ROWS = 2.4  # a rise and fall that is shorter than this is a stripe
EDGE_BEAMS = 4  # from outside a line to inside it


class Lung(NamedTuple):
    """Levels along the lines that run down from the pleura, as shares of its echo.

    Attributes:
        layers: The level in each layer of depth. A B-line is bright in all of them.
        stripes: How much the level rises and falls along the line: high where A-lines stand.
        layering: The same for structures many beams wide, in which speckle has no part.
        outline: The height of the lower of two edges that enclose the line through the whole depth, with
            pleura beyond one of them. The column between two ribs has shadow beyond both.
    """

    layers: Float[Array, "frame layer beam"]
    stripes: Float[Array, "frame beam"]
    layering: Float[Array, "frame beam"]
    outline: Float[Array, "frame beam"]


def measure_lung(line_means: LineMeans, grids: Float[Array, "frame depth beam"], view: LungView) -> Lung:
    """Measure each frame alone."""
    frames, _, beams = grids.shape
    lung = _upright(grids, view)
    patches = lung.reshape(frames, LAYERS, LAYER_ROWS // 2, 2, beams).mean(axis=3)
    layers = line_means(patches, jnp.array(ANGLES_DEG), beams)[..., 1] / view.full_echo

    rows = jnp.arange(lung.shape[1], dtype=float)
    detail = (jnp.eye(len(rows)) - gaussian(rows, STRIPE_ROWS))[STRIPED_ROWS] @ lung / view.full_echo
    seen = jnp.repeat(view.seen, LAYER_ROWS, axis=0)[None, STRIPED_ROWS] + 1e-3

    def unevenness(width: float) -> Array:
        return (jnp.abs(across(detail, width)) * seen).sum(axis=1) / seen.sum(axis=1)

    thirds = jnp.stack([depth_mean(layers, view.seen, top, top + 2) for top in (0, 2, 4)])
    return Lung(layers, unevenness(1), unevenness(4), _outline(across(thirds, 0.7), view.pleura))


def depth_mean(values: Float[Array, "frame layer beam"], seen: Values, top: int, bottom: int) -> Array:
    """The mean of the seen layers from `top` to before `bottom`, or else the last seen one above."""
    layer = jnp.arange(LAYERS)[:, None]
    last = layer == (seen * layer).max(axis=0, keepdims=True)
    weights = seen * ((layer >= top) | last) * (layer < bottom)
    return (values * weights[None]).sum(axis=1) / jnp.maximum(weights.sum(axis=0, keepdims=True), 1)


def _upright(grids: Array, view: LungView) -> Float[Array, "frame row beam"]:
    """Each beam stretched from its pleura to its end, and each line stood upright."""
    _, rows, beams = grids.shape
    shares = ((jnp.arange(LAYERS * LAYER_ROWS) + 0.5) / (LAYERS * LAYER_ROWS))[None, :, None]
    top = view.top[:, None]
    stretched = _interpolate(grids, top + shares * (rows - 1 - top), axis=1)
    return _interpolate(stretched, jnp.arange(beams)[None, None] + shares * view.lean[None, None], axis=2)


def _interpolate(values: Array, positions: Array, axis: int) -> Array:
    positions = jnp.clip(positions, 0, values.shape[axis] - 1.001)
    before = positions.astype(int)
    low, high = (jnp.take_along_axis(values, index, axis, mode="clip") for index in (before, before + 1))
    return low + (positions - before) * (high - low)


def _outline(thirds: Float[Array, "third frame beam"], pleura: Float[Values, "frame beam"]) -> Array:
    both_ways = jax.vmap(_rise)(jnp.stack([thirds, thirds[..., ::-1]]), jnp.stack([pleura, pleura[:, ::-1]]))
    (left, left_on_pleura), (right, right_on_pleura) = both_ways[0], both_ways[1, ..., ::-1]
    return jnp.maximum(jnp.minimum(left_on_pleura, right), jnp.minimum(left, right_on_pleura))


def _rise(thirds: Array, pleura: Array) -> Float[Array, "2 frame beam"]:
    """The height that the level has kept, in every third, since an edge to the left of each beam.

    First over any edge, and then over those that have pleura beyond them.
    """
    beams = thirds.shape[-1]
    edge = round(EDGE_BEAMS * beams / BEAMS)
    feet = jnp.arange(beams)  # of the edges: the last beam outside each
    on_pleura = jnp.pad(pleura, ((0, 0), (edge // 2, 0)))[:, :beams]
    tops = jnp.pad(thirds, ((0, 0), (0, 0), (0, edge)))[..., edge:]

    def advance(kept: Array, beam: Array) -> tuple[Array, Array]:
        height = (thirds[..., beam, None] - thirds).min(axis=0)
        kept = jnp.where((beam >= feet + edge)[None], jnp.minimum(kept, height), kept)
        inside = kept * (beam >= feet + edge // 2)[None]
        return kept, jnp.stack([inside.max(axis=-1), (inside * on_pleura).max(axis=-1)])

    return jnp.moveaxis(jax.lax.scan(advance, (tops - thirds).min(axis=0), feet)[1], 0, -1)
