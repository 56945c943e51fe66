"""How a results folder recognises a clip that it has seen: by its bytes, and not by its path.

A file is an earlier clip if it has the same bytes, and also the same name, the same folder, or the same
folder given to the command. A path that now holds other bytes is a new clip. But a file that failed is
replaced by its mended version.

No two rows share a source. A second file of one name gets the given folder's name in front, or else a number:
`IM0001`, `IM0001 (2)`.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lusjax.io.results import Record
from lusjax.study.inputs import Input


@dataclass
class Entry:
    """A file that some command was given, or found.

    Attributes:
        source: Its name, which no other entry has.
        name: The file's own name, or its pseudonym.
        folder: The `folder_check` of its own folder.
        searched: The `folder_check` of the folder that was given, or None if the file itself was.
        fingerprint: The hash of its bytes, if they could be read.
        id: Stays the same when the clip is moved or named otherwise.
        row: Its `source`, `status` and `reason`; and its figures, `result` and `view`, if it has any.
            Empty until a command has dealt with it.
        method: The version, settings and weights behind its figures. Empty if it has none.
        absent: Whether no such file was there. A mistyped name is listed by its own command only.
        exam: The `id` of the exam that it belongs to, if any, and in which it shows `zone`.
        deleted: Whether the user has deleted its result. It is then in no table, until it is given again.
        exam_unknown: Whether it may be in an exam of 0.1.0, which recorded only each zone's worst clip.
    """

    source: str
    name: str
    folder: str
    searched: str | None
    fingerprint: str = ""
    id: str = ""
    row: Record = field(default_factory=dict)
    method: Record = field(default_factory=dict)
    absent: bool = False
    exam: int | None = None
    zone: str = ""
    deleted: bool = False
    exam_unknown: bool = False

    @property
    def is_clip(self) -> bool:
        """Whether it has a result, or is waiting for one."""
        return bool(self.method or (self.fingerprint and not self.row and not self.deleted))

    def identify(self, fingerprint: str) -> None:
        """Record its bytes."""
        self.fingerprint = fingerprint
        self.id = fingerprint and hashlib.sha256(f"{fingerprint} {self.source}".encode()).hexdigest()[:16]


def folder_check(folder: Path) -> str:
    """Enough of a hash to tell a file from its namesake in another folder, without naming either."""
    return hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:8]


def recognise(entries: Sequence[Entry], found: Sequence[Input], places: Sequence[Entry]) -> dict[int, Entry]:
    """The entry of each file that has its bytes, and its name, its folder or the folder that was given.

    Args:
        places: For each of `found`, a new entry that says where it is.
    """
    known: dict[int, Entry] = {}
    # Only a long file's hash by 0.1.0 differs from its fingerprint, and it takes long to make.
    hashes: Sequence[Callable[[Input], str]] = (lambda item: item.fingerprint, _whole_hash)
    for hash_of in hashes:
        for traits in (("folder", "name"), ("name",), ("folder",), ("searched",)):
            candidates = _by_traits(entries, known, traits)
            for index, item in enumerate(found):
                alike = None if index in known else candidates.get(_traits(places[index], traits))
                if alike and item.fingerprint and (same := alike[hash_of(item)]):
                    known[index] = same.pop(0)
    return known


def _whole_hash(item: Input) -> str:
    return item.sha256() if item.is_long else item.fingerprint


def _by_traits(
    entries: Sequence[Entry], known: Mapping[int, Entry], traits: Sequence[str]
) -> dict[tuple, dict[str, list[Entry]]]:
    taken = {entry.source for entry in known.values()}
    candidates: dict[tuple, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        if entry.fingerprint and entry.source not in taken and None not in _traits(entry, traits):
            candidates[_traits(entry, traits)][entry.fingerprint].append(entry)
    return candidates


def _traits(entry: Entry, traits: Sequence[str]) -> tuple:
    return tuple(getattr(entry, trait) for trait in traits)
