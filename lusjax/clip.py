"""B-mode clips, whole or in chunks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, UInt8

from lusjax.errors import LusjaxError
from lusjax.sector import Sector

SMALLEST_PIXEL_M, LARGEST_PIXEL_M = 1e-6, 5e-3
_STATED = ("pixel_spacing_m", "region", "pixel_aspect", "not_b_mode", "slicer_spacing_m")


@dataclass(frozen=True)
class Clip:
    """A B-mode clip: grey frames in which echoes are bright, upright and uncropped.

    Attributes:
        pixel_spacing_m: (row, column), or None where the file does not say. One number serves for both.
        times_s: Each frame's time from the clip's first frame, or None where the file does not say.
        region: (top, left, bottom, right) of the box around the 2-D scan, if a DICOM header gives one. Bottom
            and right are exclusive.
        pixel_aspect: A pixel's height over its width, for files that give its shape but not its size.
        not_b_mode: "M-mode" or "spectral Doppler", where a header lists such a strip and no 2-D picture.
        slicer_spacing_m: The (row, column) spacing that 3D Slicer reads from a DICOM file, right or wrong.
        coloured: A function from a frame's index to its strongly coloured pixels. None for grey files.
    """

    frames: UInt8[np.ndarray, "frame row column"]
    pixel_spacing_m: tuple[float, float] | None = None
    times_s: Float[np.ndarray, " frame"] | None = None
    region: tuple[int, int, int, int] | None = None
    pixel_aspect: float = 1.0
    not_b_mode: str | None = None
    slicer_spacing_m: tuple[float, float] | None = None
    coloured: Callable[[int], Bool[np.ndarray, "row column"]] | None = None

    def __post_init__(self) -> None:
        try:
            frames = np.asarray(self.frames)
        except ValueError:
            raise LusjaxError("the frames differ in size") from None
        one_colour_picture = frames.ndim == 3 and frames.shape[2] in (3, 4) and len(frames) > 16
        LusjaxError.unless(
            frames.ndim == 3 and frames.dtype == np.uint8 and frames.size and not one_colour_picture,
            f"frames must be grey uint8 [frame, row, column], not {frames.dtype} {frames.shape}",
        )
        object.__setattr__(self, "frames", frames)
        object.__setattr__(self, "pixel_spacing_m", _checked_spacing(self.pixel_spacing_m))
        LusjaxError.unless(
            0 < self.pixel_aspect < np.inf, f"pixel_aspect is {self.pixel_aspect}, not above 0"
        )
        if self.times_s is not None:
            times_s = np.asarray(self.times_s, float).ravel()
            LusjaxError.unless(
                len(times_s) == len(frames), f"there are {len(times_s)} times for {len(frames)} frames"
            )
            in_order = np.isfinite(times_s).all() and (np.diff(times_s) >= 0).all()
            LusjaxError.unless(in_order, "times_s must be seconds, in rising order")
            object.__setattr__(self, "times_s", times_s)


@dataclass(frozen=True)
class ClipStream:
    """A clip as successive short `Clip`s. Each iteration starts again from the first frame.

    Attributes:
        sector: The scan sector, where it is known and need not be found. The others are as in `Clip`.
        memo: A cache of what a pass over the frames has found, so that later users need not repeat it.
    """

    chunks: Callable[[], Iterator[Clip]]
    shape: tuple[int, int]
    pixel_spacing_m: tuple[float, float] | None = None
    region: tuple[int, int, int, int] | None = None
    pixel_aspect: float = 1.0
    sector: Sector | None = None
    not_b_mode: str | None = None
    slicer_spacing_m: tuple[float, float] | None = None
    memo: dict[str, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def __iter__(self) -> Iterator[Clip]:
        return self.chunks()

    @classmethod
    def of(cls, clip: Clip) -> "ClipStream":
        """A stream whose only chunk is `clip`."""
        _, rows, columns = clip.frames.shape
        return cls(lambda: iter([clip]), (rows, columns), **stated(clip))


def stated(source: object) -> dict[str, Any]:
    """What a file states of all its frames: the keywords that `Clip` and `ClipStream` share."""
    return {name: getattr(source, name) for name in _STATED}


def is_pixel_size(size_m: float) -> bool:
    """Whether an ultrasound picture could have pixels of this size."""
    return SMALLEST_PIXEL_M <= size_m <= LARGEST_PIXEL_M


def _checked_spacing(spacing_m: Any) -> tuple[float, float] | None:
    if spacing_m is None:
        return None
    sides = np.ravel(spacing_m)
    LusjaxError.unless(
        sides.dtype.kind in "iuf" and len(sides) in (1, 2) and all(map(is_pixel_size, sides)),
        f"pixel_spacing_m must be (row, column) in metres, {SMALLEST_PIXEL_M:g} to {LARGEST_PIXEL_M:g}, "
        f"not {spacing_m}; 0.3 mm is 0.0003",
    )
    return float(sides[0]), float(sides[-1])
