"""Batches: one result for each input, written safely and kept from one run to the next."""

import hashlib
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

from lusjax import __version__
from lusjax.errors import LusjaxError, SettingsError
from lusjax.io.progress import console
from lusjax.io.results import Record, format_result, plain, read_result
from lusjax.io.tables import format_table
from lusjax.report.page import VIEW
from lusjax.study.inputs import Input, find_inputs
from lusjax.study.listing import Entry, earlier_entries, folder_check, save_entries
from lusjax.study.outcome import RESULT, Outcome
from lusjax.study.output_folder import OutputFolder, WriteError
from lusjax.study.progress import show_progress
from lusjax.study.pseudonyms import assign_pseudonyms

_MAX_NAME_BYTES = 200


@dataclass(frozen=True)
class Job:
    """What a command does with each input. Files are given as patterns, such as `{}.png`.

    Attributes:
        why_skipped: Why a file in a folder is no input of this command, or None if it is one.
        analyse: Gives the fields of an input's JSON, and any files that go with it.
        figures: Picks an input's cells in `summary.csv` from its JSON. A `reason` means not assessable.
        provenance: The settings and weights. A result made with others is made again.
        files: Every pattern that the command may write beside the JSON, under any options.
        drawings: The pictures wanted in this run. Each is drawn if it is missing; None means no picture.
        shared: Replaces parts of `provenance` in deciding which results may stand in one summary.
    """

    command: str
    why_skipped: Callable[[Path], str | None]
    analyse: Callable[[Path], tuple[Record, Mapping[str, bytes]]]
    figures: Callable[[Record], Mapping[str, Any]]
    columns: Sequence[str]
    provenance: Mapping[str, Any]
    files: Sequence[str] = ()
    drawings: Mapping[str, Callable[[Path, Record], bytes | None]] = field(default_factory=dict)
    shared: Mapping[str, Any] = field(default_factory=dict)


class Batch:
    """The inputs of one run and its output folder. Whatever can be refused is refused here, before any work.

    Args:
        overviews: The other files that describe a whole run, such as its report, and whether each is wanted.
        key: A CSV file of pseudonyms, which then replace every file name.
    """

    def __init__(
        self,
        job: Job,
        paths: Sequence[Path],
        out: Path,
        overviews: Mapping[str, bool],
        key: Path | None = None,
    ) -> None:
        inside = key is not None and key.resolve().is_relative_to(out.resolve())
        SettingsError.unless(not inside, "the key to the pseudonyms must be kept outside the output folder")
        self.job, self._overviews = job, overviews
        self._made_by = {"lusjax_version": __version__, **plain(job.provenance)}
        self._method = {**self._made_by, **plain(job.shared)}
        self.folder = OutputFolder(
            out, f"{job.command} results under {'pseudonyms' if key else 'file names'}"
        )
        self.folder.require_free("summary.csv", "skipped.csv", *filter(overviews.get, overviews))
        found = find_inputs(paths, job.why_skipped)
        if all(item.skip_reason for item in found):
            raise LusjaxError(f"nothing for {job.command} to read in {', '.join(map(str, paths))}")
        self.real_names = {item.path: item.source for item in found}
        if key:
            pseudonyms = assign_pseudonyms(key, "file", self.real_names.values())
            # In the files' own order, the list would give the names away.
            found = sorted((replace(i, source=pseudonyms[i.source]) for i in found), key=lambda i: i.source)
        self.inputs = [item for item in found if not item.skip_reason]
        self.skipped_files = [item for item in found if item.skip_reason]

    def run(self) -> Iterator[Outcome]:
        """Work through the inputs. One that fails does not stop the rest; a full disk does."""
        for item in self.inputs:
            try:
                yield self._process(item)
            except WriteError:
                raise
            except Exception as error:
                yield Outcome(item, "failed", _cause(error, item.path))

    def run_with_progress(self) -> list[Outcome]:
        """`run` under a progress bar, with a line on stderr for each failure and a tally at the end."""
        outcomes = show_progress(self.run(), self.job.command, self.real_names, self.skipped_files)
        earlier = earlier_entries(self.folder, self._entries(outcomes))
        if others := sum(not self._comparable(entry) for entry in earlier):
            console.print(f"The summary leaves out earlier results of other settings or weights: {others}")
        return outcomes

    def write_summary(self, outcomes: Sequence[Outcome]) -> tuple[list[Record], list[tuple[str, str | None]]]:
        """Write `summary.csv` and `skipped.csv`, and remove the overviews that they put out of date.

        Returns:
            The rows and the skipped files for the report. Like the tables, they include earlier commands'.
        """
        latest = self._entries(outcomes)
        earlier = earlier_entries(self.folder, latest)
        listed = sorted((e.row for e in latest + earlier if self._comparable(e)), key=itemgetter("source"))
        rows = [row for row in listed if row["status"] != "skipped"]
        skipped_files = [row for row in listed if row["status"] == "skipped"]
        # A mistyped name could never be given again, so its row would stay for good.
        found = [outcome for outcome in outcomes if os.path.lexists(outcome.input.path)]
        save_entries(self.folder, self._entries(found) + earlier)
        summary = format_table(["source", "status", "reason", *self.job.columns, "result"], rows).encode()
        if not self.folder.owns("summary.csv") or (self.folder.root / "summary.csv").read_bytes() != summary:
            for name in self._overviews:
                self.folder.remove(name)
        self.folder.write("summary.csv", summary)
        self.folder.remove("skipped.csv")
        if skipped_files:
            self.folder.write("skipped.csv", format_table(["source", "reason"], skipped_files))
        return rows, [(row["source"], row["reason"]) for row in skipped_files]

    def _entries(self, outcomes: Sequence[Outcome]) -> list[Entry]:
        return [
            Entry(
                plain({**outcome.row, "view": outcome.files.get(VIEW)}),
                folder_check(outcome.input.path.parent),
                folder_check(outcome.input.searched) if outcome.input.searched else None,
                self._method if outcome.figures else {},
            )
            for outcome in (
                *outcomes,
                *(Outcome(item, "skipped", item.skip_reason) for item in self.skipped_files),
            )
        ]

    def _comparable(self, entry: Entry) -> bool:
        return entry.method in ({}, self._method)

    def _process(self, item: Input) -> Outcome:
        digest = cache(lambda: _sha256(item.path))  # Lazy, so that a file past the limits is refused at once.
        stem, earlier = self._find_slot(item, digest)
        names = {pattern: pattern.format(stem) for pattern in (RESULT, *self.job.files)}
        if earlier and earlier["input"]["sha256"] != digest():  # Not its result, even if the new one fails.
            self._remove(names)
            earlier = None
        if earlier and all(earlier.get(key) == value for key, value in self._made_by.items()):
            record = earlier
        else:
            record, files = self.job.analyse(item.path)
            identity = {"sha256": digest(), "folder_check": folder_check(item.path.parent)}
            text = format_result(item.source, {**self._made_by, "input": identity, **record})
            self._remove(names)
            for pattern, content in files.items():
                self.folder.write(names[pattern], content)
            self.folder.write(names[RESULT], text)  # Last, because it means that the analysis is done.
        for pattern, draw in self.job.drawings.items():
            if not (self.folder.root / names[pattern]).exists() and (drawing := draw(item.path, record)):
                self.folder.write(names[pattern], drawing)
        figures = self.job.figures(record)
        written = {pattern: name for pattern, name in names.items() if (self.folder.root / name).exists()}
        reason = figures.get("reason")
        return Outcome(
            item, "not assessable" if reason else "ok", reason, figures, written, record is earlier
        )

    def _find_slot(self, item: Input, digest: Callable[[], str]) -> tuple[str, Record | None]:
        """The name for an input's files, and its earlier result there, if any.

        A name is passed over if it would replace somebody's file, or the result of another input.
        """
        parts = [part.encode()[:_MAX_NAME_BYTES].decode(errors="ignore") for part in item.source.split("/")]
        stems = (f"{'_'.join(parts)[-_MAX_NAME_BYTES // 4 :]}~{number}" for number in itertools.count(2))
        for stem in itertools.chain(["/".join(parts)], stems):
            result = RESULT.format(stem)
            folders = [self.folder.root / folder for folder in Path(result).parents]
            if any(folder.is_file() for folder in folders):
                continue
            if not all(self.folder.is_free(pattern.format(stem)) for pattern in (RESULT, *self.job.files)):
                continue
            if not (self.folder.root / result).exists():
                return stem, None
            earlier = read_result(self.folder.root / result)
            same_folder = earlier["input"]["folder_check"] == folder_check(item.path.parent)
            if earlier["source"] == item.source and (same_folder or earlier["input"]["sha256"] == digest()):
                return stem, earlier
        raise AssertionError("the names never run out")

    def _remove(self, names: Mapping[str, str]) -> None:
        for name in names.values():
            self.folder.remove(name)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _cause(error: Exception, path: Path) -> str:
    """One line for the summary, which names neither the file nor its folders."""
    if isinstance(error, LusjaxError):
        text = str(error).removeprefix(f"{path}: ").removeprefix(f"{path.name}: ")
        return text.replace(str(path), "the file")
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"a fault in lusjax ({type(error).__name__})"
