"""Training examples that are prepared once, by all the hosts together, and kept on disk."""

import hashlib
import json
import shutil
import tempfile
import threading
import weakref
import zipfile
from collections.abc import Callable, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from lusjax import __version__
from lusjax.errors import LusjaxError, SettingsError
from lusjax.io.atomic import atomic_path, write_text
from lusjax.io.progress import progress_bar
from lusjax.training import hosts
from lusjax.training.task import OnFailure
from lusjax.workers import map_in_processes

Example = TypeVar("Example")
Arrays = Sequence[Any]

PREPARED = "prepared"
_PARSING = threading.Lock()  # NumPy parses each header with `ast`, which in Python 3.11 is not thread-safe


class Prepared(Sequence[Example]):
    """What `prepare` makes of each file. A file that it refuses is reported and left out.

    Each is stored under the hash of the file's bytes and of `how`, and read from the disk at each use.

    Args:
        prepare: From a file to its example's arrays.
        build: From those arrays to the example.
        how: Everything else that the arrays depend on. Its `repr` is hashed.
        run: The run's folder. With None, a temporary one is used.

    Attributes:
        paths, hashes: The files that gave an example, and their hashes.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        *,
        prepare: Callable[[Path], Arrays],
        build: Callable[..., Example],
        how: object,
        run: Path | None,
        on_failure: OnFailure,
        description: str = "preparing",
    ) -> None:
        self._prepare, self._build = prepare, build
        if run is None:
            SettingsError.unless(
                jax.process_count() == 1, "several hosts need a run folder to share examples in"
            )
            run = Path(tempfile.mkdtemp(prefix="lusjax-"))
            weakref.finalize(self, shutil.rmtree, run, ignore_errors=True)
        self._folder = run / PREPARED / hashlib.sha256(repr((__version__, how)).encode()).hexdigest()[:16]
        with progress_bar() as bar:
            share = hosts.own_share(paths)
            made = bar.track(map_in_processes(self._make, share), len(share), description=description)
            outcomes = hosts.in_order(hosts.gather(list(made)))
        self.paths, self.hashes = list[Path](), list[str]()
        for path, (digest, refusal) in zip(paths, outcomes, strict=True):
            if refusal is None:
                self.paths.append(path)
                self.hashes.append(digest)
            else:
                on_failure(LusjaxError(f"{path}: {refusal}"))

    def __len__(self) -> int:
        return len(self.hashes)

    def __getitem__(self, index: Any) -> Any:
        return self._build(*self.arrays(index))

    def keep(self, chosen: Sequence[bool]) -> None:
        """Leave out the examples that are not `chosen`."""
        self.paths, self.hashes = list(compress(self.paths, chosen)), list(compress(self.hashes, chosen))

    def arrays(self, index: int, chosen: slice = slice(None)) -> list[np.ndarray]:
        """An example's arrays as `prepare` gave them. Only the `chosen` ones are read."""
        with zipfile.ZipFile(self._folder / f"{self.hashes[index]}.npz") as archive:
            return [_read_array(archive, name) for name in archive.namelist()[chosen]]

    def _make(self, path: Path) -> tuple[str, str | None]:
        """The file's hash, and why it gives no example if it does not."""
        try:
            digest = file_hash(path)
        except OSError as error:
            return "", error.strerror
        stored, refused = self._folder / f"{digest}.npz", self._folder / f"{digest}.refused"
        if refused.exists():
            return digest, refused.read_text(encoding="utf-8")
        if not zipfile.is_zipfile(stored):
            try:
                arrays = self._prepare(path)
            except LusjaxError as error:
                reason = str(error).removeprefix(f"{path}: ").removeprefix(f"{path.name}: ")
                if not isinstance(error.__cause__, OSError | MemoryError):  # Those may be temporary.
                    write_text(refused, reason)
                return digest, reason
            with atomic_path(stored) as partial_file:
                np.savez(partial_file, *arrays)
        return digest, None


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """As `np.load` does, but threads take turns only at the header, and read the values side by side."""
    with archive.open(name) as file:
        np.lib.format.read_magic(file)
        with _PARSING:
            shape, by_columns, dtype = np.lib.format.read_array_header_1_0(file)
        values = np.frombuffer(file.read(), dtype).copy()
    return values.reshape(shape, order="F" if by_columns else "C")


def file_hash(path: Path) -> str:
    """The hash of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def content_hash(values: object) -> str:
    """The hash of JSON values, such as files' hashes and their labels, for `Task.data`."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]
