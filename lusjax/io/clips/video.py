"""Video as clips, through PyAV."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, VideoReformatter

from lusjax.errors import LusjaxError
from lusjax.io.causes import Cause, InputError
from lusjax.io.clips.containers import require_whole
from lusjax.io.clips.frames import (
    MAX_FRAME_PIXELS,
    Decoded,
    Frame,
    FrameSource,
    NotAClipError,
    check_size,
    colour_of_chroma,
    colour_of_rgb,
    cut_short,
    luma,
)

# Playlists are left out: they would make FFmpeg open other files, or the network.
_DEMUXERS = "mov,avi,matroska,asf,mpeg,mpegts,mpegvideo,h264,hevc"
_LUMA_FIRST = {"gray", *(f"yuv{j}{chroma}p" for j in ("", "j") for chroma in (411, 420, 422, 444))}
_BLACK, _WHITE = 16, 235  # in video's usual, limited range


def open_video_file(path: Path) -> FrameSource:
    """`open_video` for a file on disk."""
    return open_video(lambda: path.open("rb"))


def open_video(open_bytes: Callable[[], BinaryIO]) -> FrameSource:
    """Check a video's length and size, and find its upright shape. `open_bytes()` opens the file afresh."""
    with open_bytes() as file:
        require_whole(file)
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
        rows, columns = _convert(first, VideoReformatter(), turn).grey.shape
        width_over_height = float(stream.sample_aspect_ratio or 1)

    def frames(_full_scale: int) -> Iterator[Decoded]:
        reformatter = VideoReformatter()
        with _open(open_bytes) as stream:
            period_s = float(1 / stream.guessed_rate) if stream.guessed_rate else None
            time_s = None
            for frame in _decode(stream):
                time_s = _next_time(time_s, frame.time, period_s)
                yield _convert(frame, reformatter, turn)._replace(time_s=time_s)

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
            raise InputError("the video's codec is unknown", Cause.UNSUPPORTED)
        stream.thread_count = 1  # With threads, FFmpeg lets damaged frames pass for sound ones.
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


def _convert(frame: av.VideoFrame, reformatter: VideoReformatter, turn: np.ndarray) -> Decoded:
    name = frame.format.name
    if name not in _LUMA_FIRST:
        rgb = _upright(reformatter.reformat(frame, format="rgb24").to_ndarray(), turn)
        return Decoded(luma(rgb), coloured=colour_of_rgb(rgb))

    def upright(plane: VideoPlane) -> Frame:
        rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)
        return _upright((rows[::-1] if plane.line_size < 0 else rows)[:, : plane.width], turn)

    first, *others = frame.planes
    full_range = frame.color_range == ColorRange.JPEG or name.startswith(("yuvj", "gray"))
    grey = upright(first) if full_range else _to_full_range(upright(first))
    chroma = [upright(plane) for plane in others]
    return Decoded(grey, coloured=None if name == "gray" else colour_of_chroma(chroma, grey.shape))


def _to_full_range(grey: Frame) -> Frame:
    """Stretch to 0-255, to the nearest level. In place and in whole numbers, it is quicker than a table."""
    levels = grey.clip(_BLACK, _WHITE).astype(np.uint16)
    levels -= _BLACK
    levels *= 255
    levels += (_WHITE - _BLACK) // 2
    levels //= _WHITE - _BLACK
    return levels.astype(np.uint8)


def _is_sideways(turn: np.ndarray) -> bool:
    return abs(float(turn[0, 1])) > abs(float(turn[0, 0]))


def _upright(frame: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """Apply a display matrix, which takes the row vector (x, y) to where it is shown."""
    if _is_sideways(turn):
        frame, turn = frame.swapaxes(0, 1), turn[::-1]
    return frame[:: -1 if turn[1, 1] < 0 else 1, :: -1 if turn[0, 0] < 0 else 1]
