"""The running summary of a live clip."""

from collections import deque
from dataclasses import replace

from lusjax.blines.cover import confidence
from lusjax.blines.doubts import Look, with_doubts
from lusjax.blines.lungnet.findings import Glance, judge
from lusjax.blines.pipeline import lasting_frames
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.summary import summarise
from lusjax.lines import NO_SCAN, FrameLines, Summary, burden

MOST_WINDOWS = 2400  # whose doubts are remembered: an hour's


class Tally:
    """The worst figures of any window, and how well the windows were seen."""

    def __init__(self, settings: DetectionSettings, rate_hz: float, window: int) -> None:
        self._threshold, self._lasting = settings.lung_threshold, lasting_frames(window, rate_hz, settings)
        self._recent: deque[tuple[FrameLines, float]] = deque(maxlen=window)
        self._glances: deque[Glance] = deque(maxlen=MOST_WINDOWS)
        self._looks: deque[Look] = deque(maxlen=MOST_WINDOWS)
        self._latest: Glance | None = None  # of a window that is not yet among those
        self._worst = Summary(False, "too few frames have come")
        self.no_scan: str | None = None

    def add_frames(self, frames: list[FrameLines], strengths: list[float], glance: Glance | None) -> None:
        self._latest = glance
        self._recent.extend(zip(frames, strengths, strict=True))
        evidence = {frame.index: confidence(strength) for frame, strength in self._recent}
        now = summarise([frame for frame, _ in self._recent], len(self._recent), self._lasting, evidence)
        self._worst = max(now, self._worst, key=_rank)

    def add_window(self, glance: Glance | None, look: Look) -> None:
        self._glances.extend([glance] if glance else [])
        self._looks.append(look)
        self._latest = None

    @property
    def summary(self) -> Summary:
        glances = [*self._glances, *([self._latest] if self._latest else [])]
        if not glances:
            return replace(Summary(False, self.no_scan), finding=NO_SCAN) if self.no_scan else self._worst
        findings = judge(glances, self._threshold)
        summary = findings.added_to(Summary(False, findings.reason) if findings.reason else self._worst)
        return with_doubts(summary, self._looks) if summary.assessable else summary


def _rank(summary: Summary) -> tuple[float, float]:
    if not summary.assessable:
        return -1, 0
    figures = summary.b_line_count or 0, summary.percent_pleura or 0, summary.confluent_bands or 0
    return burden(*figures), summary.b_line_evidence or 0
