"""Score the B-line detector against labels or phantoms, and export its lines for correction."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from lusjax.errors import SettingsError
from lusjax.evaluation.export import export_slicer
from lusjax.evaluation.findings import Findings, clip_findings, result_findings
from lusjax.evaluation.labels.label import Label
from lusjax.evaluation.output import CASES, FIGURES, format_agreements, format_evaluations, write_evaluation
from lusjax.evaluation.pairing import UNREADABLE, agreement_of, pair_labels, score_study
from lusjax.evaluation.phantoms import evaluate_phantoms
from lusjax.evaluation.predictions import predicted_findings, read_predictions
from lusjax.io.progress import progress_bar
from lusjax.metrics.study import Tolerance, summarise
from lusjax.report.agreement import PLOT
from lusjax.simulation.phantom import FIRST_TEST_SEED
from lusjax.study.clip_index import ClipIndex
from lusjax.study.output_folder import OutputFolder
from lusjax.workflows.detection import Detector

Item = TypeVar("Item")
Report = tuple[str, dict[str, str]]
"""The text to print, and the cause of each input's failure."""


class Predictions(NamedTuple):
    """Another detector's boxes, in a file that may name its pictures through the file of `labels`."""

    path: Path
    labels: Path
    categories: Sequence[str]
    min_confidence: float


def findings_of(source: Path, detector: Callable[[], Detector] | None, *, chosen: bool) -> Findings:
    """The results in `source`, or else the lines in its clips. A `chosen` detector needs clips."""
    if (results := result_findings(source)) is None:
        return clip_findings(source, detector() if detector else None)
    SettingsError.unless(not chosen, f"{source} holds results; --method, --weights and --config need clips")
    return results


def score_lines(
    find: Callable[[], Findings],
    read_labels: Callable[[], Sequence[Label]],
    *,
    tolerance: str,
    out: Path | None,
    patient_pattern: str | None,
    pseudonyms: Path | None,
    predictions: Predictions | None,
) -> Report:
    """Score the lines that are found, or the `predictions`, against the labels."""
    distance, folder = Tolerance.parse(tolerance), _folder(out)
    labels, findings = read_labels(), find()
    index = ClipIndex(findings.lines, findings.check_of, pseudonyms)
    if predictions:
        boxes = read_predictions(predictions.path, predictions.labels, predictions.categories)
        findings = predicted_findings(boxes, findings, index, predictions.min_confidence)
    study = pair_labels(labels, index, patient_pattern, findings.patients)
    cases = list(_tracked(score_study(study, findings, distance), len(study.labels)))
    evaluation, (agreements, notes) = summarise(cases), agreement_of(study, cases)
    if folder:
        record = {"made_by": findings.made_by, "tolerance": str(distance), "notes": study.notes + notes}
        figures = {"evaluations": {"all": evaluation}, "agreement": agreements}
        write_evaluation(folder, record | figures, cases, study.labels)
    tables = [format_evaluations({"all": evaluation}, distance), *format_agreements(agreements)]
    reasons = {case.source: case.summary.reason or "" for case in cases}
    failures = {name: reason for name, reason in reasons.items() if reason.startswith(UNREADABLE)}
    return "\n\n".join([*tables, *study.notes, *notes]), failures


def score_phantoms(
    detector: Detector,
    count: int,
    frames: int,
    *,
    first_seed: int | None,
    tolerance: str,
    out: Path | None,
    probe: str | None = None,
) -> str:
    """Score the detector on `count` phantoms, by default of seeds that nothing was tuned on."""
    distance, folder = Tolerance.parse(tolerance), _folder(out)
    first = FIRST_TEST_SEED if first_seed is None else first_seed
    seeds = _tracked(range(first, first + count), count)
    evaluations, cases = evaluate_phantoms(detector, seeds, frames, distance, probe)
    if folder:
        record = {"made_by": [detector.provenance], "tolerance": str(distance), "first_seed": first}
        write_evaluation(
            folder, {**record, "frames": frames, "probe": probe, "evaluations": evaluations}, cases
        )
    return format_evaluations(evaluations, distance)


def export_lines(findings: Findings, out: Path, rater: str, worst_frame: bool) -> Report:
    """Write the lines as SlicerUltrasound annotations."""
    outcomes = dict(_tracked(export_slicer(findings, out, rater, worst_frame), len(findings.lines)))
    failures = {name: cause for name, cause in outcomes.items() if cause}
    return f"Annotation files written to {out}: {len(outcomes) - len(failures)}", failures


def _folder(out: Path | None) -> OutputFolder | None:
    if out is None:
        return None
    folder = OutputFolder(out, "an evaluation")
    folder.require_free(FIGURES, CASES, PLOT)
    return folder


def _tracked(items: Iterable[Item], total: int) -> Iterator[Item]:
    with progress_bar() as bar:
        yield from bar.track(items, total, description="evaluate")
