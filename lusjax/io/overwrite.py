"""The guard on `--out`: a command replaces only what lusjax wrote.

A scan is known by its format version. A picture or a video ends in a checksum of itself, so one that somebody
has edited since, or pasted into a document, is theirs.
"""

import hashlib
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lusjax.errors import LusjaxError
from lusjax.io.atomic import atomic_path

_LARGEST_SEALED_BYTES = 500_000_000
_PNG_END_BYTES = 12  # the chunk that must come last


def require_replaceable(path: Path, force: bool = False) -> None:
    """Refuse an output path that holds a file of the user's own. Call it before the work starts.

    Args:
        path: A .h5, .hdf5, .png, .pdf, .svg or .mp4 file, which need not exist. A link is followed.
        force: Allow any file to be replaced.
    """
    if not os.path.lexists(path):
        return
    target = Path(os.path.realpath(path))
    LusjaxError.unless(not target.is_symlink(), f"{path}: its links form a loop")
    if target.exists():
        LusjaxError.unless(target.is_file(), f"{path}: not a regular file")
        LusjaxError.unless(
            force or target.stat().st_size == 0 or _is_ours(target, path.suffix.lower()),
            f"{path}: lusjax did not write this file, or it has changed; choose another name or give --force",
        )


@contextmanager
def sealed_path(path: Path) -> Iterator[Path]:
    """`atomic_path` for a picture or a video that `require_replaceable` will know as ours.

    A link is followed, so the path that is yielded may have another suffix: name the format when writing.
    """
    with atomic_path(Path(os.path.realpath(path))) as partial:
        yield partial
        partial.write_bytes(_sealed(partial.read_bytes(), path.suffix.lower()))


def _is_ours(path: Path, suffix: str) -> bool:
    if suffix in (".h5", ".hdf5"):
        from lusjax.io.scans import is_own_scan

        return is_own_scan(path)
    if path.stat().st_size > _LARGEST_SEALED_BYTES:
        return False
    content = path.read_bytes()
    end = len(content) - (_PNG_END_BYTES if suffix == ".png" else 0)
    start = end - len(_sealed(b"", suffix))
    return content == _sealed(content[:start] + content[end:], suffix)


def _sealed(content: bytes, suffix: str) -> bytes:
    """`content` with its checksum, in a form that the format's readers pass over."""
    text = b"lusjax " + hashlib.sha256(content).hexdigest()[:16].encode()
    if suffix == ".png":
        chunk = b"tEXtComment\0" + text
        chunk = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
        return content[:-_PNG_END_BYTES] + chunk + content[-_PNG_END_BYTES:]
    if suffix == ".mp4":
        return content + (8 + len(text)).to_bytes(4) + b"free" + text
    return content + {".pdf": b"%% %s\n", ".svg": b"<!-- %s -->\n"}[suffix] % text
