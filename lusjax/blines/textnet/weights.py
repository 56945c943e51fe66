"""Open TextNet's weights."""

from functools import cache
from os import PathLike

from lusjax.blines.textnet.network import TextFinder, TextNet, TextNetSettings
from lusjax.io.weights import load_weights
from lusjax.settings import stored_settings


def load_textnet(source: str | PathLike[str] | None = None) -> TextFinder:
    """The finder of a run folder or a file, or the shipped one."""
    weights = load_weights(source, "textnet")
    network = TextNet(stored_settings(TextNetSettings(), weights.architecture))
    return TextFinder(network, weights.on_device(network.initial_variables))


shipped_textnet = cache(load_textnet)
