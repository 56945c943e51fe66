"""The running summary of a live clip."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lusjax.blines.cover import confidence
from lusjax.blines.doubts import SHORTEST_CLIP_S, Look, with_doubts
from lusjax.blines.identification import SegmentPlan
from lusjax.blines.lungnet.findings import Glance, judge
from lusjax.blines.lungnet.network import why_not_lung
from lusjax.blines.pipeline import CoveredView, lasting_frames
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.summary import summarise
from lusjax.lines import DOUBTS, NO_SCAN, FrameLines, Summary, burden

MOST_WINDOWS = 2400  # that are remembered: an hour's. Of earlier ones, only the figures and doubts are


@dataclass(frozen=True)
class _Stretch:
    """Up to a window's worth of `frames`, of which some were `seen` to have a pleura.

    Attributes:
        plan: That of the latest window that showed them.
    """

    rate_hz: float
    frames: int = 0
    seen: int = 0
    plan: SegmentPlan | None = None

    @cached_property
    def look(self) -> Look:
        """A window that was seen throughout counts whole, so that its doubts need not wait for the next."""
        look = Look.of(self.plan) if self.plan else Look(0.0)
        seen_s = max(self.seen / self.rate_hz, look.seen_s if look.seen_s >= SHORTEST_CLIP_S else 0)
        return replace(look, seconds=seen_s + (self.frames - self.seen) / self.rate_hz, seen_s=seen_s)


class Tally:
    """The worst figures of any window, and how well the windows were seen.

    Attributes:
        no_scan: Why the screen shows no scan, if it shows none.
    """

    def __init__(self, settings: DetectionSettings, rate_hz: float, window: int) -> None:
        self._threshold, self._lasting = settings.lung_threshold, lasting_frames(window, rate_hz, settings)
        self._rate_hz, self._window = rate_hz, window
        self._recent: deque[tuple[FrameLines, float]] = deque(maxlen=window)
        self._glances: deque[Glance] = deque(maxlen=MOST_WINDOWS)
        self._looks: deque[Look] = deque(maxlen=MOST_WINDOWS)
        self._stretch = _Stretch(rate_hz)  # since the last of those
        self._earlier_doubts: set[str] = set()
        self._worst = Summary(False, "too few frames have come")
        self.no_scan: str | None = None

    def add_scan(
        self,
        frames: list[FrameLines],
        strengths: Mapping[int, float],
        glance: Glance | None,
        view: CoveredView | None,
    ) -> None:
        """Count live `frames`, with the `glance` and the `view` of the window in which they were read."""
        if not (frames and glance):
            return
        self._add_glance(
            Glance(frames[0].index, frames[-1].index, len(frames) / self._rate_hz, glance.probabilities)
        )
        self._recent.extend((frame, strengths.get(frame.index, 0.0)) for frame in frames)
        evidence = {frame.index: confidence(strength) for frame, strength in self._recent}
        now = summarise([frame for frame, _ in self._recent], len(self._recent), self._lasting, evidence)
        self._worst = max(now, self._worst, key=_rank)
        seen = sum(frame.pleura is not None for frame in frames)
        self._extend(len(frames), seen, view.plan if view else None)

    def add_blank(self, frames: int) -> None:
        """Count frames without a scan as unseen, unless the scan has yet to begin."""
        if frames and self._glances:
            self._extend(frames, 0, None)

    @property
    def summary(self) -> Summary:
        if not self._glances:
            return Summary(False, self.no_scan, finding=NO_SCAN) if self.no_scan else self._worst
        findings = judge(list(self._glances), self._threshold)
        summary = findings.added_to(Summary(False, findings.reason) if findings.reason else self._worst)
        if not summary.assessable:
            return summary
        summary = with_doubts(summary, [*self._looks, self._stretch.look], list(findings.lung_views.values()))
        raised = self._earlier_doubts.union(summary.doubts)
        return replace(summary, doubts=tuple(code for code in DOUBTS if code in raised))

    def _add_glance(self, glance: Glance) -> None:
        """Glances that agree are joined, up to a window's length. So a brief part is never averaged away."""
        last = self._glances[-1] if self._glances else None
        if last and last.seconds < SHORTEST_CLIP_S and self._is_lung(last) == self._is_lung(glance):
            seconds = [last.seconds, glance.seconds]
            mean = np.average([last.probabilities, glance.probabilities], axis=0, weights=seconds)
            self._glances[-1] = Glance(last.first_frame, glance.last_frame, sum(seconds), mean)
        else:
            self._make_room(self._glances)
            self._glances.append(glance)

    def _is_lung(self, glance: Glance) -> bool:
        return why_not_lung(glance.probabilities, self._threshold) is None

    def _extend(self, frames: int, seen: int, plan: SegmentPlan | None) -> None:
        last = self._stretch
        self._stretch = _Stretch(self._rate_hz, last.frames + frames, last.seen + seen, plan or last.plan)
        if self._stretch.frames >= self._window:
            self._make_room(self._looks)
            self._looks.append(self._stretch.look)
            self._stretch = _Stretch(self._rate_hz)

    def _make_room(self, remembered: deque) -> None:
        if len(remembered) == remembered.maxlen:
            self._earlier_doubts.update(self.summary.doubts)


def _rank(summary: Summary) -> tuple[float, float]:
    if not summary.assessable:
        return -1, 0
    figures = summary.b_line_count or 0, summary.percent_pleura or 0, summary.confluent_bands or 0
    return burden(*figures), summary.b_line_evidence or 0
