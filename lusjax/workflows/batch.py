"""Batches: one result for each input, written safely and kept from one run to the next."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from lusjax import __version__
from lusjax.devices import on_cpu
from lusjax.errors import LusjaxError, SettingsError
from lusjax.io.causes import Cause, coded_reason
from lusjax.io.progress import console
from lusjax.io.results import Record, format_result, plain, read_result
from lusjax.report.page import VIEW
from lusjax.study.inputs import Input, find_inputs, share_of
from lusjax.study.listing import SKIPPED, SUMMARY, Listing
from lusjax.study.listing.entries import Entry, folder_check
from lusjax.study.outcome import RESULT, Outcome
from lusjax.study.output_folder import OutputFolder, WriteError
from lusjax.study.progress import show_progress
from lusjax.study.pseudonyms import assign_file_pseudonyms
from lusjax.workers import each_in_processes

_MAX_NAME_BYTES = 200

Result = TypeVar("Result")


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
        shared: Replaces those parts of `provenance` that may differ between the results of one summary.
        group: Joins files that are one input together.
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
    group: Callable[[list[Input]], list[Input]] = list


class OnceForEach(Generic[Result]):
    """A function of an input's path that remembers its last result. Unlike `lru_cache`, it can be pickled."""

    def __init__(self, function: Callable[[Path], Result]) -> None:
        self._function, self._last = function, dict[Path, Result]()

    def __call__(self, path: Path) -> Result:
        if path not in self._last:
            self._last.clear()
            self._last[path] = self._function(path)
        return self._last[path]


class Batch:
    """The inputs of one run and its output folder. Whatever can be refused is refused here, before any work.

    Several batches may work in one folder at once. Each holds its lock only to name and to write.

    Args:
        overviews: The other files that describe a whole run, such as its report, and whether each is wanted.
        key: A CSV file of pseudonyms, which then replace every file name.
        shard: (I, N) analyses only the inputs whose place in the list is I modulo N.
    """

    def __init__(
        self,
        job: Job,
        paths: Sequence[Path | str],
        out: Path | str,
        overviews: Mapping[str, bool],
        key: Path | str | None = None,
        shard: tuple[int, int] = (0, 1),
    ) -> None:
        inside = key is not None and Path(key).resolve().is_relative_to(Path(out).resolve())
        SettingsError.unless(not inside, "the key to the pseudonyms must be kept outside the output folder")
        self.job, self._overviews, self._share = job, overviews, share_of(shard)
        self._made_by = {"lusjax_version": __version__, **plain(job.provenance)}
        self._method = {**self._made_by, **plain(job.shared)}
        purpose = f"{job.command} results under {'pseudonyms' if key else 'file names'}"
        self.folder = OutputFolder(Path(out), purpose)
        self.folder.require_free(SUMMARY, SKIPPED, *filter(overviews.get, overviews))
        paths = [paths] if isinstance(paths, Path | str) else paths
        found = job.group(find_inputs([Path(path) for path in paths], job.why_skipped))
        if all(item.skip_reason for item in found):
            raise LusjaxError(f"nothing for {job.command} to read in {', '.join(map(str, paths))}")
        self.real_names = {item.path: item.source for item in found}
        if key:
            in_use = {entry.source: entry.fingerprint for entry in Listing.load(self.folder).entries}
            pseudonyms = assign_file_pseudonyms(Path(key), found, in_use)
            found = [item.named(name, pseudonym=name) for item, name in zip(found, pseudonyms, strict=True)]
            found.sort(key=lambda item: item.source)  # The files' own order would give their names away.
        self.inputs = [item for item in found if not item.skip_reason]
        self.skipped_files = [item for item in found if item.skip_reason]
        self._earlier_results: dict[Path, str | None] = {}
        self._has_names = False

    def run(self, *, all_cores: bool = False) -> Iterator[Outcome]:
        """Work through the inputs. One that fails does not stop the rest; a full disk does.

        Args:
            all_cores: Share many inputs out over processes, on a CPU. A shard keeps to one.
        """
        if not self._has_names:
            self.claim_names()
        items = self.inputs[self._share]
        is_shared_out = all_cores and on_cpu() and len(items) == len(self.inputs)
        yield from (each_in_processes if is_shared_out else map)(self._outcome, items)

    def run_with_progress(self, *, all_cores: bool = False) -> list[Outcome]:
        """`run` under a progress bar, with a line on stderr for each failure and a tally at the end."""
        work, total = self.run(all_cores=all_cores), len(self.inputs[self._share])
        return show_progress(work, total, self.job.command, self.real_names, self.skipped_files)

    def run_as_command(self) -> list[Outcome]:
        """`run_with_progress`, on all cores."""
        return self.run_with_progress(all_cores=True)

    def write_summary(self, outcomes: Sequence[Outcome]) -> tuple[list[Record], list[tuple[str, str | None]]]:
        """Write `summary.csv` and `skipped.csv`. Hold `folder.locked()` until the overviews are written too.

        Returns:
            The rows and the skipped files for the report. Like the tables, they include earlier commands'.
        """
        skipped = [
            Outcome(item, "skipped", item.skip_reason, coded_reason=Cause.OTHER_KIND.of())
            for item in self.skipped_files
        ]
        dealt_with = [*outcomes, *skipped]
        with self.folder.locked():
            listing = Listing.load(self.folder)
            rows = [plain({**outcome.row, "view": outcome.files.get(VIEW)}) for outcome in dealt_with]
            superseded = listing.record(dealt_with, rows, self._method)
            listing.save()
            listing.write_tables(self.job.columns)
            moved = {self._earlier_results.get(outcome.input.path) for outcome in outcomes if outcome.figures}
            for result in filter(None, superseded & moved):
                self._remove(self._names(result.removesuffix(RESULT.format(""))))
        if listing.left_out:
            console.print(
                f"The summary leaves out earlier results of other settings or weights: {listing.left_out}"
            )
        return listing.tables()

    def wants(self, overview: str) -> bool:
        """Whether to write an overview: it was asked for, or an earlier command's must be kept true."""
        return self._overviews[overview] or self.folder.owns(overview)

    def claim_names(self, prepare: Callable[[Listing, dict[Path, Entry]], None] | None = None) -> None:
        """Give each file a name that no other in the folder has, before another command can take it.

        Args:
            prepare: May add to the listing and to each file's entry, or refuse, before they are saved.
        """
        found = [*self.inputs, *self.skipped_files]
        for item in found:
            _ = item.fingerprint  # Read now, and not under the lock.
        with self.folder.locked():
            listing = Listing.load(self.folder)
            entries = listing.claim(found)
            if prepare:
                prepare(listing, {item.path: entry for item, entry in zip(found, entries, strict=True)})
            listing.save()
        self._has_names = True
        self._earlier_results = {i.path: e.row.get("result") for i, e in zip(found, entries, strict=True)}
        named = [item.named(entry.source) for item, entry in zip(found, entries, strict=True)]
        self.inputs, self.skipped_files = named[: len(self.inputs)], named[len(self.inputs) :]

    def _outcome(self, item: Input) -> Outcome:
        try:
            return self._process(item)
        except WriteError:
            raise
        except Exception as error:
            return Outcome(item, "failed", _reason(error, item.path), coded_reason=coded_reason(error))

    def _process(self, item: Input) -> Outcome:
        if item.failure:
            raise item.failure
        names, record = self._find_slot(item)
        if not self._is_current(record):
            record = self._adopt_earlier(item, names)
        reused = record is not None
        if record is None:
            record, files = self.job.analyse(item.path)
            identity = {"sha256": item.sha256(), "folder_check": folder_check(item.origin.parent)}
            self._store(item, names, {**self._made_by, "input": identity, **record}, files)
        for pattern, draw in self.job.drawings.items():
            if not (self.folder.root / names[pattern]).exists() and (drawing := draw(item.path, record)):
                self.folder.write(names[pattern], drawing)
        figures = self.job.figures(record)
        written = {pattern: name for pattern, name in names.items() if (self.folder.root / name).exists()}
        reason = figures.get("reason")
        return Outcome(item, "not assessable" if reason else "ok", reason, figures, written, reused)

    def _is_current(self, record: Record | None) -> bool:
        return record is not None and all(record.get(key) == value for key, value in self._made_by.items())

    def _adopt_earlier(self, item: Input, names: Mapping[str, str]) -> Record | None:
        """The input's result under the name that it had before, as when its parent folder is given."""
        result = self._earlier_results.get(item.path)
        if not result or result == names[RESULT] or not self.folder.owns(result):
            return None
        record = read_result(self.folder.root / result)
        if not self._is_current(record) or record["input"]["sha256"] != item.sha256():
            return None
        old = self._names(result.removesuffix(RESULT.format("")))
        files = {
            p: (self.folder.root / old[p]).read_bytes() for p in self.job.files if self.folder.owns(old[p])
        }
        self._store(item, names, record | {"source": item.source}, files)
        return record

    def _store(
        self, item: Input, names: Mapping[str, str], record: Record, files: Mapping[str, bytes]
    ) -> None:
        text = format_result(item.source, record)
        with self.folder.locked():
            self._remove(names)
            for pattern, content in files.items():
                self.folder.write(names[pattern], content)
            self.folder.write(names[RESULT], text)  # Last, because it means that the analysis is done.

    def _find_slot(self, item: Input) -> tuple[dict[str, str], Record | None]:
        """The names for an input's files, and its earlier result there, if any.

        A name is passed over if it would replace somebody's file, or the result of other bytes.
        """
        parts = [part.encode()[:_MAX_NAME_BYTES].decode(errors="ignore") for part in item.source.split("/")]
        stems = (f"{'_'.join(parts)[-_MAX_NAME_BYTES // 4 :]}~{number}" for number in itertools.count(2))
        for names in map(self._names, itertools.chain(["/".join(parts)], stems)):
            result = self.folder.root / names[RESULT]
            if any(folder.is_file() for folder in result.parents):
                continue
            with self.folder.locked():
                if not all(map(self.folder.is_free, names.values())):
                    continue
                if not result.exists():
                    return names, None
                earlier = read_result(result)
            if earlier["source"] == item.source and earlier["input"]["sha256"] == item.sha256():
                return names, earlier
        raise AssertionError("the names never run out")

    def _names(self, stem: str) -> dict[str, str]:
        return {pattern: pattern.format(stem) for pattern in (RESULT, *self.job.files)}

    def _remove(self, names: Mapping[str, str]) -> None:
        for name in names.values():
            self.folder.remove(name)


def _reason(error: Exception, path: Path) -> str:
    """One line for the terminal, and for a summary of real names. It names none of the folders."""
    if isinstance(error, LusjaxError):
        text = str(error).removeprefix(f"{path}: ").removeprefix(f"{path.name}: ")
        return text.replace(str(path), "the file")
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"a fault in lusjax ({type(error).__name__})"
