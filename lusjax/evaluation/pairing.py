"""Findings against a user's labels."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from lusjax.errors import LusjaxError, SettingsError
from lusjax.evaluation.findings import Findings
from lusjax.evaluation.labels.label import Label
from lusjax.io.names import NameIndex
from lusjax.lines import ClipLines, Summary
from lusjax.metrics.lines import Box
from lusjax.metrics.study import Case, Tolerance, Truth, score_clip

PATIENT_PATTERN = r"(?<![a-z])(?:patient|pat|subject)[ _-]?0*(\d+)"
UNREADABLE = "cannot be read: "
_FRAME_OF_CLIP = re.compile(r"(.+?)[/_. -]frame[_ -]?(\d+)(\.[a-z]+)?", re.I)
_PICTURE = re.compile(r"\.(png|jpe?g|bmp|tiff?|webp)", re.I)
_MISSING_SHOWN = 3


@dataclass(frozen=True)
class Study:
    """Labels, paired with the clips that they name.

    Attributes:
        notes: What a reader of the figures should know about the pairing.
    """

    labels: dict[str, list[Label]]
    patients: dict[str, str]
    notes: list[str]


def pair_labels(
    labels: Sequence[Label], sources: Collection[str], patient_pattern: str | None = None
) -> Study:
    """Find each label's clip among `sources`, and each clip's patient.

    Args:
        patient_pattern: A regular expression that finds the patient in a clip's name, where the labels give
            none. Its first group is the patient, if it has one.
    """
    try:
        pattern = re.compile(patient_pattern or PATIENT_PATTERN, re.I)
    except re.error as error:
        raise SettingsError(f"the patient pattern is not a regular expression: {error}") from None
    by_clip = _by_clip([label for label in labels if not label.is_empty], sources)
    if not by_clip:
        raise LusjaxError("the label file holds no labels")
    notes = []
    if labels[0].unit == "fraction":
        blank = [
            name for name in sources if name not in by_clip and _PICTURE.fullmatch(PurePosixPath(name).suffix)
        ]
        by_clip |= {name: [Label(name, name, spans=())] for name in blank}
        if blank:
            notes.append(f"Pictures without a label file, which in YOLO means no B-line: {len(blank)}.")
    if unlabelled := len(sources) - len(by_clip):
        notes.append(f"Clips without a label, which are left out: {unlabelled}.")
    named = {source: _patient(source, found, pattern) for source, found in by_clip.items()}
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
        except LusjaxError as error:
            cause = str(error).removeprefix(f"{PurePosixPath(source).name}: ")
            lines = ClipLines((), Summary(False, UNREADABLE + cause), None, (0, 0))
        truth = _truth(labels, lines)
        try:
            yield score_clip(source, study.patients[source], lines, truth, tolerance)
        except LusjaxError as error:
            raise LusjaxError(f"{source}: {error}") from None


def _by_clip(labels: Sequence[Label], sources: Collection[str]) -> dict[str, list[Label]]:
    index, missing = NameIndex(sources), {}
    found: dict[str, dict[int | None, Label]] = defaultdict(dict)
    for label in labels:
        matches = index.matches(label.name)
        may_name_a_frame = not matches and label.frame is None and label.has_b_lines is None
        if may_name_a_frame and (parts := _FRAME_OF_CLIP.fullmatch(label.name)):
            matches, label = index.matches(parts[1]), replace(label, frame=int(parts[2]))
        if not matches:
            missing[label.name] = f"{label.name!r} ({label.where})"
            continue
        if len(matches) > 1:
            rivals = f"{matches[0]!r} or {matches[1]!r}"
            raise LusjaxError(f"{label.where}: {label.name!r} could be {rivals}; give more of its path")
        first = found[matches[0]].setdefault(label.frame, label)
        if replace(label, name=first.name, where=first.where) != first:
            raise LusjaxError(f"{label.where}: {matches[0]} is labelled otherwise in {first.where}")
    if missing:
        shown = ", ".join(list(missing.values())[:_MISSING_SHOWN]) + ", …" * (len(missing) > _MISSING_SHOWN)
        raise LusjaxError(f"the labels name clips that are missing, {len(missing)} in all: {shown}")
    return {source: list(frames.values()) for source, frames in sorted(found.items())}


def _patient(source: str, labels: Sequence[Label], pattern: re.Pattern[str]) -> str:
    stated = sorted({label.patient.casefold() for label in labels} - {""})
    if len(stated) > 1:
        raise LusjaxError(f"{labels[-1].where}: {source} is given to two patients")
    if stated:
        return stated[0]
    match = pattern.search(source)
    return (match[min(pattern.groups, 1)] or "").casefold() if match else ""


def _truth(labels: Sequence[Label], lines: ClipLines) -> Truth:
    boxes, origins, count = {}, {}, len(lines.frames)
    for label in (label for label in labels if label.has_b_lines is None):
        frame = label.frame or 0
        if label.frame is None and count > 1:
            raise LusjaxError(f"{label.where}: {label.name} has {count} frames, and the label names none")
        if 0 < count <= frame:
            raise LusjaxError(
                f"{label.where}: {label.name} has frames 0 to {count - 1}, and no frame {frame}"
            )
        if count:
            drawn, points = label.in_pixels(lines.shape, lines.pixel_spacing_m)
        else:  # The clip is unreadable, so only the number of labels matters.
            drawn, points = [Box((0, 0), 1)] * len(label.spans or ()), list(label.origins or ())
        if label.spans is not None:
            boxes[frame] = drawn
        if label.origins is not None:
            origins[frame] = points
    return Truth(labels[0].has_b_lines, boxes, origins)
