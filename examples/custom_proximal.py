"""Train CPSNet with a proximal block and a loss of your own: `python examples/custom_proximal.py FOLDER`."""

import sys
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

import lusjax
from lusjax.blines.convolution import Conv
from lusjax.blines.cpsnet import CPSNetSettings
from lusjax.physics.radon import mean_along_lines
from lusjax.training.sinogram_pairs import PairSettings, Window
from lusjax.training.task import TrainingSettings
from lusjax.workflows.train_clips import ClipSettings
from lusjax.workflows.train_cpsnet import Recipe, make_task


class Shrinkage(nn.Module):
    """Subtract what is small in a learnt bank of filters, and keep what is large: a learnt soft threshold."""

    @nn.compact
    def __call__(self, z: jax.Array) -> jax.Array:  # [batch, offset, angle]
        small = jnp.tanh(Conv(8, contrast=8.0, padding="edge")(z[..., None]))
        return z - Conv(1, gain=1 / 8, kernel_init=nn.initializers.zeros)(small)[..., 0]


def charbonnier(estimates: jax.Array, target: jax.Array) -> jax.Array:
    """A smooth ℓ1 loss on the last layer's estimate."""
    return jnp.sqrt((estimates[-1] - target) ** 2 + 1e-4).mean()


def main(folder: Path, steps: int = 400) -> tuple[float, float]:
    """Train on phantoms, draw the effect on two noisy B-lines, and give the errors before and after."""
    recipe = Recipe(
        network=CPSNetSettings(layers=2),
        clips=ClipSettings(phantoms=4, grid=(240, 192)),
        pairs=PairSettings((Window(48, 9, (24, 48), (24, 48), (0, 0), (3, 3)),), shrink=(1, 2), noise=0.3),
        training=TrainingSettings(epochs=1, steps_per_epoch=steps, batch_size=4, warmup_steps=10),
        validation_examples=16,
    )
    weights = lusjax.train(make_task(recipe, proximal=Shrinkage(), loss=charbonnier), recipe, folder)
    denoiser, _ = lusjax.load_cpsnet(weights, proximal=Shrinkage())

    beams = np.tile(np.arange(48), (24, 1))
    image = 0.25 + 0.2 * np.exp(-(((beams - 15) / 2.5) ** 2)) + 0.12 * np.exp(-(((beams - 32) / 4) ** 2))
    noise = np.random.default_rng(0).normal(0, 0.15, image.shape)
    clean, noisy = mean_along_lines(np.stack([image, image + noise]), np.linspace(-12, 12, 9), 48)
    denoised = denoiser(noisy)

    def error(sinogram: jax.Array) -> float:
        return float(jnp.sqrt(jnp.mean((sinogram - clean) ** 2)))

    figure = Figure((6, 2.4), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "offset (beams)", "ylabel": "mean grey level at 0°"})
    for name, sinogram, style in (
        ("noisy", noisy, "0.7"),
        ("clean", clean, "k--"),
        ("denoised", denoised, "C0"),
    ):
        axes.plot(sinogram[:, 4], style, label=name)
    axes.legend(frameon=False)
    figure.savefig(folder / "custom_proximal.png", dpi=90)
    return error(noisy), error(denoised)


if __name__ == "__main__":
    print("RMS error: {:.4f} before, {:.4f} after".format(*main(Path(sys.argv[1]))))
