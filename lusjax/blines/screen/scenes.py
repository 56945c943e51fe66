"""Cut a clip into scenes: stretches with one thing on the screen, which either moves or stands still."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float, Int

from lusjax.blines.screen.filters import Frames, Mask, dilated, opened
from lusjax.blines.screen.survey import Survey, each_frame, frame_rate_hz
from lusjax.blines.screen.thresholds import Backdrop, Cuts, Ink, Surveying

Indices = Int[np.ndarray, " frame"]


@dataclass(frozen=True)
class Scene:
    """Some frames of a clip, by their rising indices. Once `trimmed`, they are all live."""

    frames: Indices
    moves: bool
    trimmed: bool = False


def find_scenes(survey: Survey) -> list[Scene]:
    """The scenes in order. Frozen frames beside moving ones belong to none."""
    if not survey.scenes:
        survey.scenes.extend(_find_scenes(survey))
    return survey.scenes


def _find_scenes(survey: Survey) -> list[Scene]:
    count, hold = len(survey.times_s), _hold(survey)
    inked = np.array([(strokes >= Ink.LIKELY).mean() for strokes in survey.strokes])
    share = (survey.strokes[inked <= np.median(inked) + Cuts.FORM_SHARE] >= Ink.SURE).mean(axis=0)
    change = partial(_change, survey, dilated((share > 0) & (share < Cuts.TRACED), (3, 13)))
    changes = np.array([change(index, index + 1) for index in range(count - 1)])
    limits = _cut_limits(changes, survey)
    scenes: list[Scene] = []
    for frames in np.split(np.arange(count), np.flatnonzero(changes > limits) + 1):
        starts = [
            changes[index : index + hold].max() <= Cuts.NO_CHANGE
            and change(index, index + hold) <= Cuts.NO_CHANGE
            for index in frames[:-hold]
        ]
        live = frames[~_held(np.array(starts), hold)] if starts else frames
        written = inked[live] > np.median(inked[live]) + Cuts.FORM_SHARE  # a form that fades makes no cut
        live = (
            live[~dilated(written[None], (1, 5))[0]] if written.mean() < Cuts.BRIEF_FORM else live[~written]
        )
        moves = len(live) >= min(Cuts.LEAST_FRAMES, max(2, count)) and changes[live[:-1]].max() > 0
        earlier = next((scene for scene in reversed(scenes) if scene.moves), None)
        if moves and earlier and change(earlier.frames[-1], live[0]) <= limits[live[0] - 1]:
            # The scan goes on where a form or a menu broke in.
            scenes = [scene for scene in scenes if scene is not earlier]
            live = np.r_[earlier.frames, live]
        scenes.append(Scene(live if moves else frames, moves))
    return scenes


def sampled_scenes(survey: Survey, scenes: list[Scene]) -> Iterator[tuple[Scene, Frames]]:
    """Each scene with some of its frames. The clip is read again only for those that the survey missed."""
    source, position = each_frame(survey.clip), 0
    for scene in sorted(scenes, key=lambda scene: scene.frames[0]):
        if max(np.ptp(survey.thumbnails[index]) for index in scene.frames[[0, -1]]) < 1:
            continue
        frames = [survey.samples[index] for index in scene.frames.tolist() if index in survey.samples]
        if len(frames) < (
            min(len(scene.frames), Cuts.ENOUGH_SAMPLES, len(survey.samples)) if scene.moves else 1
        ):
            count = min(len(scene.frames), Surveying.SAMPLES, len(survey.samples)) if scene.moves else 1
            frames = []
            for index in scene.frames[np.linspace(0, len(scene.frames) - 1, count).astype(int)]:
                while position <= index:
                    frame, position = next(source), position + 1
                frames.append(frame[survey.region].copy())
        if frames:
            yield scene, np.stack(frames)


def _change(survey: Survey, traced: Mask, first: int, second: int) -> float:
    """The root mean square change, away from ink and from the cells that a trace may cross."""
    clear = ~(traced | dilated(np.maximum(survey.strokes[first], survey.strokes[second]) >= Ink.SURE, 3))
    change = survey.thumbnails[first].astype(np.float32) - survey.thumbnails[second]
    return float(np.sqrt(np.mean(np.square(change[clear] if clear.mean() > Cuts.LEAST_CLEAR else change))))


def _cut_limits(changes: Float[np.ndarray, " step"], survey: Survey) -> Float[np.ndarray, " step"]:
    """The change at each step that would be a cut. A change as large as the picture's contrast always is."""
    limits, repeats = [], 2 * round(Cuts.REPEAT_S / 2 * frame_rate_hz(survey.times_s)) + 1
    contrasts = (thumbnail.astype(np.float32).std() for thumbnail in survey.thumbnails)
    for step, contrast in enumerate(map(max, pairwise(contrasts))):
        around = np.r_[
            changes[max(0, step - Cuts.NEIGHBOURS) : step], changes[step + 1 : step + 1 + Cuts.NEIGHBOURS]
        ]
        alone = Cuts.LONE_RATIO * around.max(initial=0) if len(around) >= Cuts.LEAST_NEIGHBOURS else np.inf
        around = dilated(around[None], (1, repeats))[0]
        around = np.sort(around[around > Cuts.NO_CHANGE])
        usual = around[len(around) // 3] if len(around) else 0.0
        limits.append(max(Cuts.LEAST_CUT, min(Cuts.RATIO * usual, alone, contrast)))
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

    inked = dilated(survey.strokes[frames].max(axis=0) >= 2 * Ink.FAINT, (5, 13))
    background = background & ~inked
    scan = scan & ~inked if (scan & ~inked).sum() > Cuts.LEAST_CLEAR_SCAN * scan.sum() else scan
    moved = np.maximum(motion(scan, hold // 2), motion(scan, hold))  # a breath turns back on itself
    noise = motion(background, hold) if background.any() else 0.0
    usual = np.percentile(moved, 95)
    # Motion adds up with time, and noise does not.
    white = (moved <= Cuts.WHITE_GROWTH * motion(scan, 1)) & (moved <= Backdrop.NOISE_MARGIN * noise)
    noise_alone = (white | (moved <= Cuts.NOISE_ALONE * noise)) & (moved <= Cuts.NOISY_FREEZE * usual)
    noise_alone = opened(noise_alone[None], (1, hold // 4 * 2 + 1))[0]  # a breath pauses only briefly
    return frames[~_held(noise_alone | (moved <= min(2 * Cuts.NO_CHANGE, Cuts.CLEAN_FREEZE * usual)), hold)]


def _hold(survey: Survey) -> int:
    return max(Cuts.LEAST_FRAMES, round(Cuts.FROZEN_S * frame_rate_hz(survey.times_s)))


def _held(starts: Bool[np.ndarray, " start"], hold: int) -> Bool[np.ndarray, " frame"]:
    """The `hold` frames after each start."""
    return np.convolve(starts, np.r_[0, np.ones(hold)]) > 0
