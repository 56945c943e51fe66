"""The reasons to have a person look at a clip, since lung that is badly seen looks healthy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lusjax.blines.identification import SegmentPlan
from lusjax.blines.lungnet.findings import Glance
from lusjax.blines.pleura.regularity import measure_surface
from lusjax.blines.pleura.rib_spaces import leaves_out_a_bright_column
from lusjax.blines.pleura.sliding import sliding_seen
from lusjax.blines.screen.segments import Segment
from lusjax.lines import AERATED, DOUBTS, FrameLines, Summary

SHORTEST_CLIP_S = 1.5  # about half a breath
LONGEST_UNSEEN_S = 0.8  # without a pleura in view, in all
NARROWEST_PLEURA = 0.12  # of the sector's width: there is no room for three lines in less
DEEPEST_PLEURA = 0.7  # of the beams' length: a B-line cannot be told from a Z-line in what is left
MUCH = 0.25  # of a clip
MIN_SURENESS = 0.4  # of the pleura, on average over a view
# A-lines are rivals to the line that they echo, but over sliding lung the first two speak for it.
SURENESS_OF_AN_A_LINE, MOST_A_LINES = 0.1, 2
# LungNet's probabilities of aerated lung, and of tissue or fluid. Ordinary lung has about 0.9 and 0.03.
LEAST_AERATED, MOST_AIRLESS = 0.5, 0.2
LEAST_SUPPORT = 0.05  # with less, a stretch of a rib space is only the line's continuation


@dataclass(frozen=True)
class Look:
    """How well one view was seen.

    Attributes:
        seen_s: For how many of its `seconds` the pleura was in view.
        was_watched: Whether `sliding` was looked for.
        is_cramped: Whether it shows too little pleura, or too little lung under it.
    """

    seconds: float
    seen_s: float = 0.0
    is_moving: bool = True
    was_watched: bool = False
    is_cramped: bool = False
    is_unsure: bool = False
    is_irregular: bool = False
    sliding: bool | None = None

    @classmethod
    def of(cls, plan: SegmentPlan) -> "Look":
        """That of a view in which the pleura was looked for."""
        rate_hz, widths = plan.frame_rate_hz, plan.rib_spaces.mean(axis=1)
        if not widths.any():
            return cls(len(widths) / rate_hz)
        moving = bool(plan.view.moving)
        depth = np.median(plan.pleura_rows[plan.rib_spaces]) / plan.grid.shape[0]
        sliding = sliding_seen(plan.grids, plan.pleura_rows, plan.rib_spaces, rate_hz) if moving else None
        return cls(
            seconds=len(widths) / rate_hz,
            seen_s=int(np.count_nonzero(widths)) / rate_hz,
            is_moving=moving,
            was_watched=moving,
            is_cramped=bool(np.median(widths[widths > 0]) < NARROWEST_PLEURA or depth > DEEPEST_PLEURA),
            is_unsure=_is_unsure_pleura(plan, slides=bool(sliding)),
            is_irregular=measure_surface(
                plan.grids, plan.pleura_rows, plan.support * plan.rib_spaces
            ).is_irregular,
            sliding=sliding,
        )

    @classmethod
    def of_lines(cls, segment: Segment, frames: Sequence[FrameLines], clip_rate_hz: float) -> "Look":
        """That of a view of which only the clip's `frames` are known."""
        rate_hz = segment.frame_rate_hz(clip_rate_hz)
        seen = sum(frames[index].pleura is not None for index in segment.frames)
        return cls(len(segment.frames) / rate_hz, seen / rate_hz)


def with_doubts(
    summary: Summary, looks: Sequence[Look], glances: Sequence[Glance], assumed_rate_hz: float | None = None
) -> Summary:
    """`summary` with its doubts, and whether the lung slid. `glances` are those of the views of lung."""
    moving_s = sum(look.seen_s for look in looks if look.is_moving)
    sliding = _sliding(looks)

    def is_much(some: Iterable[Look]) -> bool:
        """A view in passing is no reason to doubt a long clip."""
        seconds = [look.seconds for look in some]
        return max(seconds, default=0) >= SHORTEST_CLIP_S or sum(seconds) >= MUCH * sum(
            look.seconds for look in looks
        )

    raised = {
        "part_not_lung": bool(summary.parts_not_lung),
        "unsure_lung": summary.finding == AERATED and _is_unsure_lung(glances),
        "unsure_pleura": is_much(look for look in looks if look.is_unsure),
        "ragged_pleura": summary.lus_score == 0 and is_much(look for look in looks if look.is_irregular),
        "poor_view": sum(look.seconds - look.seen_s for look in looks) >= LONGEST_UNSEEN_S
        or is_much(look for look in looks if look.is_cramped),
        "short_clip": moving_s < SHORTEST_CLIP_S,
        "assumed_rate": assumed_rate_hz is not None,
        "no_sliding": sliding is False,
    }
    return replace(
        summary,
        doubts=tuple(code for code in DOUBTS if raised[code]),
        sliding_seen=sliding,
        assumed_rate_hz=assumed_rate_hz,
    )


def _is_unsure_lung(glances: Sequence[Glance]) -> bool:
    """Whether what was read, or any long view of it, only just passed for aerated lung."""
    each, seconds = [glance.probabilities for glance in glances], [glance.seconds for glance in glances]
    long = [glance.probabilities for glance in glances if glance.seconds >= SHORTEST_CLIP_S]
    aerated, consolidation, effusion, _ = np.transpose([np.average(each, axis=0, weights=seconds), *long])
    return bool(aerated.min() < LEAST_AERATED or (consolidation + effusion).max() > MOST_AIRLESS)


def _is_unsure_pleura(plan: SegmentPlan, slides: bool) -> bool:
    """Whether the line may be no pleura, or a brighter column may have a pleura that was missed."""
    shown = plan.rib_spaces.any(axis=1)
    a_lines = min(np.median(np.array(list(map(len, plan.a_lines)))[shown]), MOST_A_LINES) if slides else 0
    if plan.sureness[shown].mean() + SURENESS_OF_AN_A_LINE * a_lines < MIN_SURENESS:
        return True
    found = plan.rib_spaces & (plan.support > LEAST_SUPPORT)
    return leaves_out_a_bright_column(plan.grids, plan.grid.valid, found)


def _sliding(looks: Sequence[Look]) -> bool | None:
    """Whether it slid in some view, and in every one that is longer than a pause between breaths."""
    if any(look.was_watched and not look.sliding and look.seen_s >= SHORTEST_CLIP_S for look in looks):
        return False
    if any(look.sliding for look in looks):
        return True
    tried_s = sum(look.seen_s for look in looks if look.was_watched)
    return False if tried_s >= SHORTEST_CLIP_S else None
