"""What the readers of DICOM, video and pictures share: the limits, grey levels and the errors."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, UInt8
from PIL import Image

from lusjax.io.causes import Cause, InputError

MAX_FRAMES = 20_000
MAX_FRAME_PIXELS = 40_000_000
MAX_CLIP_PIXELS = 50_000_000_000

Frame = UInt8[np.ndarray, "row column"]
Mask = Bool[np.ndarray, "row column"]
EIGHT_BITS = 256
_HOT_SHARE = 0.001  # of a frame's pixels, which may be brighter than its scale
_STRONG_CHROMA, _STRONG_RGB_SPREAD = 24, 48


class Decoded(NamedTuple):
    """A frame. `coloured()` says which of its pixels were in strong colour, and is None in a grey file."""

    grey: Frame
    time_s: float | None = None
    coloured: Callable[[], Mask] | None = None


class SingleFrame(NamedTuple):
    """What the header of a file of one frame says. All but `shape` come from DICOM, and may be None.

    Attributes:
        shape: (rows, columns), upright.
        series: The series' UID. It identifies a patient's study, so it must reach no output.
        clock_s: The time of day at which the frame was made.
        period_s: The time between frames, which only a frame of a cine states.
    """

    shape: tuple[int, int]
    series: str | None = None
    instance: int | None = None
    clock_s: float | None = None
    period_s: float | None = None


class NotAClipError(InputError):
    """An undamaged file of another kind, such as a report in an export folder."""

    cause = Cause.OTHER_KIND


@dataclass(frozen=True)
class FrameSource:
    """An opened file, with what it states as in `Clip`.

    Attributes:
        frames: Decodes it from the start, at this file's `full_scale` or at one that several files share.
        full_scale: The size of the range of stored values that become 0 to 255. Files of 8 bits ignore it.
    """

    frames: Callable[[int], Iterator[Decoded]]
    shape: tuple[int, int]
    count: int
    full_scale: int = EIGHT_BITS
    pixel_spacing_m: tuple[float, float] | None = None
    region: tuple[int, int, int, int] | None = None
    pixel_aspect: float = 1.0
    not_b_mode: str | None = None
    slicer_spacing_m: tuple[float, float] | None = None


def check_size(count: int, rows: int, columns: int) -> None:
    """Refuse a clip that is past the limits. Readers call this with the header's figures, before decoding."""
    if min(count, rows, columns) < 1:
        raise InputError("the header gives no picture size or no frames", Cause.DAMAGED)
    if rows * columns > MAX_FRAME_PIXELS:
        raise past_limit(f"{columns}×{rows}", f"{MAX_FRAME_PIXELS:,} pixels a frame")
    if count > MAX_FRAMES:
        raise past_limit(f"{count:,} frames", f"{MAX_FRAMES:,}")
    if count * rows * columns > MAX_CLIP_PIXELS:
        raise past_limit(f"{count:,} frames of {columns}×{rows}", f"{MAX_CLIP_PIXELS:,} pixels a clip")


def past_limit(size: str, limit: str) -> InputError:
    """The error for a file that is too large."""
    return InputError(f"{size} is past the limit of {limit}", Cause.TOO_LARGE)


def cut_short(detail: str = "the end of the file is missing") -> InputError:
    """The error for a truncated file."""
    return InputError(f"cut short: {detail}", Cause.DAMAGED)


def luma(rgb: UInt8[np.ndarray, "row column 3"]) -> Frame:
    """Brightness by ITU-R 601, which leaves grey pixels exactly as they are."""
    return np.asarray(Image.fromarray(np.ascontiguousarray(rgb)).convert("L"))


def used_scale(frames: Iterable[np.ndarray], stated: int) -> int:
    """The range that frames of over 8 bits really use. Exports put 8 or 12 bits in 16 without saying so.

    It is the least of 8, 10, 12 and 14 bits that holds every frame, or else `stated`. Hot pixels do not
    count, nor does text drawn in the stated white. If all is as stated, one bright frame ends the search.
    """
    scale = EIGHT_BITS
    for frame in frames:
        while scale < stated and ((frame >= scale) & (frame < stated - 1)).mean() > _HOT_SHARE:
            scale *= 4
        if scale >= stated:
            return stated
    return scale


def colour_of_rgb(rgb: UInt8[np.ndarray, "row column 3"]) -> Callable[[], Mask]:
    """`Decoded.coloured` for an RGB frame. It looks at a quarter of the pixels, as video does."""
    planes = np.moveaxis(rgb[::2, ::2], -1, 0).copy()
    return _packed(np.ptp(planes, axis=0) > _STRONG_RGB_SPREAD, rgb.shape)


def colour_of_chroma(chroma: Iterable[Frame], shape: tuple[int, ...]) -> Callable[[], Mask]:
    """`Decoded.coloured` for the Cb and Cr planes of a frame of `shape`, at any resolution."""
    blue, red = chroma
    least, most = np.minimum(blue, red), np.maximum(blue, red)
    return _packed((least < 128 - _STRONG_CHROMA) | (most > 128 + _STRONG_CHROMA), shape)


def _packed(mask: Mask, shape: tuple[int, ...]) -> Callable[[], Mask]:
    """Keep a bit for each pixel of `mask`, and enlarge it to `shape` only if it is asked for."""
    if not mask.any():
        return lambda: np.zeros(shape[:2], bool)
    bits, size = np.packbits(mask, axis=1).tobytes(), mask.shape[::-1]
    return lambda: np.asarray(Image.frombytes("1", size, bits).resize((shape[1], shape[0])))
