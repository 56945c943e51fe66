"""CPSNet: Cauchy proximal splitting unfolded into layers that share their weights."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Float

from lusjax.blines.convolution import Conv, Padding
from lusjax.compiled import jit
from lusjax.devices import on_cpu
from lusjax.errors import SettingsError

Sinograms = Float[Array, "batch offset angle"]

_LIMITS = {
    "forward_channels": 1024,
    "backward_channels": 1024,
    "backward_convs": 100,
    "layers": 100,
    "contrast_gain": 10_000,
}
_CACHED_PIXELS = 16_384  # so many pixels' features stay in a CPU's cache


@dataclass(frozen=True)
class CPSNetSettings:
    """The architecture. The paper's has 32 and 64 channels, a contrast gain of 1 and padding with zeros.

    Attributes:
        forward_channels, backward_channels: Of each convolution inside that block.
        layers: K, the depth that is trained.
        every_depth: Whether the loss covers every layer's estimate, so that the weights serve any depth up
            to K. The paper's covers only the last, and trains a network for each depth.
        backward_convs: The backward block's convolutions before the last.
        contrast_gain: How much a block's first kernel favours local contrast over brightness, and how much
            its last is damped. A sinogram's noise is far below its level, so this speeds learning.
        padding: Of each block's first convolution. Zeros put a false step round a narrow window.
        precision: Of the convolutions. bfloat16 is for GPUs; the estimate itself stays in float32.
    """

    forward_channels: int = 8
    backward_channels: int = 16
    backward_convs: int = 3
    layers: int = 10
    contrast_gain: float = 16.0
    padding: Padding = "edge"
    precision: Literal["float32", "bfloat16"] = "float32"
    every_depth: bool = True

    def __post_init__(self) -> None:
        for name, most in _LIMITS.items():
            SettingsError.unless(
                1 <= getattr(self, name) <= most, f"{name} must be at least 1, and at most {most}"
            )

    @property
    def macs(self) -> int:
        """Multiply-accumulates for one pixel in one layer (Eqs. 11 and 12)."""
        f, b = self.forward_channels, self.backward_channels
        return 9 * (2 * f + 5 * f * f + 2 * b + (self.backward_convs - 1) * b * b)


class ForwardBlock(nn.Module):
    """Convs(x) of Eq. 4: two blocks of three convolutions, with a skip round each, and one more.

    It starts as the identity: the blocks add nothing to channel 0, and the last kernel reads only that.
    """

    settings: CPSNetSettings

    @nn.compact
    def __call__(self, x: Sinograms) -> Sinograms:
        channels, gain = self.settings.forward_channels, self.settings.contrast_gain

        def spare_first(*arguments: Any) -> Array:
            return nn.initializers.lecun_uniform()(*arguments).at[..., 0].set(0)

        def read_first(*arguments: Any) -> Array:
            return nn.initializers.zeros(*arguments).at[1, 1, 0].set(gain)

        skip = x[..., None]
        for first in (Conv(channels, contrast=gain, padding=self.settings.padding), Conv(channels)):
            features = nn.relu(first(skip.astype(self.settings.precision)))
            features = nn.relu(Conv(channels)(features))
            skip += nn.relu(Conv(channels, kernel_init=spare_first)(features))
        return Conv(1, gain=1 / gain, kernel_init=read_first)(skip)[..., 0]


class BackwardBlock(nn.Module):
    """The learnt proximal step: convolutions with a residual connection. It starts as the identity."""

    settings: CPSNetSettings

    @nn.compact
    def __call__(self, z: Sinograms) -> Sinograms:
        channels, gain = self.settings.backward_channels, self.settings.contrast_gain
        first = Conv(channels, contrast=gain, padding=self.settings.padding)
        features = nn.relu(first(z[..., None].astype(self.settings.precision)))
        for _ in range(self.settings.backward_convs - 1):
            features = nn.relu(Conv(channels)(features))
        return z + Conv(1, gain=1 / gain, kernel_init=nn.initializers.zeros)(features)[..., 0]


class CPSNet(nn.Module):
    """x ← backward((1 − μ)·forward(x) + μ·Ry), from x = Ry.

    Attributes:
        proximal: Any module from sinograms to sinograms, in place of the paper's backward block.
    """

    settings: CPSNetSettings = CPSNetSettings()
    proximal: nn.Module | None = None
    model: ClassVar[str] = "cpsnet"

    @nn.compact
    def __call__(self, sinograms: Sinograms, layers: int | None = None, *, unroll: bool = False) -> Array:
        """The estimates that are trained, [layer, batch, offset, angle]: every layer's, or only the last.

        Set `unroll` before taking gradients: on a CPU, a convolution's gradient is very slow inside a loop.
        """

        def layer(net: CPSNet, x: Sinograms, _: None) -> tuple[Sinograms, Sinograms]:
            mu = net.param("mu", nn.initializers.constant(0.5), ())
            z = (1 - mu) * ForwardBlock(net.settings, name="forward")(x) + mu * sinograms
            x = (net.proximal or BackwardBlock(net.settings, name="backward"))(z)
            return x, x

        layers = layers or self.settings.layers
        if layers == 1:  # Flax traces a loop's body twice
            return layer(self, sinograms, None)[1][None]
        scan = nn.scan(
            layer,
            variable_broadcast="params",
            split_rngs={"params": False},
            length=layers,
            unroll=unroll,
            check_constancy_invariants=self.is_initializing(),
        )
        last, every = scan(self, sinograms, None)
        return every if self.settings.every_depth else last[None]

    @nn.nowrap
    def initial_variables(self, seed: int = 0) -> dict[str, Any]:
        """Fresh weights, with which the network is the identity."""
        key = jax.random.key(seed, impl="unsafe_rbg")  # the default generator takes seconds to compile
        return dict(jax.jit(lambda key: self.init(key, jnp.zeros((1, 3, 3)), 1))(key))


@struct.dataclass
class Denoiser:
    """A CPSNet with its weights. It is a pytree, so pass it to jitted functions as an argument."""

    network: CPSNet = struct.field(pytree_node=False)
    variables: dict[str, Any]

    def __call__(
        self, sinograms: Float[ArrayLike, "*batch offset angle"], layers: int | None = None
    ) -> Float[Array, "*batch offset angle"]:
        """Denoise chord-normalised sinograms of grey levels 0–1, with `layers` layers (all, by default)."""
        trained = self.network.settings.layers
        fewest = 1 if self.network.settings.every_depth else trained
        served = f"1 to {trained}" if fewest < trained else f"only {trained}"
        SettingsError.unless(
            layers is None or fewest <= layers <= trained,
            f"these weights serve {served} layers, not {layers}; set `layers` in the detection settings",
        )
        return _denoise(self, jnp.asarray(sinograms, float), layers)


@jit("layers")
def _denoise(denoiser: Denoiser, sinograms: Array, layers: int | None) -> Array:
    offsets, angles = sinograms.shape[-2:]
    stack = sinograms.reshape(-1, offsets, angles)
    count = len(stack)
    groups = min(count, -(-stack.size // _CACHED_PIXELS)) if on_cpu() else 1
    grouped = jnp.pad(stack, ((0, -count % groups), (0, 0), (0, 0))).reshape(groups, -1, offsets, angles)
    estimates = jax.lax.map(
        lambda group: denoiser.network.apply(denoiser.variables, group, layers)[-1], grouped
    )
    return estimates.reshape(-1, offsets, angles)[:count].reshape(sinograms.shape)
