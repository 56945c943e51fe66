"""Clips from DICOM, video and picture files, which are told apart by content."""

import re
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np

from lusjax.ahead import ahead
from lusjax.clip import Clip, ClipStream
from lusjax.errors import LusjaxError
from lusjax.io.clips.frames import FrameSource, NotAClipError, check_size
from lusjax.io.folders import walk_files

MAX_LOADED_PIXELS = 4_000_000_000
_CHUNK_FRAMES, _CHUNK_PIXELS = 64, 32_000_000

# DICOM comes first, because its preamble may hold a TIFF header.
_SIGNATURES = {
    "DICOM file": rb".{128}DICM|\x02\0[\0\1]\0(UL|OB)|\x08\0[\0-\x18]\0(CS|UI|UL|DA|[\2-\xff]\0\0\0)",
    "picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0{4}|II[*+]\0|MM\0[*+]|RIFF.{4}WEBP",
    "video": rb".{4}(ftyp|moov|mdat)|\0.{3}(free|skip|wide)|RIFF.{4}AVI |\x1a\x45\xdf\xa3|\x30\x26\xb2\x75"
    rb"|\0\0\x01[\xb3\xba]|(G[\0-\x1f\x40-\x5f].{186}){3}G|\0\0\0\x01[\x09\x40\x46\x67]",
}
_SUFFIXES = re.compile(r"\.(dcm|dicom|mp4|m4v|mov|avi|mkv|webm|wmv|mpe?g|gif|png|jpe?g|bmp|tiff?|webp)", re.I)


def open_clip(path: str | PathLike[str]) -> ClipStream:
    """Open a DICOM, video or picture file, to be decoded in chunks of frames as it is iterated.

    Args:
        path: The file, which is known by its content and not by its suffix.

    Returns:
        A stream of short `Clip`s, which can be iterated again.

    Raises:
        LusjaxError: The file cannot be used. Damage far into a file shows only during iteration.

    >>> sum(len(chunk.frames) for chunk in lusjax.open_clip("clip.mp4"))
    12
    """
    return _open(Path(path))[0]


def read_clip(path: str | PathLike[str]) -> Clip:
    """Read a whole DICOM, video or picture file. `open_clip` reads long ones in little memory.

    Args:
        path: The file, which is known by its content and not by its suffix.

    Returns:
        Its grey frames, with their scale and times where the file states them.

    >>> lusjax.read_clip("clip.mp4").frames.shape
    (12, 192, 256)
    """
    path = Path(path)
    stream, count = _open(path)
    too_long = LusjaxError(f"{path.name}: too long to load whole; open_clip reads it in chunks")
    if count * stream.shape[0] * stream.shape[1] > MAX_LOADED_PIXELS:
        raise too_long
    pixels, times = bytearray(), []
    for chunk in stream:
        pixels += chunk.frames.data
        times.append(chunk.times_s)
        if len(pixels) > MAX_LOADED_PIXELS:
            raise too_long
    frames = np.frombuffer(pixels, np.uint8).reshape(-1, *stream.shape)
    known = [part for part in times if part is not None]
    times_s = np.concatenate(known) if len(known) == len(times) else None
    return Clip(frames, stream.pixel_spacing_m, times_s, stream.region, stream.pixel_aspect)


def find_clips(folder: str | PathLike[str]) -> list[Path]:
    """The clips at any depth below `folder`, in order of name. Damaged ones are included."""
    return [path for path in walk_files(Path(folder)) if why_not_a_clip(path) is None]


def why_not_a_clip(path: Path) -> str | None:
    """Why a file in a folder is skipped, or None for a clip, even a damaged one that will fail to open."""
    if path.name.startswith("."):
        return "hidden"
    try:
        kind = _kind(path)
    except NotAClipError as error:
        return None if _SUFFIXES.fullmatch(path.suffix) else str(error)
    except OSError:
        return None
    if kind != "DICOM file":
        return None
    from lusjax.io.clips.dicom import why_not_ultrasound

    return why_not_ultrasound(path)


def _kind(path: Path) -> str:
    mode = path.stat().st_mode
    if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
        raise NotAClipError("not a regular file")
    with path.open("rb") as file:
        head = file.read(1024)
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return kind
    raise NotAClipError("not DICOM, video or a picture" if head else "the file is empty")


@contextmanager
def _reading(path: Path, kind: str = "file") -> Iterator[None]:
    """Turn whatever a decoder raises into one line. Its own words may quote the header or the whole path."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except LusjaxError as error:
        raise type(error)(f"{path.name}: {error}") from error
    except Exception as error:
        from_system = isinstance(error, OSError) and type(error).__module__ == "builtins" and error.strerror
        raise LusjaxError(f"{path.name}: {from_system or f'the {kind} is damaged or cut short'}") from error


def _open(path: Path) -> tuple[ClipStream, int]:
    with _reading(path):
        kind = _kind(path)
    if kind == "DICOM file":
        from lusjax.io.clips.dicom import open_dicom as reader
    elif kind == "picture":
        from lusjax.io.clips.pictures import open_picture as reader
    else:
        from lusjax.io.clips.video import open_video_file as reader
    with _reading(path, kind):
        source = reader(path)

    def chunks() -> Iterator[Clip]:
        pending = _chunks(source)
        while True:
            with _reading(path, kind):
                chunk = next(pending, None)
            if chunk is None:
                return
            yield chunk

    stream = ClipStream(
        lambda: ahead(chunks()), source.shape, source.pixel_spacing_m, source.region, source.pixel_aspect
    )
    return stream, source.count


def _chunks(source: FrameSource) -> Iterator[Clip]:
    size = max(1, min(_CHUNK_FRAMES, _CHUNK_PIXELS // (source.shape[0] * source.shape[1])))
    timed_frames, count, start_s = source.frames(), 0, None
    while batch := list(islice(timed_frames, size)):
        frames, times = zip(*batch, strict=True)
        if any(frame.shape != source.shape for frame in frames):
            raise LusjaxError("its frames differ in size")
        count += len(frames)
        check_size(count, *source.shape)
        start_s = times[0] if start_s is None else start_s
        times_s = None if None in times else np.array(times) - start_s
        pixels = np.ascontiguousarray(np.stack(frames))
        yield Clip(pixels, source.pixel_spacing_m, times_s, source.region, source.pixel_aspect)
