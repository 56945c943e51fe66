"""The report of `lusjax blines`: a player for each clip, and a zone chart for each exam."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from lusjax.clip import ClipStream
from lusjax.lines import ClipLines
from lusjax.report.overlay import COLOURS, SectorView, shown_frame, times_s
from lusjax.report.page import Column, jpeg_url, render_page, view_script
from lusjax.report.privacy import Mask
from lusjax.study.exam import Exam

MAX_PLAYED_FRAMES = 600
_COLUMNS = (
    Column("b_line_count", "B-lines"),
    Column("percent_pleura", "Pleura %", ".0f"),
    Column("lus_score", "LUS"),
    Column("b_line_evidence", "Evidence", ".2f"),
)


def render_report(
    rows: Sequence[Mapping[str, Any]],
    skipped: Sequence[tuple[str, str | None]],
    exams: Sequence[Exam],
    method: str,
) -> str:
    """The page's HTML. See `render_page` for `rows` and `skipped`."""
    return render_page("blines.html", _COLUMNS, rows, skipped, exams=exams, method=method, colours=COLOURS)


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
            **view.strokes(lines.frames[index]),
        }
        for index, picture in zip(played, view.pictures(played), strict=False)
    ]
    return view_script(
        {
            "size": view.size,
            "step": step,
            "first": played.index(first),
            "worst": lines.summary.worst_frame,
            "timed": lines.frames[0].time_s is not None,
            "counts": [frame.b_line_count for frame in lines.frames],
            "percents": [frame.percent_pleura for frame in lines.frames],
            "frames": frames,
        }
    )
