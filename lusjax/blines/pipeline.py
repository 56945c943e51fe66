"""The whole analysis of a clip: sector, beam grid, sinograms, lines, tracks, summary."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lusjax.blines.drawing import frame_lines
from lusjax.blines.identification import FrameResult, analyse_segment
from lusjax.blines.screen.beam_grid import BeamGrid
from lusjax.blines.screen.sector import find_sector
from lusjax.blines.screen.support import is_large_enough
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.straight_lines import read_straight_lines
from lusjax.blines.summary import in_millimetres, summarise
from lusjax.blines.tracking import Track, track_lines
from lusjax.blines.transform import LineTransform
from lusjax.clip import Clip, ClipStream
from lusjax.errors import LusjaxError
from lusjax.lines import ClipLines, FrameLines, Summary

SEGMENT_S = 8.0  # frames this close in time share what counts as still
USUAL_FRAME_RATE_HZ = 25.0  # sets the filters' lengths for a clip without times


def analyse_clip(clip: ClipStream, settings: DetectionSettings, transform: LineTransform) -> ClipLines:
    """Find the lines of every frame. The clip is read twice, and only its small beam grids are kept."""
    spacing = clip.pixel_spacing_m
    aspect = spacing[0] / spacing[1] if spacing else clip.pixel_aspect
    given = settings.sector or clip.sector
    sector = replace(given, pixel_aspect=aspect) if given else find_sector(clip, aspect)
    if sector is None:
        frames = [FrameLines(i, t, None) for i, t in enumerate(t for chunk in clip for t in _times(chunk))]
        summary = Summary(False, "the clip is blank, or shows no ultrasound scan")
        return ClipLines(tuple(frames), summary, None, clip.shape, spacing)
    if settings.sector and not is_large_enough(sector.mask(clip.shape)):
        size = f"{clip.shape[1]}×{clip.shape[0]} pixels"
        raise LusjaxError(f"the given sector is too small, or lies outside the picture of {size}")

    if settings.identification == "paper":
        found = [
            (time, read_straight_lines(picture, sector, settings, transform))
            for chunk in clip
            for time, picture in zip(_times(chunk), chunk.frames, strict=True)
        ]
        frames = [replace(lines, index=index, time_s=time) for index, (time, lines) in enumerate(found)]
        summary = summarise(frames, len(frames), 1)
    else:
        frames, summary = _tracked(clip, BeamGrid(sector, clip.shape, settings.grid), settings, transform)
    result = ClipLines(tuple(frames), summary, sector, clip.shape, spacing)
    return _with_scale(result) if summary.assessable else _without_lines(result)


def _tracked(
    chunks: Iterable[Clip], grid: BeamGrid, settings: DetectionSettings, transform: LineTransform
) -> tuple[list[FrameLines], Summary]:
    grids: list[np.ndarray] = []
    times: list[float | None] = []
    for chunk in chunks:
        grids.extend(grid.resample(chunk.frames).astype(np.float16))
        times += _times(chunk)
    rate = _frame_rate_hz(times)
    spread = np.array([frame[::4, ::4].std(dtype=np.float32) for frame in grids])
    live = np.flatnonzero(spread > 0.25 * np.percentile(spread, 90))
    if len(live) == 0:
        return [FrameLines(i, time, None) for i, time in enumerate(times)], Summary(
            False, "the sector is blank"
        )

    results: list[FrameResult | None] = [None] * len(grids)
    for indices in np.array_split(live, math.ceil(len(live) / np.clip(SEGMENT_S * rate, 64, 400))):
        segment = grid.extended(np.stack([grids[i] for i in indices], dtype=np.float32))
        for index, result in zip(
            indices, analyse_segment(segment, grid, rate, settings, transform), strict=True
        ):
            results[index] = result

    lasting = max(1, min(max(2, round(settings.persistence_s * rate)), len(live) // 2))
    candidates = [[c._replace(frame=i) for c in r.candidates] if r else [] for i, r in enumerate(results)]
    passing: dict[int, dict[int, Track]] = defaultdict(dict)
    for number, track in enumerate(track_lines(candidates, grid.shape[1], rate, lasting)):
        for index in range(track.start, track.start + len(track.beams)):
            passing[index][number] = track
    frames = [
        frame_lines(index, time, result, passing[index], grid) if result else FrameLines(index, time, None)
        for index, (time, result) in enumerate(zip(times, results, strict=True))
    ]
    return frames, summarise(frames, len(live), lasting)


def _times(chunk: Clip) -> list[float | None]:
    return [None] * len(chunk.frames) if chunk.times_s is None else chunk.times_s.tolist()


def _frame_rate_hz(times: list[float | None]) -> float:
    first, last = times[0], times[-1]
    if first is None or last is None or last <= first:
        return USUAL_FRAME_RATE_HZ
    return float(np.clip((len(times) - 1) / (last - first), 1, 200))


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
