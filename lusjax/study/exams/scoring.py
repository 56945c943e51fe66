"""Each exam's figures by the machine and by the readers, and each patient's course over their visits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from lusjax.study.exams import NOT_ASSESSABLE, Exam, Zone
from lusjax.study.listing import Entry, Listing
from lusjax.study.protocols import ExamPlan
from lusjax.study.readings import FIGURES, Verdict, settle


@dataclass(frozen=True)
class ScoredExam:
    """An exam, scored three ways.

    Attributes:
        reader: By the readers' figures alone.
        corrected: By the readers' figures where they gave any, and elsewhere by the machine's.
        is_read: Whether any of its clips has been read.
        versions: Of lusjax, behind the machine's figures.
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
        """Whether a difference between the two is the patient's, and not the protocol's or the detector's."""
        same_detector = by == "reader" or len(self.versions | other.versions) <= 1
        return self.plan.size == other.plan.size and same_detector

    def change(self, by: str, figure: str, zone: str | None = None) -> Any:
        """A zone's figure, or else the total, less that of the first visit. None unless both have it.

        Args:
            by: "machine", "reader" or "corrected".
        """
        if not self.first or not self.is_comparable(self.first, by):
            return None
        exams = getattr(self, by), getattr(self.first, by)
        now, then = (getattr(exam.zones[zone], figure) if zone else exam.total(figure) for exam in exams)
        return None if now is None or then is None else round(now - then, 5)


@dataclass(frozen=True)
class Course:
    """A patient's exams in the order of their visits; or, with no `patient`, exams of no known patient."""

    patient: str
    exams: Sequence[ScoredExam]

    @property
    def is_read(self) -> bool:
        """Whether any of the clips has been read."""
        return any(exam.is_read for exam in self.exams)

    @cached_property
    def common_zones(self) -> list[str]:
        """The zones that the machine assessed at every visit. Only their sums can be compared."""
        first, *later = self.exams
        if not (self.patient and later and all(exam.is_comparable(first, "machine") for exam in later)):
            return []
        return [
            name for name in first.machine.zones if not any(e.machine.zones[name].missing for e in self.exams)
        ]

    def sums(self, figure: str) -> dict[str, list[int]]:
        """Each visit's sum over `common_zones`: by the machine, and as corrected if nothing is in doubt."""
        sums = {}
        for by in ("machine", "corrected") if self.is_read else ("machine",):
            values = [getattr(exam, by).zones_with(figure) for exam in self.exams]
            if all(zones.keys() >= set(self.common_zones) for zones in values):
                sums[by] = [sum(zones[name] for name in self.common_zones) for zones in values]
        return sums


def score_exams(listing: Listing) -> list[Course]:
    """Every exam of a folder, by patient."""
    clips = defaultdict(list)
    for entry in listing.entries:
        clips[entry.exam].append(entry)
    patients = defaultdict(list)
    for plan in listing.exams:
        patients[plan.patient].append(_score(plan, clips[plan.id], listing))
    courses = []
    for patient, exams in patients.items():
        if patient:
            exams.sort(key=lambda exam: exam.plan.visit_number)
            exams = [replace(exam, first=exams[0]) for exam in exams]
        courses.append(Course(patient, exams))
    return courses


def _score(plan: ExamPlan, entries: Sequence[Entry], listing: Listing) -> ScoredExam:
    machine, reader, corrected = (defaultdict[str, list[Zone]](list) for _ in range(3))
    verdicts = [settle(listing.readings.get(entry.id, ())) for entry in entries]
    for entry, verdict in zip(entries, verdicts, strict=True):
        found = _by_machine(entry, listing.is_current(entry))
        machine[entry.zone].append(found)
        # Nobody need read a file that failed, nor can, in the page, one without a picture.
        is_unreadable = found.missing and not entry.row.get("view")
        reader[entry.zone].append(
            _by_readers(verdict, found if is_unreadable else Zone(found.source, missing="unread"))
        )
        corrected[entry.zone].append(_by_readers(verdict, found))
    return ScoredExam(
        plan,
        machine=Exam.of(plan.size, machine),
        reader=Exam.of(plan.size, reader),
        corrected=Exam.of(plan.size, corrected),
        is_read=any(verdict != Verdict() for verdict in verdicts),
        versions=frozenset(entry.method["lusjax_version"] for entry in entries if entry.method),
    )


def _by_machine(entry: Entry, is_current: bool) -> Zone:
    row = entry.row
    if not row or not is_current:
        return Zone(missing="other settings" if row else "no result")
    if row["status"] != "ok":
        return Zone(row["source"], missing=row["status"])
    return Zone(row["source"], row["b_line_count"], row["lus_score"], row["percent_pleura"])


def _by_readers(verdict: Verdict, otherwise: Zone) -> Zone:
    """The readers' figures, with those of `otherwise` for any that they neither gave nor dispute."""
    if verdict.status == "unread":
        return otherwise
    if verdict.assessable is False:
        return Zone(otherwise.source, missing=NOT_ASSESSABLE)

    def figure(name: str) -> int | None:
        is_open = name in verdict.disputed or verdict.assessable is None
        return getattr(verdict if is_open or getattr(verdict, name) is not None else otherwise, name)

    count, score = map(figure, FIGURES)
    missing = "disputed" if verdict.disputed else "partly read" if None in (count, score) else None
    return Zone(otherwise.source, count, score, missing=missing)
