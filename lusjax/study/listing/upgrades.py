"""The listings of earlier releases, as today's. Each step takes and gives what `Listing.save` stores."""

import re
import secrets
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from pathlib import PurePosixPath

from lusjax.errors import LusjaxError
from lusjax.io.causes import Cause
from lusjax.io.results import Record, read_result
from lusjax.io.tables import Row, read_table
from lusjax.study.listing.entries import Entry
from lusjax.study.output_folder import OutputFolder
from lusjax.study.protocols import TOTALS, ZONES, ExamPlan
from lusjax.study.visits import number_visits

_LOOKS_LIKE = re.compile(r"looks like (?:an |an(?=other))?(consolidation|effusion|other)")


def from_version_1(rows: list[Record], folder: OutputFolder) -> Record:
    """Version 1 listed the latest command first, let namesakes share a name, and held no fingerprints."""
    entries, methods, uses = [], dict[str, Record](), Counter[str]()
    for stored in rows:
        name = stored["row"]["source"]
        uses[name] += 1
        source = name if uses[name] == 1 else f"{name} ({uses[name]})"
        entries.append(entry := Entry(source, PurePosixPath(name).name, **stored))
        entry.row["source"] = source
        if (result := entry.row.get("result")) and folder.owns(result):
            entry.identify(read_result(folder.root / result)["input"]["sha256"])
        if entry.method:
            methods.setdefault(entry.method["lusjax_version"], entry.method)
    plans = _adopt_exams(entries, folder) if folder.owns(TOTALS) and folder.owns(ZONES) else []
    return {
        "id": secrets.token_hex(8),
        "methods": methods,
        "entries": list(map(asdict, entries)),
        "exams": list(map(asdict, plans)),
        "readings": {},
    }


def from_version_2(stored: Record, folder: OutputFolder) -> Record:
    """Version 2 had no findings, could name a file under pseudonyms, and guessed some visits' order."""
    for row in (entry["row"] for entry in stored["entries"] if entry["row"]):
        if row["status"] == "failed" and folder.is_pseudonymised:
            row["reason"] = Cause.UNUSABLE.of()
        if row["status"] == "not assessable" and (seen := _LOOKS_LIKE.search(row["reason"])):
            row["finding"] = seen[1]
    plans = [ExamPlan(**plan) for plan in stored["exams"]]
    if not folder.is_pseudonymised:
        with suppress(LusjaxError):  # The next table of exams is told what is wrong with the dates.
            number_visits(plans)
    return stored | {"exams": list(map(asdict, plans)), "replaced": {}}


def _adopt_exams(entries: list[Entry], folder: OutputFolder) -> list[ExamPlan]:
    """Version 1 kept exams only in their tables, which name each zone's worst clip."""
    totals = read_table(folder.root / TOTALS, {"exam": (), "protocol": ()})
    plans = {
        row.text("exam"): ExamPlan(row.text("exam"), int(row.text("protocol")), id=row.line) for row in totals
    }
    columns = ("exam", "zone", "source", "b_line_count", "percent_pleura")
    loose, zones = {entry.source: entry for entry in entries}, []
    for row in read_table(folder.root / ZONES, dict.fromkeys(columns, ())):
        if worst := loose.pop(row.text("source"), None):
            worst.exam, worst.zone = plans[row.text("exam")].id, row.text("zone")
            zones.append((row, worst))
    for row, worst in zones:
        for other in _other_clips(row, worst, list(loose.values())):
            other.exam, other.zone = worst.exam, worst.zone
    for entry in entries:
        entry.exam_unknown = entry.exam is None and bool(entry.method)
    return list(plans.values())


def _other_clips(zone: Row, worst: Entry, loose: list[Entry]) -> list[Entry]:
    """The zone's other clips: each is the only loose clip with a figure that the zone's worst lacks."""
    others: list[Entry] = []
    for figure in ("percent_pleura", "b_line_count"):
        if (value := zone.number(figure)) not in [clip.row.get(figure) for clip in (worst, *others)]:
            candidates = [entry for entry in loose if entry.exam is None and entry.row.get(figure) == value]
            others += candidates if len(candidates) == 1 else []
    return others
