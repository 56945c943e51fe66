"""Pictures as clips: PNG, JPEG, BMP, TIFF and WebP, and the frames of GIF and other animations."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from lusjax.errors import LusjaxError
from lusjax.io.clips.frames import MAX_FRAME_PIXELS, Frame, FrameSource, TimedFrames, check_size, cut_short

_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")


def open_picture(path: Path) -> FrameSource:
    """Check a picture's size and find its upright shape."""
    with _open(path) as image:
        check_size(1, image.height, image.width)
        if image.format == "GIF":
            _require_gif_trailer(path)
        # A camera's JPEG may carry previews, which are not frames.
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        check_size(count, image.height, image.width)
        rows, columns = _grey(image).shape
        timed = count > 1 and bool(image.info.get("duration"))

    def frames() -> TimedFrames:
        time_s = 0.0
        with _open(path) as image:
            for index in range(count):
                image.seek(index)
                check_size(count, image.height, image.width)
                yield _grey(image), time_s if timed else None
                time_s += image.info.get("duration", 0) / 1000

    return FrameSource(frames, (rows, columns), count)


@contextmanager
def _open(path: Path) -> Iterator[Image.Image]:
    with path.open("rb") as file:
        try:
            with warnings.catch_warnings():
                # Pillow only warns when a TIFF's list of pages is cut short.
                warnings.filterwarnings("error", "Corrupt EXIF|Truncated File")
                image = Image.open(file, formats=_FORMATS)
                if image.format == "TIFF":
                    getattr(image, "n_frames", 1)  # reads the whole list
            yield image
        except Image.DecompressionBombError:
            raise LusjaxError(f"the picture is past the limit of {MAX_FRAME_PIXELS:,} pixels") from None


def _require_gif_trailer(path: Path) -> None:
    """A GIF does not state its length, so only its last bytes show that no frame is missing."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, io.SEEK_END) - 512))
        if not file.read().rstrip(b"\0\r\n").endswith(b"\0;"):
            raise cut_short()


def _grey(image: Image.Image) -> Frame:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        # Deep pictures do not say how many of their bits are used.
        values = np.nan_to_num(np.asarray(image, np.float32)).clip(0, 65535)
        peak = values.max()
        scale = (
            255 if image.mode == "F" and peak <= 1 else 1 if peak < 256 else 2**-4 if peak < 4096 else 2**-8
        )
        return (values * scale + 1e-3).astype(np.uint8)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return np.asarray(image.convert("L"))
