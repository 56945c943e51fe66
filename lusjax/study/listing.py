"""The rows of an output folder's summary and report, which add up from one command to the next."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from lusjax.study.output_folder import OutputFolder

_LISTING = ".lusjax/listing-1"  # JSON, without the suffix, so that a search for results passes it by


@dataclass(frozen=True)
class Entry:
    """A file that some command was given, or found.

    Attributes:
        row: Its `source`, `status` and `reason`; and its figures, `result` and `view`, if it has any.
        folder: The `folder_check` of its own folder.
        searched: That of the folder that was given, or None if the file itself was.
        method: The version, settings and weights behind its figures. Empty if it has none.
    """

    row: dict[str, Any]
    folder: str
    searched: str | None
    method: dict[str, Any] = field(default_factory=dict)

    @property
    def identity(self) -> tuple[str, str]:
        """The same for a file whichever folder above it was given."""
        return self.folder, PurePosixPath(self.row["source"]).name


def folder_check(folder: Path) -> str:
    """Enough of a hash to tell a changed file from its namesake in another folder, without naming either."""
    return hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:8]


def earlier_entries(out: OutputFolder, latest: Sequence[Entry]) -> list[Entry]:
    """What earlier commands listed, but for what `latest` replaces and results that have been deleted.

    A folder that was searched again is replaced whole, so a file that has left it leaves the list.
    """
    if not out.owns(_LISTING):
        return []
    searched = {entry.searched for entry in latest} - {None}
    files, results = {entry.identity for entry in latest}, {entry.row.get("result") for entry in latest}

    def stays(entry: Entry) -> bool:
        if entry.searched in searched or entry.identity in files:
            return False
        result = entry.row.get("result")
        return result is None or (result not in results and (out.root / result).exists())

    return list(filter(stays, (Entry(**entry) for entry in json.loads((out.root / _LISTING).read_bytes()))))


def save_entries(out: OutputFolder, entries: Iterable[Entry]) -> None:
    """Keep the list for the next command."""
    out.write(_LISTING, json.dumps([asdict(entry) for entry in entries]))
