"""The rows of an output folder's summary and report, which add up from one command to the next."""

import itertools
import json
import os
import secrets
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache

from pydantic import TypeAdapter

from lusjax import __version__
from lusjax.errors import LusjaxError
from lusjax.io.progress import console
from lusjax.io.results import Record
from lusjax.io.tables import format_table
from lusjax.study.inputs import Input
from lusjax.study.listing.entries import Entry, folder_check, recognise
from lusjax.study.listing.upgrades import from_version_1, from_version_2
from lusjax.study.outcome import Outcome
from lusjax.study.output_folder import OutputFolder
from lusjax.study.protocols import ExamPlan
from lusjax.study.readings import Reading, Verdict, settle
from lusjax.study.readings.joining import JoinedTable
from lusjax.study.readings.tables import summary_cells

SUMMARY, SKIPPED = "summary.csv", "skipped.csv"
# JSON without the suffix, so that a search for results passes it by. The number is the format's version.
_VERSION = 3
_LISTING, _LISTING_2, _LISTING_1 = (f".lusjax/listing-{version}" for version in (_VERSION, 2, 1))
_READINGS = TypeAdapter(dict[str, list[Reading]])


@dataclass
class Listing:
    """Everything that a folder lists. Hold the folder's lock from `load` to `save`.

    Attributes:
        methods: The latest command's method, for each version of lusjax that has written here.
        id: Tells this study from every other, so that a browser never mixes readers' work on two.
        readings: By an entry's `id`. They are kept even while the clip is not listed.
        replaced: Likewise, the readings that were replaced or taken back.
        joined: The tables of readings that have been given, in turn.
    """

    folder: OutputFolder
    entries: list[Entry] = field(default_factory=list)
    methods: dict[str, Record] = field(default_factory=dict)
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    exams: list[ExamPlan] = field(default_factory=list)
    readings: dict[str, list[Reading]] = field(default_factory=dict)
    replaced: dict[str, list[Reading]] = field(default_factory=dict)
    joined: list[JoinedTable] = field(default_factory=list)

    @classmethod
    def load(cls, folder: OutputFolder) -> "Listing":
        """What earlier commands listed. A result that has been deleted has no row."""
        if not (stored := _stored(folder)):
            return cls(folder)
        entries = [Entry(**entry) for entry in stored["entries"]]
        for entry in entries:
            if (result := entry.row.get("result")) and not (folder.root / result).exists():
                entry.row, entry.method, entry.deleted = {}, {}, True
        exams = [ExamPlan(**plan) for plan in stored["exams"]]
        readings, replaced = (_READINGS.validate_python(stored[name]) for name in ("readings", "replaced"))
        joined = [JoinedTable(*table) for table in stored.get("joined", ())]
        return cls(folder, entries, stored["methods"], stored["id"], exams, readings, replaced, joined)

    def save(self) -> None:
        """Keep the list for the next command."""
        stored = {
            "id": self.id,
            "methods": self.methods,
            "entries": [asdict(entry) for entry in self.entries],
            "exams": [asdict(plan) for plan in self.exams],
            "readings": _READINGS.dump_python(self.readings, mode="json"),
            "replaced": _READINGS.dump_python(self.replaced, mode="json"),
            "joined": self.joined,
        }
        self.folder.write(_LISTING, json.dumps(stored))
        for outdated in (_LISTING_2, _LISTING_1):
            self.folder.remove(outdated)

    def claim(self, found: Sequence[Input]) -> list[Entry]:
        """An entry for each file: its own from an earlier command, or a new one with a name that is free.

        No earlier clip leaves the list: not when its file has gone, nor when its path holds other bytes.
        """
        check = cache(folder_check)
        places = [
            Entry("", item.name, check(item.origin.parent), check(item.searched) if item.searched else None)
            for item in found
        ]
        self.entries = [e for e in self._without_joined_frames(found, places) if not e.absent]
        known = recognise(self.entries, found, places)
        spare = self._spare(known.values(), places)
        in_place = {(entry.folder, entry.name): entry for entry in spare}
        holders = {name: e for e in self.entries for name in (e.source, e.row.get("source"))}
        claimed = []
        for index, (item, place) in enumerate(zip(found, places, strict=True)):
            entry = known.get(index) or in_place.pop((place.folder, place.name), place)
            with_folder = (
                [f"{item.searched.name}/{item.source}"] if item.searched and not item.pseudonym else []
            )
            numbered = (f"{item.source} ({number})" for number in itertools.count(2))
            names = itertools.chain([item.source], with_folder, filter(None, [entry.source]), numbered)
            entry.source = next(name for name in names if holders.setdefault(name, entry) is entry)
            entry.name, entry.folder, entry.searched = place.name, place.folder, place.searched
            entry.absent, entry.deleted = not os.path.lexists(item.path), False
            if index not in known and item.fingerprint != entry.fingerprint:
                entry.identify(item.fingerprint)
                entry.row = {}
            claimed.append(entry)
        searched, sources = {e.searched for e in claimed} - {None}, {e.source for e in claimed}
        done_with = sources | {entry.source for entry in spare if entry.searched in searched}
        earlier = [entry for entry in self.entries if entry.source not in done_with]
        paths = {(entry.folder, entry.name) for entry in claimed}
        if gone := sum(
            e.is_clip and (e.searched in searched or (e.folder, e.name) in paths) for e in earlier
        ):
            console.print(
                f"Earlier clips that are no longer where they were: {gone}. They keep their results, exams "
                "and readings, and a file with other bytes is a new clip."
            )
        self.entries = claimed + earlier
        return claimed

    def _without_joined_frames(self, found: Sequence[Input], places: Sequence[Entry]) -> list[Entry]:
        """Drop the entries of single frames that now form a clip, unless they have an exam or a reading."""
        joined = {
            (place.folder, Input(path, path.name, path).fingerprint)
            for item, place in zip(found, places, strict=True)
            if item.later_frames
            for path in (item.path, *item.later_frames)
        }
        return [
            entry
            for entry in self.entries
            if (entry.folder, entry.fingerprint) not in joined or entry.exam or entry.id in self.readings
        ]

    def _spare(self, known: Collection[Entry], places: Sequence[Entry]) -> list[Entry]:
        """The entries that hold nothing, such as a file that failed: a mended file may take their place.

        An entry in an exam counts only if its folder still has all its clips, and so is the same export.
        """
        sources = {entry.source for entry in known}
        others = [entry for entry in self.entries if entry.source not in sources]
        paths = {(place.folder, place.name) for place in places}
        gone = [e for e in others if e.is_clip and (e.searched or (e.folder, e.name) in paths)]
        intact = {e.searched or e.folder for e in known if e.is_clip} - {e.searched or e.folder for e in gone}
        return [
            entry
            for entry in others
            if not entry.is_clip
            and entry.id not in self.readings
            and (entry.exam is None or (entry.searched or entry.folder) in intact)
        ]

    def record(self, outcomes: Sequence[Outcome], rows: Sequence[Record], method: Record) -> set[str | None]:
        """List each outcome with its row of the summary, and give the results that are no longer listed."""
        entries, before = {entry.source: entry for entry in self.entries}, self._results()
        for outcome, row in zip(outcomes, rows, strict=True):
            # Another command may have given the file a new name meanwhile, and lists it by that.
            if entry := entries.get(outcome.input.source):
                entry.row, entry.method = row, method if outcome.figures else {}
        self.methods[__version__] = method
        return before - self._results()

    def _results(self) -> set[str | None]:
        return {entry.row.get("result") for entry in self.entries}

    @property
    def shown(self) -> list[Entry]:
        """The entries of the summary, by name. Those of other settings or weights than the latest are not."""
        shown = (entry for entry in self.entries if entry.row and self.is_current(entry))
        return sorted(shown, key=lambda entry: entry.row["source"])

    @property
    def left_out(self) -> int:
        """How many results are of other settings or weights."""
        return sum(not self.is_current(entry) for entry in self.entries)

    def tables(self) -> tuple[list[Record], list[tuple[str, str | None]]]:
        """The summary's rows, with each one's `id`, version and readers' figures; and the skipped files."""
        rows = [
            {
                **entry.row,
                "id": entry.id,
                "lusjax_version": entry.method.get("lusjax_version"),
                **summary_cells(settle(self.readings.get(entry.id, ()))),
            }
            for entry in self.shown
        ]
        skipped = [(row["source"], row["reason"]) for row in rows if row["status"] == "skipped"]
        return [row for row in rows if row["status"] != "skipped"], skipped

    def write_tables(self, columns: Sequence[str]) -> None:
        """Write `summary.csv` with these figures, and `skipped.csv`."""
        rows, skipped = self.tables()
        of_earlier_releases = {row["lusjax_version"] for row in rows} - {None, __version__}
        version = ["lusjax_version"] if of_earlier_releases else []
        readers = summary_cells(Verdict()) if self.readings else ()
        headings = ["source", "status", "reason", *columns, "result", *readers, *version]
        self.folder.write(SUMMARY, format_table(headings, rows))
        if skipped:
            table = [{"source": source, "reason": reason} for source, reason in skipped]
            self.folder.write(SKIPPED, format_table(["source", "reason"], table))
        else:
            self.folder.remove(SKIPPED)

    def is_current(self, entry: Entry) -> bool:
        """Whether its figures, if it has any, are by the latest command's settings and weights."""
        return not entry.method or entry.method == self.methods.get(entry.method["lusjax_version"])


def _stored(folder: OutputFolder) -> Record | None:
    """The folder's listing, whichever release wrote it, in today's form."""
    for path in folder.root.glob(".lusjax/listing-*"):
        if (version := path.name.removeprefix("listing-")).isdecimal() and int(version) > _VERSION:
            raise LusjaxError(f"{folder.root}: format version {version}, but this lusjax reads {_VERSION}")
    name = next(filter(folder.owns, (_LISTING, _LISTING_2, _LISTING_1)), None)
    if name is None:
        return None
    stored = json.loads((folder.root / name).read_bytes())
    if name == _LISTING_1:
        stored = from_version_1(stored, folder)
    return stored if name == _LISTING else from_version_2(stored, folder)
