"""DICOM pixel data as grey frames, one at a time. imagecodecs decodes the compressed forms."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut

from lusjax.errors import LusjaxError
from lusjax.io.clips.dicom.parts import list_fragments
from lusjax.io.clips.frames import Frame, cut_short, luma

_UNDEFINED_LENGTH = 0xFFFFFFFF


@dataclass(frozen=True)
class PixelData:
    """Where a file's pixels are, and the header that describes them.

    Attributes:
        in_words: Whether they are stored as 16-bit words (OW), which a big-endian file swaps.
    """

    header: Dataset
    syntax: uid.UID
    count: int
    open_data_set: Callable[[], BinaryIO]
    offset: int
    length: int
    in_words: bool

    @property
    def shape(self) -> tuple[int, int, int]:
        """(row, column, sample) of a frame."""
        return self.header.Rows, self.header.Columns, self.header.get("SamplesPerPixel") or 1

    @property
    def frame_bytes(self) -> int:
        """The size of an uncompressed frame."""
        rows, columns, samples = self.shape
        halved = self.header.PhotometricInterpretation.endswith("_422")
        return rows * columns * (2 if halved else samples) * self.header.BitsAllocated // 8

    def open(self) -> BinaryIO:
        """The file, at the first byte of the pixel data."""
        file = self.open_data_set()
        file.seek(self.offset)
        return file

    def require_whole(self) -> None:
        """Refuse a layout that no scanner writes, or a file that ends early, without decoding it."""
        if self.shape[2] not in (1, 3) or self.header.get("BitsAllocated") not in (8, 16):
            raise LusjaxError("the pixels are not 1 or 3 samples of 8 or 16 bits")
        with self.open() as file:
            if self.length == _UNDEFINED_LENGTH:
                list_fragments(file)
            elif self.length < self.count * self.frame_bytes:
                raise cut_short(f"{self.length // self.frame_bytes} of its {self.count} frames are there")
            elif self.length >= (self.count + 1) * self.frame_bytes + 1:
                raise LusjaxError(f"the file holds more frames than the {self.count} that its header gives")


def decode_frames(pixels: PixelData) -> Iterator[Frame]:
    """Yield each frame as grey levels, echo bright."""
    levels = _grey_levels(pixels.header)
    unchanged = np.array_equal(levels, np.arange(256))
    frames: Iterator[np.ndarray]
    with pixels.open() as file:
        if pixels.length == _UNDEFINED_LENGTH:
            frames = (
                _decompress(data, pixels) for data in generate_frames(file, number_of_frames=pixels.count)
            )
        else:
            frames = _uncompressed(file, pixels)
        for frame in frames:
            if not (unchanged and frame.dtype == np.uint8):
                frame = levels.take(frame.astype(np.uint16) & len(levels) - 1)  # Unused bits may be set.
            yield frame[..., 0] if frame.shape[2] == 1 else _from_colour(frame, pixels.header)


def _uncompressed(file: BinaryIO, pixels: PixelData) -> Iterator[np.ndarray]:
    header, (rows, columns, samples), size = pixels.header, pixels.shape, pixels.frame_bytes
    swapped = pixels.syntax == uid.ExplicitVRBigEndian and (pixels.in_words or header.BitsAllocated == 16)
    left_over = b""  # An odd-sized frame shares a word with the next.
    for _ in range(pixels.count):
        needed = size - len(left_over)
        data = file.read(needed + needed % 2)
        if len(data) < needed:
            return
        data = left_over + (np.frombuffer(data, ">u2").astype("<u2").tobytes() if swapped else data)
        values, left_over = np.frombuffer(data[:size], f"<u{header.BitsAllocated // 8}"), data[size:]
        if header.PhotometricInterpretation.endswith("_422"):  # Y Y Cb Cr
            yield values.reshape(-1, 4)[:, :2].reshape(rows, columns, 1)
        elif header.get("PlanarConfiguration") == 1:
            yield values.reshape(samples, rows, columns).transpose(1, 2, 0)
        else:
            yield values.reshape(rows, columns, samples)


def _decompress(data: bytes, pixels: PixelData) -> np.ndarray:
    rows, columns, samples = pixels.shape
    if pixels.syntax == uid.RLELossless:
        kind = np.dtype(f"u{pixels.header.BitsAllocated // 8}")
        planes = imagecodecs.dicomrle_decode(data, kind, out=rows * columns * samples * kind.itemsize + 8)
        return (
            np.frombuffer(planes, kind, rows * columns * samples)
            .reshape(-1, rows, columns)
            .transpose(1, 2, 0)
        )
    if not data.startswith((b"\xff\xd8", b"\xff\x4f", b"\0\0\0\x0cjP")):
        name = pixels.syntax.name if pixels.syntax.type == "Transfer Syntax" else "unknown"
        raise LusjaxError(f"a frame is damaged, or its compression is not supported ({name})")
    if data.startswith(b"\xff") and b"\xff\xd9" not in data.rstrip(b"\0")[-64:]:
        raise cut_short("a compressed frame has no end")
    marker, shape = _codestream(data)
    if shape != pixels.shape:
        raise LusjaxError("a compressed frame is not the size that the DICOM header gives")
    if marker == 0x51:
        frame = imagecodecs.jpeg2k_decode(data)
    elif marker == 0xF7:
        frame = imagecodecs.jpegls_decode(data)
    elif marker == 0xC3:
        space = "RGB" if samples == 3 else "GRAYSCALE"  # The same on both sides: no conversion.
        frame = imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space)
    else:
        # The stream's own markers say whether it is RGB or YCbCr; the DICOM tag is often wrong.
        frame = imagecodecs.jpeg8_decode(data, outcolorspace="GRAYSCALE")
    if frame.shape == (3, rows, columns):
        return frame.transpose(1, 2, 0)
    return frame.reshape(rows, columns, -1)


def _codestream(data: bytes) -> tuple[int, tuple[int, int, int]]:
    """The marker that names a JPEG's kind, and its shape. The decoder would allocate whatever that says."""
    if not data.startswith(b"\xff\xd8"):
        size = data.index(b"\xff\x4f\xff\x51") + 8
        right, bottom, left, top, samples = struct.unpack_from(">4L16xH", data, size)
        return 0x51, (bottom - top, right - left, samples)
    position = 2
    while (marker := data[position + 1]) not in (0xC0, 0xC1, 0xC2, 0xC3, 0xC9, 0xCA, 0xF7):
        position += 1 if marker == 0xFF else 2 + int.from_bytes(data[position + 2 : position + 4])
    return marker, struct.unpack_from(">HHB", data, position + 5)


def _grey_levels(header: Dataset) -> np.ndarray:
    """The 8-bit level of each stored value."""
    stored = min(header.get("BitsStored") or header.BitsAllocated, header.BitsAllocated)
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
