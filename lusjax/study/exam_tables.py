"""Exam tables: the user's list of which clip shows which zone, and the totals that we write."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from lusjax.errors import SettingsError
from lusjax.io.names import NameIndex
from lusjax.io.tables import Row, format_table, read_table
from lusjax.study.exam import PROTOCOLS, Exam, Zone

_COLUMNS = {
    "file": ("file name", "clip", "video", "video file", "source", "path"),
    "exam": ("exam id", "examination", "exam name"),
    "zone": ("lung zone", "zone id"),
}
_SIZES = "6, 8, 12 or 28"


@dataclass(frozen=True)
class ExamPlan:
    """An exam's number of zones, and the clips of each zone that has any."""

    name: str
    size: int
    clips: dict[str, list[str]]


def read_exams(path: Path, sources: Iterable[str], size: int | None = None) -> list[ExamPlan]:
    """Read a table of file, exam and zone, and match its files to `sources`.

    An exam's protocol is its cell in a `protocol` column, else `size`, else the smallest that has every
    zone in the table.
    """
    SettingsError.unless(size is None or size in PROTOCOLS, f"an exam has {_SIZES} zones, not {size}")
    rows = read_table(path, _COLUMNS, {"protocol": ()})
    zones = [_zone(row) for row in rows]
    stated: dict[str, int] = {}
    for row in rows:
        if (own := _size(row)) and (above := stated.setdefault(row.text("exam").casefold(), own)) != own:
            raise row.error(f"{row.text('exam')!r} has {own} zones here, but {above} above")
    unstated = {
        zone for row, zone in zip(rows, zones, strict=True) if row.text("exam").casefold() not in stated
    }
    size = size or next((n for n, protocol in PROTOCOLS.items() if unstated <= set(protocol.zones)), 28)
    index, plans, places = NameIndex(sources), dict[str, ExamPlan](), dict[str, tuple[str, str]]()
    for row, zone in zip(rows, zones, strict=True):
        if not (name := row.text("exam")):
            raise row.error("the exam is empty; name it on every row")
        plan = plans.setdefault(name.casefold(), ExamPlan(name, stated.get(name.casefold(), size), {}))
        if zone not in PROTOCOLS[plan.size].zones:
            raise row.error(f"the {plan.size}-zone protocol has no zone {zone}")
        if row.text("file"):
            source = index.find(row, "file")
            if (place := places.setdefault(source, (plan.name, zone))) != (plan.name, zone):
                raise row.error(f"{source!r} is already zone {place[1]} of {place[0]!r}")
            plan.clips.setdefault(zone, []).append(source)
    return list(plans.values())


def format_totals(exams: Sequence[Exam]) -> str:
    """CSV with a row for each exam. Totals are empty where a zone is missing; the partial sums are not."""
    rows = [
        {
            "exam": exam.name,
            "protocol": len(exam.zones),
            "zones_assessed": len(exam.zones) - len(exam.missing),
            "missing_zones": " ".join(exam.missing),
            "b_line_total": exam.total("b_line_count"),
            "lus_total": exam.total("lus_score"),
            "b_line_partial_sum": exam.partial_sum("b_line_count"),
            "lus_partial_sum": exam.partial_sum("lus_score"),
        }
        for exam in exams
    ]
    return format_table(list(rows[0]), rows)


def format_zones(exams: Sequence[Exam]) -> str:
    """CSV with a row for each zone of each exam."""
    rows = ({"exam": e.name, "zone": name, **asdict(zone)} for e in exams for name, zone in e.zones.items())
    return format_table(["exam", "zone", *(field.name for field in fields(Zone))], rows)


def _zone(row: Row) -> str:
    text = re.sub(r"zone|[\W_]", "", row.text("zone").casefold())
    match = re.fullmatch(r"(r|l|right|left|rt|lt)?(\d{1,2})(r|l|right|left|rt|lt)?", text)
    if not match or bool(match[1]) == bool(match[3]):
        raise row.error(f"the zone {row.text('zone')!r} needs a side and a number, such as R1 or left 3")
    return f"{(match[1] or match[3])[0].upper()}{int(match[2])}"


def _size(row: Row) -> int | None:
    if not (text := row.text("protocol")):
        return None
    match = re.fullmatch(r"(6|8|12|28)([.,]0+|[- ]?zones?)?", text.casefold())
    if not match:
        raise row.error(f"the protocol {text!r} is not {_SIZES}")
    return int(match[1])
