"""What a clip shows, from LungNet's judgement of each of its views."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lusjax.blines.lungnet.network import CLASSES, LungCheck, judged_frames, likeliest_finding, why_not_lung
from lusjax.blines.screen.cutting import SHORTEST_VIEW_S
from lusjax.blines.screen.segments import Screen, Segment
from lusjax.lines import AERATED, AIRLESS, NO_SCAN, Part, Summary

# Where the clip as a whole is not lung, a view is read only if it is this surely aerated, for this long.
SURELY_AERATED, SURELY_AERATED_S = 0.8, 1.5

Probabilities = Float[np.ndarray, " class"]
Aerated = list[tuple[Segment, float]]
"""Segments, each with the probability that it shows aerated lung."""


class Glance(NamedTuple):
    """What LungNet makes of one view."""

    first_frame: int
    last_frame: int
    seconds: float
    probabilities: Probabilities

    @classmethod
    def of(cls, view: Segment, check: LungCheck, clip_rate_hz: float) -> "Glance":
        seconds = len(view.frames) / view.frame_rate_hz(clip_rate_hz)
        probabilities = check(view.grids(judged_frames(len(view.frames))))
        return cls(int(view.frames[0]), int(view.frames[-1]), seconds, probabilities)


@dataclass(frozen=True)
class Findings:
    """A clip's `lung_views`, or else the `reason` that it has none; and its other `parts`.

    Attributes:
        probabilities: Those of the frames that `finding` speaks of.
        lung_views: By their numbers.
    """

    finding: str
    probabilities: Probabilities | None
    lung_views: dict[int, Glance]
    parts: tuple[Part, ...] = ()
    reason: str | None = None

    def added_to(self, summary: Summary) -> Summary:
        """`summary` with the finding, its probabilities, and the parts that the figures leave out."""
        named = (
            None
            if self.probabilities is None
            else dict(zip(CLASSES, self.probabilities.tolist(), strict=True))
        )
        return replace(summary, finding=self.finding, finding_probabilities=named, parts_not_lung=self.parts)


def judge_views(screen: Screen, check: LungCheck, threshold: float) -> tuple[Findings, Aerated]:
    """What a clip shows, and its views of aerated lung."""
    if screen.reason:
        return Findings(NO_SCAN, None, {}, reason=screen.reason), []
    glances = [Glance.of(view, check, screen.rate_hz) for view in screen.segments]
    findings = judge(glances, threshold)
    if not findings.reason:
        unread = (frames for frames in screen.unread if len(frames) >= SHORTEST_VIEW_S * screen.rate_hz)
        parts = [*findings.parts, *(Part(int(frames[0]), int(frames[-1]), NO_SCAN) for frames in unread)]
        findings = replace(findings, parts=tuple(sorted(parts, key=lambda part: part.first_frame)))
    return findings, [(screen.segments[n], float(glances[n].probabilities[0])) for n in findings.lung_views]


def judge(views: Sequence[Glance], threshold: float) -> Findings:
    """Judge each view by itself. The clip takes the worst: tissue or fluid in any part is its finding."""
    each = np.array([view.probabilities for view in views])
    seconds = np.array([view.seconds for view in views])

    def mean(chosen: np.ndarray | list[int]) -> Probabilities:
        return np.average(each[chosen], axis=0, weights=seconds[chosen])

    overall = mean(np.arange(len(views)))
    is_lung = np.array([why_not_lung(own, threshold) is None for own in each])
    if reason := why_not_lung(overall, threshold):
        is_lung &= (each[:, 0] >= SURELY_AERATED) & (seconds >= SURELY_AERATED_S)
    if not is_lung.any():
        return Findings(
            likeliest_finding(overall), overall, {}, reason=reason or why_not_lung(each[0], threshold)
        )

    runs = [list(run) for lung, run in groupby(range(len(views)), is_lung.__getitem__) if not lung]
    parts = tuple(
        Part(views[run[0]].first_frame, views[run[-1]].last_frame, likeliest_finding(mean(run)))
        for run in runs
    )
    aerated = {number: views[number] for number in np.flatnonzero(is_lung).tolist()}
    airless = [run for run, part in zip(runs, parts, strict=True) if part.finding in AIRLESS]
    if not airless:
        return Findings(AERATED, mean(is_lung), aerated, parts)
    longest = mean(max(airless, key=lambda run: seconds[run].sum()))
    return Findings(likeliest_finding(longest), longest, aerated, parts)
