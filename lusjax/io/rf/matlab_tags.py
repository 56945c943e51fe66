"""The structure of a MATLAB v5 file. SciPy trusts it, and crashes the process where it is damaged."""

import io
import struct
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import BinaryIO

import numpy as np

from lusjax.errors import LusjaxError
from lusjax.io.clips.dicom.parts import Inflated

_MATRIX, _COMPRESSED, _DATA_TYPES = 14, 15, {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
# How many elements of plain data follow the dimensions and the name, in each class but the numeric ones.
_PARTS = {_CELL: 0, _STRUCT: 2, _OBJECT: 3, _CHAR: 1, _SPARSE: 3, _FUNCTION: 0, _OPAQUE: 1}
_COMPLEX, _KEPT_BYTES, _FEW = 0x800, 128, 2**16
_DAMAGED = "the file is damaged or incomplete"


def check_variable(path: Path, name: str) -> None:
    """Refuse a file in which the variable `name` is malformed. Its values are passed over, not kept."""
    with path.open("rb") as file:
        order, position = "<" if file.read(128)[126:] == b"IM" else ">", 128
        while len(tag := file.read(8)) == 8:
            kind, length = struct.unpack(order + "2I", tag)
            with path.open("rb") as stream:
                stream.seek(position + (10 if kind == _COMPRESSED else 0))  # past the tag and zlib's header
                names = _matrices(
                    io.BufferedReader(Inflated(stream)) if kind == _COMPRESSED else stream, order
                )
                if next(names, None) == name.encode():
                    list(names)
            position = file.seek(length, io.SEEK_CUR)


def _matrices(stream: BinaryIO, order: str) -> Iterator[bytes]:
    """Check the matrix at the stream's position and those within it, and yield each one's name."""
    position, end = stream.tell(), None

    def element() -> bytes:
        """The start of the next element's data. The rest is skipped only if another element is read."""
        nonlocal position
        stream.seek(position)
        tag = stream.read(8)
        kind, length = struct.unpack(order + "2I", tag)
        packed_length, kind = divmod(kind, 2**16)
        LusjaxError.unless(kind in _DATA_TYPES, _DAMAGED)
        position += 8 if packed_length else 8 + length + -length % 8
        return tag[4 : 4 + packed_length] if packed_length else stream.read(min(length, _KEPT_BYTES))

    while end is None or position < end:
        stream.seek(position)
        kind, length = struct.unpack(order + "2I", stream.read(8))
        LusjaxError.unless(kind == _MATRIX, _DAMAGED)
        position += 8
        end = end or position + length
        if length == 0:
            continue
        (flags,) = struct.unpack(order + "8xI4x", stream.read(16))
        position += 16
        group, first, name = flags & 0xFF, element(), element()
        if group != _OPAQUE:  # which has no dimensions
            shape = np.frombuffer(first, order + "u4").tolist()
            LusjaxError.unless(
                len(shape) >= 2 and (group > _CHAR or prod(shape) <= max(length, _FEW)), _DAMAGED
            )
        yield name
        for _ in range(_PARTS.get(group, 1) + bool(flags & _COMPLEX and _SPARSE <= group < _FUNCTION)):
            element()
