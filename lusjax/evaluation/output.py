"""An evaluation as text for the terminal, and as files."""

from collections.abc import Mapping, Sequence
from typing import Any

from lusjax.evaluation.labels.label import Label
from lusjax.io.progress import printable
from lusjax.io.results import format_record, plain
from lusjax.io.tables import format_table
from lusjax.metrics.agreement import Agreement
from lusjax.metrics.study import Case, Evaluation, Tolerance
from lusjax.report.agreement import PLOT, bland_altman_png, confusion_tables, figure_tables
from lusjax.study.output_folder import OutputFolder

FIGURES, CASES = "evaluation.json", "clips.csv"
NAMES = {"auc": "AUC", "f1": "F1", "f2": "F2", "proxy_map": "proxy mAP"}
_SUMMARY = ("assessable", "reason", "b_line_evidence", "b_line_count", "lus_score")
_LABELLED = ("b_line_count", "lus_score")
_BOXES = ("box_hits", "box_matched", "box_found", "box_labelled")
_ORIGINS = ("origin_hits", "origin_found", "origin_labelled")


def format_evaluations(evaluations: Mapping[str, Evaluation], tolerance: Tolerance) -> str:
    """A table for each kind of label, with a row for each evaluation. The counts are of the first."""
    first = next(iter(evaluations.values()))
    titles = {
        "clips": "Clips: {positive} with B-lines ({positive_not_assessable} not assessable) and {negative} "
        "without ({negative_not_assessable} not assessable)",
        "boxes": "B-lines by the paper's box rule: {labelled} labelled, {found} found, {hits} hits",
        "origins": f"Origins within {tolerance}: " + "{labelled} labelled, {found} found, {hits} hits",
    }
    parts = [
        f"Clips: {first.clips}. Patients: {first.patients}. Not assessable: {first.not_assessable}. "
        "In brackets: 95% intervals, by patient."
    ]
    for kind, figures in first.figures.items():
        rows = [[name, *map(str, one.figures[kind].values())] for name, one in evaluations.items()]
        table = format_rows([["", *(NAMES.get(name, name) for name in figures)], *rows])
        parts += [titles[kind].format_map(first.counts[kind]) + "\n" + table]
    return "\n\n".join(parts)


def format_agreements(agreements: Sequence[Agreement]) -> list[str]:
    """The tables of figures, then the confusion tables."""
    tables = figure_tables(agreements) + confusion_tables(agreements)
    return [
        printable(table.title) + "\n" + format_rows([list(map(printable, row)) for row in table.rows])
        for table in tables
    ]


def format_rows(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells as aligned text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def write_evaluation(
    folder: OutputFolder,
    record: Mapping[str, Any],
    cases: Sequence[Case],
    labels: Mapping[str, Sequence[Label]] | None = None,
) -> None:
    """Write the figures, the plots of their agreement, and a table in which to look for the worst misses."""

    def labelled(case: Case) -> dict[str, Any]:
        if not labels or not (label := labels[case.source][0]).readings:
            return {}
        figures = {f"label_{name}": getattr(label, name) for name in _LABELLED}
        return {**figures, "disputed": " ".join(label.disputed)}

    rows = [
        {
            "source": case.source,
            "label": case.has_b_lines,
            **{name: plain(getattr(case.summary, name)) for name in _SUMMARY},
            **labelled(case),
            **({} if case.boxes is None else dict(zip(_BOXES, case.boxes.tolist(), strict=True))),
            **({} if case.origins is None else dict(zip(_ORIGINS, case.origins.tolist(), strict=True))),
        }
        for case in cases
    ]
    folder.write(CASES, format_table(list({name: None for row in rows for name in row}), rows))
    if plot := bland_altman_png(record.get("agreement", ())):
        folder.write(PLOT, plot)
    else:
        folder.remove(PLOT)
    folder.write(FIGURES, format_record(record))
