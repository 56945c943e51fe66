"""Parts of a DICOM file as files of their own, so that a long cine is never held in memory."""

import bisect
import io
import itertools
import struct
import zlib
from typing import Any, BinaryIO

from lusjax.errors import LusjaxError
from lusjax.io.clips.frames import cut_short

_ITEM, _DELIMITER = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"


def list_fragments(file: BinaryIO) -> list[tuple[int, int]]:
    """(offset, length) of the fragments of encapsulated pixel data, which start at the file's position."""
    items: list[tuple[int, int]] = []
    while len(head := file.read(8)) == 8:
        tag, length = struct.unpack("<4sL", head)
        if tag == _DELIMITER:
            return items[1:]  # The first item is the offset table.
        if tag != _ITEM:
            raise LusjaxError("the DICOM file's pixel data is damaged")
        items.append((file.tell(), length))
        file.seek(length, io.SEEK_CUR)
    raise cut_short()


class _View(io.RawIOBase):
    """A seekable view of `file`, which it owns."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self.file.close()
        super().close()


class Fragments(_View):
    """The fragments that start at the file's position, joined up."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self.fragments = list_fragments(file)
        self.starts = [0, *itertools.accumulate(length for _, length in self.fragments)]

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + (0, self.position, self.starts[-1])[whence]
        if target < 0:
            raise ValueError("negative position")
        self.position = target
        return target

    def readinto(self, buffer: Any) -> int:
        index = bisect.bisect_right(self.starts, self.position) - 1
        if index == len(self.fragments):
            return 0
        self.file.seek(self.fragments[index][0] + self.position - self.starts[index])
        data = self.file.read(min(len(buffer), self.starts[index + 1] - self.position))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


class Inflated(_View):
    """The deflate stream that starts at the file's position. Seeking back starts it again."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self.start = file.tell()
        self.inflater = zlib.decompressobj(-zlib.MAX_WBITS)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + (0, self.position)[whence]
        if target < self.position:
            self.file.seek(self.start)
            self.inflater, self.position = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while self.position < target and self.read(min(target - self.position, 1 << 20)):
            pass
        return self.position

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data and not self.inflater.eof:
            packed = self.inflater.unconsumed_tail or self.file.read(1 << 16)
            data = self.inflater.decompress(packed, len(buffer))
            if not packed:
                break
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)
