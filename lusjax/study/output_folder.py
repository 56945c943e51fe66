"""An output folder in which lusjax replaces only what it wrote itself."""

import hashlib
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from lusjax.errors import LusjaxError, SettingsError
from lusjax.io.locks import file_lock

_FORMAT = "lusjax output folder 1"
_STATE, _LEDGER = ".lusjax", ".lusjax/written"


class OutputFolder:
    """Writes whole files, and keeps a ledger of their hashes in `.lusjax/`.

    A file is ours only while its name and bytes match the ledger, so one that a user has edited is theirs.
    The ledger is written first and only grows, so a kill at any moment leaves it true.

    Args:
        purpose: What the folder holds. A folder begun for another purpose is refused.
    """

    def __init__(self, root: Path, purpose: str) -> None:
        self.root, self._state = root, root / _STATE
        self._ledger, self._heading = root / _LEDGER, f"{_FORMAT}: {purpose}"
        if root.exists() and not root.is_dir():
            raise SettingsError(f"{root} is a file, not a folder")
        self._purpose, self._hashes, self._ledger_bytes = purpose, set[str](), 0
        self._lock = file_lock(self._state / "lock")
        self._read_ledger()

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        """Another process opens the folder anew, with a lock of its own."""
        return OutputFolder, (self.root, self._purpose)

    @classmethod
    def existing(cls, root: Path, purposes_from: str) -> "OutputFolder | None":
        """The folder, if lusjax has written there for a purpose that begins so."""
        heading = _read_ledger(root)[0] if root.is_dir() else ""
        purpose = heading.removeprefix(f"{_FORMAT}: ")
        return cls(root, purpose) if purpose != heading and purpose.startswith(purposes_from) else None

    @property
    def is_pseudonymised(self) -> bool:
        """Whether it must hold no real name."""
        return self._purpose.endswith("under pseudonyms")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other commands from writing here. They wait, and a killed command's lock goes with it."""
        outermost = not self._lock.is_locked
        try:
            self._state.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except OSError as error:
            raise WriteError(f"cannot write in {self.root}: {error.strerror}") from None
        try:
            if outermost:
                self._read_ledger()
                for abandoned in self._state.glob("staged-*"):
                    abandoned.unlink()
            yield
        finally:
            self._lock.release()

    def owns(self, name: str) -> bool:
        """Whether the file is there just as lusjax wrote it."""
        if _is_listed(self.root, name, self._hashes):
            return True
        if not os.path.lexists(self.root / name):
            return False
        if not self._ledger.exists():
            return False
        with self.locked():  # Another command may just have written it.
            return _is_listed(self.root, name, self._hashes)

    def is_free(self, name: str) -> bool:
        """Whether writing the file would lose nothing."""
        return not os.path.lexists(self.root / name) or self.owns(name)

    def require_free(self, *names: str) -> None:
        """Refuse to go on if any of the files is somebody else's."""
        for name in names:
            if not self.is_free(name):
                raise SettingsError(
                    f"{self.root / name} was written or edited by something else; "
                    "move it, or choose another folder"
                )

    def write(self, name: str, content: bytes | str) -> None:
        """Write a file whole or not at all."""
        data = content.encode() if isinstance(content, str) else content
        path, staged = self.root / name, self._state / f"staged-{secrets.token_hex(8)}"
        with self.locked():
            self.require_free(name)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                _flush(staged, "wb", data)
                self._record(_hasher(name, data).hexdigest())
                staged.replace(path)
            except OSError as error:
                raise WriteError(f"cannot write {path}: {error.strerror}") from None
            finally:
                staged.unlink(missing_ok=True)

    def remove(self, name: str) -> None:
        """Delete a file, if it is ours."""
        if self.owns(name):
            (self.root / name).unlink(missing_ok=True)

    def _read_ledger(self) -> None:
        """Catch up with what other commands have recorded."""
        if not self._ledger.exists() or self._ledger.stat().st_size == self._ledger_bytes:
            return
        self._ledger_bytes = self._ledger.stat().st_size
        heading, *hashes = _read_ledger(self.root)
        if hashes and heading != self._heading:
            earlier = heading.removeprefix(f"{_FORMAT}: ")
            raise SettingsError(f"{self.root} holds {earlier}; choose another folder for {self._purpose}")
        self._hashes.update(hashes)

    def _record(self, digest: str) -> None:
        if not self._hashes:
            _flush(self._ledger, "wb", self._heading.encode())
        if digest not in self._hashes:
            _flush(self._ledger, "ab", f"\n{digest}".encode())
            self._hashes.add(digest)
            self._ledger_bytes = self._ledger.stat().st_size


class WriteError(LusjaxError):
    """The disk is full or the folder is closed to us, so the rest of a batch would fail too."""


def without_outputs(paths: Iterable[Path]) -> Iterator[Path]:
    """The paths that are not part of an output folder, so that no overlay is ever read as a clip."""
    ledger = cache(lambda folder: set(_read_ledger(folder)[1:]))
    for path in paths:
        listed = (_is_listed(up, path.relative_to(up).as_posix(), ledger(up)) for up in path.parents)
        if path.name != _STATE and not any(listed):
            yield path


def _read_ledger(root: Path) -> list[str]:
    """The heading, then the hashes."""
    path = root / _LEDGER
    return path.read_text(errors="replace").split("\n") if os.access(path, os.R_OK) else [""]


def _is_listed(root: Path, name: str, hashes: set[str]) -> bool:
    path = root / name
    if not hashes or not os.access(path, os.R_OK) or path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: _hasher(name)).hexdigest() in hashes


def _hasher(name: str, data: bytes = b"") -> "hashlib._Hash":
    hasher = hashlib.sha256(os.fsencode(name) + b"\0")
    hasher.update(data)
    return hasher


def _flush(path: Path, mode: str, data: bytes) -> None:
    with path.open(mode) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
