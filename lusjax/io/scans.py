"""Files of channel data, told apart by their content."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 (registers Blosc, which zea compresses with)
import numpy as np

from lusjax.errors import LusjaxError
from lusjax.io.atomic import atomic_path
from lusjax.io.causes import Cause, InputError, cause_of
from lusjax.io.folders import as_path
from lusjax.io.rf import must, pybf, uff, verasonics, zea
from lusjax.io.rf.common import Recording, check_size
from lusjax.io.rf.matlab import Version5, Version73, Workspace
from lusjax.scan import Scan

_NO_LOCKS = errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, 524  # the last is the answer of Cray's mounts


def write_scan(scan: Scan, path: Path | str, compact: bool = False) -> None:
    """Save `scan` in zea's layout, atomically.

    Args:
        path: The file to write. `read_scan` and zea both open it. A link is followed.
        compact: Store 16-bit integers, which halves the size. A step is 90 dB below the largest sample;
            samples that are 16-bit integers already stay as they are.

    >>> lusjax.write_scan(lusjax.read_scan("scan.h5"), "small.h5", compact=True)
    """
    LusjaxError.unless(
        isinstance(scan, Scan), f"write_scan takes a Scan and then a path, not {type(scan).__name__}"
    )
    target = Path(os.path.realpath(as_path(path)))
    LusjaxError.unless(not target.is_dir(), f"{path}: is a folder")
    check_size(*scan.data.shape)
    try:
        # From this version on, HDF5 keeps checksums of its own structures.
        with (
            atomic_path(target) as unfinished,
            h5py.File(unfinished, "w", libver=("v110", "v110"), locking=False) as file,
        ):
            zea.write(file, scan, compact)
    except OSError as error:
        cause = (
            "a file stands where its folder should"
            if isinstance(error, FileExistsError)
            else os.strerror(error.errno or errno.EIO)
        )
        raise LusjaxError(f"{path}: cannot be written: {cause}") from error


def read_scan(path: Path | str, frame: int = 0) -> Scan:
    """One frame of a zea, UFF, Verasonics, MUST or PyBF file. The others are left unread.

    Args:
        path: The file, which is known by its content.
        frame: Counted from 0, oldest first.

    Returns:
        The channel data, with its probe and transmits.

    >>> lusjax.read_scan("scan.h5").probe.elements
    256
    """
    with _open(as_path(path)) as recording:
        LusjaxError.unless(
            frame in range(recording.frames), f"it has no frame {frame}, only 0 to {recording.frames - 1}"
        )
        return _finite(recording.read(int(frame)))


def as_scan(source: Scan | str | os.PathLike[str]) -> Scan:
    """A caller's `Scan`, or the first frame of their file."""
    if isinstance(source, Scan):
        return source
    LusjaxError.unless(
        isinstance(source, str | os.PathLike), f"a Scan or its file is needed, not {type(source).__name__}"
    )
    return read_scan(Path(source))


def read_scans(path: Path | str, *, finite: bool = True) -> Iterator[Scan]:
    """Every frame of a file, oldest first, one at a time. Without `finite`, a frame may hold NaN."""
    with _open(as_path(path)) as recording:
        for frame in range(recording.frames):
            yield _finite(recording.read(frame)) if finite else recording.read(frame)


def is_scan_file(path: Path | str) -> bool:
    """Whether the file's header is that of channel data. A damaged HDF5 or MATLAB file counts as one.

    It is then `read_scan` that names the damage, and a batch does not skip the file.
    """
    if not Path(path).is_file():
        return False
    try:
        with ExitStack() as stack:
            return _find_reader(Path(path), stack) is not None
    except PermissionError:
        return False
    except Exception:
        return True


def is_own_scan(path: Path) -> bool:
    """Whether `write_scan` wrote the file."""
    try:
        with _open_hdf5(path) as file:
            return zea.is_ours(file)
    except OSError:
        return False


def _open_hdf5(path: Path) -> h5py.File:
    """Open with a lock, if the mount has locks. HDF5 needs one when the caller has the file open too."""
    try:
        return h5py.File(path, "r")
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        return h5py.File(path, "r", locking=False)


def _find_reader(path: Path, stack: ExitStack) -> Callable[[], Recording] | None:
    with path.open("rb") as stream:
        is_matlab = stream.read(6) == b"MATLAB"
    workspace: Workspace
    if h5py.is_hdf5(path):
        file = stack.enter_context(_open_hdf5(path))
        for layout in (zea, uff, pybf):
            if layout.recognises(file):
                return partial(layout.open_recording, file)
        workspace = Version73(file, file)
    elif is_matlab:
        workspace = Version5(path)
    else:
        return None
    for layout in (verasonics, must):
        if layout.recognises(workspace):
            return partial(layout.open_recording, workspace)
    return None


@contextmanager
def _open(path: Path) -> Iterator[Recording]:
    """HDF5 and SciPy raise errors of every type on a damaged file, so all become one that names it."""
    if not path.is_file():
        raise InputError(f"{path}: no such file", Cause.ABSENT)
    try:
        with ExitStack() as stack, np.errstate(all="ignore"):
            if (reader := _find_reader(path, stack)) is None:
                raise InputError(
                    "not channel data in a zea, UFF, Verasonics, MUST or PyBF file", Cause.OTHER_KIND
                )
            recording = reader()
            LusjaxError.unless(recording.frames > 0, "it holds no frame")
            yield recording
    except LusjaxError as error:
        raise InputError(f"{path}: {error}", cause_of(error)) from None
    except PermissionError as error:
        raise InputError(f"{path}: {error.strerror}", Cause.FORBIDDEN) from None
    except Exception as error:
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(f"{path}: the file is damaged or incomplete ({cause})", Cause.DAMAGED) from error


def _finite(scan: Scan) -> Scan:
    LusjaxError.unless(np.isfinite(scan.data).all(), "the channel data holds values that are not finite")
    return scan
