"""What the readers of DICOM, video and pictures share: the limits, grey levels and the errors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from lusjax.errors import LusjaxError

MAX_FRAMES = 20_000
MAX_FRAME_PIXELS = 40_000_000
MAX_CLIP_PIXELS = 50_000_000_000

Frame = UInt8[np.ndarray, "row column"]
TimedFrames = Iterator[tuple[Frame, float | None]]


class NotAClipError(LusjaxError):
    """An undamaged file of another kind, such as a report in an export folder."""


@dataclass(frozen=True)
class FrameSource:
    """An opened file. `frames()` decodes it from the start."""

    frames: Callable[[], TimedFrames]
    shape: tuple[int, int]
    count: int
    pixel_spacing_m: tuple[float, float] | None = None
    region: tuple[int, int, int, int] | None = None
    pixel_aspect: float = 1.0


def check_size(count: int, rows: int, columns: int) -> None:
    """Refuse a clip that is past the limits. Readers call this with the header's figures, before decoding."""
    if min(count, rows, columns) < 1:
        raise LusjaxError("the header gives no picture size or no frames")
    if rows * columns > MAX_FRAME_PIXELS:
        raise LusjaxError(f"{columns}×{rows} is past the limit of {MAX_FRAME_PIXELS:,} pixels a frame")
    if count > MAX_FRAMES:
        raise LusjaxError(f"{count:,} frames is past the limit of {MAX_FRAMES:,}")
    if count * rows * columns > MAX_CLIP_PIXELS:
        raise LusjaxError(
            f"{count:,} frames of {columns}×{rows} is past the limit of {MAX_CLIP_PIXELS:,} pixels a clip"
        )


def cut_short(detail: str = "the end of the file is missing") -> LusjaxError:
    """The error for a truncated file."""
    return LusjaxError(f"cut short: {detail}")


def luma(rgb: UInt8[np.ndarray, "row column 3"]) -> Frame:
    """Brightness by ITU-R 601, which leaves grey pixels exactly as they are."""
    return np.asarray(Image.fromarray(np.ascontiguousarray(rgb)).convert("L"))
