"""The whole analysis of a clip: screen, sinograms, lines, tracks, summary."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from lusjax.blines.drawing import frame_lines
from lusjax.blines.identification import FrameResult, analyse_segment
from lusjax.blines.screen.segments import Screen, read_screen
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.straight_lines import read_straight_lines
from lusjax.blines.summary import in_millimetres, summarise
from lusjax.blines.tracking import Track, track_lines
from lusjax.blines.transform import LineTransform
from lusjax.clip import ClipStream
from lusjax.lines import ClipLines, FrameLines, Summary


def analyse_clip(clip: ClipStream, settings: DetectionSettings, transform: LineTransform) -> ClipLines:
    """Find the lines of every frame. The clip is read twice, and only its small beam grids are kept."""
    tracked = settings.identification == "tracked"
    screen = read_screen(clip, settings.grid if tracked else None, settings.sector)
    frames = [FrameLines(index, time, None) for index, time in enumerate(screen.times_s)]
    if screen.reason:
        summary = Summary(False, screen.reason)
    else:
        summary = (_tracked if tracked else _frame_by_frame)(frames, screen, settings, transform)
    result = ClipLines(
        tuple(frames), summary, screen.sector, clip.shape, clip.pixel_spacing_m, clip.slicer_spacing_m
    )
    return _with_scale(result) if summary.assessable else _without_lines(result)


def _frame_by_frame(
    frames: list[FrameLines], screen: Screen, settings: DetectionSettings, transform: LineTransform
) -> Summary:
    """Fill in `frames` as the paper does."""
    live = 0
    for index, picture, sector in screen.pictures():
        lines = read_straight_lines(picture, sector, settings, transform)
        frames[index] = replace(lines, index=index, time_s=screen.times_s[index])
        live += 1
    return summarise(frames, live, 1)


def _tracked(
    frames: list[FrameLines], screen: Screen, settings: DetectionSettings, transform: LineTransform
) -> Summary:
    """Fill in `frames` with the lines that last."""
    rate, grids = screen.rate_hz, {}
    results: dict[int, FrameResult | None] = {}
    for segment in screen.segments:
        found = analyse_segment(segment.grids(), segment.grid, rate, settings, transform)
        results.update(zip(segment.frames.tolist(), found, strict=True))
        grids.update(dict.fromkeys(segment.frames.tolist(), segment.grid))

    lasting = max(1, min(max(2, round(settings.persistence_s * rate)), len(results) // 2))
    by_frame = [results.get(index) for index in range(len(frames))]
    candidates = [[c._replace(frame=i) for c in r.candidates] if r else [] for i, r in enumerate(by_frame)]
    passing: dict[int, dict[int, Track]] = defaultdict(dict)
    for number, track in enumerate(track_lines(candidates, settings.grid[1], rate, lasting)):
        for index in range(track.start, track.start + len(track.beams)):
            passing[index][number] = track
    for index, result in results.items():
        if result:
            frames[index] = frame_lines(index, screen.times_s[index], result, passing[index], grids[index])
    return summarise(frames, len(results), lasting)


def _without_lines(result: ClipLines) -> ClipLines:
    """A clip that cannot be assessed reports no lines, lest they be read as findings."""
    return replace(result, frames=tuple(FrameLines(f.index, f.time_s, None) for f in result.frames))


def _with_scale(result: ClipLines) -> ClipLines:
    """Add the figures in millimetres, where the scale is known."""
    spacing, sector = result.pixel_spacing_m, result.sector
    if spacing is None or sector is None:
        return result
    beam, depth = sector.to_beams(
        *np.concatenate([frame.pleura for frame in result.frames if frame.pleura]).T
    )
    (x0, y0), (x1, y1) = sector.to_pixels(beam, 0 * depth), sector.to_pixels(beam, depth)
    depth_mm = 1e3 * float(np.median(np.hypot((x1 - x0) * spacing[1], (y1 - y0) * spacing[0])))
    frames = tuple(in_millimetres(frame, spacing) for frame in result.frames)
    return replace(result, frames=frames, summary=replace(result.summary, pleura_depth_mm=depth_mm))
