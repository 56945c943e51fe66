"""B-lines for a whole study: results, pictures, exams and the report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from lusjax.io.results import Record, lines_from_record, lines_to_record
from lusjax.lines import Summary
from lusjax.report.blines import clip_view, render_report
from lusjax.report.overlay import overlay_mp4, overlay_png
from lusjax.report.page import REPORT, VIEW
from lusjax.report.privacy import visible_pixels
from lusjax.study.exam import Exam
from lusjax.study.exam_tables import ExamPlan, format_totals, format_zones, read_exams
from lusjax.study.outcome import Outcome
from lusjax.study.pseudonyms import assign_pseudonyms
from lusjax.study.sources import open_source, why_not_a_source
from lusjax.workflows.batch import Batch, Job
from lusjax.workflows.detection import Detector

_PICTURE, _VIDEO = "{}.png", "{}.mp4"
_DRAWINGS = {_PICTURE: overlay_png, VIEW: clip_view, _VIDEO: overlay_mp4}
_TOTALS, _ZONES = "exam_totals.csv", "exam_zones.csv"
_FIGURES = [field.name for field in fields(Summary)]


def analyse_study(
    inputs: Sequence[Path],
    out: Path,
    detector: Detector,
    *,
    report: bool = True,
    video: bool = False,
    key: Path | None = None,
    exams: Path | None = None,
    zones: int | None = None,
    run: Callable[[Batch], Iterable[Outcome]] = Batch.run,
) -> list[Outcome]:
    """Find the lines of every clip in some files and folders, and write the results to `out`.

    Args:
        report: Whether to draw `report.html`, and a picture of each clip's worst frame.
        video: Whether to draw an annotated mp4 of each clip.
        key: A CSV file of pseudonyms, outside `out`. They replace the names of files and exams.
        exams: A CSV file with the columns file, exam and zone.
        zones: How many zones the exams have.
        run: Works through the batch; `Batch.run_with_progress` does so under a progress bar.

    Returns:
        What became of each file.

    >>> [clip] = lusjax.analyse_study([Path("clip.mp4")], Path("out"), lusjax.Detector(), report=False)
    >>> clip.status
    'ok'
    """
    wanted = {_PICTURE: report, VIEW: report, _VIDEO: video}
    illustrator = _Illustrator(sector_given=detector.settings.sector is not None)
    job = Job(
        command="blines",
        why_skipped=why_not_a_source,
        analyse=lambda path: (lines_to_record(detector(open_source(path))), {}),
        figures=lambda record: {**record["summary"], "frames": len(record["frames"])},
        columns=[*(name for name in _FIGURES if name != "reason"), "frames"],
        provenance=detector.provenance,
        shared={"settings": replace(detector.settings, sector=None)},  # One clip may need its own sector.
        files=list(_DRAWINGS),
        drawings={pattern: partial(illustrator.draw, pattern) for pattern in _DRAWINGS if wanted[pattern]},
    )
    batch = Batch(job, inputs, out, {REPORT: report, _TOTALS: bool(exams), _ZONES: bool(exams)}, key)
    plans = read_exams(exams, (batch.real_names[item.path] for item in batch.inputs), zones) if exams else []
    if key and plans:
        pseudonyms = assign_pseudonyms(key, "exam", (plan.name for plan in plans))
        plans = sorted((replace(p, name=pseudonyms[p.name]) for p in plans), key=lambda plan: plan.name)
    outcomes = list(run(batch))
    rows, skipped = batch.write_summary(outcomes)
    scored = _score(plans, {batch.real_names[outcome.input.path]: outcome for outcome in outcomes})
    if scored:
        batch.folder.write(_TOTALS, format_totals(scored))
        batch.folder.write(_ZONES, format_zones(scored))
    if report:
        batch.folder.write(REPORT, render_report(rows, skipped, scored, detector.settings.method))
    return outcomes


class _Illustrator:
    """Draws a clip's pictures, which share the work of finding what may be shown."""

    def __init__(self, sector_given: bool) -> None:
        self._sector_given = sector_given
        self._path: Path | None = None

    def draw(self, pattern: str, path: Path, record: Record) -> bytes | None:
        if path != self._path:
            self._stream, self._lines = open_source(path), lines_from_record(record)
            self._mask = visible_pixels(self._stream, self._lines, self._sector_given)
            self._path = path
        return None if self._mask is None else _DRAWINGS[pattern](self._stream, self._lines, self._mask)


def _score(plans: Sequence[ExamPlan], outcomes: dict[str, Outcome]) -> list[Exam]:
    def clip(name: str) -> tuple[str, Summary | None]:
        outcome = outcomes[name]
        summary = Summary(**{key: outcome.figures[key] for key in _FIGURES}) if outcome.figures else None
        return outcome.input.source, summary

    return [
        Exam.of(plan.name, plan.size, {zone: list(map(clip, names)) for zone, names in plan.clips.items()})
        for plan in plans
    ]
