"""Findings against a user's labels."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from urllib.parse import unquote

from lusjax.errors import LusjaxError
from lusjax.evaluation.findings import Findings
from lusjax.evaluation.labels.label import Label
from lusjax.lines import ClipLines, Summary
from lusjax.metrics.agreement import Agreement, Rating
from lusjax.metrics.lines import Box
from lusjax.metrics.study import Case, Tolerance, Truth, score_clip
from lusjax.study.clip_index import ClipIndex, patient_in_name
from lusjax.study.exams.scoring import TISSUE_OR_FLUID
from lusjax.study.readings import ADJUDICATOR, Reading, rater_key, settle
from lusjax.study.readings.agreement import agreement_notes, study_agreement

UNREADABLE = "cannot be read: "
_FRAME_OF_CLIP = re.compile(r"(.+?)[/_. -]frame[_ -]?(\d+)(\.[a-z]+)?", re.I)
_BARE_FRAME = re.compile(r"frame_(\d+)(\.[a-z]+)?", re.I)  # as CVAT names a video's frames
_UPLOAD = re.compile(r"[0-9a-f]{8}(?:-|__)(.+)")  # as Label Studio names a file in its own folder
_PICTURE = re.compile(r"\.(png|jpe?g|bmp|tiff?|webp)", re.I)
_MISSING_SHOWN = 3


class PredictionError(LusjaxError):
    """Another detector's boxes do not fit a clip, which itself could be read."""


@dataclass(frozen=True)
class Study:
    """Labels, paired with the clips that they name.

    Attributes:
        labels: For each clip, at most one label of the whole clip, which is first, and one for each frame.
        notes: What a reader of the figures should know about the pairing.
    """

    labels: dict[str, list[Label]]
    patients: dict[str, str]
    notes: list[str]

    @property
    def readings(self) -> dict[str, tuple[Reading, ...]]:
        """What each rater said of each clip."""
        return {source: labels[0].readings for source, labels in self.labels.items() if labels[0].readings}


def pair_labels(
    labels: Sequence[Label],
    clips: Collection[str] | ClipIndex,
    patient_pattern: str | None = None,
    known_patients: Mapping[str, str] | None = None,
) -> Study:
    """Find each label's clip among `clips`, and each clip's patient.

    Args:
        clips: Their names; or their index, which also finds a clip that was read under another name.
        patient_pattern: A regular expression that finds the patient in a clip's name, where the labels give
            none. Its first group is the patient, if it has one.
        known_patients: Each clip's patient, where neither the labels nor `patient_pattern` give it.
    """
    index = clips if isinstance(clips, ClipIndex) else ClipIndex(clips)
    real_names = {source: index.real_names.get(source, source) for source in index.sources}
    by_rater = group_by_clip([label for label in labels if not label.is_empty], index)
    if not by_rater:
        raise LusjaxError("the label file holds no labels")
    by_clip = {source: _joined(found) for source, found in by_rater.items()}
    notes = []
    if disputed := [source for source, found in by_clip.items() if any(label.disputed for label in found)]:
        notes.append(
            f"Clips on which the readers differ: {len(disputed)} ({_some(disputed)}). What is disputed is no "
            f"label until a rater named {ADJUDICATOR} settles it, or --rater chooses one reader."
        )
    if labels[0].unit == "fraction":
        pictures = (
            source for source, name in real_names.items() if _PICTURE.fullmatch(PurePosixPath(name).suffix)
        )
        blank = [source for source in pictures if source not in by_clip]
        by_clip |= {name: [Label(name, name, spans=())] for name in blank}
        if blank:
            notes.append(f"Pictures without a label file, which in YOLO means no B-line: {len(blank)}.")
    if unlabelled := len(real_names) - len(by_clip):
        notes.append(f"Clips without a label, which are left out: {unlabelled}.")
    known = {} if patient_pattern else known_patients or {}
    named = {
        source: _stated_patient(source, found)
        or known.get(source, "").casefold()
        or patient_in_name(real_names[source], patient_pattern)
        for source, found in (by_clip | by_rater).items()
    }
    if unnamed := sum(not patient for patient in named.values()):
        notes.append(
            f"Clips of no known patient: {unnamed}. Each counts as a patient of its own, which may make the "
            "intervals too narrow; give a patient column or --patient-pattern."
        )
    return Study(by_clip, {source: patient or source for source, patient in named.items()}, notes)


def score_study(study: Study, findings: Findings, tolerance: Tolerance) -> Iterator[Case]:
    """Score each labelled clip. One that cannot be read is not assessable, and stays in the figures."""
    for source, labels in study.labels.items():
        try:
            lines = findings.lines[source]()
        except PredictionError:
            raise
        except LusjaxError as error:
            cause = str(error).removeprefix(f"{PurePosixPath(source).name}: ")
            lines = ClipLines((), Summary(False, UNREADABLE + cause), None, (0, 0))
        truth = truth_of(labels, lines)
        try:
            yield score_clip(source, study.patients[source], lines, truth, tolerance)
        except LusjaxError as error:
            raise LusjaxError(f"{source}: {error}") from None


def agreement_of(study: Study, cases: Sequence[Case]) -> tuple[list[Agreement], list[str]]:
    """How the machine and the raters agree on counts and scores, and the notes that go with that."""
    machine = {
        source: Rating(one.b_line_count, one.lus_score, one.assessable, one.finding in TISSUE_OR_FLUID)
        for source, one in ((case.source, case.summary) for case in cases)
    }
    agreements = study_agreement(machine, study.readings, study.patients)
    return agreements, agreement_notes(agreements, study.readings)


def group_by_clip(labels: Sequence[Label], index: ClipIndex, kind: str = "labels") -> dict[str, list[Label]]:
    """Each clip's labels. One that names no clip or several, or contradicts its own rater, is an error."""
    missing = {}
    found: dict[str, dict[tuple, Label]] = defaultdict(dict)
    for label in labels:
        name = label.name
        if label.frame is None and label.is_of_frame:
            name, frame = next(
                (one for one in _meanings(label, index) if index.matches(one[0])), (name, None)
            )
            label = replace(label, frame=frame)
        else:
            name = next(filter(index.matches, _file_names(name)), name)
        matches = index.matches(name, label.clip_check)
        if not matches and not index.matches(name):
            missing[label.name] = f"{label.name!r} ({label.where})"
            continue
        if len(matches) != 1:
            raise LusjaxError(f"{label.where}: {index.why_not_one(name, label.clip_check)}")
        first = found[matches[0]].setdefault((label.is_of_frame, label.frame, rater_key(label.rater)), label)
        if replace(label, name=first.name, where=first.where) != first:
            raise LusjaxError(f"{label.where}: {matches[0]} is labelled otherwise in {first.where}")
    if missing:
        shown = _some(list(missing.values()))
        is_bare = any(_BARE_FRAME.fullmatch(name) for name in missing)
        advice = (
            "; give the one video that the frames are of, or put each one's labels in a folder of its name"
        )
        raise LusjaxError(
            f"the {kind} name clips that are missing, {len(missing)} in all: {shown}{advice * is_bare}"
        )
    return {source: list(frames.values()) for source, frames in sorted(found.items())}


def _file_names(name: str) -> Iterator[str]:
    """A file's name as it stands, then without a labelling tool's address, and then without its prefix."""
    yield name
    address = name.split("?d=")[-1].partition("?")[0]
    path = PurePosixPath(unquote(address).replace("\\", "/"))
    yield str(path)
    if upload := _UPLOAD.fullmatch(path.name):
        yield from (path.name, upload[1])


def _meanings(label: Label, index: ClipIndex) -> Iterator[tuple[str, int | None]]:
    """The clip and frame that a labelled picture's name may stand for, the plainest first."""
    names = list(_file_names(label.name))
    path = PurePosixPath(names[1])
    for name in names:
        yield name, None
    for name in names:
        if parts := _FRAME_OF_CLIP.fullmatch(name):
            yield parts[1], int(parts[2])
    if bare := _BARE_FRAME.fullmatch(path.name):
        folders = [*path.parts[:-1], *PurePosixPath(label.where).parts[:-1]]
        yield from ((folder, int(bare[1])) for folder in folders)
        if len(index.sources) == 1:
            yield index.sources[0], int(bare[1])


def frame_of(label: Label, frames: int) -> int:
    """The frame that a label is of, in a clip of `frames`. An unreadable clip, which has none, fits any."""
    if label.frame is None and frames > 1:
        raise LusjaxError(f"{label.where}: {label.name} has {frames} frames, and the label names none")
    frame = label.frame or 0
    if frames and label.frames_counted:
        is_at_its_rate = abs(label.frames_counted - frames) <= 1  # A player rounds the video's length.
        frame = (
            min(frame, frames - 1) if is_at_its_rate else int((frame + 0.5) * frames / label.frames_counted)
        )
    if 0 < frames <= frame:
        raise LusjaxError(f"{label.where}: {label.name} has frames 0 to {frames - 1}, and no frame {frame}")
    return frame


def _joined(labels: Sequence[Label]) -> list[Label]:
    """One clip's labels, with those of different raters made into one for the clip and one for each frame."""
    of_clip = [label for label in labels if not label.is_of_frame]
    if len(of_clip) > 1:
        readings = tuple(reading for label in of_clip for reading in label.readings)
        verdict = settle(readings)
        figures = {name: getattr(verdict, name) for name in ("has_b_lines", "b_line_count", "lus_score")}
        of_clip = [
            replace(of_clip[0], rater="", readings=readings, disputed=verdict.disputed_figures, **figures)
        ]
    frames = defaultdict(list)
    for label in (label for label in labels if label.is_of_frame):
        frames[label.frame].append(label)
    of_frames = []
    for drawn in frames.values():
        first, *others = [label for label in drawn if rater_key(label.rater) == ADJUDICATOR] or drawn
        if all((other.spans, other.origins) == (first.spans, first.origins) for other in others):
            of_frames.append(first)
        else:
            whole = of_clip[0] if of_clip else Label(first.name, first.where, first.patient)
            of_clip = [replace(whole, disputed=(*whole.disputed, f"frame {first.frame or 0}"))]
    return of_clip + of_frames


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_MISSING_SHOWN]) + ", …" * (len(names) > _MISSING_SHOWN)


def _stated_patient(source: str, labels: Sequence[Label]) -> str:
    stated = {label.patient.casefold() for label in labels} - {""}
    if len(stated) > 1:
        raise LusjaxError(f"{labels[-1].where}: {source} is given to two patients")
    return min(stated, default="")


def truth_of(labels: Sequence[Label], lines: ClipLines) -> Truth:
    """A clip's labels, in the pixels of its `lines`."""
    boxes, origins, count = {}, {}, len(lines.frames)
    for label in (label for label in labels if label.is_of_frame):
        frame = frame_of(label, count)
        if count:
            drawn, points = label.in_pixels(lines)
        else:  # The clip is unreadable, so only the number of labels matters.
            drawn, points = [Box((0, 0), 1)] * len(label.spans or ()), list(label.origins or ())
        if label.spans is not None:
            boxes[frame] = drawn
        if label.origins is not None:
            origins[frame] = points
    return Truth(labels[0].has_b_lines, boxes, origins)
