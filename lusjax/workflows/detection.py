"""Find the lines of a clip, with the shipped weights or a user's own."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Array

from lusjax.blines.baselines.classical import cauchy_splitting, lp_admm
from lusjax.blines.cpsnet import Denoiser
from lusjax.blines.cues.parameters import CueParameters
from lusjax.blines.pipeline import analyse_clip
from lusjax.blines.reader import Reader
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.transform import LineTransform
from lusjax.clip import Clip, ClipStream
from lusjax.errors import SettingsError, check_kind
from lusjax.io.folders import as_path
from lusjax.io.results import plain
from lusjax.io.weights import load_weights
from lusjax.lines import ClipLines
from lusjax.physics.radon import mean_along_lines
from lusjax.scan import Scan
from lusjax.study.sources import open_source, scan_stream
from lusjax.workflows.networks import build_cues, build_denoiser, build_finder, build_lung_check

if TYPE_CHECKING:
    from lusjax.workflows.streaming import Stream

Restoration = Callable[[Array], Array]
"""Any JAX function from sinograms [..., offset, angle] of grey levels to restored ones."""

_WITHOUT_WEIGHTS: dict[str, Callable[..., Array]] = {
    "radon": mean_along_lines,
    "cps": cauchy_splitting,
    "admm": lp_admm,
}


class Detector:
    """Line detection that loads and compiles once, for any number of clips.

    Args:
        settings: The method and its thresholds.
        weights: A run folder or an exported file, of any of the models blines, cpsnet, dubline and lungnet.
            It takes the place of that model's shipped weights.
        network: In place of the method's restoration: a `Denoiser`, or any JAX function of sinograms.

    >>> detector = lusjax.Detector(network=lambda sinograms: sinograms.clip(0, 1))
    >>> detector(lusjax.open_clip("clip.mp4")).summary.assessable
    True
    """

    def __init__(
        self,
        settings: DetectionSettings | None = None,
        weights: str | PathLike[str] | None = None,
        *,
        network: Denoiser | Restoration | None = None,
    ) -> None:
        check_kind(DetectionSettings, settings=settings)
        self.settings = settings = settings or DetectionSettings()
        learnt = network is None and settings.method not in _WITHOUT_WEIGHTS
        used = {model: load_weights(None, model) for model in ["lungnet"] + [settings.method] * learnt}
        self.weights_hash = used[settings.method].hash if learnt else None
        if weights is not None:
            own = load_weights(weights, "cpsnet", "dubline", "blines", "lungnet")
            restorer = "your own network" if network else f"the method {settings.method}"
            SettingsError.unless(
                own.model in (*used, "blines"), f"{restorer} takes no weights of {own.model}"
            )
            used[own.model] = own
            self.weights_hash = own.hash
        if network is not None:
            self.weights_hash = secrets.token_hex(8)  # code has no hash, so no result is reused
        elif learnt:
            network = build_denoiser(used[settings.method], precision=settings.precision)
        self.reader = Reader(
            _transform(settings, network),
            build_cues(used["blines"]) if "blines" in used else CueParameters(),
            build_lung_check(used["lungnet"]),
            build_finder(used.get("blines")),
        )

    @property
    def provenance(self) -> dict[str, Any]:
        """The weights and settings, as results record them."""
        return {"weights_hash": self.weights_hash, "settings": plain(self.settings)}

    def __call__(self, clip: Clip | ClipStream | Scan | str | PathLike[str]) -> ClipLines:
        return analyse_clip(_stream(clip), self.settings, self.reader)

    def stream(self, rate_hz: float, *, keep: bool = True) -> "Stream":
        """Read live frames. Each gets its lines at most 0.3 s of frames later, in constant memory.

        Args:
            rate_hz: The frames a second.
            keep: Keep the frames in a temporary file without a name, so that the last summary is exactly
                that of the same frames as a clip. Past 20,000 frames or 4 GB, it stays the running one.

        Returns:
            A stream to `push` frames into, and then to `finish`.

        >>> stream = lusjax.Detector().stream(rate_hz=25)
        >>> lines = [each for frame in lusjax.read_clip("clip.mp4").frames for each in stream.push(frame)]
        >>> len(lines + stream.finish()), stream.summary.b_line_count
        (12, 1)
        """
        from lusjax.workflows.streaming import Stream  # which loads the phantoms

        check_kind(Real, rate_hz=rate_hz)
        return Stream(self.settings, self.reader, rate_hz, keep=keep)


def detect_lines(
    clip: Clip | ClipStream | Scan | str | PathLike[str],
    settings: DetectionSettings | None = None,
    weights: str | PathLike[str] | None = None,
) -> ClipLines:
    """The pleura, A-lines and B-lines of every frame of a clip or an RF scan, or of a file of either.

    Args:
        settings: The method and its thresholds.
        weights: A run folder or a file, in place of the shipped weights.

    Returns:
        Each frame's lines, and the clip's figures or the reason that it has none.

    >>> lusjax.detect_lines("clip.mp4").summary.b_line_count
    1
    """
    return Detector(settings, weights)(clip)


def _stream(clip: Clip | ClipStream | Scan | np.ndarray | str | PathLike[str]) -> ClipStream:
    if isinstance(clip, np.ndarray | list):
        clip = Clip(np.asarray(clip))
    if isinstance(clip, Clip):
        return ClipStream.of(clip)
    if isinstance(clip, Scan):
        return scan_stream(clip)
    return clip if isinstance(clip, ClipStream) else open_source(as_path(clip))


def _transform(settings: DetectionSettings, network: Denoiser | Restoration | None) -> LineTransform:
    if network is None:
        return LineTransform(_WITHOUT_WEIGHTS[settings.method])
    if isinstance(network, Denoiser):
        return LineTransform(_Restorer(settings.layers), network)
    return LineTransform(lambda patches, angles, offsets: network(mean_along_lines(patches, angles, offsets)))


@dataclass(frozen=True)
class _Restorer:
    """Those of one depth are equal, so that detectors share their compiled code."""

    layers: int

    def __call__(self, denoiser: Denoiser, patches: Array, angles_deg: Array, offsets: int) -> Array:
        return denoiser(mean_along_lines(patches, angles_deg, offsets), self.layers)
