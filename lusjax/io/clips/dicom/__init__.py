"""DICOM stills and cines as clips: the header, the calibration and the frame times."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_fragments
from pydicom.filereader import read_dataset
from pydicom.tag import Tag

from lusjax.errors import LusjaxError
from lusjax.io.clips.dicom.inflated import Inflated
from lusjax.io.clips.dicom.pixels import PixelData, decode_frames
from lusjax.io.clips.frames import FrameSource, NotAClipError, TimedFrames, check_size, cut_short
from lusjax.io.clips.video import open_video

_PIXEL_DATA = 0x7FE00010
_TISSUE, _COLOUR_FLOW, _TWO_DIMENSIONAL, _CENTIMETRES = 1, 2, 1, 3
_OTHER_MODALITIES = {"CR", "CT", "DOC", "DX", "ECG", "MG", "MR", "NM", "PT", "RF", "SR", "XA"}

# No other element is read, so no identity field can reach an output.
_KEYWORDS = (
    "SOPClassUID Modality Rows Columns NumberOfFrames SamplesPerPixel PhotometricInterpretation "
    "PlanarConfiguration BitsAllocated BitsStored HighBit PixelRepresentation PixelSpacing "
    "PixelAspectRatio SequenceOfUltrasoundRegions FrameIncrementPointer FrameTime FrameTimeVector CineRate"
)
_PALETTE_TAGS = [0x00280000 + first + colour for first in (0x1101, 0x1201, 0x1221) for colour in range(3)]
_TAGS = [*map(Tag, _KEYWORDS.split()), *_PALETTE_TAGS]


def open_dicom(path: Path) -> FrameSource:
    """Read a DICOM file's header, and check that the file is whole and within the limits."""
    pixels = _read_header(path)
    header = pixels.header
    shape = (header.get("Rows") or 0, header.get("Columns") or 0)
    check_size(pixels.count, *shape)
    pixels.require_whole()
    times_s = _times_s(header, pixels.count)
    video = None
    if pixels.syntax in uid.MPEGTransferSyntaxes:
        with pixels.open() as file:
            stream = b"".join(list(generate_fragments(file))[1:])  # The first is the offset table.
        video = open_video(lambda: io.BytesIO(stream))
        if video.shape != shape:
            raise LusjaxError("the video inside is not the size that the DICOM header gives")

    def frames() -> TimedFrames:
        found = 0
        for frame, time_s in video.frames() if video else ((frame, None) for frame in decode_frames(pixels)):
            if found == pixels.count:
                raise LusjaxError(f"the file holds more frames than the {pixels.count} that its header gives")
            yield frame, time_s if times_s is None else float(times_s[found])
            found += 1
        if found < pixels.count:
            raise cut_short(f"{found} of its {pixels.count} frames are there")

    spacing_m, region = _calibration(header, shape)
    sides = spacing_m or _pixel_sides(list(np.ravel(header.get("PixelAspectRatio", []))), 1)
    aspect = sides[0] / sides[1] if sides else video.pixel_aspect if video else 1.0
    return FrameSource(frames, shape, pixels.count, spacing_m, region, aspect)


def why_not_ultrasound(path: Path) -> str | None:
    """Why a DICOM file is skipped: a DICOMDIR, a report, or a picture from another kind of scanner."""
    try:
        modality = str(_read_header(path).header.get("Modality"))
    except NotAClipError as error:
        return str(error)
    except Exception:  # A damaged file may be a clip, and opening it will say what is wrong.
        return None
    return f"a DICOM file of modality {modality}, not ultrasound" if modality in _OTHER_MODALITIES else None


def _read_header(path: Path) -> PixelData:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        if file.read(132)[128:] != b"DICM":
            file.seek(0)
        meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
        start = file.tell()
        syntax = uid.UID(meta.get("TransferSyntaxUID") or uid.ImplicitVRLittleEndian)

        @contextmanager
        def open_at(offset: int) -> Iterator[BinaryIO]:
            with path.open("rb") as stored:
                stored.seek(start)
                data = (
                    cast(BinaryIO, Inflated(stored))
                    if syntax == uid.DeflatedExplicitVRLittleEndian
                    else stored
                )
                data.seek(offset, io.SEEK_CUR)
                yield data

        element: list[tuple[str | None, int]] = []

        def at_pixels(tag: int, kind: str | None, length: int) -> bool:
            element[:] = [(kind, length)] if tag == _PIXEL_DATA else []
            return bool(element)

        with open_at(0) as data:
            first = data.tell()
            implicit, little_endian = syntax == uid.ImplicitVRLittleEndian, syntax != uid.ExplicitVRBigEndian
            header = read_dataset(data, implicit, little_endian, stop_when=at_pixels, specific_tags=_TAGS)
            offset = data.tell() - first
        list(header)  # Converts the values now, while pydicom's warnings about their form are off.
        if not element:
            storage = uid.UID(header.get("SOPClassUID") or meta.get("MediaStorageSOPClassUID") or "")
            if storage.type == "SOP Class" and "Image" not in storage.name:
                raise NotAClipError(f"a DICOM file without pictures ({storage.name})")
            if storage.is_valid and storage.is_private and "Rows" not in header:
                raise NotAClipError("a DICOM file without pictures (a vendor's own kind)")
            raise cut_short("the DICOM file ends before its pixels")
    usual = {"SamplesPerPixel": 1, "PlanarConfiguration": 0, "BitsStored": header.get("BitsAllocated")}
    for name, value in usual.items():  # pydicom will not decode without them.
        setattr(header, name, header.get(name) or value)
    kind, length = element[0]
    count = int(header.get("NumberOfFrames") or 1)
    return PixelData(
        header, syntax, count, lambda: open_at(offset + (12 if kind else 8)), length, kind == "OW"
    )


def _positive(value: object) -> float | None:
    """`value` as a number, or None where it is absent, malformed or not above zero."""
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if 0 < number < math.inf else None


def _times_s(header: Dataset, count: int) -> np.ndarray | None:
    if count == 1:
        return None
    frame_time_ms = _positive(header.get("FrameTime"))
    points_to_frame_time = header.get("FrameIncrementPointer") == Tag("FrameTime")
    if not (frame_time_ms and points_to_frame_time):
        # The vector holds each frame's delay after the one before. Some scanners leave out its leading 0.
        delays_ms = [_positive(delay) for delay in np.ravel(header.get("FrameTimeVector", []))]
        if len(delays_ms) in (count - 1, count) and any(delays_ms):
            return np.cumsum([0.0, *(delay or 0.0 for delay in delays_ms[1 - count :])]) / 1000
    if frame_time_ms:
        return np.arange(count) * frame_time_ms / 1000
    rate = _positive(header.get("CineRate"))
    return np.arange(count) / rate if rate else None


def _calibration(
    header: Dataset, shape: tuple[int, int]
) -> tuple[tuple[float, float] | None, tuple[int, int, int, int] | None]:
    """(pixel spacing, region): from the largest 2-D tissue region, else from `PixelSpacing` alone."""
    candidates = []
    for item in header.get("SequenceOfUltrasoundRegions") or []:
        kind = item.get("RegionDataType")
        if item.get("RegionSpatialFormat") == _TWO_DIMENSIONAL and kind in (_TISSUE, _COLOUR_FLOW, 0, None):
            top, left = item.get("RegionLocationMinY0") or 0, item.get("RegionLocationMinX0") or 0
            bottom = min((item.get("RegionLocationMaxY1") or shape[0]) + 1, shape[0])
            right = min((item.get("RegionLocationMaxX1") or shape[1]) + 1, shape[1])
            if bottom > top and right > left:
                rank = (kind == _TISSUE, kind != _COLOUR_FLOW, (bottom - top) * (right - left))
                candidates.append((rank, item, (top, left, bottom, right)))
    spacing, region = None, None
    if candidates:
        (_, whole_scan, _), item, box = max(candidates, key=lambda candidate: candidate[0])
        region = box if whole_scan else None  # A colour box shares the scan's scale, but not its extent.
        if item.get("PhysicalUnitsXDirection") == item.get("PhysicalUnitsYDirection") == _CENTIMETRES:
            spacing = _pixel_sides([abs(item.get(f"PhysicalDelta{axis}") or 0) for axis in "YX"], 1e-2)
    return spacing or _pixel_sides(list(np.ravel(header.get("PixelSpacing", []))), 1e-3), region


def _pixel_sides(values: list, unit: float) -> tuple[float, float] | None:
    row, column = map(_positive, values) if len(values) == 2 else (None, None)
    return (row * unit, column * unit) if row and column else None
