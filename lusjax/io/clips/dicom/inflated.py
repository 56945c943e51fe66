"""A deflated DICOM data set as a file. pydicom would inflate all of it at once, however long."""

import io
import zlib
from typing import BinaryIO

_BLOCK_BYTES = 1 << 20


class Inflated(io.BufferedIOBase):
    """The deflate stream that starts at the position of `file`. To read further back starts it again."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.start = file, file.tell()
        self.inflater, self.position, self.inflated = zlib.decompressobj(-zlib.MAX_WBITS), 0, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = offset + (0, self.position)[whence]
        return self.position

    def read(self, size: int | None = -1) -> bytes:
        if self.position < self.inflated:
            self.file.seek(self.start)
            self.inflater, self.inflated = zlib.decompressobj(-zlib.MAX_WBITS), 0
        data, end = bytearray(), self.position + (size or 0)
        while self.inflated < end and not self.inflater.eof:
            packed = self.inflater.unconsumed_tail or self.file.read(io.DEFAULT_BUFFER_SIZE)
            block = self.inflater.decompress(packed, min(end - self.inflated, _BLOCK_BYTES))
            if not (packed or block):
                break
            data += block[max(self.position - self.inflated, 0) :]
            self.inflated += len(block)
        self.position += len(data)
        return bytes(data)
