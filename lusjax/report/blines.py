"""The report of `lusjax blines`: a player for each clip, and a zone chart for each exam."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from lusjax.clip import ClipStream
from lusjax.io.tables import FLAGS
from lusjax.lines import BLine, ClipLines
from lusjax.metrics.lines import Box
from lusjax.report.agreement import confusion_tables, figure_tables
from lusjax.report.overlay import COLOURS, SectorView, shown_frame, times_s
from lusjax.report.page import Column, data_url, jpeg_url, render_page, view_script
from lusjax.report.privacy import Mask
from lusjax.study.overview import Overview
from lusjax.study.readings import MAX_COUNT, Reading, Verdict, settle

MAX_PLAYED_FRAMES = 600
_COLUMNS = (
    Column(
        "b_line_count",
        "B-lines",
        "How many the worst frame shows, up to ten. A band counts one for each 10% of pleura it covers.",
    ),
    Column(
        "percent_pleura",
        "Pleura %",
        "The share of the pleura in view that B-lines cover in that frame.",
        ".0f",
    ),
    Column(
        "lus_score",
        "LUS",
        "The lung ultrasound score. The machine gives 0, 1 or 2; only a reader gives 3, for consolidation.",
    ),
    Column(
        "b_line_evidence",
        "Evidence",
        "How strongly the clip shows any B-line, from 0 to 1. A line is counted from 0.5. It is not a "
        "probability: 0.9 does not mean nine chances in ten.",
        ".2f",
    ),
)
_SCORES = (
    "Normal: at most two separate B-lines",
    "Three or more B-lines, or a band, over at most half of the pleura",
    "B-lines over more than half of the pleura",
    "Consolidation. The machine calls such a clip not assessable",
)


def render_report(study: Overview, plot: bytes | None = None) -> str:
    """The page's HTML.

    Args:
        plot: The Bland–Altman plots of the study's agreement, as PNG.
    """
    numbers = {exam.plan.id: number for number, exam in enumerate(study.exams)}
    exams = [
        {
            "title": exam.plan.title,
            "name": exam.plan.name,
            "course": number,
            "hasOtherVisits": bool(course.patient and course.exams[1:]),
        }
        for number, course in enumerate(study.courses)
        for exam in course.exams
    ]
    return render_page(
        "blines.html",
        _COLUMNS,
        [{**row, "more": _more(row, numbers, study.readings.get(row["source"], ()))} for row in study.rows],
        study.skipped,
        {"study": study.id, "exams": exams, "maxCount": MAX_COUNT, "flags": FLAGS},
        study=study,
        numbers=numbers,
        colours=COLOURS,
        scores=_SCORES,
        figure_tables=figure_tables(study.agreements),
        confusion_tables=confusion_tables(study.agreements),
        plot=plot and data_url(plot, "png"),
    )


def _more(row: Mapping[str, Any], numbers: Mapping[int, int], readings: Sequence[Reading]) -> dict[str, Any]:
    """What the page needs of a clip besides its figures: which it is, its exam, and its readings."""
    more = {"id": row["id"] or row["source"], "check": row["check"]}
    if row["exam"] is not None:
        more |= {"exam": numbers[row["exam"]], "zone": row["zone"]}
    if readings:
        more["readings"] = list(map(_for_page, readings))
    if (verdict := settle(readings)) != Verdict():
        more["verdict"] = _for_page(verdict)
    return more


def _for_page(said: Reading | Verdict) -> dict[str, Any]:
    fields = asdict(said)
    return {"count": fields.pop("b_line_count"), "score": fields.pop("lus_score"), **fields}


def clip_view(stream: ClipStream, lines: ClipLines, mask: Mask) -> bytes:
    """What the player needs. A long clip plays every so many frames, among them the worst."""
    view, first, times = SectorView(stream, lines, mask, (1, 512)), shown_frame(lines), times_s(lines)
    step = math.ceil(len(lines.frames) / MAX_PLAYED_FRAMES)
    played = range(first % step, len(lines.frames), step)
    frames = [
        {
            "index": index,
            "time": times[index],
            "picture": jpeg_url(picture),
            "isBlack": picture.getbbox() is None,
            **view.strokes(lines.frames[index]),
            "marks": [_mark(line, lines) for line in lines.frames[index].b_lines],
        }
        for index, picture in zip(played, view.pictures(played), strict=False)
    ]
    return view_script(
        {
            "size": view.size,
            "place": view.geometry,
            "step": step,
            "first": played.index(first),
            "worst": first if lines.summary.assessable else None,
            "timed": lines.frames[0].time_s is not None,
            "counts": [frame.b_line_count for frame in lines.frames],
            "percents": [frame.percent_pleura for frame in lines.frames],
            "frames": frames,
        }
    )


def _mark(line: BLine, lines: ClipLines) -> list[float]:
    """A line as a reader's `Mark`, from which they can go on."""
    return [round(value, 1) for value in (*line.origin, *line.end, Box.around(line, lines.sector).width_px)]
