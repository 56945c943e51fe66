"""Fit the B-line detector's parameters to a study's own labels. Each host reads every clip, at each start."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from lusjax.blines.cues.parameters import CueParameters
from lusjax.blines.pleura.parameters import PleuraParameters
from lusjax.blines.screen.segments import Screen, read_screen
from lusjax.blines.settings import DetectionSettings
from lusjax.blines.training.cue_examples import LabelledClip, allowed_counts, measure_clip
from lusjax.blines.training.cue_task import Fit, Scores, keeping_start
from lusjax.blines.training.pleura_fit import DrawnFrame, cross_validate, drawn_frame, fit_finder
from lusjax.errors import LusjaxError, NotAssessable, SettingsError
from lusjax.evaluation.findings import find_sources
from lusjax.evaluation.folds import split_patients
from lusjax.evaluation.labels import read_labels
from lusjax.evaluation.labels.label import Label
from lusjax.evaluation.output import format_rows
from lusjax.evaluation.pairing import Study, frame_of, pair_labels
from lusjax.io.progress import console, progress_bar
from lusjax.lines import MOST_LINES, ClipLines, Summary
from lusjax.metrics.lines import Box
from lusjax.study.clip_index import ClipIndex
from lusjax.study.sources import open_source
from lusjax.training.prepared import content_hash, file_hash
from lusjax.training.task import OnFailure, Request, Run, TrainingSettings
from lusjax.workflows.detection import Detector
from lusjax.workflows.networks import build_cues, build_finder

MIN_PATIENTS = 4  # two folds of two
DRAWN_FRAMES = 3  # of each clip, at most, to which the pleura finder is fitted
ANY_COUNT = (0, MOST_LINES)
STEPS = TrainingSettings(
    epochs=2, steps_per_epoch=80, batch_size=6, learning_rate=0.05, warmup_steps=10, clip_norm=5
)


@dataclass(frozen=True)
class Recipe:
    """Everything that `--config` can set.

    Attributes:
        network: The parameters to start from, without `--init`.
        detection: The settings that the fit is for; give `blines` the same.
        caution: How strongly the parameters are held to their shipped values: the weight of their squared log
            ratios. Lower it for a large study.
        pleura_caution: The same for the pleura finder: the weight of the squared change in its log odds.
        patient_pattern, categories, rater: As the options of `evaluate lines`.
        folds: How many folds the cross-validation has. It has fewer if there are under two patients for each.
    """

    network: CueParameters = field(default_factory=CueParameters)
    detection: DetectionSettings = field(default_factory=DetectionSettings)
    training: TrainingSettings = STEPS
    folds: int = 4
    caution: float = 0.2
    patient_pattern: str | None = None
    categories: tuple[str, ...] = ()
    rater: str | None = None
    pleura_caution: float = 0.3

    def __post_init__(self) -> None:
        for name, value in asdict(self.network).items():
            SettingsError.unless(0 < value < 1e6, f"network.{name} must be positive, not {value}")
        SettingsError.unless(self.folds >= 2, "folds must be at least 2")
        SettingsError.unless(self.caution >= 0, "caution must not be negative")
        SettingsError.unless(self.pleura_caution > 0, "pleura_caution must be positive")
        SettingsError.unless(
            self.detection.identification == "tracked", "the paper's identification has no cues"
        )


def starting_values(parameters: CueParameters) -> CueParameters:
    """This model's network is its parameters."""
    return parameters


def need_labels(*_: object) -> NoReturn:
    """Unlike the networks, this model cannot learn without labels."""
    raise SettingsError("--model=blines needs --data DIR and --labels FILE")


def plan_fit(start: CueParameters, recipe: Recipe, request: Request) -> Run:
    """Cross-validate by patient. The run then fits all the clips, but exports that only if it was better."""
    paths, study = _pair_labels(recipe, request)
    finder = _fit_finder(paths, study, recipe, build_finder(request.init))
    clips, identity = _read_study(paths, study, recipe, finder, request.on_failure)
    patients = {clip.patient for clip in clips}
    SettingsError.unless(
        len(patients) >= MIN_PATIENTS,
        f"cross-validation needs assessable, labelled clips of {MIN_PATIENTS} patients, not {len(patients)}",
    )
    SettingsError.unless(
        len({clip.counts for clip in clips}) > 1 or any(clip.boxes for clip in clips),
        "every clip has the same label, so there is nothing to tell apart",
    )
    fit = Fit(clips, build_cues(request.init) if request.init else start, recipe.detection, recipe.caution)
    folds = _folds(patients, recipe)
    console.print(
        f"Cross-validating on {len(clips)} clips of {len(patients)} patients, in {len(folds)} folds"
    )
    before, after = fit.cross_validate(folds, recipe.training)
    better = fit.is_better(before, after)
    task = fit.task(recipe.training.seed)
    record = {"before": before.figures(), "after": after.figures(), "fitted": better}
    metadata: dict[str, Any] = {"cross_validation": record}
    if finder != PleuraParameters():
        metadata["pleura"] = {part: weights._asdict() for part, weights in asdict(finder).items()}
    task = replace(task, data=identity, initial=replace(task.initial, metadata=metadata))
    kept = "starting" if request.init or start != CueParameters() else "shipped"
    verdict = (
        "The fit is better, and is kept."
        if better
        else f"The fit is not better, so the {kept} values are kept."
    )
    return Run(
        task if better else keeping_start(task),
        recipe,
        request.init,
        lambda _: print(_table(before, after), verdict, sep="\n"),
    )


def _pair_labels(recipe: Recipe, request: Request) -> tuple[dict[str, Path], Study]:
    if request.data is None or request.labels is None:
        need_labels()
    SettingsError.unless(request.data.is_dir(), f"{request.data}: not a folder")
    paths = {item.source: item.path for item in find_sources(request.data)}
    labels = read_labels(request.labels, recipe.categories, recipe.rater)
    study = pair_labels(labels, ClipIndex.of_files(paths), recipe.patient_pattern)
    for note in study.notes:
        console.print(note)
    return paths, study


def _fit_finder(
    paths: dict[str, Path], study: Study, recipe: Recipe, start: PleuraParameters
) -> PleuraParameters:
    """The finder that is fitted to the labels' pleural lines, if that is better on patients left out."""
    frames = []
    for source, labels in study.labels.items():
        with suppress(LusjaxError):  # the clip is named when its B-lines are measured
            frames += _drawn_frames(paths[source], study.patients[source], labels, recipe.detection)
    patients = {frame.patient for frame in frames}
    if len(patients) < MIN_PATIENTS:
        if patients:
            print(f"The pleura finder is not fitted: that needs pleural lines of {MIN_PATIENTS} patients.")
        return start
    before, after = cross_validate(frames, _folds(patients, recipe), start, recipe.pleura_caution).T
    gains = after - before
    better = gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains))
    print(
        f"The pleura's overlap with yours, on patients left out of the fit: {before.mean():.3f} before, "
        f"{after.mean():.3f} after. The fitted finder is {'kept' if better else 'no better, and is dropped'}."
    )
    return fit_finder(frames, start, recipe.pleura_caution) if better else start


def _drawn_frames(
    path: Path, patient: str, labels: Sequence[Label], settings: DetectionSettings
) -> list[DrawnFrame]:
    drawn = [label for label in labels if label.pleura]
    if not drawn:
        return []
    screen, picture = _open(path, settings)
    frames = [
        drawn_frame(
            patient, screen, settings, frame_of(label, len(screen.times_s)), label.pleura_in_pixels(picture)
        )
        for label in drawn[:: math.ceil(len(drawn) / DRAWN_FRAMES)]
    ]
    return [frame for frame in frames if frame and np.isfinite(frame.clear).any()]


def _folds(patients: set[str], recipe: Recipe) -> list[set[str]]:
    return split_patients(patients, min(recipe.folds, len(patients) // 2), recipe.training.seed)


def _open(path: Path, settings: DetectionSettings) -> tuple[Screen, ClipLines]:
    """A clip's screen, and the size and scale that its labels are read by."""
    stream = open_source(path)
    picture = ClipLines(
        (), Summary(True), None, stream.shape, stream.pixel_spacing_m, stream.slicer_spacing_m
    )
    return read_screen(stream, settings.grid, settings.sector), picture


def _read_study(
    paths: dict[str, Path], study: Study, recipe: Recipe, finder: PleuraParameters, on_failure: OnFailure
) -> tuple[list[LabelledClip], str]:
    """The labelled clips that can be assessed, and a hash of them with their labels."""
    detector, clips, identity = Detector(recipe.detection), [], []
    detector.reader = replace(detector.reader, finder=finder)
    with progress_bar() as bar:
        for source, own in bar.track(study.labels.items(), description="measuring"):
            try:
                clip = _labelled_clip(paths[source], study.patients[source], own, detector)
            except NotAssessable as reason:
                console.print(f"{source}: left out, since {reason}")
            except LusjaxError as error:
                on_failure(error)
            else:
                clips.append(clip)
                identity.append(repr((file_hash(paths[source]), clip.patient, clip.counts, clip.boxes)))
    if finder != PleuraParameters():
        identity += [repr(label.pleura) for labels in study.labels.values() for label in labels]
    return clips, content_hash(identity)


def _labelled_clip(path: Path, patient: str, labels: Sequence[Label], detector: Detector) -> LabelledClip:
    settings = detector.settings
    screen, picture = _open(path, settings)
    counts, boxes = ANY_COUNT, {}
    for label in labels:
        if label.is_of_frame:
            drawn, origins = label.in_pixels(picture)
            boxes[frame_of(label, len(screen.times_s))] = drawn or [Box(origin, 1) for origin in origins]
        else:
            counts = allowed_counts(label.has_b_lines, label.b_line_count, label.lus_score)
    if counts == ANY_COUNT and (any(boxes.values()) or len(boxes) == len(screen.times_s)):
        counts = allowed_counts(any(boxes.values()), None, None)
    NotAssessable.unless(counts != ANY_COUNT or boxes, "its label says nothing of B-lines")
    return LabelledClip(patient, measure_clip(screen, settings, detector.reader), counts, boxes)


def _table(before: Scores, after: Scores) -> str:
    old, new = before.figures(), after.figures()
    rows = [[name, f"{old[name]:.3f}", f"{new[name]:.3f}"] for name in old]
    return format_rows([["On patients left out of the fit", "Before", "After"], *rows])
