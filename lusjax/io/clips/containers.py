"""The lengths that video containers state. FFmpeg ends a truncated file without an error."""

import io
from typing import BinaryIO

from lusjax.io.clips.frames import cut_short

_MP4_BOXES = {b"ftyp", b"moov", b"mdat", b"moof", b"mfra", b"sidx", b"free", b"skip", b"wide", b"uuid"}
_HEAD_BYTES, _PACKET_BYTES = 24, 188


def require_whole(file: BinaryIO) -> None:
    """Refuse a file whose top-level parts run past its end. Its first part says which container it is."""
    start = file.read(3 * _PACKET_BYTES)
    size, position = file.seek(0, io.SEEK_END), 0
    if start[::_PACKET_BYTES] == b"GGG":
        part_length = _transport_packet
    else:
        part_length = next(
            (kind for kind in (_mp4, _riff, _matroska, _asf) if kind(start[:_HEAD_BYTES])), _program_pack
        )
    while position < size:
        file.seek(position)
        if not (length := part_length(file.read(_HEAD_BYTES))):
            return
        position += length
    if position > size:
        raise cut_short()


# Each gives the length of the part that starts with `head`, or 0 where that is not stated.


def _mp4(head: bytes) -> int:
    length = int.from_bytes(head[:4]) if head[4:8] in _MP4_BOXES else 0
    return int.from_bytes(head[8:16]) if length == 1 else length


def _riff(head: bytes) -> int:
    length = int.from_bytes(head[4:8], "little")
    return 8 + length + length % 2 if head.startswith(b"RIFF") and length != 0xFFFFFFFF else 0


def _matroska(head: bytes) -> int:
    if not head.startswith((b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67")) or len(head) <= 4:
        return 0
    width = 9 - head[4].bit_length()
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(head[4 : 4 + width]) & unknown
    return 0 if length == unknown else 4 + width + length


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
