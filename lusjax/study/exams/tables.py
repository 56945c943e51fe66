"""The exams' tables: one with a row for each exam, and a tidy one with a row for each zone of each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

from lusjax.io.tables import format_table
from lusjax.study.exams.scoring import ScoredExam
from lusjax.study.readings import FIGURES

Cells = dict[str, object]

_PREFIXES = {"machine": "", "reader": "reader_", "corrected": "corrected_"}
_SHORT = {"b_line_count": "b_line", "lus_score": "lus"}


def format_totals(exams: Sequence[ScoredExam]) -> str:
    """CSV with a row for each exam. Totals are empty where a zone is missing; the partial sums are not."""
    study = _Study(exams)

    def sums(exam: ScoredExam, by: str) -> Cells:
        scored = getattr(exam, by)
        cells = {
            "zones_assessed": len(scored.zones) - len(scored.missing),
            "missing_zones": " ".join(scored.missing),
            **{f"{_SHORT[figure]}_total": scored.total(figure) for figure in FIGURES},
            **{f"{_SHORT[figure]}_partial_sum": scored.partial_sum(figure) for figure in FIGURES},
        }
        if study.is_serial:
            cells |= {f"{_SHORT[figure]}_total_change": exam.change(by, figure) for figure in FIGURES}
        return cells

    return _table(
        study.row(exam, {"protocol": exam.plan.size}, {by: sums(exam, by) for by in study.scorers})
        for exam in exams
    )


def format_zones(exams: Sequence[ScoredExam]) -> str:
    """CSV with a row for each zone of each exam, and in a serial study its change from the first visit."""
    study = _Study(exams)

    def figures(exam: ScoredExam, by: str, zone: str) -> Cells:
        cells = asdict(getattr(exam, by).zones[zone])
        if by != "machine":
            cells = {name: cells[name] for name in (*FIGURES, "missing")}
        if study.is_serial:
            changing = [name for name in cells if name not in ("source", "missing")]
            cells |= {f"{name}_change": exam.change(by, name, zone) for name in changing}
        return cells

    return _table(
        study.row(exam, {"zone": zone}, {by: figures(exam, by, zone) for by in study.scorers})
        for exam in exams
        for zone in exam.machine.zones
    )


class _Study:
    """Which columns a study has use for."""

    def __init__(self, exams: Sequence[ScoredExam]) -> None:
        self.is_serial = any(exam.plan.patient or exam.plan.visit for exam in exams)
        self.scorers = list(_PREFIXES) if any(exam.is_read for exam in exams) else ["machine"]
        self._mixes_versions = len(frozenset().union(*(exam.versions for exam in exams))) > 1

    def row(self, exam: ScoredExam, own: Cells, figures: Mapping[str, Cells]) -> Cells:
        plan = exam.plan
        when = {"patient": plan.patient, "visit": plan.visit, "visit_number": plan.visit_number or None}
        return {
            "exam": plan.name,
            **(when if self.is_serial else {}),
            **own,
            **{_PREFIXES[by] + name: value for by, cells in figures.items() for name, value in cells.items()},
            **({"lusjax_version": " ".join(sorted(exam.versions))} if self._mixes_versions else {}),
        }


def _table(rows: Iterable[Cells]) -> str:
    listed = list(rows)
    return format_table(list(listed[0]), listed)
