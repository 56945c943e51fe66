"""The model of a screen, for analysis and pictures alike: which pixels are live ultrasound, and when."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lusjax.blines.screen.background import Background, Level, find_background
from lusjax.blines.screen.filters import (
    Frames,
    Mask,
    Picture,
    blurred,
    box_around,
    closed,
    dilated,
    enlarged,
    hull,
    large_parts,
    opened,
)
from lusjax.blines.screen.graphics import Graphics, find_graphics
from lusjax.blines.screen.outline import fit_sector, is_upside_down
from lusjax.blines.screen.panes import is_strip, split_panes
from lusjax.blines.screen.scenes import Indices, Scene, find_scenes, live_frames
from lusjax.blines.screen.support import scan_support, solid_size, without_text
from lusjax.blines.screen.survey import SAMPLES, Survey, each_frame
from lusjax.blines.screen.texture import Texture
from lusjax.blines.screen.writing import inked_cells
from lusjax.clip import ClipStream
from lusjax.errors import NotAssessable
from lusjax.sector import Sector

NO_SCAN = "the clip is blank, or shows no ultrasound scan"
NO_SPECKLE = "it shows no ultrasound scan: there is no speckle, and no pleural line"
STRIP = "it shows an M-mode or Doppler strip, and no B-mode scan"
UPSIDE_DOWN = "the scan is upside down"
COVERED = "text or graphics cover too much of the scan"

MAX_SCENES = 24  # the longest are read
ENOUGH_SAMPLES = 12  # a scene with fewer in the survey is sampled anew
MAX_COVERED = 0.3  # of a scan
MENU_SHARE = 0.04  # of a scan; a scene that hides this much more of it than another has a menu open
MIN_FLOOR = 0.15  # among echoes, the darkest pixels are at least this share of the brightest nearby


@dataclass(frozen=True)
class View:
    """One scan in one place. The masks and graphics are of the picture's `region`.

    Attributes:
        frames: Those in which it is live; one alone, if it stands still.
        echoes: The pixels that were found to be ultrasound, graphics and all.
        hidden: Those under ink, or under the panels that ink is written on, in the sketch.
    """

    frames: Indices
    sector: Sector
    echoes: Mask
    graphics: Graphics
    hidden: Mask
    region: tuple[slice, slice]

    def erase_graphics(self, picture: Picture) -> Picture:
        """A whole picture without the graphics over the scan."""
        part = picture[self.region]
        if (erased := self.graphics.erase(part)) is not part:
            picture = picture.copy()
            picture[self.region] = erased
        return picture


def whole_view(survey: Survey, sector: Sector) -> View:
    """A sector taken on trust, in every frame."""
    echoes = sector.mask(survey.clip.shape)[survey.region]
    none, frames = np.zeros_like(echoes), np.arange(len(survey.times_s))
    sector = replace(sector, pixel_aspect=_pixel_aspect(survey.clip))
    return View(frames, sector, echoes, Graphics(none, none, none, 0.0, 1), none, survey.region)


def find_views(survey: Survey, given: Sector | None = None) -> list[View]:
    """The scans of a clip, the longest first. Of several panes, it is the one that `given` covers.

    Raises:
        NotAssessable: There is none.
    """
    clip = survey.clip
    NotAssessable.unless(clip.not_b_mode is None, STRIP)
    if clip.sector:  # beamformed here, so there is no screen
        return [whole_view(survey, given or clip.sector)]
    scenes = sorted(find_scenes(survey), key=lambda scene: -len(scene.frames))
    refusals = []
    for moves in (True, False):  # a frozen scan is read only for want of a live one
        views = []
        for scene, frames in _sampled(survey, [s for s in scenes if s.moves == moves][:MAX_SCENES]):
            try:
                views.append(_view(survey, scene, frames, given))
            except NotAssessable as refusal:
                refusals.append(str(refusal))
        live = _without_menus([view for view in views if len(view.frames) > 1], survey.stride)
        if views:
            return sorted(live, key=lambda view: -len(view.frames)) or [
                min(views, key=lambda v: v.hidden.sum())
            ]
    raise NotAssessable(
        next((r for r in (UPSIDE_DOWN, COVERED, STRIP, NO_SPECKLE) if r in refusals), NO_SCAN)
    )


def _sampled(survey: Survey, scenes: list[Scene]) -> Iterator[tuple[Scene, Frames]]:
    """Each scene with some of its frames. The clip is read again only for those that the survey missed."""
    source, position = each_frame(survey.clip), 0
    for scene in sorted(scenes, key=lambda scene: scene.frames[0]):
        if max(np.ptp(survey.thumbnails[index]) for index in scene.frames[[0, -1]]) < 1:
            continue
        frames = [survey.samples[index] for index in scene.frames.tolist() if index in survey.samples]
        if len(frames) < (min(len(scene.frames), ENOUGH_SAMPLES, len(survey.samples)) if scene.moves else 1):
            count = min(len(scene.frames), SAMPLES, len(survey.samples)) if scene.moves else 1
            frames = []
            for index in scene.frames[np.linspace(0, len(scene.frames) - 1, count).astype(int)]:
                while position <= index:
                    frame, position = next(source), position + 1
                frames.append(frame[survey.region].copy())
        if frames:
            yield scene, np.stack(frames)


def _view(survey: Survey, scene: Scene, frames: Frames, given: Sector | None) -> View:
    stride, flows = (
        survey.stride,
        [survey.flow[index] for index in scene.frames.tolist() if index in survey.flow],
    )
    graphics = find_graphics(
        frames, enlarged(np.any(flows, axis=0), stride, frames.shape[1:]) if flows else None
    )
    sketch = np.stack([graphics.erase(frame)[::stride, ::stride] for frame in frames])
    mean = sketch.mean(axis=0, dtype=np.float32)
    background = find_background(sketch, mean)
    support = scan_support(mean, background, graphics.lanes[::stride, ::stride])
    if support is None:
        raise NotAssessable(NO_SCAN)
    ink = closed(dilated(graphics.still, 2 * stride - 1)[::stride, ::stride], 2 * solid_size(mean.shape) + 1)
    written = inked_cells(survey, scene.frames[:: len(scene.frames) // 32 + 1], survey.cells(support, stride))
    text = enlarged(closed(written.mean(axis=0) > 0.5, 3), survey.cell // stride, mean.shape)
    support = without_text(support, text)
    wanted = given.mask(survey.clip.shape)[survey.region][::stride, ::stride] if given else None
    pane, texture = _choose_pane(survey, scene, sketch, support, background.still, ink, wanted)
    moves = scene.moves and (~background.still[pane]).mean() > 0.05
    if moves:
        pane = _without_panels(pane, mean, background)

    aspect = _pixel_aspect(survey.clip)
    NotAssessable.unless(given or not is_upside_down(mean, pane, aspect, texture.speckle_depth), UPSIDE_DOWN)
    corner = (survey.region[1].start, survey.region[0].start)
    sector = (
        replace(given, pixel_aspect=aspect) if given else fit_sector(sketch, pane, aspect, corner, stride)
    )
    echoes = _echoes(mean, pane)
    NotAssessable.unless(echoes.any(), NO_SCAN)
    NotAssessable.unless(ink[echoes].mean() < MAX_COVERED, COVERED)
    cells = ~survey.cells(~pane, stride), ~survey.cells(~background.empty | ink, stride)
    live = live_frames(survey, scene.frames, *cells) if moves else scene.frames[[len(scene.frames) // 2]]
    echoes = enlarged(echoes, stride, frames.shape[1:])
    return View(live, sector, echoes, graphics.within(echoes), ink, survey.region)


def _pixel_aspect(clip: ClipStream) -> float:
    spacing = clip.pixel_spacing_m
    return spacing[0] / spacing[1] if spacing else clip.pixel_aspect


def _choose_pane(
    survey: Survey, scene: Scene, sketch: Frames, support: Mask, still: Mask, ink: Mask, wanted: Mask | None
) -> tuple[Mask, Texture]:
    """The first B-mode pane that is about as live as any."""
    scans, reason, cell = [], NO_SPECKLE, survey.cell // survey.stride
    for pane in split_panes(sketch, support):
        rows, columns = (slice(side.start // cell + 1, side.stop // cell) for side in box_around(pane))
        texture = Texture.of(sketch, pane)
        if is_strip(sketch, pane, survey.thumbnails[scene.frames[:48], rows, columns]):
            reason = (
                STRIP if ink[pane].mean() < (MAX_COVERED if scene.moves else 0.01) else reason
            )  # the lines of a form are level too
        elif texture.is_scan:
            scans.append((pane, texture))
    NotAssessable.unless(scans, reason)
    merits = [(pane & (~still if wanted is None else wanted)).sum() for pane, _ in scans]
    return next(scan for scan, merit in zip(scans, merits, strict=True) if merit >= 0.75 * max(merits))


def _without_panels(pane: Mask, mean: Level, background: Background) -> Mask:
    """Without the plain, still bars that touch a moving scan from outside."""
    size = solid_size(mean.shape)
    moving = opened(pane & ~background.still, size)
    outside = ~hull(large_parts(moving, 0.02 * moving.sum()))
    plain = np.abs(blurred(mean, 3) - blurred(mean, 7)) < 1
    panels = outside & background.still & opened(plain, 3) & (mean > np.percentile(mean, 0.5) + 20)
    kept = opened(pane & ~panels, size)
    return large_parts(kept, 0.05 * kept.sum()) if kept.sum() > 0.25 * pane.sum() and panels.any() else pane


def _echoes(mean: Level, pane: Mask) -> Mask:
    """The pane within the convex hull of its large patches of echo. Text has gaps between its strokes."""
    size, level = solid_size(mean.shape), mean - np.percentile(mean, 0.5)
    solid = opened(pane & (opened(level, size) >= MIN_FLOOR * dilated(level, size)), size)
    return hull(large_parts(solid, 0.05 * solid.sum())) & closed(pane, 8 * size + 1)


def _without_menus(views: list[View], stride: int) -> list[View]:
    """Drop a view if what is written on it hides a part of the scan that another shows."""

    def hides(view: View, other: View) -> float:
        scan = other.echoes[::stride, ::stride]
        return view.hidden[scan].mean() - other.hidden[scan].mean()

    return [view for view in views if all(hides(view, other) < MENU_SHARE for other in views)] or views
