"""The annotation files of SlicerUltrasound's Annotate module, in and out.

Points are in millimetres, and a B-line's two points lie on its two sides, at any depth.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, StringConstraints

from lusjax.errors import LusjaxError
from lusjax.evaluation.labels.label import Label, read_json, validated
from lusjax.lines import ClipLines, FrameLines, Point
from lusjax.metrics.lines import Box

PLEURA_SEGMENTS = 3


class _Points(BaseModel):
    points: list[Annotated[list[FiniteFloat], Field(min_length=2)]]


class _Line(BaseModel):
    rater: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] = ""
    line: _Points
    validation: dict[str, Any] = {}


class _Frame(BaseModel):
    frame_number: NonNegativeInt
    coordinate_space: Literal["LPS", "RAS"] = "RAS"
    pleura_lines: list[_Line] = []
    b_lines: list[_Line] = []

    @property
    def raters(self) -> set[str]:
        return {line.rater for line in self.pleura_lines + self.b_lines}


class _Annotations(BaseModel):
    frame_annotations: list[_Frame] = []
    mask_type: str | None = None
    center_cols_px: FiniteFloat | None = None
    center_rows_px: FiniteFloat | None = None
    image_size_rows: int | None = None
    image_size_cols: int | None = None


def read_slicer(files: Sequence[Path], folder: Path, rater: str | None = None) -> list[Label]:
    """One label for each frame that a rater annotated in the `files` below `folder`.

    Args:
        rater: Whose lines to read. It is needed only where several people drew some.
    """
    contents = {path: validated(_Annotations, read_json(path), path) for path in files}
    raters = {name for file in contents.values() for frame in file.frame_annotations for name in frame.raters}
    chosen = min(raters, default="") if rater is None else rater.strip().lower()
    if (rater is None and len(raters) > 1) or (raters and chosen not in raters):
        listed = ", ".join(map(repr, sorted(raters)))
        raise LusjaxError(f"{folder.resolve().name}: the lines are by {listed}; choose one with --rater")
    labels = []
    for path, file in contents.items():
        name = path.relative_to(folder).with_suffix("")
        if (author := name.suffix[1:].lower()) and author in raters | {chosen}:
            if author != chosen:
                continue
            name = name.with_suffix("")
        x, y = file.center_cols_px, file.center_rows_px
        rows, columns = file.image_size_rows, file.image_size_cols
        labels += [
            Label(
                name.as_posix(),
                f"{path.name}, frame {frame.frame_number}",
                frame=frame.frame_number,
                spans=_spans(frame, chosen),
                unit="mm",
                shape=(rows, columns) if rows and columns else None,
                apex=(x, y) if file.mask_type == "fan" and x is not None and y is not None else None,
            )
            for frame in file.frame_annotations
            if chosen in frame.raters or not frame.raters
        ]
    return labels


def _spans(frame: _Frame, rater: str) -> tuple[tuple[Point, Point], ...]:
    """The rater's B-lines, without any that is unfinished or that an adjudicator struck out."""
    sign = 1 if frame.coordinate_space == "LPS" else -1
    kept = [b for b in frame.b_lines if b.rater == rater and b.validation.get("status") != "invalidated"]
    ends = [(b.line.points[0], b.line.points[-1]) for b in kept if len(b.line.points) >= 2]
    return tuple(((sign * a[0], sign * a[1]), (sign * b[0], sign * b[1])) for a, b in ends)


def slicer_annotations(lines: ClipLines, frames: Iterable[FrameLines], rater: str) -> dict[str, Any]:
    """The content of an annotation file with some `frames` of a clip, drawn in the name of `rater`."""
    if lines.pixel_spacing_m is None:
        raise LusjaxError("it has no pixel size, and SlicerUltrasound's points are in millimetres")
    row_mm, column_mm = (1e3 * size for size in lines.pixel_spacing_m)

    def drawn(*points: Point) -> dict[str, Any]:
        return {"rater": rater, "line": {"points": [[x * column_mm, y * row_mm, 0.0] for x, y in points]}}

    annotations = []
    for frame in frames:
        pleura = frame.pleura or ()
        joints = (
            sorted({round(at) for at in np.linspace(0, len(pleura) - 1, PLEURA_SEGMENTS + 1)})
            if pleura
            else []
        )
        boxes = [Box.around(line, lines.sector) for line in frame.b_lines]
        sides = [
            [(box.centre[0] + side * box.width_px, box.centre[1]) for side in (-0.5, 0.5)] for box in boxes
        ]
        annotations.append(
            {
                "frame_number": frame.index,
                "coordinate_space": "LPS",
                "pleura_lines": [drawn(pleura[a], pleura[b]) for a, b in pairwise(joints)],
                "b_lines": [drawn(*pair) for pair in sides],
            }
        )
    size = {"image_size_rows": lines.shape[0], "image_size_cols": lines.shape[1]}
    # The format requires the UID, but it identifies the patient's study, and Slicer pairs files by name.
    return {"SOPInstanceUID": "", **_mask(lines), **size, "frame_annotations": annotations}


def _mask(lines: ClipLines) -> dict[str, Any]:
    if lines.sector is None:
        return {}
    if (polar := lines.sector.polar) is None:
        corners = (*lines.sector.top_left, *lines.sector.bottom_right)
        sides = zip(("left", "top", "right", "bottom"), corners, strict=True)
        return {"mask_type": "rectangle", **{f"rectangle_{side}": round(value) for side, value in sides}}
    (x, y), (near, far), (left, right) = polar
    fan = {
        "center_cols_px": round(x),
        "center_rows_px": round(y),
        "radius1": round(near),
        "radius2": round(far),
    }
    return {"mask_type": "fan", "angle1": 90 - left, "angle2": 90 - right, **fan}
