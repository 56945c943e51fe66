"""Join readers' tables to a folder of B-line results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lusjax.errors import LusjaxError, SettingsError
from lusjax.io.tables import Row
from lusjax.report.illustrator import DRAWINGS
from lusjax.report.overviews import SUMMARY_COLUMNS, require_free_overviews, write_overviews
from lusjax.report.page import REPORT
from lusjax.study.listing import SKIPPED, SUMMARY, Listing, forgetting
from lusjax.study.listing.entries import Entry
from lusjax.study.listing.finder import ClipFinder
from lusjax.study.outcome import RESULT
from lusjax.study.output_folder import OutputFolder
from lusjax.study.overview import Overview, results_folder
from lusjax.study.readings import rater_key
from lusjax.study.readings.joining import Given, Histories, saved_time
from lusjax.study.readings.tables import read_reader_rows, reading_of

_FAULTS_SHOWN = 10


@dataclass(frozen=True)
class Review:
    """A study after its readings were joined, and how many of those are new, changed and withdrawn.

    Attributes:
        notes_left_out: How many notes were kept out of pseudonymised results.
        outdated: How many rows were passed over, because the rater has a later reading of that clip.
        forgotten: How many clips were taken out of the study.
    """

    study: Overview
    new: int
    changed: int
    withdrawn: int
    notes_left_out: int
    outdated: int
    forgotten: int


def review_study(
    results: Path | str,
    tables: Sequence[Path | str],
    *,
    key: Path | str | None = None,
    withdraw: Sequence[str] = (),
    forget: Sequence[str] = (),
    keep_notes: bool = False,
) -> Review:
    """Keep readers' figures beside the machine's, and bring every table and the report up to date.

    A rater's reading of a clip replaces their earlier one, in the columns that its table has, and never a
    later one. If any row is wrong, nothing is changed.

    Args:
        results: The output folder of `analyse_study`.
        tables: CSV files or workbooks with the columns file, rater, b_line_count, lus_score and note.
        key: The key to the results' pseudonyms, if the tables have the real names.
        withdraw: Raters whose earlier readings are removed first.
        forget: Patients, exams or clips that are removed first, with their results and readings.
        keep_notes: Whether to join notes, which may hold names or dates, to pseudonymised results too.

    Returns:
        The study, with its readings and their agreement.
    """
    if not (folder := results_folder(Path(results))):
        raise SettingsError(f"{results} is not an output folder of lusjax blines")
    key = Path(key) if key else None
    with folder.locked():
        listing = Listing.load(folder)
        forgotten = forgetting.forget(listing, forget, key)
        histories = Histories(listing.readings, listing.replaced)
        before = histories.standing
        for name in withdraw:
            is_known = any(rater == rater_key(name) for _, rater in before)
            SettingsError.unless(is_known, f"no reading here is by {name!r}")
            histories.withdraw(name)
        given = _read_tables(tables, listing, key)
        notes = sum(bool(one.reading.note) for one in given)
        if hides_notes := folder.is_pseudonymised and not keep_notes:
            given = [replace(one, columns=one.columns - {"note"}) for one in given]
        outdated = sum(not histories.add(one) for one in given)
        after = histories.standing
        LusjaxError.unless(before or after or outdated or not tables, "the tables hold no readings")
        listing.readings, listing.replaced = histories.by_clip()
        folder.require_free(SUMMARY, SKIPPED, REPORT)
        require_free_overviews(listing)
        _remove_files(folder, forgotten)
        listing.save()
        listing.write_tables(SUMMARY_COLUMNS)
        study = write_overviews(listing, folder.owns(REPORT))
    return Review(
        study,
        new=len(after.keys() - before.keys()),
        changed=sum(not after[place].says_the_same(before[place]) for place in after.keys() & before.keys()),
        withdrawn=len(before.keys() - after.keys()),
        notes_left_out=notes if hides_notes else 0,
        outdated=outdated,
        forgotten=len(forgotten),
    )


def _remove_files(folder: OutputFolder, entries: Sequence[Entry]) -> None:
    """The result goes last, since after a kill it is what leads to the pictures."""
    for result in filter(None, (entry.row.get("result") for entry in entries)):
        for pattern in (*DRAWINGS, RESULT):
            folder.remove(pattern.format(result.removesuffix(RESULT.format(""))))


def _read_tables(tables: Sequence[Path | str], listing: Listing, key: Path | None) -> list[Given]:
    """The readings, oldest first. Every fault is named at once."""
    finder = ClipFinder(listing, key)
    found: dict[tuple, tuple[Row, Given]] = {}
    faults = []
    for path in map(Path, tables):
        rows = read_reader_rows(path)
        named = {row.text("file") for row in rows}
        saved = saved_time(path, listing.joined)
        for row in rows:
            try:
                if one := _given(row, finder.find(row, named), saved):
                    first, same = found.setdefault((one.place, one.reading.time), (row, one))
                    if not same.reading.says_the_same(one.reading):
                        raise row.error(
                            f"{one.reading.rater!r} reads {row.text('file')!r} otherwise in "
                            f"{first.path.name}, line {first.line}; give only the later reading"
                        )
            except LusjaxError as error:
                faults.append(str(error))
    if faults:
        more = [f"and {len(faults) - _FAULTS_SHOWN} more"] if len(faults) > _FAULTS_SHOWN else []
        raise LusjaxError("; ".join([*faults[:_FAULTS_SHOWN], *more, "nothing was changed"]))
    return sorted((one for _, one in found.values()), key=lambda one: one.reading.time or one.saved)


def _given(row: Row, entry: Entry, saved: str) -> Given | None:
    """A row's reading, or None for an unread clip. A reading that was taken back has only "assessable"."""
    reading = reading_of(row)
    if reading.is_empty and not row.text("assessable"):
        return None
    if not reading.rater:
        raise row.error("no rater is named")
    if reading.lines and max(reading.lines) >= entry.row.get("frames", 0):
        raise row.error(f"lines are drawn on frame {max(reading.lines)}, which the clip does not have")
    return Given((entry.id, rater_key(reading.rater)), reading, frozenset(row.cells), saved)
