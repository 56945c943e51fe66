"""Link candidates from frame to frame, and keep the lines that last."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from lusjax.blines.cues.candidates import Candidate

LONGEST_GAP_S = 0.12
TOP_SPEED = 0.5  # sector widths a second


@dataclass(frozen=True)
class Track:
    """A B-line in each frame from `start` on. `confidence` is 0.5 for one that just reaches the threshold."""

    start: int
    beams: Float[np.ndarray, " frame"]
    widths: Float[np.ndarray, " frame"]
    confidence: float


def track_lines(
    candidates: list[list[Candidate]], beams: int, frame_rate_hz: float, lasting: int
) -> list[Track]:
    """The tracks that hold the threshold's strength for `lasting` frames. Weaker frames only prolong them."""
    tracks = []
    for chain in _chains(candidates, beams, frame_rate_hz):
        frames, *columns = np.array(chain).T
        every = np.arange(frames[0], frames[-1] + 1)
        centres, widths, strengths = (np.interp(every, frames, column) for column in columns)
        held = ndimage.minimum_filter1d(strengths, lasting, mode="constant").max()
        if held >= 1:
            steady = ndimage.median_filter(widths, 3, mode="nearest")
            tracks.append(Track(int(every[0]), centres, steady, float(held**2 / (1 + held**2))))
    return tracks


def _chains(candidates: list[list[Candidate]], beams: int, frame_rate_hz: float) -> list[list[Candidate]]:
    """Join each candidate to the nearest recent chain that it could have moved from, closest pairs first."""
    gap = 1 + max(1, round(LONGEST_GAP_S * frame_rate_hz))
    step = beams * min(TOP_SPEED / frame_rate_hz, 0.06)
    chains: list[list[Candidate]] = []
    recent: list[list[Candidate]] = []
    for frame, found in enumerate(candidates):
        recent = [chain for chain in recent if frame - chain[-1].frame <= gap]
        pairs = [
            (abs(new.beam - last.beam) + abs(new.width - last.width) / 4 + (frame - last.frame), i, j)
            for i, last in enumerate(chain[-1] for chain in recent)
            for j, new in enumerate(found)
            if abs(new.beam - last.beam)
            <= step * (frame - last.frame) ** 0.5 + max(new.width, last.width) / 4
        ]
        unjoined = set(range(len(found)))
        for _, i, j in sorted(pairs):
            if j in unjoined and recent[i][-1].frame < frame:
                recent[i].append(found[j])
                unjoined.remove(j)
        started = [[found[j]] for j in sorted(unjoined)]
        chains += started
        recent += started
    return chains
