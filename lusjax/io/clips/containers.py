"""The lengths that video containers state. FFmpeg ends a truncated file without an error."""

import io
from collections.abc import Callable
from typing import BinaryIO

from lusjax.io.causes import Cause, InputError
from lusjax.io.clips.frames import cut_short

_MP4_BOXES = {b"ftyp", b"moov", b"mdat", b"moof", b"mfra", b"sidx", b"free", b"skip", b"wide", b"uuid"}
_EBML_HEADER, _SEGMENT, _CLUSTER = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
_HEAD_BYTES, _PACKET_BYTES = 24, 188


def require_whole(file: BinaryIO) -> None:
    """Refuse a file whose top-level parts run past its end. Its first part says which container it is."""
    start = file.read(3 * _PACKET_BYTES)
    size = file.seek(0, io.SEEK_END)
    if start[::_PACKET_BYTES] == b"GGG":
        part_length = _transport_packet
    else:
        part_length = next(
            (kind for kind in (_mp4, _riff, _matroska, _asf) if kind(start[:_HEAD_BYTES])), _program_pack
        )
    end = _walk(file, part_length, size)
    if end > size:
        raise cut_short()
    if part_length is _matroska:
        _require_every_block(file, end, size)


def _require_every_block(file: BinaryIO, stated_end: int, size: int) -> None:
    """At a Matroska block that it cannot read, FFmpeg drops the rest of the cluster without an error."""
    file.seek(stated_end)
    is_live = file.read(len(_SEGMENT)) == _SEGMENT  # a recording that states no length
    end = size if is_live else stated_end
    if _walk(file, _matroska_element, end) != end:
        raise InputError("the video is damaged or cut short", Cause.DAMAGED)


def _walk(file: BinaryIO, part_length: Callable[[bytes], int], end: int) -> int:
    """Go from part to part until `end`, or one that states no length, and give the place that is reached."""
    position = 0
    while position < end:
        file.seek(position)
        if not (length := part_length(file.read(_HEAD_BYTES))):
            break
        position += length
    return position


# Each gives the length of the part that starts with `head`, or 0 where that is not stated.


def _mp4(head: bytes) -> int:
    length = int.from_bytes(head[:4]) if head[4:8] in _MP4_BOXES else 0
    return int.from_bytes(head[8:16]) if length == 1 else length


def _riff(head: bytes) -> int:
    length = int.from_bytes(head[4:8], "little")
    return 8 + length + length % 2 if head.startswith(b"RIFF") and length != 0xFFFFFFFF else 0


def _matroska(head: bytes) -> int:
    return _matroska_element(head, entered=()) if head.startswith((_EBML_HEADER, _SEGMENT)) else 0


def _matroska_element(head: bytes, entered: tuple[bytes, ...] = (_SEGMENT, _CLUSTER)) -> int:
    """Of an `entered` element it is only the heading's length, so that what it holds comes next."""
    name_width = 9 - head[0].bit_length()
    if name_width > 4 or len(head) <= name_width:
        return 0
    width = 9 - head[name_width].bit_length()
    heading, unknown = name_width + width, (1 << 7 * width) - 1
    if head.startswith(entered):
        return heading
    length = int.from_bytes(head[name_width:heading]) & unknown
    return 0 if length == unknown else heading + length


def _asf(head: bytes) -> int:
    return (
        int.from_bytes(head[16:], "little")
        if head[1:4] == b"\x26\xb2\x75" and len(head) == _HEAD_BYTES
        else 0
    )


def _program_pack(head: bytes) -> int:
    if not head.startswith(b"\0\0\1") or len(head) <= 3 or head[3] < 0xBA:
        return 0
    if head[3] > 0xBA:
        return 6 + int.from_bytes(head[4:6])
    return 14 + (head[13] & 7) if len(head) > 13 and head[4] >> 6 == 1 else 12


def _transport_packet(head: bytes) -> int:
    return _PACKET_BYTES if head.startswith(b"G") else 0
