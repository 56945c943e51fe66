"""Networks rebuilt from weights files."""

from os import PathLike

import flax.linen as nn
import jax

from lusjax.blines.cpsnet import CPSNet, CPSNetSettings, Denoiser
from lusjax.io.weights import load_weights
from lusjax.settings import merge_settings


def load_cpsnet(
    source: str | PathLike[str] | None = None, *, proximal: nn.Module | None = None, **overrides: object
) -> tuple[Denoiser, str]:
    """Load a trained CPSNet.

    Args:
        source: A weights file, a run folder, "cpsnet_paper" for the shipped paper-size network, or None for
            the shipped narrow one.
        proximal: The block that the weights were trained with, if it was not the paper's.
        overrides: Settings to change, such as `precision="bfloat16"`.

    Returns:
        A function from sinograms to restored ones, and the weights' hash.

    >>> denoiser, _ = lusjax.load_cpsnet()
    >>> denoiser(jax.numpy.ones((1, 48, 5)), layers=2).shape
    (1, 48, 5)
    """
    weights = load_weights(source, "cpsnet")
    network = CPSNet(merge_settings(CPSNetSettings(), {**weights.architecture, **overrides}), proximal)
    variables = weights.variables_like(jax.eval_shape(network.initial_variables))
    return Denoiser(network, jax.device_put(variables)), weights.hash
