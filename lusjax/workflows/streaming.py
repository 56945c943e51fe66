"""A live clip: each frame's lines as it comes, and at the end the summary that its file would get."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

import numpy as np
from jaxtyping import UInt8

from lusjax.blines.live.reading import LiveReader
from lusjax.blines.pipeline import analyse_clip
from lusjax.blines.reader import Reader
from lusjax.blines.screen.thresholds import Surveying
from lusjax.blines.settings import DetectionSettings
from lusjax.clip import Clip, ClipStream
from lusjax.errors import LusjaxError, SettingsError
from lusjax.io.clips.frames import MAX_FRAMES, check_size
from lusjax.lines import ClipLines, FrameLines, Summary
from lusjax.simulation.phantom import PhantomSettings, make_phantom

MOST_KEPT_BYTES = 4_000_000_000


class Stream:
    """Frames in as they come, and lines out. `Detector.stream` makes one.

    Attributes:
        clip_lines: After `finish`, all that the detector finds in the frames as one clip, if they were kept.
    """

    def __init__(self, settings: DetectionSettings, reader: Reader, rate_hz: float, *, keep: bool) -> None:
        slowest, fastest = Surveying.FRAME_RATES_HZ
        SettingsError.unless(
            rate_hz and slowest <= rate_hz <= fastest,
            f"rate_hz is {rate_hz}; it must be from {slowest:g} to {fastest:g}",
        )
        SettingsError.unless(
            settings.identification == "tracked",
            "the paper's identification reads each frame alone: call the detector on each, not a stream",
        )
        self._settings, self._reader, self._rate_hz = settings, reader, rate_hz
        _compile(settings, reader)
        self._live = LiveReader(settings, reader, rate_hz)
        self._kept: IO[bytes] | None = tempfile.TemporaryFile(buffering=0) if keep else None  # noqa: SIM115
        self._shape: tuple[int, int] | None = None
        self._frames, self._is_finished = 0, False
        self.clip_lines: ClipLines | None = None

    @property
    def summary(self) -> Summary:
        """The provisional figures. After `finish`, they are those of `clip_lines`, if there are any."""
        return self.clip_lines.summary if self.clip_lines else self._live.summary

    def push(self, frame: UInt8[np.ndarray, "row column"]) -> list[FrameLines]:
        """Take the next grey frame, and give the lines of the frames that are ready, in order."""
        LusjaxError.unless(not self._is_finished, "the stream is finished; start another")
        frame = np.array(frame)  # A camera may reuse its buffer.
        LusjaxError.unless(
            frame.ndim == 2 and frame.dtype == np.uint8 and frame.size,
            f"a frame must be grey uint8 [row, column], not {frame.dtype} {frame.shape}",
        )
        check_size(1, *frame.shape)
        self._shape = self._shape or (frame.shape[0], frame.shape[1])
        LusjaxError.unless(frame.shape == self._shape, f"the frame is {frame.shape}, not {self._shape}")
        self._frames += 1
        self._keep(frame)
        return self._live.push(frame)

    def finish(self) -> list[FrameLines]:
        """End the stream, and give the lines of its last frames. The kept frames are then read as a clip."""
        self._is_finished, last = True, self._live.flush()
        if self._kept and self._shape:
            clip = ClipStream(self._kept_frames, self._shape)
            self.clip_lines = analyse_clip(clip, self._settings, self._reader)
        self._forget()
        return last

    def _keep(self, frame: np.ndarray) -> None:
        """Past a limit or on a full disk, the stream goes on, and only its running summary is left."""
        has_room = self._frames <= MAX_FRAMES and self._frames * frame.size <= MOST_KEPT_BYTES
        try:
            if self._kept and not (has_room and self._kept.write(frame.tobytes()) == frame.size):
                self._forget()
        except OSError:
            self._forget()

    def _kept_frames(self) -> Iterator[Clip]:
        assert self._kept and self._shape
        size = self._shape[0] * self._shape[1]
        for index in range(self._frames):
            self._kept.seek(index * size)
            frames = np.frombuffer(self._kept.read(size), np.uint8).reshape(1, *self._shape)
            yield Clip(frames, times_s=np.array([index / self._rate_hz]))

    def _forget(self) -> None:
        if self._kept:
            self._kept.close()
        self._kept = None


def _compile(settings: DetectionSettings, reader: Reader) -> None:
    """Read a phantom, so that no live frame waits for the compiler."""
    phantom = make_phantom(0, PhantomSettings(shape=(192, 256), frames=8))
    anything = replace(settings, sector=None, lung_threshold=0.0)
    analyse_clip(ClipStream.of(phantom.clip), anything, reader)
