"""Readings in CSV files: the page's export, a reader's own spreadsheet, and the tables that we write.

Beside `file`, `rater`, `b_line_count`, `lus_score` and `note`, a table may have:

- `assessable`, `accepted` and `blind`: yes or no.
- The signs `sliding`, `effusion`, `consolidation` and `irregular_pleura`: yes, no, or empty for not said.
- `time`, with a time zone, as in `2026-03-02T09:30:00Z`. A row without one, or edited after its export, has
  the time at which its file was saved, which a later copy keeps. Readings that 0.2.0 stored count as oldest.
- `format_version`: 2. A table without it is of version 1, which reads alike.
- `drawn_lines`: JSON, with each frame's lines as `[origin x, origin y, end x, end y, width at mid-height]` in
  the clip's pixels.
- `clip_check`: the start of the clip's hash. It finds a clip that has been renamed, and refuses a namesake
  from another study.
- `patient`, to say whose clip is meant where two downloads had one name.

In a table without `assessable`, a wholly empty column of counts or scores leaves the earlier figures
standing.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from pydantic import Field, FiniteFloat, NonNegativeInt, TypeAdapter, ValidationError

from lusjax.errors import LusjaxError
from lusjax.io.tables import EMPTY, Row, format_table, read_table
from lusjax.study.readings import FIGURES, MAX_COUNT, MAX_SCORE, SIGNS, Mark, Reading, Verdict

READINGS, DISAGREEMENTS, REPLACED = "all_readings.csv", "disagreements.csv", "replaced_readings.csv"
FORMAT_VERSION = 2  # A table without the column is of version 1, which had no signs and no times.
FILE = {"file": ["file_name", "video_file", "video", "clip", "clip_name", "image", "source", "path"]}
COLUMNS = {
    "rater": ["reader", "rater_name", "reader_name", "observer"],
    "b_line_count": ["b_lines_count", "number_of_b_lines"],
    "lus_score": ["lus", "lung_ultrasound_score"],
    "note": [],
    "assessable": [],
    "accepted": [],
    "blind": [],
    "drawn_lines": [],
    "clip_check": [],
    "sliding": ["lung_sliding"],
    "effusion": ["pleural_effusion"],
    "consolidation": [],
    "irregular_pleura": ["pleura_irregular", "irregular_pleural_line"],
    "time": [],
    "format_version": [],
}
# In a table that can only be of readings, these shorter headings are clear too.
HEADINGS = COLUMNS | {
    "b_line_count": [*COLUMNS["b_line_count"], "b_lines", "count"],
    "lus_score": [*COLUMNS["lus_score"], "score"],
    "note": ["notes", "comment", "comments"],
}
_SAID = (*FIGURES, "assessable", *SIGNS)
READERS_OWN = {f"reader_{name}": [f"rater_{name}"] for name in _SAID}  # as beside the machine's figures
_ONLY_THE_MACHINES: dict[str, list[str]] = {"b_line_evidence": [], "worst_frame": [], "confluent_bands": []}
_BESIDES: dict[str, list[str]] = READERS_OWN | _ONLY_THE_MACHINES | {"patient": []}
NOT_ASSESSABLE = re.compile(r"(not|non|un)[\W_]*assessable", re.I)
_Width = Annotated[FiniteFloat, Field(gt=0)]
_LINES = TypeAdapter(
    dict[NonNegativeInt, tuple[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat, _Width], ...]]
)


def read_reader_rows(path: Path) -> list[Row]:
    """The rows of a table of readings. In a copy of `summary.csv`, the machine's figures are left out."""
    rows = read_table(path, {**FILE, "rater": HEADINGS["rater"]}, HEADINGS | _BESIDES)
    if READERS_OWN.keys() & rows[0].cells.keys():
        rows = list(map(without_the_machine, rows))
    elif _ONLY_THE_MACHINES.keys() & rows[0].cells.keys():
        raise LusjaxError(
            f"{path.name}: this is a copy of summary.csv, whose figures are the machine's; put the reader's "
            "in columns named reader_b_line_count and reader_lus_score"
        )
    if not set(_SAID) & rows[0].cells.keys():
        raise LusjaxError(f"{path.name}: no column named {' or '.join(map(repr, FIGURES))}")
    if "assessable" in rows[0].cells:  # as in an export, whose empty cells take figures back
        return rows
    unused = [figure for figure in FIGURES if all(row.text(figure).casefold() in EMPTY for row in rows)]
    return [replace(row, cells={k: v for k, v in row.cells.items() if k not in unused}) for row in rows]


def without_the_machine(row: Row) -> Row:
    """A row that was read with `READERS_OWN` too, with the reader's figures in place of the machine's."""
    cells = {name: text for name, text in row.cells.items() if name not in (*FIGURES, "assessable")}
    own = {name: cells.pop(f"reader_{name}") for name in _SAID if f"reader_{name}" in cells}
    return replace(row, cells=cells | own)


def reading_of(row: Row) -> Reading:
    """The reading in a row that was read with `COLUMNS`. An impossible figure is an error."""
    if (row.number("format_version") or 0) > FORMAT_VERSION:
        raise row.error(f"its format version is {row.text('format_version')}; it needs a newer lusjax")
    figures, assessable = {}, row.flag("assessable") is not False
    for column, most in (("b_line_count", MAX_COUNT), ("lus_score", MAX_SCORE)):
        if NOT_ASSESSABLE.fullmatch(row.text(column)):
            assessable = False
        elif (value := row.number(column)) is not None:
            if not (0 <= value <= most and value.is_integer()):
                raise row.error(f"{column} {row.text(column)!r} is not a whole number from 0 to {most}")
            figures[column] = int(value)
    if figures and not assessable:
        raise row.error(f"the clip is marked not assessable, but has a {min(figures)}")
    count = figures.get("b_line_count")
    return Reading(
        rater=" ".join(row.text("rater").split()),
        b_line_count=count,
        lus_score=figures.get("lus_score"),
        has_b_lines=None if count is None else count > 0,
        assessable=assessable,
        note=row.text("note"),
        accepted=bool(row.flag("accepted")),
        blind=bool(row.flag("blind")),
        lines=_drawn_lines(row),
        sliding=row.flag("sliding"),
        effusion=row.flag("effusion"),
        consolidation=row.flag("consolidation"),
        irregular_pleura=row.flag("irregular_pleura"),
        time=_time(row),
    )


def time_text(moment: datetime) -> str:
    """A reading's time. Such texts sort in the order of time."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def reading_cells(reading: Reading) -> dict[str, object]:
    """The inverse of `reading_of`."""
    lines = json.dumps(reading.lines, separators=(",", ":")) if reading.lines else None
    cells = {name: getattr(reading, name, None) for name in COLUMNS}
    return cells | {"drawn_lines": lines, "format_version": FORMAT_VERSION}


def summary_cells(verdict: Verdict) -> dict[str, object]:
    """What `summary.csv` gains for a clip."""
    return {
        "reader_b_line_count": verdict.b_line_count,
        "reader_lus_score": verdict.lus_score,
        "reader_assessable": verdict.assessable,
        "reader_status": verdict.status,
        **{f"reader_{sign}": getattr(verdict, sign) for sign in SIGNS},
    }


def format_readings(rows: Iterable[Mapping[str, object]]) -> str:
    """CSV with a row for each reading: its `reading_cells`, and its clip's file, patient and check."""
    return format_table(["file", "patient", *COLUMNS], rows)


def format_disagreements(rows: Iterable[Mapping[str, object]]) -> str:
    """CSV with a row for each reading of each disputed clip, and the figures that are `disputed`."""
    return format_table(["file", "disputed", "rater", *FIGURES, "assessable", "note", *SIGNS, "time"], rows)


def _time(row: Row) -> str:
    """Empty for a cell that names no time zone: a study's own column of that name may hold anything."""
    try:
        moment = datetime.fromisoformat(row.text("time"))
    except ValueError:
        return ""
    return time_text(moment) if moment.tzinfo else ""


def _drawn_lines(row: Row) -> dict[int, tuple[Mark, ...]]:
    try:
        return _LINES.validate_json(row.text("drawn_lines") or "{}")
    except ValidationError:
        raise row.error("drawn_lines is not as the report exports it; export again, or empty it") from None
