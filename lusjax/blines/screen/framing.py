"""Choose the part of the picture to survey, so that every later size is a share of the scan."""

from dataclasses import replace

import numpy as np

from lusjax.blines.screen.background import find_background
from lusjax.blines.screen.filters import Box, Frames, Mask, box_around, dilated, enlarged
from lusjax.blines.screen.panes import is_strip, looks_like_strip, split_panes
from lusjax.blines.screen.scenes import Scene, find_scenes, sampled_scenes
from lusjax.blines.screen.shake import is_shaking
from lusjax.blines.screen.support import is_large_enough, scan_support, sketch_stride, solid_size
from lusjax.blines.screen.survey import Survey, take_survey
from lusjax.blines.screen.texture import Texture
from lusjax.blines.screen.thresholds import Cuts, Framing, Surveying
from lusjax.clip import ClipStream


def survey_clip(clip: ClipStream) -> Survey:
    """The survey of a clip's scan. Its `clip` has no region or scale if the header's proves stale."""
    if "survey" not in clip.memo:
        clip.memo["survey"] = _framed_survey(replace(clip))  # a copy, so that the memo dies with the stream
    return clip.memo["survey"]


def _framed_survey(clip: ClipStream) -> Survey:
    if clip.region and is_stale(clip.region, next(iter(clip)).frames):
        clip = replace(clip, region=None, pixel_spacing_m=None)
    top, left, bottom, right = clip.region or (0, 0, *clip.shape)
    survey = take_survey(clip, np.s_[top:bottom, left:right], keep=True)
    if clip.sector or (box := _small_scans_box(survey)) is None:
        return survey
    rows, columns = box
    closer = np.s_[top + rows.start : top + rows.stop, left + columns.start : left + columns.stop]
    return take_survey(survey.clip, closer)


def _small_scans_box(survey: Survey) -> Box | None:
    """The box around the scans of all scenes, in the survey's region, unless it is most of that."""
    scenes = sorted(find_scenes(survey), key=lambda scene: -len(scene.frames))
    scenes = [scene for scene in scenes if scene.moves] or scenes
    places = np.zeros(survey.shape, bool)
    for scene, frames in sampled_scenes(survey, scenes[: Cuts.MOST_SCENES]):
        places |= _place_of_scan(survey, scene, frames)
    if not places.any():
        return None
    box = box_around(places)
    return box if max(places[box].shape) < Framing.SMALL_SCAN * max(survey.shape) else None


def _place_of_scan(survey: Survey, scene: Scene, frames: Frames) -> Mask:
    """The box of a scene's scan, with some of its background."""
    frames = frames[:: len(frames) // Framing.FRAMES + 1]
    sketch = frames[:, :: survey.stride, :: survey.stride]
    mean = sketch.mean(axis=0, dtype=np.float32)
    background, place = find_background(sketch, mean), np.zeros(mean.shape, bool)
    support = scan_support(mean, background, least_share=Framing.LEAST_SCAN)
    if support is None:
        return np.zeros(survey.shape, bool)
    box = box_around(support)
    if max(support[box].shape) >= Framing.SMALL_SCAN * max(mean.shape):
        return np.ones(survey.shape, bool)
    if background.noisy and is_shaking(sketch, support):  # which only the rest of the screen shows
        return np.ones(survey.shape, bool)
    place[box] = True
    if is_strip(sketch, support, survey.thumbnails_within(scene.frames, box)):  # it can outshine a scan
        rest = background._replace(empty=background.empty | place)
        if (beside := scan_support(mean, rest, least_share=Framing.LEAST_SCAN)) is not None:
            place[box_around(beside)] = True
    margin = max(round(Framing.MARGIN * max(place[box].shape)), 2 * solid_size(mean.shape))
    place = enlarged(dilated(place, 2 * margin + 1), survey.stride, survey.shape)
    lit = place & (frames.max(axis=0) > int(frames.min()) + Surveying.BLANK_RANGE)
    # A fan's corners show the black around it. Without any, a rectangle's shadows would pass for that.
    return lit if lit.any() and (~lit[box_around(lit)]).mean() > Framing.OWN_BACKGROUND else place


def is_stale(region: tuple[int, int, int, int], frames: Frames) -> bool:
    """Whether the speckle of a scan runs on well beyond (top, left, bottom, right)."""
    stride = sketch_stride(frames.shape[1:])
    sketch = frames[:: len(frames) // Framing.FRAMES + 1, ::stride, ::stride]
    mean = sketch.mean(axis=0, dtype=np.float32)
    support = scan_support(mean, find_background(sketch, mean))
    if support is None:
        return False
    top, left, bottom, right = (edge // stride for edge in region)
    inside = np.zeros_like(support)
    inside[top:bottom, left:right] = True
    pane = max(split_panes(sketch, support), key=lambda pane: (pane & inside).sum())
    beyond = pane & ~dilated(inside, 5)
    if (
        not (pane & inside).any()
        or beyond.sum() < Framing.STALE_SHARE * pane.sum()
        or not is_large_enough(beyond)
    ):
        return False
    return Texture.of(sketch, beyond).is_scan and not looks_like_strip(sketch, beyond)
