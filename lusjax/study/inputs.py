"""The inputs of a batch: the files that were named or found, each under a name of its own."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lusjax.errors import LusjaxError, SettingsError
from lusjax.io.folders import walk_files
from lusjax.study.archives import is_zip, unpack
from lusjax.study.output_folder import without_outputs

_HASHED_WHOLE_BYTES = 64_000_000
_END_BYTES = 1_000_000


@dataclass(frozen=True)
class Input:
    """A file of a batch.

    Attributes:
        path: Where it is read.
        source: Its name in the results: the file's name, or its path below the folder that was given.
        origin: Where the user has it. That is `path`, unless it was unpacked from a zip.
        skip_reason: Why it is skipped, for a file of another kind that lay in a folder.
        searched: The folder or zip that was given, or None if the file itself was.
        failure: Why it cannot be read, where that is known already.
        pseudonym: What stands for its name in every output, if anything does.
        later_frames: The files that follow it, where single frames are read as one clip.
    """

    path: Path
    source: str
    origin: Path
    skip_reason: str | None = None
    searched: Path | None = None
    failure: LusjaxError | None = None
    pseudonym: str | None = None
    later_frames: tuple[Path, ...] = ()

    @property
    def name(self) -> str:
        """Its own name, without folders, as outputs may hold it."""
        return self.pseudonym or self.origin.name

    def named(self, source: str, pseudonym: str | None = None) -> "Input":
        """The same file under another name. What has been read of it is not read again."""
        renamed = copy(self)
        vars(renamed).update(source=source, pseudonym=pseudonym or self.pseudonym)
        return renamed

    @property
    def is_long(self) -> bool:
        """Whether its fingerprint is of its ends alone."""
        return self.path.stat().st_size > _HASHED_WHOLE_BYTES

    def has_bytes(self, fingerprint: str) -> bool:
        """Whether the file matches a fingerprint. 0.1.0's fingerprints hash all of a long file too."""
        return bool(self.fingerprint) and (fingerprint == self.fingerprint or fingerprint == self.sha256())

    def sha256(self) -> str:
        """The hash of all its bytes."""
        return self._sha256

    @cached_property
    def _sha256(self) -> str:
        hasher = hashlib.sha256()
        for path in (self.path, *self.later_frames):
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: hasher)
        return hasher.hexdigest()

    @cached_property
    def fingerprint(self) -> str:
        """What tells it from a namesake: `sha256`, or for a long file a hash of its size and ends.

        It is empty for what is skipped or cannot be read.
        """
        try:
            if self.skip_reason or not self.path.is_file():
                return ""
            if not self.is_long:
                return self.sha256()
            with self.path.open("rb") as file:
                start = file.read(_END_BYTES)
                file.seek(-_END_BYTES, os.SEEK_END)
                return hashlib.sha256(b"%d" % self.path.stat().st_size + start + file.read()).hexdigest()
        except OSError:
            return ""


def find_inputs(paths: Sequence[Path], why_skipped: Callable[[Path], str | None]) -> list[Input]:
    """List the files that were named, and those in the folders and zips that were named, each once."""
    found: dict[Path, Input] = {}
    for given in (Path(os.path.abspath(path)) for path in paths):  # noqa: PTH100 (links keep their names)
        for item in _search(given, why_skipped):
            found.setdefault(item.origin, item)
    for twin in _zipped_copies(list(found.values())):
        del found[twin.origin]
    # Folders that hold equal names are told apart by their own names.
    uses = Counter(item.source for item in found.values())
    clashing = {item.searched for item in found.values() if uses[item.source] > 1}
    names = [
        f"{item.searched.name}/{item.source}" if item.searched and item.searched in clashing else item.source
        for item in found.values()
    ]
    return [item.named(name) for item, name in zip(found.values(), _unique(names), strict=True)]


def _search(given: Path, why_skipped: Callable[[Path], str | None]) -> Iterator[Input]:
    if not (given.is_dir() or is_zip(given)):
        yield Input(given, given.name, given)
        return

    def name(origin: Path) -> str:
        return given.name if origin == given else origin.relative_to(given).as_posix()

    for path in without_outputs(walk_files(given)):
        try:
            files = _zipped_files(path) if is_zip(path) else {path: path}
        except LusjaxError as error:
            yield Input(path, name(path), path, searched=given, failure=error)
            continue
        for origin, file in files.items():
            reason = "a zip inside a zip" if is_zip(file) else why_skipped(file)
            yield Input(file, name(origin), origin, reason, given)


def _zipped_files(archive: Path) -> dict[Path, Path]:
    """Each unpacked file, by the path that it would have if the zip were a folder."""
    folder = unpack(archive)
    return {archive / file.relative_to(folder): file for file in without_outputs(walk_files(folder))}


def _zipped_copies(found: Sequence[Input]) -> list[Input]:
    """The files of zips that were also found outside one, as when an export is unpacked beside its zip."""
    zipped = [item for item in found if item.path != item.origin]
    names = {item.name for item in zipped}
    outside: dict[str, set[str]] = defaultdict(set)
    for item in found:
        if item.path == item.origin and item.name in names and item.fingerprint:
            outside[item.name].add(item.fingerprint)
    return [item for item in zipped if item.name in outside and item.fingerprint in outside[item.name]]


def _unique(names: Iterable[str]) -> list[str]:
    """Number the repeats, as `name (2)`. Bytes that are not text become U+FFFD."""
    sources: dict[str, None] = {}
    uses: Counter[str] = Counter()
    for raw in names:
        name = source = os.fsencode(raw).decode(errors="replace").strip() or "unnamed"
        while source in sources:
            uses[name] += 1
            source = f"{name} ({uses[name] + 1})"
        sources[source] = None
    return list(sources)


def share_of(shard: tuple[int, int]) -> slice:
    """The places in a list that are I modulo N, so shards (I, N) may count from 0 or from 1."""
    part, parts = shard
    SettingsError.unless(
        parts >= 1 and 0 <= part <= parts, f"the shard is {part}/{parts}; I/N needs N ≥ 1 and 0 ≤ I ≤ N"
    )
    return slice(part % parts, None, parts)
