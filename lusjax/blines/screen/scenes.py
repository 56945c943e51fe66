"""Cut a clip into scenes: stretches with one thing on the screen, which either moves or stands still."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float, Int

from lusjax.blines.screen.background import NOISE_MARGIN
from lusjax.blines.screen.filters import Mask, dilated, opened
from lusjax.blines.screen.graphics import FAINT_INK, LIKELY_INK, SURE_INK
from lusjax.blines.screen.survey import Survey, frame_rate_hz

# Changes are in grey levels, between thumbnails.
NO_CHANGE = 0.15  # what compression does to a repeated frame
LEAST_CUT = 2.0
CUT_RATIO = 5.0  # a cut changes this many times more than the frames around it do
LONE_CUT_RATIO = 2.5  # or this many times more than any of them
NEIGHBOURS = 16  # frames to each side
REPEAT_S = 0.2  # a recorder that is faster than the scanner repeats each frame, for up to this long
FROZEN_S = 0.4  # a shorter hold is a frame that the recorder repeated
FORM_SHARE = 0.025  # of the cells; a frame with this much more ink than its scene's others is no part of it
LEAST_MOVING_FRAMES = 4

Indices = Int[np.ndarray, " frame"]


@dataclass(frozen=True)
class Scene:
    """Some frames of a clip, by their rising indices. Once `trimmed`, they are all live."""

    frames: Indices
    moves: bool
    trimmed: bool = False


def find_scenes(survey: Survey) -> list[Scene]:
    """The scenes in order. Frozen frames beside moving ones belong to none."""
    count, hold = len(survey.times_s), _hold(survey)
    inked = np.array([(strokes >= LIKELY_INK).mean() for strokes in survey.strokes])
    share = (survey.strokes[inked <= np.median(inked) + FORM_SHARE] >= SURE_INK).mean(axis=0)
    change = partial(_change, survey, dilated((share > 0) & (share < 0.3), (3, 13)))
    changes = np.array([change(index, index + 1) for index in range(count - 1)])
    limits = _cut_limits(changes, survey)
    scenes: list[Scene] = []
    for frames in np.split(np.arange(count), np.flatnonzero(changes > limits) + 1):
        starts = [
            changes[index : index + hold].max() <= NO_CHANGE and change(index, index + hold) <= NO_CHANGE
            for index in frames[:-hold]
        ]
        live = frames[~_held(np.array(starts), hold)] if starts else frames
        written = inked[live] > np.median(inked[live]) + FORM_SHARE  # a form that fades makes no cut
        live = live[~dilated(written[None], (1, 5))[0]] if written.mean() < 0.2 else live[~written]
        moves = len(live) >= min(LEAST_MOVING_FRAMES, max(2, count)) and changes[live[:-1]].max() > 0
        earlier = next((scene for scene in reversed(scenes) if scene.moves), None)
        if moves and earlier and change(earlier.frames[-1], live[0]) <= limits[live[0] - 1]:
            # The scan goes on where a form or a menu broke in.
            scenes = [scene for scene in scenes if scene is not earlier]
            live = np.r_[earlier.frames, live]
        scenes.append(Scene(live if moves else frames, moves))
    return scenes


def _change(survey: Survey, traced: Mask, first: int, second: int) -> float:
    """The root mean square change, away from ink and from the cells that a trace may cross."""
    clear = ~(traced | dilated(np.maximum(survey.strokes[first], survey.strokes[second]) >= SURE_INK, 3))
    change = survey.thumbnails[first].astype(np.float32) - survey.thumbnails[second]
    return float(np.sqrt(np.mean(np.square(change[clear] if clear.mean() > 0.25 else change))))


def _cut_limits(changes: Float[np.ndarray, " step"], survey: Survey) -> Float[np.ndarray, " step"]:
    """The change at each step that would be a cut. A change as large as the picture's contrast always is."""
    limits, repeats = [], 2 * round(REPEAT_S / 2 * frame_rate_hz(survey.times_s)) + 1
    for step, (before, after) in enumerate(pairwise(survey.thumbnails)):
        around = np.r_[changes[max(0, step - NEIGHBOURS) : step], changes[step + 1 : step + 1 + NEIGHBOURS]]
        alone = LONE_CUT_RATIO * around.max(initial=0) if len(around) >= 8 else np.inf
        around = dilated(around[None], (1, repeats))[0]
        around = np.sort(around[around > NO_CHANGE])
        usual = around[len(around) // 3] if len(around) else 0.0
        contrast = max(before.astype(np.float32).std(), after.astype(np.float32).std())
        limits.append(max(LEAST_CUT, min(CUT_RATIO * usual, alone, contrast)))
    return np.array(limits)


def live_frames(survey: Survey, frames: Indices, scan: Mask, background: Mask) -> Indices:
    """`frames` without those in which the cells of a `scan` are frozen, whatever goes on around them."""
    hold = _hold(survey)
    if len(frames) <= hold or not scan.any():
        return frames

    def motion(cells: Mask, lag: int) -> np.ndarray:
        levels = survey.thumbnails[frames][:, cells].astype(np.float32)
        change = (levels[lag:] - levels[:-lag])[: len(frames) - hold]
        change -= np.median(change, axis=1, keepdims=True) * background.any()  # a camera's exposure
        return np.abs(change).mean(axis=1)

    inked = dilated(survey.strokes[frames].max(axis=0) >= 2 * FAINT_INK, (5, 13))
    background = background & ~inked
    scan = scan & ~inked if (scan & ~inked).sum() > 0.2 * scan.sum() else scan
    moved = np.maximum(motion(scan, hold // 2), motion(scan, hold))  # a breath turns back on itself
    noise = motion(background, hold) if background.any() else 0.0
    usual = np.percentile(moved, 95)
    # Motion adds up with time, and noise does not.
    white = (moved <= 1.08 * motion(scan, 1)) & (moved <= NOISE_MARGIN * noise)
    noise_alone = (white | (moved <= 1.15 * noise)) & (moved <= 0.8 * usual)
    noise_alone = opened(noise_alone[None], (1, hold // 4 * 2 + 1))[0]  # a breath pauses only briefly
    return frames[~_held(noise_alone | (moved <= min(2 * NO_CHANGE, 0.1 * usual)), hold)]


def _hold(survey: Survey) -> int:
    return max(4, round(FROZEN_S * frame_rate_hz(survey.times_s)))


def _held(starts: Bool[np.ndarray, " start"], hold: int) -> Bool[np.ndarray, " frame"]:
    """The `hold` frames after each start."""
    return np.convolve(starts, np.r_[0, np.ones(hold)]) > 0
