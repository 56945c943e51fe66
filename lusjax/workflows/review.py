"""Join readers' tables to a folder of B-line results."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

from lusjax.errors import LusjaxError, SettingsError
from lusjax.io.tables import Row, read_table
from lusjax.report.overviews import SUMMARY_COLUMNS, require_free_overviews, write_overviews
from lusjax.report.page import REPORT
from lusjax.study.clip_index import ClipIndex, clip_check
from lusjax.study.listing import SKIPPED, SUMMARY, Entry, Listing
from lusjax.study.overview import Overview, is_pseudonymised, results_folder
from lusjax.study.readings import FIGURES, Reading, rater_key
from lusjax.study.readings.tables import COLUMNS, FILE, reading_of

_FAULTS_SHOWN = 10
# In a table that can only be of readings, these shorter headings are clear too.
_COLUMNS = COLUMNS | {
    "b_line_count": [*COLUMNS["b_line_count"], "b_lines", "count"],
    "lus_score": [*COLUMNS["lus_score"], "score"],
    "note": ["notes", "comment", "comments"],
}


@dataclass(frozen=True)
class Review:
    """A study after its readings were joined, and how many of those are new, changed and withdrawn.

    Attributes:
        notes_left_out: How many notes were kept out of pseudonymised results.
    """

    study: Overview
    new: int
    changed: int
    withdrawn: int
    notes_left_out: int


def review_study(
    results: Path | str,
    tables: Sequence[Path | str],
    *,
    key: Path | str | None = None,
    withdraw: Sequence[str] = (),
    keep_notes: bool = False,
) -> Review:
    """Keep readers' figures beside the machine's, and bring every table and the report up to date.

    A rater's reading of a clip replaces their earlier one, in the columns that its table has. If any row is
    wrong, nothing is changed.

    Args:
        results: The output folder of `analyse_study`.
        tables: CSV files with the columns file, rater, b_line_count, lus_score and note.
        key: The key to the results' pseudonyms, if the tables have the real names.
        withdraw: Raters whose earlier readings are removed first.
        keep_notes: Whether to join notes, which may hold names or dates, to pseudonymised results too.

    Returns:
        The study, with its readings and their agreement.
    """
    if not (folder := results_folder(Path(results))):
        raise SettingsError(f"{results} is not an output folder of lusjax blines")
    with folder.locked():
        listing = Listing.load(folder)
        before = {
            (clip, rater_key(one.rater)): one for clip, some in listing.readings.items() for one in some
        }
        if unknown := [name for name in withdraw if rater_key(name) not in {rater for _, rater in before}]:
            raise SettingsError(f"no reading here is by {unknown[0]!r}")
        after = {place: one for place, one in before.items() if place[1] not in map(rater_key, withdraw)}
        given = _read_tables(tables, listing.shown, Path(key) if key else None)
        hides_notes = is_pseudonymised(folder.root) and not keep_notes
        for place, (row, reading) in given.items():
            earlier = after.get(place, Reading())
            reading = replace(reading, note=earlier.note) if hides_notes else reading
            after[place] = _completed(reading, earlier, row.cells.keys())
        after = {place: one for place, one in after.items() if one != Reading(one.rater)}  # taken back
        LusjaxError.unless(before or after, "the tables hold no readings")
        listing.readings = {}
        for (clip, _), reading in sorted(after.items()):
            listing.readings.setdefault(clip, []).append(reading)
        folder.require_free(SUMMARY, SKIPPED, REPORT)
        require_free_overviews(listing)
        listing.save()
        listing.write_tables(SUMMARY_COLUMNS)
        study = write_overviews(listing, folder.owns(REPORT))
    changed = sum(after[place] != before[place] for place in after.keys() & before.keys())
    return Review(
        study,
        new=len(after.keys() - before.keys()),
        changed=changed,
        withdrawn=len(before.keys() - after.keys()),
        notes_left_out=sum(hides_notes and bool(reading.note) for _, reading in given.values()),
    )


def _completed(reading: Reading, earlier: Reading, columns: Set[str]) -> Reading:
    """A reading, with what the rater gave earlier for the columns that its table lacks."""

    def with_earlier(**column_of_field: str) -> Reading:
        lacking = (name for name, column in column_of_field.items() if column not in columns)
        return replace(reading, **{name: getattr(earlier, name) for name in lacking})

    reading = with_earlier(note="note", lines="drawn_lines")
    if reading.assessable:
        reading = with_earlier(b_line_count="b_line_count", has_b_lines="b_line_count", lus_score="lus_score")
    if all(getattr(reading, name) == getattr(earlier, name) for name in (*FIGURES, "assessable")):
        reading = with_earlier(accepted="accepted", blind="blind")
    return reading


def _read_tables(
    tables: Sequence[Path | str], listed: Sequence[Entry], key: Path | None
) -> dict[tuple[str, str], tuple[Row, Reading]]:
    """Each reading and its row, by its clip's id and its rater. Every fault is named at once."""
    entries = {entry.row["source"]: entry for entry in listed if entry.id}
    index = ClipIndex(list(entries), lambda source: clip_check(entries[source].fingerprint), key)
    found: dict[tuple[str, str], tuple[Row, Reading]] = {}
    faults = []
    for row in _rows(tables):
        try:
            reading, entry = reading_of(row), entries[index.find(row)]
            if reading == Reading(reading.rater) and not row.text("assessable"):
                continue  # Nobody has got to it yet. The page's row for a reading taken back has that cell.
            if not reading.rater:
                raise row.error("no rater is named")
            if reading.lines and max(reading.lines) >= entry.row.get("frames", 0):
                raise row.error(
                    f"lines are drawn on frame {max(reading.lines)}, which the clip does not have"
                )
            first, same = found.setdefault((entry.id, rater_key(reading.rater)), (row, reading))
            if same != replace(reading, rater=same.rater):
                raise row.error(
                    f"{reading.rater!r} reads {row.text('file')!r} otherwise in {first.path.name}, line "
                    f"{first.line}; give only the later reading"
                )
        except LusjaxError as error:
            faults.append(str(error))
    if faults:
        more = [f"and {len(faults) - _FAULTS_SHOWN} more"] if len(faults) > _FAULTS_SHOWN else []
        raise LusjaxError("; ".join([*faults[:_FAULTS_SHOWN], *more, "nothing was changed"]))
    return found


def _rows(tables: Sequence[Path | str]) -> Iterator[Row]:
    required = {**FILE, "rater": _COLUMNS["rater"]}
    for path in map(Path, tables):
        rows = read_table(path, required, _COLUMNS)
        if not {*FIGURES, "assessable"} & rows[0].cells.keys():
            raise LusjaxError(f"{path.name}: no column named {' or '.join(map(repr, FIGURES))}")
        yield from rows
