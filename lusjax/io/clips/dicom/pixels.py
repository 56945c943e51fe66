"""DICOM pixel data as grey frames, one at a time."""

import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import parse_fragments
from pydicom.pixels import apply_color_lut, iter_pixels
from pydicom.pixels.utils import get_expected_length

from lusjax.errors import LusjaxError
from lusjax.io.clips.dicom import plugin
from lusjax.io.clips.frames import Frame, cut_short, luma

_UNDEFINED_LENGTH, _END_OF_FRAGMENTS = 0xFFFFFFFF, b"\xfe\xff\xdd\xe0"
# The stored values as they are: `_grey_levels` deals with their sign and their unused bits.
_AS_STORED: dict[str, Any] = {
    "pixel_representation": 0,
    "correct_unused_bits": False,
    "apply_j2k_sign_correction": False,
}


@dataclass(frozen=True)
class PixelData:
    """Where a file's pixels are, and the header that describes them.

    Attributes:
        open: Opens the file at the first byte of the pixel data.
        in_words: Whether they are stored as 16-bit words (OW), which a big-endian file swaps.
    """

    header: Dataset
    syntax: uid.UID
    count: int
    open: Callable[[], AbstractContextManager[BinaryIO]]
    length: int
    in_words: bool

    def require_whole(self) -> None:
        """Refuse a layout that no scanner writes, or a file that ends early, without decoding it."""
        if self.header.SamplesPerPixel not in (1, 3) or self.header.get("BitsAllocated") not in (8, 16):
            raise LusjaxError("the pixels are not 1 or 3 samples of 8 or 16 bits")
        if self.length != _UNDEFINED_LENGTH:
            frame_bytes = get_expected_length(self.header) // self.count
            if self.length < self.count * frame_bytes:
                raise cut_short(f"{self.length // frame_bytes} of its {self.count} frames are there")
            if self.length > (self.count + 1) * frame_bytes:
                raise LusjaxError(f"the file holds more frames than the {self.count} that its header gives")
            return
        if self.syntax not in (*plugin.SYNTAXES, *uid.MPEGTransferSyntaxes):
            name = self.syntax.name if self.syntax.type == "Transfer Syntax" else "unknown"
            raise LusjaxError(f"its compression is not supported ({name})")
        with self.open() as file:
            file.seek(parse_fragments(file)[1][-1] + 4)
            file.seek(int.from_bytes(file.read(4), "little"), io.SEEK_CUR)
            if file.read(4) != _END_OF_FRAGMENTS:
                raise cut_short()


def decode_frames(pixels: PixelData) -> Iterator[Frame]:
    """Yield each frame as grey levels, echo bright."""
    levels = _grey_levels(pixels.header)
    unchanged = np.array_equal(levels, np.arange(256))
    with pixels.open() as file:
        source = Dataset(pixels.header)
        source.file_meta = FileMetaDataset()
        source.file_meta.TransferSyntaxUID = pixels.syntax
        source.add_new("PixelData", "OW" if pixels.in_words else "OB", file)
        options: dict[str, Any] = (
            {"decoding_plugin": plugin.NAME, "luma_only": True} if pixels.syntax.is_encapsulated else {}
        )
        # pydicom 3.0 loses its place after one frame of uncompressed Y Y Cb Cr, so that is read as grey.
        in_pairs = source.PhotometricInterpretation.endswith("_422") and not options
        if in_pairs:
            options = {
                "columns": 2 * source.Columns,
                "samples_per_pixel": 1,
                "photometric_interpretation": "MONOCHROME2",
            }
        for frame in iter_pixels(source, raw=True, **_AS_STORED, **options):
            if in_pairs:
                frame = frame.reshape(-1, 4)[:, :2].reshape(source.Rows, source.Columns)
            if not (unchanged and frame.dtype == np.uint8):
                frame = levels.take(frame.astype(np.uint16) & len(levels) - 1)  # Unused bits may be set.
            yield frame if frame.ndim == 2 else _from_colour(frame, pixels.header)


def _grey_levels(header: Dataset) -> np.ndarray:
    """The 8-bit level of each stored value."""
    stored = min(header.BitsStored, header.BitsAllocated)
    bits = min(max(stored, (header.get("HighBit") or 0) + 1), header.BitsAllocated)
    values = np.arange(1 << bits, dtype=np.uint16)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(values[np.newaxis], header)[..., :3]
        return luma((colours >> 8 if colours.max() > 255 else colours).astype(np.uint8))[0]
    if header.get("PixelRepresentation") == 1:
        values ^= 1 << bits - 1
    levels = (values >> bits - 8 if bits >= 8 else values * 255 // values.max()).astype(np.uint8)
    return 255 - levels if header.PhotometricInterpretation == "MONOCHROME1" else levels


def _from_colour(frame: np.ndarray, header: Dataset) -> Frame:
    """Brightness of RGB or YCbCr. Ultrasound is mostly grey, so the pixels can overrule a wrong tag."""
    sample = frame[::8, ::8].astype(np.int16)
    grey_as_ycbcr = (np.abs(sample[..., 1:] - 128).max(axis=-1) <= 2).mean()
    grey_as_rgb = (np.ptp(sample, axis=-1) <= 2).mean()
    if abs(grey_as_ycbcr - grey_as_rgb) > 0.5:
        ycbcr = grey_as_ycbcr > grey_as_rgb
    else:  # The JPEG 2000 decoder has already undone YBR_ICT and YBR_RCT.
        ycbcr = header.PhotometricInterpretation.startswith(("YBR_FULL", "YBR_PARTIAL"))
    return frame[..., 0] if ycbcr else luma(frame)
