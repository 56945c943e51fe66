"""The whole analysis of a clip: screen, views, aerated lung or not, pleura, cues, cover, summary, doubts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from lusjax.blines.cover import Cover, confidence, find_covers
from lusjax.blines.doubts import Look, with_doubts
from lusjax.blines.drawing import draw_frame
from lusjax.blines.identification import SegmentPlan, plan_segment
from lusjax.blines.lungnet.findings import Aerated, judge_views
from lusjax.blines.reader import Reader, weigh
from lusjax.blines.screen.segments import Screen, Segment, read_screen
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.summary import in_millimetres, summarise
from lusjax.blines.tracking import Tracker
from lusjax.clip import ClipStream
from lusjax.lines import ClipLines, FrameLines, Summary


class CoveredView:
    """The beams that B-lines cover in each frame of a view.

    The device measures the lung from the start, so the host may use `plan` before it asks for `covers`.

    Attributes:
        lasting: For how many frames a line must hold.
    """

    def __init__(self, plan: SegmentPlan, settings: DetectionSettings, reader: Reader) -> None:
        self.plan, self._thresholds, self._parameters = plan, settings.thresholds, reader.parameters
        self.lasting = lasting_frames(len(plan.grids), plan.frame_rate_hz, settings)
        self._lung = reader.start_measuring(plan.grids, plan.view)

    @cached_property
    def covers(self) -> list[Cover]:
        cues = weigh(self._parameters, self._thresholds, self._lung(), self.plan.view)
        return find_covers(cues, self.plan.rib_spaces, self.lasting)

    def draw(self, frame: FrameLines, place: int, tracks: Sequence[int]) -> FrameLines:
        """`frame` with the lines at its `place` in the view. `tracks` number them."""
        return draw_frame(
            frame,
            self.covers[place],
            self.plan.grid,
            pleura_rows=self.plan.pleura_rows[place],
            a_line_rows=self.plan.a_lines[place],
            lean=self.plan.view.lean,
            tracks=tracks,
        )


def cover_view(
    segment: Segment, aerated: float, clip_rate_hz: float, settings: DetectionSettings, reader: Reader
) -> CoveredView | None:
    """None for a view without a pleura. `aerated` is the probability that it shows aerated lung."""
    plan = plan_segment(segment, clip_rate_hz, settings, aerated, reader.finder)
    return CoveredView(plan, settings, reader) if plan else None


def analyse_clip(clip: ClipStream, settings: DetectionSettings, reader: Reader) -> ClipLines:
    """Find the lines of every frame. Of a long clip, only its small beam grids are kept."""
    grid = (settings if settings.identification == "tracked" else DetectionSettings()).grid
    return analyse_screen(read_screen(clip, grid, settings.sector), settings, reader)


def analyse_screen(screen: Screen, settings: DetectionSettings, reader: Reader) -> ClipLines:
    """Judge each view by itself, and give the clip the figures of the worst."""
    frames = [FrameLines(index, time, None) for index, time in enumerate(screen.times_s)]
    findings, aerated = judge_views(screen, reader.lung_check, settings.lung_threshold)
    looks: list[Look] = []
    if findings.reason:
        summary = Summary(False, findings.reason)
    elif settings.identification == "tracked":
        summary, looks = _tracked(frames, screen, aerated, settings, reader)
    else:
        summary = _frame_by_frame(frames, screen, aerated, settings, reader)
        looks = [Look.of_lines(segment, frames, screen.rate_hz) for segment, _ in aerated]
    summary, clip = findings.added_to(summary), screen.clip
    if summary.assessable:
        summary = with_doubts(summary, looks, list(findings.lung_views.values()), screen.assumed_rate_hz)
    result = ClipLines(
        tuple(frames), summary, screen.sector, clip.shape, clip.pixel_spacing_m, clip.slicer_spacing_m
    )
    return _with_scale(result) if summary.assessable else _without_lines(result)


def lasting_frames(frames: int, frame_rate_hz: float, settings: DetectionSettings) -> int:
    """For how many of so many frames a finding must hold."""
    return max(1, min(max(2, round(settings.persistence_s * frame_rate_hz)), frames // 2))


def _frame_by_frame(
    frames: list[FrameLines],
    screen: Screen,
    segments: Aerated,
    settings: DetectionSettings,
    reader: Reader,
) -> Summary:
    """Fill in `frames` as the paper does."""
    from lusjax.blines.baselines import padded_frames, straight_lines  # SciPy's peaks are slow to import

    for segment, _ in segments:
        if reason := straight_lines.why_not_straight(segment.grid.sector):
            return Summary(False, reason)
    aerated = {index for segment, _ in segments for index in segment.frames.tolist()}
    for index, picture, sector in screen.pictures():
        if index in aerated:
            crop = padded_frames.crop_scan(picture, sector, settings.grid)
            lines = straight_lines.read_straight_lines(crop, settings, reader.transform)
            frames[index] = replace(lines, index=index, time_s=screen.times_s[index])
    return summarise(frames, len(aerated), 1)


def _tracked(
    frames: list[FrameLines],
    screen: Screen,
    segments: Aerated,
    settings: DetectionSettings,
    reader: Reader,
) -> tuple[Summary, list[Look]]:
    """Fill in `frames` with the lines that last."""
    live = sum(len(segment.frames) for segment, _ in segments)
    tracker, evidence, lasting = Tracker(settings.grid[1], screen.rate_hz), {}, 1
    looks: list[Look] = []
    for segment, aerated in segments:
        if (view := cover_view(segment, aerated, screen.rate_hz, settings, reader)) is None:
            looks.append(Look.of_lines(segment, frames, screen.rate_hz))
            continue
        looks.append(Look.of(view.plan))
        lasting = max(lasting, view.lasting)
        for place, (index, cover) in enumerate(zip(segment.frames.tolist(), view.covers, strict=True)):
            evidence[index] = confidence(cover.strength)
            tracks = tracker.number(len(evidence), cover.runs)  # by live frames, over any freeze
            frames[index] = view.draw(frames[index], place, tracks)
    return summarise(frames, live, lasting, evidence), looks


def _without_lines(result: ClipLines) -> ClipLines:
    """A clip that cannot be assessed reports no lines, lest they be read as findings."""
    return replace(result, frames=tuple(FrameLines(f.index, f.time_s, None) for f in result.frames))


def _with_scale(result: ClipLines) -> ClipLines:
    """Add the figures in millimetres, where the scale is known."""
    spacing, sector = result.pixel_spacing_m, result.sector
    if spacing is None or sector is None:
        return result
    beam, depth = sector.to_beams(
        *np.concatenate([piece for frame in result.frames for piece in frame.rib_spaces]).T
    )
    (x0, y0), (x1, y1) = sector.to_pixels(beam, 0 * depth), sector.to_pixels(beam, depth)
    depth_mm = 1e3 * float(np.median(np.hypot((x1 - x0) * spacing[1], (y1 - y0) * spacing[0])))
    frames = tuple(in_millimetres(frame, spacing) for frame in result.frames)
    return replace(result, frames=frames, summary=replace(result.summary, pleura_depth_mm=depth_mm))
