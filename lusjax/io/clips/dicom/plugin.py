"""A decoding plug-in for pydicom. Its own need a GPL package for lossless JPEG, and are slow on RLE."""

import struct

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

from lusjax.errors import LusjaxError

NAME = "lusjax"
_JPEG = [uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1]
_JPEG_2000 = [uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K]
SYNTAXES = [uid.RLELossless, *_JPEG, *uid.JPEGLSTransferSyntaxes, *_JPEG_2000]
is_available = SYNTAXES.__contains__  # pydicom asks this of a plug-in.
_LOSSY_MARKERS, _LOSSLESS_MARKER, _JPEG_LS_MARKER, _JPEG_2000_MARKER = (
    (0xC0, 0xC1, 0xC2, 0xC9, 0xCA),
    0xC3,
    0xF7,
    0x51,
)


def decode(data: bytes, runner: DecodeRunner) -> bytes:
    """One frame's samples. With the option `luma_only`, a lossy JPEG's colour is left undecoded."""
    if runner.transfer_syntax == uid.RLELossless:
        size = int(runner.frame_length(unit="bytes"))
        runner.set_option("planar_configuration", 1)
        return bytes(imagecodecs.dicomrle_decode(data, runner.pixel_dtype, out=size + 8))[:size]
    has_end = not data.startswith(b"\xff") or b"\xff\xd9" in data.rstrip(b"\0")[-64:]
    marker, shape = _codestream(data)
    LusjaxError.unless(has_end and shape[:2] == (runner.rows, runner.columns) and shape[2] <= 3, "damaged")
    if marker == _JPEG_2000_MARKER:
        frame = imagecodecs.jpeg2k_decode(data)
    elif marker == _JPEG_LS_MARKER:
        frame = imagecodecs.jpegls_decode(data)
    elif marker in _LOSSY_MARKERS and runner.get_option("luma_only"):
        # The stream's own markers say whether it is RGB or YCbCr; the DICOM tag is often wrong.
        frame = imagecodecs.jpeg8_decode(data, outcolorspace="GRAYSCALE")
    else:
        space = "RGB" if shape[2] == 3 else "GRAYSCALE"  # The same on both sides: no conversion.
        frame = imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space)
    runner.set_option("samples_per_pixel", frame.size // (runner.rows * runner.columns))
    runner.set_option("planar_configuration", int(frame.shape == (3, runner.rows, runner.columns)))
    return np.asarray(frame, runner.pixel_dtype).tobytes()


def _codestream(data: bytes) -> tuple[int, tuple[int, int, int]]:
    """The marker that names a JPEG's kind, and its shape. The decoder would allocate whatever that says."""
    if not data.startswith(b"\xff\xd8"):
        size = data.index(b"\xff\x4f\xff\x51") + 8
        right, bottom, left, top, samples = struct.unpack_from(">4L16xH", data, size)
        return _JPEG_2000_MARKER, (bottom - top, right - left, samples)
    position = 2
    while (marker := data[position + 1]) not in (*_LOSSY_MARKERS, _LOSSLESS_MARKER, _JPEG_LS_MARKER):
        position += 1 if marker == 0xFF else 2 + int.from_bytes(data[position + 2 : position + 4])
    return marker, struct.unpack_from(">HHB", data, position + 5)


for _syntax in SYNTAXES:
    get_decoder(_syntax).add_plugin(NAME, (__name__, "decode"))
