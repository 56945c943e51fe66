"""How far the cues' strengths are from a clip's labels, in a form that has a gradient."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, Float

from lusjax.blines.cues.lung import Lung
from lusjax.blines.cues.parameters import CueParameters
from lusjax.blines.cues.strength import cues
from lusjax.blines.cues.view import LungView
from lusjax.blines.settings import Thresholds
from lusjax.lines import MOST_LINES

CLIP_STEEPNESS = 3.0  # the log odds of a B-line, for each unit of log strength
BEAM_STEEPNESS = 6.0  # the same for a beam's being covered
SOFTNESS = 0.15  # in log strength: how far below the strongest a cue still gets some of the gradient
COUNT_WEIGHT = 0.3
BOX_WEIGHT = 10.0  # few beams of a frame are in doubt
LINE_PERCENT = 10  # that single lines cover before they count as a band


class LabelledLung(NamedTuple):
    """Some seconds of a clip as the cues measured them, and what is known of its lines.

    Attributes:
        pleura: 1 in the rib spaces, and 0 elsewhere and in frames that only pad.
        counts: The least and the most lines that the labels allow.
        covered: 1 in the beams of labelled lines.
        drawn: 1 in the frames whose lines are labelled.
    """

    lung: Lung
    view: LungView
    pleura: Float[ArrayLike, "frame beam"]
    counts: Float[ArrayLike, " 2"]
    covered: Float[ArrayLike, "frame beam"]
    drawn: Float[ArrayLike, " frame"]


def cue_loss(parameters: CueParameters, thresholds: Thresholds, example: LabelledLung) -> Array:
    """The sum of three losses: whether there is a line, how many there are, and where."""
    pleura, drawn = jnp.asarray(example.pleura), jnp.asarray(example.drawn)
    least, most = jnp.asarray(example.counts)
    each = cues(parameters, thresholds, example.lung, example.view)
    logs = _strongest(jnp.log(each * pleura[None] + 1e-3), axis=0)

    evidence = _worst_moment(_strongest(logs, axis=1))
    presence = optax.sigmoid_binary_cross_entropy(CLIP_STEEPNESS * evidence, least > 0)

    cover = jax.nn.sigmoid(BEAM_STEEPNESS * logs)
    lines = jnp.maximum(jnp.diff(cover, axis=1, prepend=0), 0).sum(axis=1)
    percent = 100 * cover.sum(axis=1) / jnp.maximum(pleura.sum(axis=1), 1)
    count = jnp.minimum(_worst_moment(jnp.maximum(lines, (percent - LINE_PERCENT) / 10)), MOST_LINES)
    miscount = optax.huber_loss(count, jnp.clip(count, least, most))

    misses = optax.sigmoid_binary_cross_entropy(BEAM_STEEPNESS * logs, jnp.asarray(example.covered))
    weights = pleura * drawn[:, None]
    misplacing = (misses * weights).sum() / jnp.maximum(weights.sum(), 1)
    return presence * ((least > 0) | (most == 0)) + COUNT_WEIGHT * miscount + BOX_WEIGHT * misplacing


def _strongest(values: Array, axis: int) -> Array:
    """The maximum, with the gradient of a soft one, so that a cue which never wins can still learn."""
    soft = SOFTNESS * jax.nn.logsumexp(values / SOFTNESS, axis)
    return soft + jax.lax.stop_gradient(values.max(axis) - soft)


def _worst_moment(values: Float[Array, " frame"]) -> Array:
    """The most that two successive frames reach."""
    return _strongest(jnp.minimum(values[1:], values[:-1]), axis=0)
