"""What the detector has learnt, and the cues run on any number of frames with one compilation."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import Float

from lusjax.blines.cues.lung import Lung, measure_lung
from lusjax.blines.cues.parameters import CueParameters
from lusjax.blines.cues.strength import cues
from lusjax.blines.cues.view import LungView
from lusjax.blines.lungnet.network import LungCheck
from lusjax.blines.pleura.following import Grids
from lusjax.blines.pleura.parameters import PleuraParameters
from lusjax.blines.settings import Thresholds
from lusjax.blines.transform import LineTransform
from lusjax.compiled import jit

MEASURED_AT_ONCE = 16  # frames
WEIGHED_AT_ONCE = 128

_measure_lung: Callable[..., Lung] = jit()(measure_lung)
_cues = jit()(cues)


@dataclass(frozen=True)
class Reader:
    """The transform with its restoration, the cues' parameters, LungNet, and the pleura finder's weights."""

    transform: LineTransform
    parameters: CueParameters
    lung_check: LungCheck
    finder: PleuraParameters

    def measure(self, grids: Grids, view: LungView) -> Lung:
        """`measure_lung`, a few frames at a time."""
        return self.start_measuring(grids, view)()

    def start_measuring(self, grids: Grids, view: LungView) -> Callable[[], Lung]:
        """Set the device to that work, and give the function that waits for it."""
        parts = []
        for start in range(0, len(grids), MEASURED_AT_ONCE):
            frames = np.minimum(start + np.arange(MEASURED_AT_ONCE), len(grids) - 1)
            parts.append(_measure_lung(self.transform.line_means, grids[frames], view.of_frames(frames)))
        return lambda: jax.tree.map(lambda *values: np.concatenate(values)[: len(grids)], *parts)


def weigh(
    parameters: CueParameters, thresholds: Thresholds, lung: Lung, view: LungView
) -> Float[np.ndarray, "cue frame beam"]:
    """`cues`, for any number of frames."""
    count, parts = len(view.times_s), []
    for frames in np.array_split(np.arange(count), -(-count // WEIGHED_AT_ONCE)):
        strengths = _cues(parameters, thresholds, *padded(lung, view, frames, WEIGHED_AT_ONCE))
        parts.append(np.asarray(strengths)[:, : len(frames)])
    return np.concatenate(parts, axis=1)


def padded(lung: Lung, view: LungView, frames: np.ndarray, length: int) -> tuple[Lung, LungView]:
    """`frames`, followed up to `length` by copies that lie too far off in time to have any effect."""
    chosen = np.pad(frames, (0, length - len(frames)), mode="edge")
    view = view.of_frames(chosen)
    times_s = view.times_s - view.times_s[0] + np.float32(1e4) * (np.arange(length) >= len(frames))
    return Lung(*(values[chosen] for values in lung)), view._replace(times_s=times_s)
