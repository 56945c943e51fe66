"""Batch normalisation whose statistics do not depend on how the batch is spread over devices."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

BatchMean = Callable[[Array], Array]
"""From one example's value to the mean over its batch. The training loop gives one to each task's loss."""


class BatchNorm(nn.Module):
    """Normalise each channel. Flax's own would count the padding that evens a batch out over devices."""

    momentum: float = 0.9
    epsilon: float = 1e-5

    @nn.compact
    def __call__(self, x: Float[Array, "... channel"], batch_mean: BatchMean | None = None) -> Array:
        """In training, give `batch_mean`. Without it, the running statistics are used and not updated."""
        shape, axes = x.shape[-1:], tuple(range(x.ndim - 1))
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, shape)
        running_variance = self.variable("batch_stats", "variance", jnp.ones, shape)
        scale, bias = (
            self.param("scale", nn.initializers.ones, shape),
            self.param("bias", nn.initializers.zeros, shape),
        )
        mean, variance = running_mean.value, running_variance.value
        if batch_mean is not None:
            mean = batch_mean(x.mean(axes, jnp.float32))
            variance = batch_mean(jnp.mean((x - jnp.expand_dims(mean, axes)) ** 2, axes))
            for running, value in ((running_mean, mean), (running_variance, variance)):
                running.value = self.momentum * running.value + (1 - self.momentum) * value
        scale = scale * jax.lax.rsqrt(variance + self.epsilon)
        return (x * jnp.expand_dims(scale, axes) + jnp.expand_dims(bias - mean * scale, axes)).astype(x.dtype)
