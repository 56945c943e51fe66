"""The model of a screen, for analysis and pictures alike: which pixels are live ultrasound, and when."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lusjax.blines.screen.background import find_background
from lusjax.blines.screen.filters import (
    Frames,
    Mask,
    Picture,
    box_around,
    closed,
    dilated,
    enlarged,
    hull,
    opened,
)
from lusjax.blines.screen.graphics import Graphics, find_graphics
from lusjax.blines.screen.outline import fit_sector, is_upside_down
from lusjax.blines.screen.panes import is_strip, split_panes
from lusjax.blines.screen.scenes import Indices, Scene, find_scenes, live_frames, sampled_scenes
from lusjax.blines.screen.shake import is_shaking
from lusjax.blines.screen.support import (
    bright_surround,
    dark_areas,
    scan_support,
    solid_echoes,
    solid_size,
    without_panels,
    without_text,
)
from lusjax.blines.screen.survey import Survey
from lusjax.blines.screen.texture import Texture, may_be_a_page
from lusjax.blines.screen.thresholds import Cuts, Panes, Viewing, Words
from lusjax.blines.screen.writing import Cells, inked_cells
from lusjax.clip import ClipStream
from lusjax.errors import NotAssessable
from lusjax.sector import Sector

NO_SCAN = "the clip is blank, or shows no ultrasound scan"
NO_SPECKLE = "it shows no ultrasound scan: there is no speckle, and no pleural line"
STRIP = "it shows an M-mode or Doppler strip, and no B-mode scan"
UPSIDE_DOWN = "the scan is upside down"
COVERED = "text or graphics cover too much of the scan"
SHAKING = "the screen shakes in the picture, as when it is filmed by hand"
REASONS = (UPSIDE_DOWN, COVERED, STRIP, NO_SPECKLE)  # where scenes differ, the first is given
UNREADABLE = (UPSIDE_DOWN, COVERED, NO_SPECKLE)  # such a scene may show lung


@dataclass(frozen=True)
class View:
    """One scan in one place. The masks and graphics are of the picture's `region`.

    Attributes:
        frames: Those in which it is live; one alone, if it stands still.
        echoes: The pixels that were found to be ultrasound, graphics and all.
        shadows: Those that are dark for most of the time. Within the sector, an echo may pass through them.
        blocked: Those of a bright background or banner, which must not pass for echoes.
        hidden: Those under ink or writing, in the sketch.
        like_a_page: Whether it looks like blurred print after all. It is analysed, but not shown.
        doubtful: Whether it is nearly as even as a page, and moves no more than one.
    """

    frames: Indices
    sector: Sector
    echoes: Mask
    shadows: Mask
    graphics: Graphics
    blocked: Mask
    hidden: Mask
    region: tuple[slice, slice]
    like_a_page: bool = False
    doubtful: bool = False

    def erase_graphics(self, picture: Picture) -> Picture:
        """A whole picture without the graphics over the scan."""
        part = picture[self.region]
        if (erased := self.graphics.erase(part)) is not part:
            if erased.shape == picture.shape:
                return erased
            picture = picture.copy()
            picture[self.region] = erased
        return picture


def whole_view(survey: Survey, sector: Sector) -> View:
    """A sector taken on trust, in every frame."""
    echoes = sector.mask(survey.clip.shape)[survey.region]
    none, frames = np.zeros_like(echoes), np.arange(len(survey.times_s))
    sector = replace(sector, pixel_aspect=_pixel_aspect(survey.clip))
    return View(frames, sector, echoes, none, Graphics(none, none, 0.0, 1), none, none, survey.region)


def find_views(survey: Survey, given: Sector | None = None) -> list[View]:
    """The scans of a clip, the longest first. Of several panes, it is the one that `given` covers.

    Raises:
        NotAssessable: There is none.
    """
    if given not in survey.views:
        survey.views[given] = _find_views(survey, given)
    return survey.views[given]


def _find_views(survey: Survey, given: Sector | None) -> list[View]:
    clip = survey.clip
    NotAssessable.unless(clip.not_b_mode is None, STRIP)
    if clip.sector:  # beamformed here, so there is no screen
        return [whole_view(survey, given or clip.sector)]
    scenes = sorted(find_scenes(survey), key=lambda scene: -len(scene.frames))
    refusals = []
    unread = survey.unread[given] = [scene.frames for scene in scenes if scene.moves][Cuts.MOST_SCENES :]

    def read(scenes: list[Scene]) -> Iterator[tuple[Scene, View]]:
        for scene, frames in sampled_scenes(survey, scenes):
            try:
                yield scene, _view(survey, scene, frames, given)
            except NotAssessable as refusal:
                refusals.append(str(refusal))
                if scene.moves and str(refusal) in UNREADABLE:
                    unread.append(scene.frames)

    for moves in (True, False):  # a frozen scan is read only for want of a live one
        views, again = [], []
        for scene, view in read([scene for scene in scenes if scene.moves == moves][: Cuts.MOST_SCENES]):
            if 1 < len(view.frames) < Viewing.MOSTLY_LIVE * len(scene.frames):
                again.append(Scene(view.frames, moves, trimmed=True))
            else:
                views.append(view)
        views += [view for _, view in read(again)]
        NotAssessable.unless(SHAKING not in refusals, SHAKING)
        if live := _without_menus([view for view in views if len(view.frames) > 1], survey.stride):
            return sorted(live, key=lambda view: -len(view.frames))
        if views:
            return [min(views, key=lambda view: view.hidden.sum())]
    raise NotAssessable(next((reason for reason in REASONS if reason in refusals), NO_SCAN))


def _view(survey: Survey, scene: Scene, frames: Frames, given: Sector | None) -> View:
    """The scan of a scene, from some of its `frames`. Raises `NotAssessable` if there is none."""
    stride, shape = survey.stride, frames.shape[1:]
    flows = [survey.flow[index] for index in scene.frames.tolist() if index in survey.flow]
    graphics = find_graphics(frames, enlarged(np.any(flows, axis=0), stride, shape) if flows else None)
    sketch = np.stack([graphics.erase(frame)[::stride, ::stride] for frame in frames])
    mean = sketch.mean(axis=0, dtype=np.float32)
    background = find_background(sketch, mean)
    ink = closed(dilated(graphics.still, 2 * stride - 1)[::stride, ::stride], 2 * solid_size(mean.shape) + 1)
    wanted = given.mask(survey.clip.shape)[survey.region][::stride, ::stride] if given else None

    def find_support(taken: Mask) -> Mask:
        rest = background._replace(empty=background.empty | taken)
        support = scan_support(mean, rest, graphics.lanes[::stride, ::stride])
        if support is None:
            raise NotAssessable(NO_SCAN)
        text = _written(survey, scene.frames[:: len(scene.frames) // 32 + 1], support).mean(axis=0) > 0.5
        return without_text(support, enlarged(closed(text, 3), survey.cell // stride, mean.shape))

    support = find_support(np.zeros_like(ink))
    try:
        pane, texture = _choose_pane(survey, scene, sketch, support, background.still, ink, wanted)
    except NotAssessable as refusal:
        if str(refusal) != STRIP:
            raise
        try:  # a strip can outshine a small or frozen scan
            support = find_support(dilated(support, 9))
            pane, texture = _choose_pane(survey, scene, sketch, support, background.still, ink, wanted)
        except NotAssessable:
            raise NotAssessable(STRIP) from None
    if background.noisy:
        NotAssessable.unless(not is_shaking(frames[:, ::stride, ::stride], support), SHAKING)

    if scene.moves and (~background.still[pane]).mean() > Viewing.LEAST_MOVING:
        pane = without_panels(pane, mean, background)
        cells = ~survey.cells(~pane, stride), ~survey.cells(~background.empty | ink, stride)
        live = scene.frames if scene.trimmed else live_frames(survey, scene.frames, *cells)
    else:
        live = scene.frames[[len(scene.frames) // 2]]
    echoes, aspect = solid_echoes(mean, pane), _pixel_aspect(survey.clip)
    NotAssessable.unless(echoes.any(), NO_SCAN)
    NotAssessable.unless(ink[echoes].mean() < Viewing.MOST_COVERED, COVERED)
    if given:
        sector = replace(given, pixel_aspect=aspect)
    else:
        NotAssessable.unless(not is_upside_down(mean, pane, aspect, texture.speckle_depth), UPSIDE_DOWN)
        sector = fit_sector(sketch, pane, aspect, (survey.region[1].start, survey.region[0].start), stride)
    shadows = dark_areas(mean) & (hull(echoes) if given else True)  # a given sector may hold anything
    blocked = bright_surround(pane, mean, background)
    echoes, shadows, blocked = (enlarged(mask, stride, shape) for mask in (echoes, shadows, blocked))
    like_a_page, doubtful = may_be_a_page(frames[:, ::stride, ::stride], echoes[::stride, ::stride])
    # A menu may open without a cut.
    words = opened(closed(_written(survey, live, pane), 3), (1, Words.MENU_LINE)) & survey.cells(echoes)
    covered = words.sum(axis=(1, 2)) / survey.cells(echoes).sum()
    clear = scene.trimmed | (covered <= np.percentile(covered, 20) + Viewing.MENU_FRAME)
    hidden = ink | enlarged(words[clear].mean(axis=0) > 0.5, survey.cell // stride, mean.shape)
    return View(
        live[clear],
        sector,
        echoes,
        shadows,
        graphics.within(echoes),
        blocked,
        hidden,
        survey.region,
        like_a_page,
        doubtful,
    )


def _written(survey: Survey, frames: Indices, scan: Mask) -> Cells:
    return inked_cells(survey, frames, survey.cells(scan, survey.stride))


def _pixel_aspect(clip: ClipStream) -> float:
    spacing = clip.pixel_spacing_m
    return spacing[0] / spacing[1] if spacing else clip.pixel_aspect


def _choose_pane(
    survey: Survey, scene: Scene, sketch: Frames, support: Mask, still: Mask, ink: Mask, wanted: Mask | None
) -> tuple[Mask, Texture]:
    """The first B-mode pane that is about as live as any."""
    scans, reason = [], NO_SPECKLE
    for pane in split_panes(sketch, support):
        texture = Texture.of(sketch, pane)
        if is_strip(sketch, pane, survey.thumbnails_within(scene.frames, box_around(pane))):
            is_form = ink[pane].mean() > (
                Viewing.MOST_COVERED if scene.moves else Viewing.FORM_INK
            )  # its lines are level too
            reason = reason if is_form else STRIP
        elif texture.is_scan:
            scans.append((pane, texture))
    NotAssessable.unless(scans, reason)
    merits = [(pane & (~still if wanted is None else wanted)).sum() for pane, _ in scans]
    return next(
        scan for scan, merit in zip(scans, merits, strict=True) if merit >= Panes.AS_LIVE * max(merits)
    )


def _without_menus(views: list[View], stride: int) -> list[View]:
    """Drop a view if what is written on it hides a part of the scan that another shows."""

    def hides(view: View, other: View) -> float:
        scan = other.echoes[::stride, ::stride]
        return view.hidden[scan].mean() - other.hidden[scan].mean()

    return [
        view for view in views if all(hides(view, other) < Viewing.MENU_SHARE for other in views)
    ] or views
