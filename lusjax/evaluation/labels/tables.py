"""Labels in a CSV file: a yes or no for each clip, or a point for each B-line."""

from collections import defaultdict
from pathlib import Path
from typing import Literal

from lusjax.errors import LusjaxError
from lusjax.evaluation.labels.label import Label
from lusjax.io.tables import Row, read_table

_FILE = {"file": ["file_name", "video_file", "video", "clip", "clip_name", "image", "source", "path"]}
_OPTIONAL = {
    "patient": ["patient_id", "subject", "subject_id"],
    "b_lines": ["b_line", "has_b_lines", "b_lines_present", "b_lines_visible"],
    "b_line_count": ["b_lines_count", "number_of_b_lines"],
    "frame": ["frame_index", "frame_number"],
    "x": ["x_px", "origin_x"],
    "y": ["y_px", "origin_y"],
    "width": ["width_px"],
    "height": ["height_px"],
    "x_mm": [],
    "y_mm": [],
    "width_mm": [],
}


def read_label_table(path: Path) -> list[Label]:
    """The table's labels. A clip whose cell is empty gets a label that says nothing."""
    rows = read_table(path, _FILE, _OPTIONAL)
    columns = rows[0].cells.keys()
    kinds = [name for name in ("b_lines", "b_line_count", "x", "x_mm") if name in columns]
    if not kinds:
        raise LusjaxError(f"{path.name}: no labels; it needs a column b_lines or b_line_count, or x and y")
    if len(kinds) > 1 and kinds != ["b_lines", "b_line_count"]:
        raise LusjaxError(f"{path.name}: {kinds[0]} and {kinds[-1]} could each be the label; rename one")
    if unnamed := [row for row in rows if not row.text("file")]:
        raise unnamed[0].error("no file is named")
    if kinds[0] in ("x", "x_mm"):
        return _points(rows, "px" if kinds[0] == "x" else "mm")
    if "frame" in columns:
        raise LusjaxError(
            f"{path.name}: {kinds[0]} labels whole clips, but there is a frame column; rename it"
        )
    return [Label(row.text("file"), _where(row), row.text("patient"), _has_b_lines(row)) for row in rows]


def _has_b_lines(row: Row) -> bool | None:
    count = _whole(row, "b_line_count")
    if row.text("b_lines").isdecimal() and (row.number("b_lines") or 0) > 1:
        raise row.error(
            f"b_lines is yes or no, not {row.text('b_lines')}; name a column of counts b_line_count"
        )
    flag = row.flag("b_lines")
    if count is not None and flag not in (None, count > 0):
        raise row.error(f"b_lines is {row.text('b_lines')!r} but b_line_count is {count}")
    return flag if count is None else count > 0


def _points(rows: list[Row], unit: Literal["px", "mm"]) -> list[Label]:
    """One label for each frame. A row without a point stands for a frame without B-lines."""
    x, y, width = ("x_mm", "y_mm", "width_mm") if unit == "mm" else ("x", "y", "width")
    if y not in rows[0].cells:
        raise LusjaxError(f"{rows[0].path.name}: there is a column {x}, but none named {y}")
    if "height" in rows[0].cells:
        raise LusjaxError(
            f"{rows[0].path.name}: with a height, x and y could be a box's corner; boxes go in COCO"
        )
    columns = [name for name in (x, y, width) if name in rows[0].cells]
    frames = defaultdict(list)
    for row in rows:
        frames[row.text("file"), row.text("patient"), _whole(row, "frame")].append(row)
    labels = []
    for (name, patient, frame), group in frames.items():
        points = []
        for row in group:
            values = [value for column in columns if (value := row.number(column)) is not None]
            if 0 < len(values) < len(columns):
                raise row.error(f"give all of {', '.join(columns)}, or none for a frame without B-lines")
            if min(values[2:], default=1) <= 0:
                raise row.error(f"{width} must be positive")
            if values:
                points.append(values)
        origins = tuple((point[0], point[1]) for point in points)
        spans = tuple(((a - w / 2, b), (a + w / 2, b)) for a, b, w in points) if width in columns else None
        labels.append(Label(name, _where(group[0]), patient, None, frame, spans, origins, unit))
    return labels


def _whole(row: Row, column: str) -> int | None:
    value = row.number(column)
    if value is not None and (value < 0 or not value.is_integer()):
        raise row.error(f"{column} {row.text(column)!r} is not a whole number from 0 up")
    return None if value is None else int(value)


def _where(row: Row) -> str:
    return f"{row.path.name}, line {row.line}"
