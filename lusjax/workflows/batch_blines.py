"""B-lines for a whole study: results, pictures, exams and the report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from lusjax.io.progress import console
from lusjax.io.results import Record, lines_to_record
from lusjax.report.illustrator import DRAWINGS, PICTURE, VIDEO, Illustrator
from lusjax.report.overviews import SUMMARY_COLUMNS, require_free_overviews, write_overviews
from lusjax.report.page import REPORT, VIEW
from lusjax.study.exams.adding import ExamTable
from lusjax.study.listing import Listing
from lusjax.study.opener import Opener
from lusjax.study.outcome import Outcome
from lusjax.study.protocols import TOTALS, WIDE, ZONES
from lusjax.study.sources import why_not_a_source
from lusjax.workflows.batch import Batch, Job, OnceForEach
from lusjax.workflows.detection import Detector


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
        key: A CSV file of pseudonyms, outside `out`. They replace the names of files, exams and patients.
        exams: A table with the columns file, exam and zone, and for a serial study patient and visit.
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
    open_clip = OnceForEach(opener.open)  # the pictures reuse the analysis's survey of the screen
    illustrator = Illustrator(open_clip, detector.settings.sector)

    def analyse(path: Path) -> tuple[Record, dict]:
        illustrator.forget()
        return lines_to_record(detector(open_clip(path))), {}

    job = Job(
        command="blines",
        why_skipped=why_not_a_source,
        analyse=analyse,
        figures=lambda record: {**record["summary"], "frames": len(record["frames"])},
        columns=SUMMARY_COLUMNS,
        provenance={**detector.provenance, "assumed": opener.assumed},
        # One clip may need its own sector, scale or rate.
        shared={"settings": replace(detector.settings, sector=None), "assumed": None},
        group=opener.group,
        files=list(DRAWINGS),
        drawings={pattern: partial(illustrator.draw, pattern) for pattern in DRAWINGS if wanted[pattern]},
    )
    overviews = {REPORT: report, **dict.fromkeys((TOTALS, ZONES, WIDE), bool(exams))}
    batch = Batch(job, inputs, out, overviews, key, shard)
    earlier = Listing.load(batch.folder)
    require_free_overviews(earlier)
    if exams:
        key = Path(key) if key else None
        table = ExamTable(Path(exams), zones, batch.inputs, batch.real_names, earlier.entries, key)
        batch.claim_names(table.add_to)
    outcomes = list(run(batch))
    with batch.folder.locked():
        batch.write_summary(outcomes)
        listing = Listing.load(batch.folder)
        write_overviews(listing, batch.wants(REPORT))
    if not exams and listing.exams and (loose := sum(entry.exam_unknown for entry in listing.entries)):
        console.print(
            f"Clips of 0.1.0 that are in no exam: {loose}. That release recorded only each zone's worst "
            "clip; if these were second clips, give their table once more with --exams."
        )
    return outcomes
