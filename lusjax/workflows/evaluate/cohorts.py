"""The patients of the CPSNet paper's protocol: phantoms of a linear probe, or a user's labelled clips."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from lusjax.clip import ClipStream
from lusjax.evaluation.findings import Findings, find_sources
from lusjax.evaluation.labels.label import Label
from lusjax.evaluation.pairing import frame_of, pair_labels, score_study, truth_of
from lusjax.evaluation.phantoms import phantom_truth
from lusjax.lines import ClipLines
from lusjax.metrics.study import Case, Tolerance, Truth, score_clip
from lusjax.simulation.phantom import Phantom, make_phantom, random_settings
from lusjax.study.sources import open_source
from lusjax.training.sinogram_pairs import FramePairs
from lusjax.training.task import OnFailure
from lusjax.workflows.train_clips import ClipSettings, read_folder, scan_only, spread_pairs

FIRST_SEED = 900_000
"""Above the shipped networks' training phantoms, and below the test phantoms, on which nothing may train."""
PHANTOM_FRAMES = 16
TESTED_FRAMES = (0, 5, 10, 15)  # the paper tests 180 pictures of 45 patients


@dataclass(frozen=True)
class LabelledClips:
    """A user's clips and labels. `patient_pattern` finds the patient in a name, where labels give none."""

    folder: Path
    labels: Sequence[Label]
    patient_pattern: str | None = None


@dataclass(frozen=True)
class Cohort:
    """Labelled clips, by name.

    Attributes:
        pairs: The frames to train on. A clip in which no scan is found has none, but is still tested.
        frames: The frames that have labels of their own.
        truth: A clip's labels, in the pixels of the lines that were found in it.
        score: Finds a clip's lines by the function given, and sets them against its labels.
        identity: Text that changes when the labels or the clips do, so that no stale score is reused.
    """

    patients: Mapping[str, str]
    pairs: Mapping[str, FramePairs]
    frames: Mapping[str, Sequence[int]]
    clip: Callable[[str], ClipStream]
    truth: Callable[[str, ClipLines], Truth]
    score: Callable[[str, Callable[[], ClipLines]], Case]
    identity: str
    notes: Sequence[str] = ()


def phantom_cohort(patients: int, clips: ClipSettings, noise: float = 0.0) -> Cohort:
    """One varied phantom of a linear probe for each patient, with white noise of `noise` grey levels."""
    seeds = {f"seed {seed}": seed for seed in range(FIRST_SEED, FIRST_SEED + patients)}

    @cache
    def phantom(name: str) -> Phantom:
        settings = random_settings(seeds[name], varied=True, probe="linear", frames=PHANTOM_FRAMES)
        return _with_noise(make_phantom(seeds[name], settings), noise, seeds[name])

    def clip(name: str) -> ClipStream:
        return replace(ClipStream.of(phantom(name).clip), sector=phantom(name).lines.sector)

    def pairs(name: str) -> FramePairs:
        stream = clip(name)
        assert stream.sector is not None
        return scan_only(spread_pairs(stream, clips.frames_per_clip), stream.sector, clips)

    def truth(name: str, lines: ClipLines) -> Truth:
        boxes = phantom_truth(phantom(name)).boxes
        return Truth(None, {index: boxes[index] for index in TESTED_FRAMES}, {})

    def score(name: str, find: Callable[[], ClipLines]) -> Case:
        lines = find()
        return score_clip(name, name, lines, truth(name, lines), Tolerance())

    return Cohort(
        patients={name: name for name in seeds},
        pairs={name: pairs(name) for name in seeds},
        frames=dict.fromkeys(seeds, TESTED_FRAMES),
        clip=clip,
        truth=truth,
        score=score,
        identity=f"linear phantoms, noise {noise:g}",
    )


def _with_noise(phantom: Phantom, noise: float, seed: int) -> Phantom:
    if not noise:
        return phantom
    assert phantom.lines.sector is not None
    frames, inside = phantom.clip.frames, phantom.lines.sector.mask(phantom.lines.shape)
    noisy = frames + inside * np.random.default_rng(seed).normal(0, noise, frames.shape)
    return replace(phantom, clip=replace(phantom.clip, frames=np.rint(noisy).clip(0, 255).astype(np.uint8)))


def labelled_cohort(given: LabelledClips, clips: ClipSettings, on_failure: OnFailure) -> Cohort:
    """The clips that have labels. The others may be of any patient, so none is trained on."""
    sources = {item.source: item.path for item in find_sources(given.folder)}
    study = pair_labels(given.labels, list(sources), given.patient_pattern)
    stamps = [(stat.st_size, stat.st_mtime_ns) for stat in (sources[name].stat() for name in study.labels)]

    def labelled_frames(name: str) -> list[int]:
        labels = [label for label in study.labels[name] if label.is_of_frame]
        is_recounted = any(label.frames_counted for label in labels)
        frames = sum(len(chunk.frames) for chunk in open_source(sources[name])) if is_recounted else 0
        return sorted({frame_of(label, frames) for label in labels})

    def score(name: str, find: Callable[[], ClipLines]) -> Case:
        one = replace(study, labels={name: study.labels[name]})
        return next(score_study(one, Findings({name: find}, []), Tolerance()))

    return Cohort(
        patients=study.patients,
        pairs=read_folder(given.folder, clips, on_failure),
        frames={name: labelled_frames(name) for name in study.labels},
        clip=lambda name: open_source(sources[name]),
        truth=lambda name, lines: truth_of(study.labels[name], lines),
        score=score,
        identity=repr((study.labels, stamps)),
        notes=study.notes,
    )
