"""Networks rebuilt from weights files."""

from dataclasses import replace
from os import PathLike

import flax.linen as nn
import jax

from lusjax.blines.baselines.dubline import Dubline
from lusjax.blines.cpsnet import CPSNet, Denoiser
from lusjax.blines.cues.parameters import CueParameters
from lusjax.blines.lungnet.network import LungCheck, LungNet, LungNetSettings
from lusjax.blines.pleura.parameters import PleuraParameters
from lusjax.io.weights import Weights, load_weights
from lusjax.settings import parse_settings, stored_settings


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
    return build_denoiser(weights, proximal, **overrides), weights.hash


def load_dubline(source: str | PathLike[str] | None = None) -> tuple[Denoiser, str]:
    """A trained DUBLINE, from a file, a run folder or the shipped weights; and its hash."""
    weights = load_weights(source, "dubline")
    return build_denoiser(weights), weights.hash


def load_lungnet(source: str | PathLike[str] | None = None) -> tuple[LungCheck, str]:
    """The network that tells aerated lung, from a file, a run folder or the shipped weights; and its hash."""
    weights = load_weights(source, "lungnet")
    return build_lung_check(weights), weights.hash


def load_cues(source: str | PathLike[str]) -> tuple[CueParameters, str]:
    """The parameters that `train --model=blines` fitted, from a file or a run folder; and their hash."""
    weights = load_weights(source, "blines")
    return build_cues(weights), weights.hash


def build_denoiser(weights: Weights, proximal: nn.Module | None = None, **overrides: object) -> Denoiser:
    """CPSNet or DUBLINE, whichever `weights` are of."""
    kind = Dubline if weights.model == Dubline.model else CPSNet
    network = kind(stored_settings(kind().settings, {**weights.architecture, **overrides}), proximal)
    unchanged = proximal is None and overrides.keys() <= {"precision"}
    weights = replace(weights, shipped=weights.shipped and unchanged)
    return Denoiser(network, weights.on_device(network.initial_variables))


def build_lung_check(weights: Weights) -> LungCheck:
    """The LungNet of `weights`."""
    network = LungNet(stored_settings(LungNetSettings(), weights.architecture))
    return LungCheck(network, weights.on_device(network.initial_variables))


def build_finder(weights: Weights | None) -> PleuraParameters:
    """The pleura finder that was fitted with the cues in `weights`, or else the shipped one."""
    return parse_settings(PleuraParameters, weights.metadata.get("pleura", {}) if weights else {})


def build_cues(weights: Weights) -> CueParameters:
    """The parameters in `weights`."""
    parameters = CueParameters.from_variables(weights.variables_like(CueParameters().variables()))
    return jax.tree.map(float, parameters)
