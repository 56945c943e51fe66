"""The losses of both networks."""

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike
from jaxtyping import Array, Float

_USUAL_ERROR, _USUAL_ALVEOLUS_M = 0.07, 100e-6
_TAIL = 0.05  # of the truths, on each side of a 90% interval
_MISSED_RIB, _FALSE_RIB = 0.6, 0.1


def percent_loss(air: Float[Array, "..."], aeration: ArrayLike) -> Array:
    """The paper's Eq. 18: how far the map's mean is from `aeration`, a share from 0 to 1."""
    return jnp.abs(air.mean() - aeration)


def map_loss(logits: Float[Array, "below x"], truth: Float[Array, "below x"], weight: float = 0.5) -> Array:
    """The paper's Eq. 19: the mean cross-entropy, and `weight` times the error of the mean."""
    entropy = optax.sigmoid_binary_cross_entropy(logits, truth).mean()
    return entropy + weight * percent_loss(jax.nn.sigmoid(logits), truth.mean())


def spread_loss(spread: Float[Array, " side"], error: Array) -> Array:
    """The pinball loss, which is least when the truth lies beyond each side's `spread` one time in 20."""
    beyond = jax.lax.stop_gradient(error) * jnp.array([1, -1]) - _USUAL_ERROR * spread
    return jnp.maximum((1 - _TAIL) * beyond, -_TAIL * beyond).sum()


def astray_loss(logit: Array, astray: ArrayLike) -> Array:
    """The cross-entropy, weighted so that taking a rib for the pleura costs more than the reverse."""
    return jnp.where(astray, _MISSED_RIB * jax.nn.softplus(-logit), _FALSE_RIB * jax.nn.softplus(logit))


def alveolus_loss(found: Array, alveolus_m: ArrayLike) -> Array:
    """The squared error of the logarithm of the size. A size of 0 is not known, and costs nothing."""
    known = jnp.asarray(alveolus_m) > 0
    return known * (found - jnp.log(jnp.where(known, alveolus_m, 1) / _USUAL_ALVEOLUS_M)) ** 2


def dice(wall: Float[Array, "row event"], truth: Float[Array, "row event"]) -> Array:
    """The overlap of two segmentations, from 0 to 1."""
    return 2 * jnp.minimum(wall, truth).sum() / (wall.sum() + truth.sum())


def rib_loss(rib: Float[Array, " event"], truth: Float[Array, " event"]) -> Array:
    """The mean cross-entropy of the probability that each beam ends on a rib."""
    return -jnp.log(jnp.maximum(jnp.where(truth, rib, 1 - rib), 0) + 1e-4).mean()


def wall_loss(
    log_wall: Float[Array, "row event"], truth: Float[Array, "row event"], dice_weight: float
) -> Array:
    """The mean cross-entropy, and `dice_weight` times (1 - Dice)."""
    log_lung = jnp.log(1e-7 - jnp.expm1(log_wall))
    entropy = -jnp.mean(truth * log_wall + (1 - truth) * log_lung)
    return entropy + dice_weight * (1 - dice(jnp.exp(log_wall), truth))
