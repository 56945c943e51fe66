"""The 3×3 convolution that CPSNet is made of, arranged for a CPU or for an accelerator."""

from functools import partial, reduce
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lusjax.devices import on_cpu

Features = Float[Array, "batch offset angle channel"]
Kernel = Float[Array, "3 3 channel out"]
Padding = Literal["zeros", "edge"]

_NARROW = 16  # channels
_LAYOUT = "NHWC", "HWIO", "NHWC"
_GRADIENT_LAYOUT = "CHWN", "IHWO", "HWNC"  # which gives the kernel's gradient the usual layout
_PIECE_PIXELS = 2048  # whose features stay in the cache


def convolve(features: Features, kernel: Kernel, padding: Padding = "zeros") -> Features:
    """Correlate, keeping the size. On a CPU, XLA is slow for few channels, and its gradient for many."""
    if not on_cpu():
        return (_by_shifts if 1 in kernel.shape[2:] else _by_xla)(padding, features, kernel)
    return (_by_product if max(kernel.shape[2:]) <= _NARROW else _wide)(padding, features, kernel)


def _pad(array: Array, padding: Padding) -> Array:
    return jnp.pad(array, ((0, 0), (1, 1), (1, 1), (0, 0)), "edge" if padding == "edge" else "constant")


def _by_xla(padding: Padding, features: Features, kernel: Kernel) -> Features:
    features, extent = (features, "SAME") if padding == "zeros" else (_pad(features, padding), "VALID")
    return jax.lax.conv_general_dilated(features, kernel, (1, 1), extent, None, None, _LAYOUT)


def _by_shifts(padding: Padding, features: Features, kernel: Kernel) -> Features:
    """Add nine shifted products, for one channel in or out.

    That channel is the sinogram itself. A GPU's matrix units would round it to 10 bits, and be mostly idle.
    """
    _, offsets, angles, _ = features.shape
    padded, taps = _pad(features, padding).astype(float), kernel.astype(float)
    products = (
        padded[:, i : i + offsets, j : j + angles, :, None] * taps[None, None, None, i, j]
        for i, j in np.ndindex(3, 3)
    )
    return reduce(jnp.add, products).sum(axis=3).astype(features.dtype)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _by_product(padding: Padding, features: Features, kernel: Kernel) -> Features:
    """Stack three shifts in angle, multiply once, and add three shifts in offset.

    The batch is innermost, so that it fills the vector registers. XLA cancels the transposes between layers.
    """
    batch, offsets, angles, channels = features.shape
    padded = _pad(features.transpose(3, 1, 2, 0), padding)
    stacked = jnp.concatenate([padded[:, :, j : j + angles] for j in range(3)]).reshape(3 * channels, -1)
    rows = kernel.transpose(0, 3, 1, 2).reshape(-1, 3 * channels) @ stacked
    above, level, below = rows.reshape(3, -1, offsets + 2, angles, batch)
    return (above[:, :-2] + level[:, 1:-1] + below[:, 2:]).transpose(3, 1, 2, 0)


# Derivatives are quicker by XLA's routine.
_by_product.defjvp(lambda padding, primals, tangents: jax.jvp(partial(_by_xla, padding), primals, tangents))


def _by_taps(padded: Features, kernel: Kernel) -> Features:
    """For one channel out: multiply by all nine taps at once, and then shift."""
    offsets, angles = padded.shape[1] - 2, padded.shape[2] - 2
    products = jnp.einsum("boac,ijc->boaij", padded, kernel[..., 0])
    shifted = (products[:, i : i + offsets, j : j + angles, i, j] for i, j in np.ndindex(3, 3))
    return reduce(jnp.add, shifted)[..., None]


def _by_rows(padded: Features, kernel: Kernel) -> Features:
    """Leave the channels inside the rows and step over them, in pieces that stay in the cache."""
    batch, height, width, channels = padded.shape
    tall = padded.reshape(batch * height, width * channels)
    count = -(-len(tall) * width // _PIECE_PIXELS)
    rows = -(-len(tall) // count)
    tall = jnp.pad(tall, ((0, rows * count + 2 - len(tall)), (0, 0)))
    taps = kernel.reshape(1, 3, 3 * channels, -1)

    def correlate(first: Array) -> Array:
        piece = jax.lax.dynamic_slice_in_dim(tall, first, rows + 2)[None, :, :, None]
        return jax.lax.conv_general_dilated(piece, taps, (1, channels), "VALID", None, None, _GRADIENT_LAYOUT)

    pieces = jax.lax.map(jax.checkpoint(correlate, prevent_cse=False), rows * jnp.arange(count))
    joined = pieces.reshape(rows * count, width - 2, -1)[: batch * height]
    return joined.reshape(batch, height, width - 2, -1)[:, :-2]


def _wide_tangent(padding: Padding, given: tuple, tangents: tuple) -> tuple[Features, Features]:
    """The kernel's part is in a form whose transpose, the kernel's gradient, XLA runs fast."""
    (features, kernel), (of_features, of_kernel) = given, tangents
    by_kernel = (_by_taps if kernel.shape[3] == 1 else _by_rows)(_pad(features, padding), of_kernel)
    return _by_xla(padding, features, kernel), _by_xla(padding, of_features, kernel) + by_kernel


_wide = jax.custom_jvp(_by_xla, nondiff_argnums=(0,))
_wide.defjvp(_wide_tangent)


class Conv(nn.Module):
    """A 3×3 convolution with a bias, on [batch, offset, angle, channel].

    The kernel used is `gain` · (its mean over the taps + `contrast` · the rest). That does not change what
    the network can learn, only how fast the optimiser moves in each direction.
    """

    channels: int
    gain: float = 1.0
    contrast: float = 1.0
    padding: Padding = "zeros"
    kernel_init: nn.initializers.Initializer = nn.initializers.he_uniform()

    @nn.compact
    def __call__(self, features: Features) -> Features:
        kernel = self.param("kernel", self.kernel_init, (3, 3, features.shape[-1], self.channels))
        bias = self.param("bias", nn.initializers.zeros, (self.channels,))
        kernel = kernel + (self.contrast - 1) * (kernel - kernel.mean((0, 1), keepdims=True))
        kernel, bias = ((self.gain * values).astype(features.dtype) for values in (kernel, bias))
        return convolve(features, kernel, self.padding) + bias[None, None, None]
