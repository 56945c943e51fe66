"""Clips from DICOM, video and picture files, which are told apart by content.

Frames become grey: ITU-R 601 luma of RGB or a palette, or the Y of YCbCr. MONOCHROME1 is inverted, and
video's levels 16 to 235 become 0 to 255. A wrong colour tag is overruled by a JPEG's own markers, or else by
pixels that are mostly grey in the other colour space.

Pixels of over 8 bits get one scale for the whole clip: the least of 8, 10, 12 and 14 bits that holds 99.9% of
every frame, or else the stated depth. Text at the stated depth's full white does not count, and the display
window is not applied.

A video's display matrix and a picture's EXIF orientation are applied. A pixel's shape comes from the spacing,
else from `PixelAspectRatio` or the video's sample aspect ratio, and is otherwise square. Frames are not
resampled.

Single frames that `open_frames` joins share one grey scale. The spacing and region are kept where every file
agrees. Times come from the frame time and the instance numbers, or else from `ContentTime` if it rises.
"""

import re
import stat
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count, islice
from os import PathLike
from pathlib import Path

import numpy as np

from lusjax.ahead import ahead
from lusjax.clip import Clip, ClipStream, stated
from lusjax.errors import LusjaxError
from lusjax.io.causes import Cause, InputError, cause_of
from lusjax.io.clips.frames import Decoded, FrameSource, Mask, NotAClipError, SingleFrame, check_size
from lusjax.io.folders import as_path, walk_files

MAX_LOADED_PIXELS = 4_000_000_000
_CHUNK_FRAMES, _CHUNK_PIXELS = 64, 6_000_000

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
    return _stream(_open(as_path(path)))


def read_clip(path: str | PathLike[str]) -> Clip:
    """Read a whole DICOM, video or picture file. `open_clip` reads long ones in little memory.

    Args:
        path: The file, which is known by its content and not by its suffix.

    Returns:
        Its grey frames, with their scale and times where the file states them.

    >>> lusjax.read_clip("clip.mp4").frames.shape
    (12, 192, 256)
    """
    path = as_path(path)
    source = _open(path)
    too_long = LusjaxError(f"{path.name}: too long to load whole; open_clip reads it in chunks")
    if source.count * source.shape[0] * source.shape[1] > MAX_LOADED_PIXELS:
        raise too_long
    pixels, times, colours = bytearray(), [], []
    for frame, time_s, coloured in source.frames(source.full_scale):
        pixels += frame.tobytes()
        times.append(time_s)
        colours.append(coloured)
        if len(pixels) > MAX_LOADED_PIXELS:
            raise too_long
    return _clip(np.frombuffer(pixels, np.uint8).reshape(-1, *source.shape), times, colours, source)


def open_frames(paths: Sequence[str | PathLike[str]]) -> ClipStream:
    """Open pictures or DICOM files of one frame each, and of one size, as one clip.

    They share one grey scale. The spacing and the region are kept where all the files agree on them.

    Args:
        paths: In the order of the frames. `single_frame_key` tells which files belong together.

    Returns:
        A stream as `open_clip` gives it.
    """
    files = [as_path(path) for path in paths]
    LusjaxError.unless(files, "no frames were given")
    check_size(len(files), 1, 1)
    sources = []
    for number, path in enumerate(files, 1):
        with _as_frame(number):
            sources.append(source := _open(path))
            if source.count != 1:
                raise InputError(f"{path.name}: it has {source.count} frames, not one", Cause.MISFIT)
            if source.shape != sources[0].shape:
                raise InputError(f"{path.name}: not the size of {files[0].name}", Cause.MISFIT)
    first = sources[0]
    check_size(len(files), *first.shape)
    times_s = _series_times_s([single_frame_key(path) or SingleFrame(first.shape) for path in files])

    def frames(full_scale: int) -> Iterator[Decoded]:
        for number, (source, time_s) in enumerate(zip(sources, times_s, strict=True), 1):
            with _as_frame(number):
                yield from (decoded._replace(time_s=time_s) for decoded in source.frames(full_scale))

    agreed = {
        name: value
        for name, value in stated(first).items()
        if all(getattr(each, name) == value for each in sources)
    }
    full_scale = max(source.full_scale for source in sources)
    return _stream(FrameSource(frames, first.shape, len(files), full_scale, **agreed))


def single_frame_key(path: str | PathLike[str]) -> SingleFrame | None:
    """The header of a picture or DICOM file of one frame. None for any other file, or a damaged one."""
    path = as_path(path)
    with suppress(LusjaxError), _reading(path):
        if (kind := _kind(path)) == "DICOM file":
            from lusjax.io.clips.dicom import single_dicom

            return single_dicom(path)
        if kind == "picture":
            from lusjax.io.clips.pictures import single_picture

            return single_picture(path)
    return None


def _series_times_s(keys: list[SingleFrame]) -> Sequence[float | None]:
    """From the frame time that the first file states, or else from the files' clocks if those rise."""
    if period_s := keys[0].period_s:
        numbers = np.array([key.instance for key in keys], float)  # They show where a frame is missing.
        return (
            period_s * (numbers - numbers[0] if (np.diff(numbers) > 0).all() else np.arange(len(keys)))
        ).tolist()
    clocks_s = np.array([key.clock_s for key in keys], float)
    return (
        (clocks_s - clocks_s[0]).tolist()
        if len(keys) > 1 and (np.diff(clocks_s) > 0).all()
        else [None] * len(keys)
    )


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
        raised = NotAClipError if isinstance(error, NotAClipError) else InputError
        raise raised(f"{path.name}: {error}", cause_of(error, Cause.DAMAGED)) from error
    except Exception as error:
        from_system = isinstance(error, OSError) and type(error).__module__ == "builtins" and error.strerror
        message = f"{path.name}: {from_system or f'the {kind} is damaged or cut short'}"
        raise InputError(message, cause_of(error, Cause.DAMAGED)) from error


@contextmanager
def _as_frame(number: int) -> Iterator[None]:
    """Say which frame of a clip a faulty file is."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{error.cause.of(number)} ({error})", error.cause, number) from error


def _open(path: Path) -> FrameSource:
    """The file's frames, checked as they come, with times from the first and errors that name the file."""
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

    def frames(full_scale: int) -> Iterator[Decoded]:
        pending, start_s = source.frames(full_scale), None
        for number in count(1):
            with _reading(path, kind):
                if (decoded := next(pending, None)) is None:
                    return
                LusjaxError.unless(decoded.grey.shape == source.shape, "its frames differ in size")
                check_size(number, *source.shape)
            start_s = decoded.time_s if start_s is None else start_s
            yield (
                decoded
                if decoded.time_s is None
                else decoded._replace(time_s=decoded.time_s - (start_s or 0))
            )

    return replace(source, frames=frames)


def _stream(source: FrameSource) -> ClipStream:
    size = max(1, min(_CHUNK_FRAMES, _CHUNK_PIXELS // (source.shape[0] * source.shape[1])))

    def chunks() -> Iterator[Clip]:
        pending = source.frames(source.full_scale)
        while batch := list(islice(pending, size)):
            frames, times, colours = zip(*batch, strict=True)
            yield _clip(np.ascontiguousarray(np.stack(frames)), times, colours, source)

    return ClipStream(lambda: ahead(chunks()), source.shape, **stated(source))


def _clip(
    frames: np.ndarray,
    times: Sequence[float | None],
    colours: Sequence[Callable[[], Mask] | None],
    source: FrameSource,
) -> Clip:
    def coloured(index: int) -> Mask:
        find = colours[index]
        return find() if find else np.zeros(source.shape, bool)

    times_s = None if None in times else np.array(times)
    return Clip(frames, times_s=times_s, coloured=coloured if any(colours) else None, **stated(source))
