"""Find the lines of a clip, with the shipped weights or a user's own."""

from collections.abc import Callable
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from jaxtyping import Array

from lusjax.blines.classical import cauchy_splitting, lp_admm
from lusjax.blines.cpsnet import Denoiser
from lusjax.blines.pipeline import analyse_clip
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.transform import LineTransform
from lusjax.clip import Clip, ClipStream
from lusjax.errors import SettingsError
from lusjax.io.results import plain
from lusjax.lines import ClipLines
from lusjax.physics.radon import mean_along_lines
from lusjax.study.sources import open_source
from lusjax.workflows.networks import load_cpsnet

_WITHOUT_WEIGHTS: dict[str, Callable[..., Array]] = {
    "radon": mean_along_lines,
    "cps": cauchy_splitting,
    "admm": lp_admm,
}


class Detector:
    """Line detection that loads and compiles once, for any number of clips.

    Args:
        weights: A run folder or an exported file, in place of the shipped CPSNet.
    """

    def __init__(
        self, settings: DetectionSettings | None = None, weights: str | PathLike[str] | None = None
    ) -> None:
        self.settings = settings = settings or DetectionSettings()
        self.weights_hash: str | None = None
        if settings.method == "cpsnet":
            denoiser, self.weights_hash = load_cpsnet(weights, precision=settings.precision)
            self.transform = LineTransform(_restorer(settings.layers), denoiser)
        else:
            SettingsError.unless(weights is None, f"the method {settings.method} takes no weights")
            self.transform = LineTransform(_WITHOUT_WEIGHTS[settings.method])

    @property
    def provenance(self) -> dict[str, Any]:
        """The weights and settings, as results record them."""
        return {"weights_hash": self.weights_hash, "settings": plain(self.settings)}

    def __call__(self, clip: Clip | ClipStream) -> ClipLines:
        stream = ClipStream.of(clip) if isinstance(clip, Clip) else clip
        return analyse_clip(stream, self.settings, self.transform)


def detect_lines(
    clip: Clip | ClipStream | str | PathLike[str],
    settings: DetectionSettings | None = None,
    weights: str | PathLike[str] | None = None,
) -> ClipLines:
    """The pleura, A-lines and B-lines of every frame of a clip, a clip's file or an RF scan's file.

    Args:
        settings: The method and its thresholds.
        weights: A run folder or a file, in place of the shipped weights.

    Returns:
        Each frame's lines, and the clip's figures or the reason that it has none.

    >>> lusjax.detect_lines("clip.mp4").summary.b_line_count
    1
    """
    return Detector(settings, weights)(
        clip if isinstance(clip, Clip | ClipStream) else open_source(Path(clip))
    )


@cache  # one function a depth, so that detectors share their compiled code
def _restorer(layers: int) -> Callable[..., Array]:
    def restore(denoiser: Denoiser, patches: Array, angles_deg: Array, offsets: int) -> Array:
        return denoiser(mean_along_lines(patches, angles_deg, offsets), layers)

    return restore
