"""A clip's tested frames, prepared once as the CPSNet paper does, for any number of methods to read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lusjax.blines.baselines.padded_frames import Crop, crop_scan
from lusjax.blines.baselines.straight_lines import why_not_straight
from lusjax.blines.profiles import blur
from lusjax.blines.screen.segments import read_screen
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.summary import summarise
from lusjax.clip import ClipStream
from lusjax.lines import BLine, ClipLines, FrameLines, Summary

UNLABELLED_FRAMES = 8  # frames read, evenly spread, of a clip whose label is for the whole clip


@dataclass(frozen=True)
class Stills:
    """The `crops` by frame index, and a `blank` result with the reason to give if there are none."""

    blank: ClipLines
    crops: dict[int, Crop]

    def read(self, reader: Callable[[Crop], FrameLines]) -> ClipLines:
        """The lines that `reader` finds in each crop alone."""
        if not self.crops:
            return self.blank
        frames = list(self.blank.frames)
        for index, crop in self.crops.items():
            frames[index] = replace(reader(crop), index=index, time_s=frames[index].time_s)
        return replace(self.blank, frames=tuple(frames), summary=summarise(frames, len(self.crops), 1))


def take_stills(clip: ClipStream, labelled: Sequence[int], settings: DetectionSettings) -> Stills:
    """The `labelled` frames of a linear probe's clip. As in the paper, all are taken to show lung."""
    screen = read_screen(clip, None, settings.sector or clip.sector)
    wanted = set(labelled or np.linspace(0, len(screen.times_s) - 1, UNLABELLED_FRAMES).round().tolist())
    crops = {
        index: crop_scan(picture, sector, settings.grid)
        for index, picture, sector in screen.pictures()
        if index in wanted and not why_not_straight(sector)
    }
    reason = why_not_straight(screen.sector) if screen.sector else screen.reason
    blank = ClipLines(
        frames=tuple(FrameLines(index, time, None) for index, time in enumerate(screen.times_s)),
        summary=Summary(False, reason or "the tested frames show no scan"),
        sector=screen.sector,
        shape=clip.shape,
        pixel_spacing_m=screen.clip.pixel_spacing_m,
        slicer_spacing_m=clip.slicer_spacing_m,
    )
    return Stills(blank, crops)


def brightest_column(crop: Crop) -> FrameLines:
    """The trivial baseline: in every frame, the brightest column of the lower half is a B-line."""
    height, width = crop.scan.shape
    profile = blur(crop.scan[height // 2 :].mean(axis=0), width / 100)
    column, top = float(profile.argmax()), height / 2
    origin, end = crop.to_picture((column, top), (column, height))
    line = BLine(origin, end, 1.0, float(profile.max()))
    return FrameLines(0, None, crop.to_picture((0, top), (width, top)), (), (line,), 1, 0.0)
