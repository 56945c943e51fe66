"""All that a folder of B-line results knows of its study: clips, exams, readings and their agreement."""

from dataclasses import dataclass
from pathlib import Path

from lusjax.io.results import Record
from lusjax.metrics.agreement import Agreement, Rating
from lusjax.study.clip_index import clip_check, patient_in_name
from lusjax.study.exams.scoring import TISSUE_OR_FLUID, Course, ScoredExam, score_exams
from lusjax.study.listing import Listing
from lusjax.study.methods import describe_methods
from lusjax.study.output_folder import OutputFolder
from lusjax.study.readings import Reading
from lusjax.study.readings.agreement import agreement_notes, rater_pairs, study_agreement


@dataclass(frozen=True)
class Overview:
    """A study, as its tables and its report show it.

    Attributes:
        id: Tells it from every other study.
        method: The detector's method in the latest command.
        rows: Those of the summary, each with its `check`, `patient`, `exam` id, `zone` and `place`.
        readings: By source, for the clips that have any.
        notes: What must be known before the agreement is quoted.
        ratings: For each name in `agreements`, that rater's rating of each source.
        methods: A paragraph on how the figures were made, for a paper.
    """

    id: str
    method: str
    rows: list[Record]
    skipped: list[tuple[str, str | None]]
    courses: list[Course]
    readings: dict[str, list[Reading]]
    agreements: list[Agreement]
    notes: list[str]
    ratings: dict[str, dict[str, Rating]]
    methods: str

    @classmethod
    def of(cls, listing: Listing) -> "Overview":
        """Score the exams of a folder's listing, and compare its raters."""
        (rows, skipped), patients = listing.tables(), known_patients(listing)
        entries = {entry.row["source"]: entry for entry in listing.shown}
        for row in rows:
            entry = entries[row["source"]]
            row |= {"check": clip_check(entry.fingerprint), "patient": patients.get(entry.source)}
            row |= {"exam": entry.exam, "zone": entry.zone, "place": (entry.folder, entry.name)}
        readings = {
            row["source"]: listing.readings[row["id"]] for row in rows if row["id"] in listing.readings
        }
        machine = {
            row["source"]: Rating(
                row.get("b_line_count"),
                row.get("lus_score"),
                assessable=row["status"] == "ok",
                airless=row.get("finding") in TISSUE_OR_FLUID,
            )
            for row in rows
        }
        agreements = study_agreement(
            machine, readings, {row["source"]: row["patient"] or row["id"] for row in rows}
        )
        notes = agreement_notes(agreements, readings)
        if unknown := len(readings.keys() - known_patients(listing, or_exams=False).keys()):
            notes.append(
                f"Clips of no known patient: {unknown}. Each exam, or else each clip, counts as a patient, "
                "which may make the intervals too narrow; give blines --exams a patient column."
            )
        if absent := len(listing.readings) - len(readings):
            notes.append(f"Clips that were read, but have since changed or left the summary: {absent}.")
        methods = [method.get("settings", {}).get("method", "") for method in listing.methods.values()]
        courses = score_exams(listing)
        return cls(
            listing.id,
            "".join(methods[-1:]),
            rows,
            skipped,
            courses,
            readings,
            agreements,
            notes,
            dict(rater for pair in rater_pairs(machine, readings) for rater in pair),
            describe_methods(listing, [exam for course in courses for exam in course.exams]),
        )

    @property
    def disputed(self) -> list[str]:
        """The clips on which the readers differ."""
        return [row["source"] for row in self.rows if row["reader_status"] == "disputed"]

    @property
    def exams(self) -> list[ScoredExam]:
        """Every exam, by patient and visit."""
        return [exam for course in self.courses for exam in course.exams]


def results_folder(path: Path) -> OutputFolder | None:
    """The output folder of `lusjax blines` at `path`, if it is one."""
    return OutputFolder.existing(path, "blines results")


def known_patients(listing: Listing, or_exams: bool = True) -> dict[str, str]:
    """Each clip's patient: its exam's, or the one in its name. Failing both, its exam may stand for one."""
    plans, patients = {plan.id: plan for plan in listing.exams}, {}
    for entry in listing.entries:
        plan = plans[entry.exam] if entry.exam is not None else None
        exam = plan.title if plan and or_exams else ""
        if patient := (plan and plan.patient) or patient_in_name(entry.source) or exam:
            patients[entry.source] = patient
    return patients
