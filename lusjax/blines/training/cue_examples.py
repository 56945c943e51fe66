"""Labelled clips, measured once, from which the cues' parameters are fitted and tested."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage

from lusjax.blines.cover import find_covers, lasting_strengths
from lusjax.blines.cues.lung import Lung
from lusjax.blines.cues.parameters import CueParameters
from lusjax.blines.cues.view import LungView
from lusjax.blines.identification import SegmentPlan, plan_segment
from lusjax.blines.lungnet.findings import judge_views
from lusjax.blines.pipeline import lasting_frames
from lusjax.blines.reader import Reader, padded, weigh
from lusjax.blines.screen.segments import Screen, Segment
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.training.cue_loss import LabelledLung
from lusjax.errors import NotAssessable
from lusjax.lines import MOST_LINES
from lusjax.metrics.lines import Box
from lusjax.sector import Sector

RATE_HZ = 12.5  # to which examples are thinned; the cues do not depend on it
FRAMES = 52  # of an example
NARROWEST_BOX = 3  # beams; a line that is labelled by its origin alone is as wide
COUNTS_OF_SCORE = {0: (0, 2), 1: (3, 5), 2: (5, MOST_LINES)}  # a score of 3 says nothing of lines

Figure = Callable[["Stretch", CueParameters, DetectionSettings], np.ndarray]
"""Of each frame of a stretch."""


@dataclass(frozen=True)
class Stretch:
    """One segment of a clip, as far as it does not depend on the parameters."""

    frames: Int[np.ndarray, " frame"]
    frame_rate_hz: float
    sector: Sector
    rib_spaces: Bool[np.ndarray, "frame beam"]
    lung: Lung
    view: LungView

    @classmethod
    def of(cls, segment: Segment, plan: SegmentPlan, reader: Reader) -> "Stretch":
        """Measure a segment."""
        lung = reader.measure(plan.grids, plan.view)
        return cls(segment.frames, plan.frame_rate_hz, plan.grid.sector, plan.rib_spaces, lung, plan.view)

    def lasting(self, settings: DetectionSettings) -> int:
        """For how many frames a line must hold."""
        return lasting_frames(len(self.frames), self.frame_rate_hz, settings)

    def strengths(
        self, parameters: CueParameters, settings: DetectionSettings
    ) -> Float[np.ndarray, " frame"]:
        """The greatest that lasts in each frame's rib spaces."""
        cues = weigh(parameters, settings.thresholds, self.lung, self.view)
        return (lasting_strengths(cues.max(axis=0), self.lasting(settings)) * self.rib_spaces).max(axis=1)

    def counts(self, parameters: CueParameters, settings: DetectionSettings) -> Int[np.ndarray, " frame"]:
        """Each frame's count."""
        cues = weigh(parameters, settings.thresholds, self.lung, self.view)
        return np.array(
            [cover.figures()[0] for cover in find_covers(cues, self.rib_spaces, self.lasting(settings))]
        )


@dataclass(frozen=True)
class LabelledClip:
    """`counts` are the least and the most lines that its labels allow, and `boxes` are by frame."""

    patient: str
    stretches: Sequence[Stretch]
    counts: tuple[int, int]
    boxes: Mapping[int, Sequence[Box]]

    def strength(self, parameters: CueParameters, settings: DetectionSettings) -> float:
        """The greatest that lasts."""
        return self._worst(Stretch.strengths, parameters, settings)

    def count(self, parameters: CueParameters, settings: DetectionSettings) -> int:
        """The greatest that lasts."""
        return int(self._worst(Stretch.counts, parameters, settings))

    def _worst(self, figure: Figure, parameters: CueParameters, settings: DetectionSettings) -> float:
        worst = []
        for stretch in self.stretches:
            series, lasting = figure(stretch, parameters, settings), stretch.lasting(settings)
            worst.append(ndimage.minimum_filter1d(series, lasting, mode="constant").max())
        return float(max(worst))

    def examples(self, parameters: CueParameters, settings: DetectionSettings) -> list[LabelledLung]:
        """The window that `parameters` find worst, with the clip's label; and every window with boxes."""
        windows, heights = [], []
        for stretch in self.stretches:
            strengths = stretch.strengths(parameters, settings)
            stride = max(1, round(stretch.frame_rate_hz / RATE_HZ))
            for places in np.array_split(np.arange(len(strengths)), -(-len(strengths) // (stride * FRAMES))):
                windows.append(self._window(stretch, places, stride))
                heights.append(strengths[places].max())
        worst = windows.pop(int(np.argmax(heights)))._replace(counts=np.array(self.counts, np.float32))
        return [worst, *(window for window in windows if np.any(window.drawn))]

    def _window(self, stretch: Stretch, places: np.ndarray, stride: int) -> LabelledLung:
        kept = places[::stride] if len(places) > stride else places[[0, -1]]  # a picture lasts, too
        pleura, covered = np.zeros((2, FRAMES, stretch.rib_spaces.shape[1]), np.float32)
        pleura[: len(kept)], drawn = stretch.rib_spaces[kept], np.zeros(FRAMES, np.float32)
        for place in places:
            if (boxes := self.boxes.get(int(stretch.frames[place]))) is not None:
                nearest = np.abs(kept - place).argmin()
                covered[nearest], drawn[nearest] = _covered(boxes, stretch.sector, covered.shape[1]), 1
        counts = np.array([0, MOST_LINES], np.float32)
        return LabelledLung(*padded(stretch.lung, stretch.view, kept, FRAMES), pleura, counts, covered, drawn)


def measure_clip(screen: Screen, settings: DetectionSettings, reader: Reader) -> list[Stretch]:
    """Raises `NotAssessable` for a clip that no parameters would give figures for."""
    stretches, (findings, lung_views) = [], judge_views(screen, reader.lung_check, settings.lung_threshold)
    if findings.reason:
        raise NotAssessable(findings.reason)
    for segment, aerated in lung_views:
        plan = plan_segment(segment, screen.rate_hz, settings, aerated, reader.finder)
        if plan and plan.rib_spaces.any():
            stretches.append(Stretch.of(segment, plan, reader))
    NotAssessable.unless(stretches, "no pleural line was found")
    return stretches


def allowed_counts(has_b_lines: bool | None, count: int | None, score: int | None) -> tuple[int, int]:
    """The least and the most lines that a clip's labels allow. A count overrules the others."""
    if count is not None:
        return min(count, MOST_LINES), min(count, MOST_LINES)
    if has_b_lines is False:
        return 0, 0
    least, most = COUNTS_OF_SCORE.get(-1 if score is None else score, (0, MOST_LINES))
    return max(least, int(bool(has_b_lines))), most


def _covered(boxes: Sequence[Box], sector: Sector, beams: int) -> Float[np.ndarray, " beam"]:
    covered = np.zeros(beams)
    for (x, y), width in ((box.centre, box.width_px) for box in boxes):
        left, right = beams * sector.to_beams(x + np.array([-width, width]) / 2, np.full(2, y))[0] - 0.5
        half = max(abs(right - left), NARROWEST_BOX) / 2
        covered = np.maximum(
            covered, np.clip(half + 0.5 - np.abs(np.arange(beams) - (left + right) / 2), 0, 1)
        )
    return covered
