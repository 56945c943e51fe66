"""Video as clips, through PyAV."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from lusjax.errors import LusjaxError
from lusjax.io.clips.frames import (
    MAX_FRAME_PIXELS,
    Frame,
    FrameSource,
    NotAClipError,
    TimedFrames,
    check_size,
    cut_short,
    luma,
)

# Playlists are left out: they would make FFmpeg open other files, or the network.
_DEMUXERS = "mov,avi,matroska,asf,mpeg,mpegts,mpegvideo,h264,hevc"
_MP4_BOXES = {b"ftyp", b"moov", b"mdat", b"moof", b"mfra", b"sidx", b"free", b"skip", b"wide", b"uuid"}
_LUMA_FIRST = {"gray", "nv12", *(f"yuv{j}{chroma}p" for j in ("", "j") for chroma in (411, 420, 422, 444))}
_TO_FULL_RANGE = np.clip(np.round((np.arange(256) - 16) * 255 / 219), 0, 255).astype(np.uint8).tobytes()


def open_video_file(path: Path) -> FrameSource:
    """`open_video` for a file on disk."""
    return open_video(lambda: path.open("rb"))


def open_video(open_bytes: Callable[[], BinaryIO]) -> FrameSource:
    """Check a video's length and size, and find its upright shape. `open_bytes()` opens the file afresh."""
    with open_bytes() as file:
        _require_whole(file)
    with _open(open_bytes) as stream:
        stored_shape = stream.codec_context.height, stream.codec_context.width
        if not all(stored_shape):  # FFmpeg clears a size that is past `max_pixels`.
            raise LusjaxError(
                f"the video is damaged, or past the limit of {MAX_FRAME_PIXELS:,} pixels a frame"
            )
        count = stream.frames or _count_packets(stream)
        check_size(count, *stored_shape)
    with _open(open_bytes) as stream:
        first = next(_decode(stream), None)
        if first is None:
            raise LusjaxError("the video has no frames")
        matrix = first.side_data.get("DISPLAYMATRIX")
        turn = np.eye(2) if matrix is None else np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2]
        rows, columns = _upright(_grey(first, VideoReformatter()), turn).shape
        width_over_height = float(stream.sample_aspect_ratio or 1)

    def frames() -> TimedFrames:
        reformatter = VideoReformatter()
        with _open(open_bytes) as stream:
            period_s = float(1 / stream.guessed_rate) if stream.guessed_rate else None
            time_s = None
            for frame in _decode(stream):
                time_s = _next_time(time_s, frame.time, period_s)
                yield _upright(_grey(frame, reformatter), turn), time_s

    aspect = width_over_height if _is_sideways(turn) else 1 / width_over_height
    return FrameSource(frames, (rows, columns), count, pixel_aspect=aspect)


@contextmanager
def _open(open_bytes: Callable[[], BinaryIO]) -> Iterator[av.VideoStream]:
    options = {"format_whitelist": _DEMUXERS, "max_pixels": str(MAX_FRAME_PIXELS)}
    with (
        open_bytes() as file,
        av.open(_Nameless(file), "r", options=options, metadata_errors="ignore") as video,
    ):
        if not video.streams.video:
            raise NotAClipError("the file has no video track")
        stream = video.streams.best("video")
        assert isinstance(stream, av.VideoStream)
        if stream.codec_context is None:
            raise LusjaxError("the video's codec is unknown")
        yield stream


class _Nameless:
    """A file without its name, so that FFmpeg goes by content. A bad seek fails as FFmpeg expects."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.read, self.tell = file, file.read, file.tell

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError):
            return -1


def _count_packets(stream: av.VideoStream) -> int:
    """The number of frames where the header has none, found without decoding them."""
    assert isinstance(stream.container, av.container.InputContainer)
    return sum(packet.size > 0 for packet in stream.container.demux(stream))


def _decode(stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    assert isinstance(stream.container, av.container.InputContainer)
    ticks = [0]
    for packet in stream.container.demux(stream):
        if packet.dts is not None:
            ticks.append(packet.dts)
        frames = stream.decode(packet)
        if packet.is_corrupt or any(frame.is_corrupt for frame in frames):
            raise LusjaxError("the video is damaged or cut short")
        yield from frames
    # An interrupted copy can have its full size and end in zeros, which FFmpeg passes over in an AVI.
    if (
        stream.container.format.name == "avi"
        and ticks[-1] + 2 * np.diff(ticks).max(initial=1) < stream.frames
    ):
        raise cut_short()


def _next_time(previous_s: float | None, stamp_s: float | None, period_s: float | None) -> float | None:
    """A frame's own time stamp, or one period on where the stamp is missing or out of order."""
    if stamp_s is not None and (previous_s is None or stamp_s > previous_s):
        return stamp_s
    if period_s is None:
        return None
    return 0.0 if previous_s is None else previous_s + period_s


def _grey(frame: av.VideoFrame, reformatter: VideoReformatter) -> Frame:
    name = frame.format.name
    if name not in _LUMA_FIRST:
        return luma(reformatter.reformat(frame, format="rgb24").to_ndarray())
    plane = frame.planes[0]
    full_range = frame.color_range == ColorRange.JPEG or name.startswith(("yuvj", "gray"))
    data = memoryview(plane) if full_range else bytes(plane).translate(_TO_FULL_RANGE)
    grey = np.frombuffer(data, np.uint8).reshape(frame.height, -1)
    return (grey[::-1] if plane.line_size < 0 else grey)[:, : frame.width]


def _is_sideways(turn: np.ndarray) -> bool:
    return abs(float(turn[0, 1])) > abs(float(turn[0, 0]))


def _upright(frame: Frame, turn: np.ndarray) -> Frame:
    """Apply a display matrix, which takes the row vector (x, y) to where it is shown."""
    if _is_sideways(turn):
        frame, turn = frame.T, turn[::-1]
    return frame[:: -1 if turn[1, 1] < 0 else 1, :: -1 if turn[0, 0] < 0 else 1]


def _require_whole(file: BinaryIO) -> None:
    """Check the lengths that the container states, since FFmpeg ends a truncated file without an error."""
    size = file.seek(0, io.SEEK_END)
    position = 0
    while position < size:
        file.seek(position)
        length = _part_length(file.read(24))
        if length is None:
            return
        position += length
    if position > size:
        raise cut_short()


def _part_length(head: bytes) -> int | None:
    """The length of the top-level part that starts with `head`, or None where it does not say."""
    if head[4:8] in _MP4_BOXES:
        length = int.from_bytes(head[:4])
        return (int.from_bytes(head[8:16]) if length == 1 else length) or None
    if head.startswith(b"RIFF"):
        length = int.from_bytes(head[4:8], "little")
        return None if length == 0xFFFFFFFF else 8 + length + length % 2
    if head.startswith((b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67")) and len(head) > 4:  # Matroska
        width = 9 - head[4].bit_length()
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(head[4 : 4 + width]) & unknown
        return None if length == unknown else 4 + width + length
    if head[1:4] == b"\x26\xb2\x75" and len(head) == 24:  # ASF
        return int.from_bytes(head[16:], "little") or None
    if head.startswith(b"\0\0\1") and len(head) > 3 and head[3] >= 0xBA:  # MPEG program stream
        if head[3] > 0xBA:
            return 6 + int.from_bytes(head[4:6])
        return 14 + (head[13] & 7) if len(head) > 13 and head[4] >> 6 == 1 else 12
    return 188 if head.startswith(b"G") else None  # MPEG transport stream
