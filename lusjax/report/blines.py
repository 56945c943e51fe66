"""The report of `lusjax blines`: a player for each clip, and a zone chart for each exam."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from lusjax.clip import ClipStream
from lusjax.io.tables import EMPTY, FLAGS
from lusjax.lines import DOUBTS, BLine, ClipLines
from lusjax.metrics.lines import Box
from lusjax.report import agreement
from lusjax.report.overlay import COLOURS, SectorView, shown_frame, times_s
from lusjax.report.page import Column, jpeg_url, render_page, view_script
from lusjax.report.privacy import Mask
from lusjax.study.exams.scoring import TISSUE_OR_FLUID
from lusjax.study.overview import Overview
from lusjax.study.readings import MAX_COUNT, MAX_SCORE, SIGNS, Reading, Verdict, settle
from lusjax.study.readings.tables import FILE, FORMAT_VERSION, HEADINGS, NOT_ASSESSABLE, READERS_OWN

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
        "The share of the worst rib space that B-lines cover in that frame.",
        ".0f",
        is_minor=True,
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
        is_minor=True,
    ),
)
_SCORES = (
    "Normal: at most two separate B-lines",
    "Three or more B-lines, or a band, over at most half of the pleura",
    "B-lines over more than half of the pleura",
    "Consolidation. The machine calls such a clip not assessable",
)
_SIGNS = {sign: sign.replace("_", " ").capitalize() for sign in SIGNS}
# Import reads a table of readings by the same rules as `review`.
_RULES = {
    "version": FORMAT_VERSION,
    "headings": FILE | HEADINGS | READERS_OWN | {"b_line_evidence": []},
    "maxCount": MAX_COUNT,
    "maxScore": MAX_SCORE,
    "notAssessable": NOT_ASSESSABLE.pattern,
    "empty": sorted(EMPTY),
    "flags": FLAGS,
}


def render_report(study: Overview) -> str:
    """The page's HTML. `scripts/blines/types.d.ts` describes what its scripts are given."""
    numbers = {exam.plan.id: number for number, exam in enumerate(study.exams)}
    row_numbers = {row["source"]: number for number, row in enumerate(study.rows)}
    exams = [
        {"title": exam.plan.title, "name": exam.plan.name, "course": number}
        for number, course in enumerate(study.courses)
        for exam in course.exams
    ]
    rows = [{**row, "more": _more(row, numbers, study.readings.get(row["source"], ()))} for row in study.rows]
    _name_namesakes(rows)
    return render_page(
        "blines.html",
        _COLUMNS,
        rows,
        study.skipped,
        {"study": study.id, "exams": exams, "doubts": DOUBTS, "signs": _SIGNS, "rules": _RULES},
        study=study,
        numbers=numbers,
        row_numbers=row_numbers,
        colours=COLOURS,
        scores=_SCORES,
        signs=_SIGNS,
        doubts=DOUBTS,
        doubted=sum(bool(_why_doubted(row)) for row in study.rows),
        figure_tables=agreement.figure_tables(study.agreements),
        plotted=agreement.plotted(study.agreements),
        score_names=agreement.SCORE_NAMES,
        limits=agreement.limits,
        extent=agreement.extent,
        clips_by=partial(agreement.clips_by, study.ratings, row_numbers),
    )


def _name_namesakes(rows: Sequence[Mapping[str, Any]]) -> None:
    """Where one path has held several clips, list the later ones with the first, as a table may mean them."""
    of_place = defaultdict(list)
    for row in rows:
        of_place[row["place"]].append(row["source"])
    for row in rows:
        source = row["source"]
        if later := [other for other in of_place[row["place"]] if source in other and source != other]:
            row["more"]["namesakes"] = later


def _why_doubted(row: Mapping[str, Any]) -> str:
    """A few words for why a person should look at a clip, or nothing."""
    finding = [f"{row['finding']}?"] if row.get("finding") in TISSUE_OR_FLUID else []
    return ", ".join([*finding, *(row.get("doubts") or ())]).replace("_", " ")


def _more(row: Mapping[str, Any], numbers: Mapping[int, int], readings: Sequence[Reading]) -> dict[str, Any]:
    """What the page needs of a clip besides its figures: which it is, its doubts, exam and readings."""
    found = {
        "finding": row.get("finding"),
        "doubts": row.get("doubts") or None,
        "whyDoubted": _why_doubted(row) or None,
        "sliding": row.get("sliding_seen"),
        "assumedRate": row.get("assumed_rate_hz"),
    }
    more = {"id": row["id"] or row["source"], "check": row["check"], "frames": row.get("frames") or 0}
    more |= {name: value for name, value in found.items() if value is not None}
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
    """What the player needs. A long clip plays only every Nth frame, the worst among them."""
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
            "parts": list(map(asdict, lines.summary.parts_not_lung)),
            "frames": frames,
        }
    )


def _mark(line: BLine, lines: ClipLines) -> list[float]:
    """A line as a reader's `Mark`, from which they can go on."""
    return [round(value, 1) for value in (*line.origin, *line.end, Box.around(line, lines.sector).width_px)]
