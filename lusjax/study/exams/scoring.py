"""Each exam's figures by the machine and by the readers, and each patient's course over their visits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from lusjax.lines import AIRLESS
from lusjax.study.exams import NOT_ASSESSABLE, PARTLY_READ, POSITIVE_LINES, UNRESOLVED, Exam, Zone
from lusjax.study.listing import Listing
from lusjax.study.listing.entries import Entry
from lusjax.study.protocols import ExamPlan
from lusjax.study.readings import FIGURES, Reading, settle

# The findings that may be airless lung. A consolidation and another organ look much alike.
TISSUE_OR_FLUID = (*AIRLESS, "other")
UNASSESSED_CLIP = "unassessed_clip"  # the doubt of a zone whose figures rest on only some of its clips


@dataclass(frozen=True)
class ScoredExam:
    """An exam, scored three ways.

    Attributes:
        reader: By the readers' figures alone.
        corrected: By the readers' figures where they gave any, and elsewhere by the machine's.
        is_read: Whether any of its clips has been read.
        versions: The versions of lusjax that made the machine's figures.
        first: The patient's first exam, which may be this one; None without a patient.
    """

    plan: ExamPlan
    machine: Exam
    reader: Exam
    corrected: Exam
    is_read: bool
    versions: frozenset[str]
    first: "ScoredExam | None" = None

    def is_comparable(self, other: "ScoredExam", by: str) -> bool:
        """Whether the two have one protocol and, unless readers alone scored them, one version of lusjax."""
        same_detector = by == "reader" or len(self.versions | other.versions) <= 1
        return self.plan.size == other.plan.size and same_detector

    def change(self, by: str, figure: str, zone: str | None = None) -> Any:
        """A zone's figure, or else the exam's, minus that of the first visit. None unless both have it.

        Args:
            by: "machine", "reader" or "corrected".
        """
        if not self.first or not self.is_comparable(self.first, by):
            return None
        exams = getattr(self, by), getattr(self.first, by)
        now, then = (getattr(exam.zones[zone], figure) if zone else exam.whole(figure) for exam in exams)
        return None if now is None or then is None else round(now - then, 5)

    def change_bounds(self, by: str, figure: str) -> tuple[int, int] | None:
        """The least and the most that the total can have changed by since the first visit."""
        if not self.first or not self.is_comparable(self.first, by):
            return None
        if self.plan is self.first.plan:
            return 0, 0
        (low, high), (first_low, first_high) = (getattr(e, by).bounds(figure) for e in (self, self.first))
        return low - first_high, high - first_low


@dataclass(frozen=True)
class Course:
    """A patient's exams in the order of their visits; or, with no `patient`, exams of no known patient."""

    patient: str
    exams: Sequence[ScoredExam]

    @property
    def is_read(self) -> bool:
        """Whether any of the clips has been read."""
        return any(exam.is_read for exam in self.exams)

    @property
    def is_comparable(self) -> bool:
        """Whether it has several visits, all by one protocol and one version of lusjax."""
        first, *later = self.exams
        return bool(self.patient and later) and all(exam.is_comparable(first, "machine") for exam in later)

    def bounds(self, by: str, figure: str) -> list[tuple[int, int]]:
        """The least and the most that each visit's total can be."""
        return [getattr(exam, by).bounds(figure) for exam in self.exams]


def score_exams(listing: Listing) -> list[Course]:
    """Every exam of a folder, by patient."""
    clips = defaultdict(list)
    for entry in (entry for entry in listing.entries if not entry.deleted):
        clips[entry.exam].append(entry)
    patients = defaultdict(list)
    for plan in listing.exams:
        shown = replace(plan, date="") if listing.folder.is_pseudonymised else plan
        patients[plan.patient].append(_score(shown, clips[plan.id], listing))
    courses = []
    for patient, exams in patients.items():
        if patient:
            exams.sort(key=lambda exam: exam.plan.visit_number)
            exams = [replace(exam, first=exams[0]) for exam in exams]
        courses.append(Course(patient, exams))
    return courses


def _score(plan: ExamPlan, entries: Sequence[Entry], listing: Listing) -> ScoredExam:
    machine, reader, corrected = (defaultdict[str, list[Zone]](list) for _ in range(3))
    for entry in entries:
        found, readings = _by_machine(entry, listing.is_current(entry)), listing.readings.get(entry.id, ())
        machine[entry.zone].append(found)
        # Nobody need read a file that failed, nor can, in the page, one without a picture.
        is_unreadable = found.missing and found.lus_score is None and not entry.row.get("view")
        unread = found if is_unreadable else Zone(found.source, missing="unread", finding=found.finding)
        reader[entry.zone].append(_by_readers(readings, unread))
        corrected[entry.zone].append(_by_readers(readings, found))
    return ScoredExam(
        plan,
        machine=Exam.of(plan.size, machine),
        reader=Exam.of(plan.size, reader),
        corrected=Exam.of(plan.size, corrected),
        is_read=any(settle(listing.readings.get(entry.id, ())).status != "unread" for entry in entries),
        versions=frozenset(entry.method["lusjax_version"] for entry in entries if entry.method),
    )


def _by_machine(entry: Entry, is_current: bool) -> Zone:
    row = entry.row
    if not row or not is_current:
        return Zone(missing="other settings" if row else "no result")
    finding = row.get("finding") if row.get("finding") in TISSUE_OR_FLUID else None
    if row["status"] != "ok" and not finding:
        return Zone(row["source"], missing=row["status"], doubts=(UNASSESSED_CLIP,))
    return Zone(
        row["source"],
        row["b_line_count"],
        row["lus_score"],
        row["percent_pleura"],
        missing=UNRESOLVED if finding else None,
        finding=finding,
        doubts=tuple(row.get("doubts") or ()),
    )


def _by_readers(readings: Sequence[Reading], otherwise: Zone) -> Zone:
    """The readers' figures, with those of `otherwise` for any that they neither gave nor dispute."""
    verdict = settle(readings)
    if verdict.status == "unread":
        return otherwise
    finding = _unsettled_finding(readings, otherwise.finding)
    if verdict.assessable is False and not finding:
        return Zone(otherwise.source, missing=NOT_ASSESSABLE, signs=verdict.signs)

    def figure(name: str) -> int | None:
        if {name, "assessable"} & set(verdict.disputed) or verdict.assessable is False:
            return None
        return getattr(otherwise if getattr(verdict, name) is None else verdict, name)

    count, score = map(figure, FIGURES)
    if score == 0 and verdict.lus_score is None and (verdict.b_line_count or 0) >= POSITIVE_LINES:
        score = 1  # The machine's 0 cannot stand beside a reader's three lines.
    missing: str | None
    if verdict.disputed_figures:
        missing = "disputed"
    elif finding:
        missing = UNRESOLVED
    elif verdict.assessable is None:  # They gave only signs.
        missing = otherwise.missing
    else:
        missing = PARTLY_READ if score is None else None
    doubts = otherwise.doubts if verdict.lus_score is None else ()
    return Zone(otherwise.source, count, score, None, missing, finding, doubts, verdict.signs)


def _unsettled_finding(readings: Sequence[Reading], by_machine: str | None) -> str | None:
    """The tissue or fluid that still waits for a reader's own score.

    A reader's own "not assessable" settles it too, unless they record tissue or fluid. Accepting the
    machine's figures or its refusal settles nothing, since those leave out what is not aerated.
    """
    verdict, own = settle(readings), [reading for reading in readings if not reading.accepted]
    if verdict.lus_score is not None and any(reading.lus_score is not None for reading in own):
        return None
    for sign in ("consolidation", "effusion"):
        if getattr(verdict, sign) or sign in verdict.disputed:
            return sign
    is_overruled = verdict.assessable is False and any(reading.rates for reading in own)
    return None if is_overruled else by_machine
