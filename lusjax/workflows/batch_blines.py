"""B-lines for a whole study: results, pictures, exams and the report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from lusjax.io.results import Record, lines_to_record
from lusjax.lines import Summary
from lusjax.report.blines import render_report
from lusjax.report.illustrator import DRAWINGS, PICTURE, VIDEO, Illustrator
from lusjax.report.page import REPORT, VIEW
from lusjax.study.exam import Exam
from lusjax.study.exam_tables import ExamPlan, format_totals, format_zones, read_exams
from lusjax.study.opener import Opener
from lusjax.study.outcome import Outcome
from lusjax.study.pseudonyms import assign_pseudonyms
from lusjax.study.sources import why_not_a_source
from lusjax.workflows.batch import Batch, Job
from lusjax.workflows.detection import Detector

_TOTALS, _ZONES = "exam_totals.csv", "exam_zones.csv"
_FIGURES = [field.name for field in fields(Summary)]


def analyse_study(
    inputs: Sequence[Path | str],
    out: Path | str,
    detector: Detector,
    *,
    report: bool = True,
    video: bool = False,
    key: Path | str | None = None,
    exams: Path | str | None = None,
    zones: int | None = None,
    pixel_mm: float | None = None,
    rate_hz: float | None = None,
    join_frames: bool = False,
    shard: tuple[int, int] = (0, 1),
    run: Callable[[Batch], Iterable[Outcome]] = Batch.run,
) -> list[Outcome]:
    """Find the lines of every clip in some files and folders, and write the results to `out`.

    Args:
        report: Whether to draw `report.html`, and a picture of each clip's worst frame.
        video: Whether to draw an annotated mp4 of each clip.
        key: A CSV file of pseudonyms, outside `out`. They replace the names of files and exams.
        exams: A CSV file with the columns file, exam and zone.
        zones: How many zones the exams have.
        pixel_mm, rate_hz: The size of a pixel and the frame rate, for files that do not state them.
        join_frames: Read numbered pictures of one size, or a DICOM series of single frames, as one clip.
        shard: (I, N) analyses every Nth clip. Shards into one folder make one summary and report.
        run: Works through the batch; `Batch.run_with_progress` does so under a progress bar.

    Returns:
        What became of each file.

    >>> [clip] = lusjax.analyse_study([Path("clip.mp4")], Path("out"), lusjax.Detector(), report=False)
    >>> clip.status
    'ok'
    """
    opener = Opener(pixel_mm, rate_hz, join_frames)
    wanted = {PICTURE: report, VIEW: report, VIDEO: video}
    illustrator = Illustrator(opener.open, detector.settings.sector)
    job = Job(
        command="blines",
        why_skipped=why_not_a_source,
        analyse=lambda path: (lines_to_record(detector(opener.open(path))), {}),
        figures=lambda record: {**record["summary"], "frames": len(record["frames"])},
        columns=[*(name for name in _FIGURES if name != "reason"), "frames"],
        provenance={**detector.provenance, "assumed": opener.assumed},
        # One clip may need its own sector, scale or rate.
        shared={"settings": replace(detector.settings, sector=None), "assumed": None},
        group=opener.group,
        files=list(DRAWINGS),
        drawings={pattern: partial(illustrator.draw, pattern) for pattern in DRAWINGS if wanted[pattern]},
    )
    batch = Batch(job, inputs, out, {REPORT: report, _TOTALS: bool(exams), _ZONES: bool(exams)}, key, shard)
    origins = {batch.real_names[item.path]: item.origin for item in batch.inputs}
    plans = read_exams(Path(exams), origins, zones) if exams else []
    if key and plans:
        pseudonyms = assign_pseudonyms(Path(key), "exam", (plan.name for plan in plans))
        plans = sorted((replace(p, name=pseudonyms[p.name]) for p in plans), key=lambda plan: plan.name)
    outcomes = list(run(batch))
    with batch.folder.locked():
        rows, skipped = batch.write_summary(outcomes)
        listed = {row["source"]: row for row in rows}
        sources = {batch.real_names[item.path]: item.source for item in batch.inputs}
        scored = _score(
            plans, {name: listed.get(source, {"source": source}) for name, source in sources.items()}
        )
        if scored:
            batch.folder.write(_TOTALS, format_totals(scored))
            batch.folder.write(_ZONES, format_zones(scored))
        if batch.wants(REPORT):
            batch.folder.write(REPORT, render_report(rows, skipped, scored, detector.settings.method))
    return outcomes


def _score(plans: Sequence[ExamPlan], rows: dict[str, Record]) -> list[Exam]:
    def clip(name: str) -> tuple[str, Summary | None]:
        row = rows[name]
        return row["source"], Summary(**{key: row[key] for key in _FIGURES}) if "assessable" in row else None

    return [
        Exam.of(plan.name, plan.size, {zone: list(map(clip, names)) for zone, names in plan.clips.items()})
        for plan in plans
    ]
