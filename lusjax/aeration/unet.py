"""The UNet that both the chest wall network and LUNA end in."""

from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from lusjax.errors import SettingsError
from lusjax.normalisation import BatchMean, BatchNorm

Plane = Float[Array, "row column channel"]
Precision = Literal["float32", "bfloat16"]


def check_widths(down: tuple[int, ...], up: tuple[int, ...]) -> None:
    """Refuse channel counts from which no `UNet` can be built."""
    SettingsError.unless(2 <= len(down) <= 6, "down must list the channels of 2 to 6 levels")
    SettingsError.unless(len(up) == len(down) - 1, "up must list one level fewer than down")
    SettingsError.unless(
        all(1 <= width <= 2048 for width in down + up), "down and up must be from 1 to 2048 channels"
    )


class _Block(nn.Module):
    channels: tuple[int, int]
    precision: Precision

    @nn.compact
    def __call__(self, x: Plane, batch_mean: BatchMean | None) -> Plane:
        for channels in self.channels:
            # Repeated sides make a narrow strip look like the middle of a wide scan.
            x = jnp.pad(x, ((0, 0), (1, 1), (0, 0)), "edge")
            x = nn.Conv(channels, (3, 3), padding=((1, 1), (0, 0)), use_bias=False, dtype=self.precision)(x)
            x = nn.relu(BatchNorm()(x, batch_mean))
        return x


class UNet(nn.Module):
    """Two convolutions at each level, for a plane of any size.

    Attributes:
        down: The channels at full size, and after each halving.
        up: The channels after each doubling, which is joined with the level's own features.
        precision: The type of the convolutions. bfloat16 is for GPUs; weights and the result stay in float32.
        narrowing: On the way up, a level's second convolution halves the channels, except at full size.
    """

    down: tuple[int, ...]
    up: tuple[int, ...]
    precision: Precision = "float32"
    narrowing: bool = False

    @nn.compact
    def __call__(self, x: Plane, batch_mean: BatchMean | None = None) -> Plane:
        rows, columns, _ = x.shape
        stride = 2 ** len(self.up)
        x = jnp.pad(x, ((0, -rows % stride), (0, -columns % stride), (0, 0)), "edge")
        x, skips = _Block((self.down[0],) * 2, self.precision)(x, batch_mean), []
        for channels in self.down[1:]:
            skips.append(x)
            halved = x.reshape(len(x) // 2, 2, -1, 2, x.shape[-1]).mean(axis=(1, 3))
            x = _Block((channels, channels), self.precision)(halved, batch_mean)
        for channels in self.up:
            joined = jnp.concatenate([x.repeat(2, axis=0).repeat(2, axis=1), skips.pop()], axis=-1)
            narrowed = max(channels // 2, 1) if self.narrowing and skips else channels
            x = _Block((channels, narrowed), self.precision)(joined, batch_mean)
        return x[:rows, :columns].astype(jnp.float32)
