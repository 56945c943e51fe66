"""From a clip to segments of beam grids: all that the detector needs to know of the screen."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float

from lusjax.blines.screen.beam_grid import BeamGrid
from lusjax.blines.screen.cutting import cut_views
from lusjax.blines.screen.filters import Mask, Picture
from lusjax.blines.screen.framing import survey_clip
from lusjax.blines.screen.scenes import Indices
from lusjax.blines.screen.support import is_large_enough
from lusjax.blines.screen.survey import Survey, each_frame, frame_rate_hz
from lusjax.blines.screen.thresholds import Viewing
from lusjax.blines.screen.views import View, find_views, whole_view
from lusjax.clip import ClipStream
from lusjax.errors import LusjaxError, NotAssessable
from lusjax.sector import Sector


@dataclass(frozen=True)
class Segment:
    """Live frames of one place on the chest. `frames` are their rising indices, perhaps with gaps.

    Attributes:
        graphics: Cells under a still line or text. `grids` has all graphics filled from their neighbours.
    """

    frames: Indices
    grid: BeamGrid
    graphics: Bool[np.ndarray, "depth beam"]
    _grids: list[np.ndarray]

    def grids(self, places: Iterable[int] | None = None) -> Float[np.ndarray, "frame depth beam"]:
        """The beam grids, 0–1, or those at some `places` among them. They are made anew at each call."""
        chosen = self._grids if places is None else [self._grids[place] for place in places]
        return self.grid.extended(np.stack(chosen, dtype=np.float32))

    def frame_rate_hz(self, clip_rate_hz: float) -> float:
        """The rate of its own frames, where `clip_rate_hz` counts repeated ones too."""
        return clip_rate_hz / (float(np.median(np.diff(self.frames))) if len(self.frames) > 1 else 1)

    def cut(self, clip_rate_hz: float) -> list["Segment"]:
        """A segment for each place over which the probe stays."""
        views = cut_views(self._grids, self.frame_rate_hz(clip_rate_hz))
        return [self.part(np.arange(view.start, view.stop)) for view in views]

    def part(self, places: Indices) -> "Segment":
        """The segment of the frames at some `places` among its own."""
        return replace(self, frames=self.frames[places], _grids=[self._grids[place] for place in places])


@dataclass(frozen=True)
class Screen:
    """What a clip shows: `views` of a scan, the longest first, or the `reason` that it cannot be read.

    Attributes:
        unread: The frames of each other live scene that may be a scan, as when it is upside down.
    """

    clip: ClipStream
    times_s: list[float | None]
    views: tuple[View, ...] = ()
    segments: tuple[Segment, ...] = ()
    reason: str | None = None
    unread: tuple[Indices, ...] = ()

    @property
    def sector(self) -> Sector | None:
        """The longest view's sector."""
        return self.views[0].sector if self.views else None

    @property
    def rate_hz(self) -> float:
        """The mean frame rate."""
        return frame_rate_hz(self.times_s)

    @property
    def assumed_rate_hz(self) -> float | None:
        """That rate, if the clip has several frames and states none."""
        return self.rate_hz if len(self.times_s) > 1 and self.times_s[0] == self.times_s[-1] else None

    def pictures(self) -> Iterator[tuple[int, Picture, Sector]]:
        """The index, picture without graphics, and sector of each live frame, read again from the clip."""
        view_of = {index: view for view in self.views for index in view.frames.tolist()}
        for index, picture in enumerate(each_frame(self.clip)):
            if view := view_of.get(index):
                yield index, view.erase_graphics(picture), view.sector


class Resampler:
    """Turns the pictures of one view into beam grids of `shape`, without their graphics."""

    def __init__(self, view: View, picture_shape: tuple[int, int], shape: tuple[int, int]) -> None:
        def whole(mask: Mask) -> Mask:
            picture = np.zeros(picture_shape, bool)
            picture[view.region] = mask
            return picture

        self.view, self.grid = view, BeamGrid(view.sector, picture_shape, shape, whole(view.blocked))
        self._graphics = self.grid.resample(whole(view.graphics.still)[None] * np.uint8(255))[0] > 0.5

    def __call__(self, picture: Picture) -> Float[np.ndarray, "depth beam"]:
        return self.grid.resample(self.view.erase_graphics(picture)[None])[0].astype(np.float16)

    def segment(self, frames: Indices, grids: list[np.ndarray]) -> Segment | None:
        """Those of the `frames` whose `grids` are not blank, if there are any."""
        contrast = np.array([grid[::4, ::4].std(dtype=np.float32) for grid in grids])
        live = np.flatnonzero(contrast > Viewing.LEAST_CONTRAST * np.percentile(contrast, 90))
        return (
            Segment(frames[live], self.grid, self._graphics, [grids[i] for i in live]) if len(live) else None
        )


def read_screen(clip: ClipStream, grid_shape: tuple[int, int] | None, given: Sector | None = None) -> Screen:
    """Find the scan, unless `given`, and resample it to `grid_shape`. Without that there are no segments."""
    if given and not is_large_enough(given.mask(clip.shape)):
        size = f"{clip.shape[1]}×{clip.shape[0]} pixels"
        raise LusjaxError(f"the given sector is too small, or lies outside the picture of {size}")
    survey = survey_clip(clip)
    try:
        views, unread = _views(survey, given)
    except NotAssessable as refusal:
        return Screen(survey.clip, survey.times_s, reason=str(refusal))
    screen = Screen(survey.clip, survey.times_s, views, unread=unread)
    if len(screen.views) > 1:  # the depth may have changed, and a file has one scale
        screen = replace(screen, clip=replace(screen.clip, pixel_spacing_m=None))
    if grid_shape is None:
        return screen
    segments = sorted(_segments(screen, grid_shape), key=lambda segment: segment.frames[0])
    return replace(screen, segments=tuple(segments), reason=None if segments else "the sector is blank")


def _views(survey: Survey, given: Sector | None) -> tuple[tuple[View, ...], tuple[Indices, ...]]:
    """Those, and the unread scenes. A sector that is given is read even where no scan is found in it."""
    try:
        return tuple(find_views(survey, given)), tuple(survey.unread.get(given, ()))
    except NotAssessable:
        if given is None or survey.clip.not_b_mode:
            raise
        return (whole_view(survey, given),), ()


def _segments(screen: Screen, shape: tuple[int, int]) -> Iterator[Segment]:
    resamplers = [Resampler(view, screen.clip.shape, shape) for view in screen.views]
    resampler_of = {index: each for each in resamplers for index in each.view.frames.tolist()}
    grids = {
        index: resampler_of[index](picture)
        for index, picture in enumerate(each_frame(screen.clip))
        if index in resampler_of
    }
    for each in resamplers:
        if segment := each.segment(each.view.frames, [grids[index] for index in each.view.frames]):
            yield from segment.cut(screen.rate_hz)
