"""A segment: a stretch of the log, as blocks of rows. docs/run-folder.md gives the format."""

import mmap
import re
import zlib
from array import array
from pathlib import Path
from typing import Any

import numpy as np
import zstandard

from ginrl.errors import Damaged

_NAME = re.compile(r"(\d{12,})-([0-9a-f]{8})\.seg")


class Codec:
    """Turns rows into the bytes of a block, and back."""

    def __init__(self, compress: bool) -> None:
        self.compress = compress
        self._compressor = zstandard.ZstdCompressor(level=3)
        self._decompressor = zstandard.ZstdDecompressor()

    def encode(self, rows: bytes) -> bytes:
        if not self.compress:
            return rows
        packed = self._compressor.compress(rows)
        # Zstandard's own checksum covers the unpacked bytes, so it would slow every read.
        return packed + zlib.crc32(packed).to_bytes(4, "little")

    def decode(self, block: bytes) -> bytes:
        """Returns the rows of a compressed block. Raises ValueError if it is damaged."""
        packed = block[:-4]
        if not packed or zlib.crc32(packed) != int.from_bytes(block[-4:], "little"):
            raise ValueError("has a block that fails its checksum")
        return self._decompressor.decompress(packed)


class Segment:
    """Grows in memory until it is sealed. From then on it is a file that never changes.

    A chunk is the same few consecutive times in every stream, as one block for each stream. The
    last observation of a truncated episode is no step, so it is a block by itself, a "final".

    Attributes:
        start: the time of its first row.
        path: its file, once sealed.
        pinned: whether a checkpoint may refer to the file.
    """

    def __init__(self, start: int) -> None:
        self.start = start
        self.path: Path | None = None
        self.pinned = False
        self.size = 0
        self._data: bytearray | mmap.mmap | None = bytearray()
        self._blocks = array("q")  # Offset, then size, of each block of each chunk.
        self._finals: dict[int, tuple[int, int]] = {}  # Offset and size, by step id.

    @property
    def num_blocks(self) -> int:
        return len(self._blocks) // 2

    def append_block(self, block: bytes) -> None:
        self._blocks.extend(self._append(block))

    def append_final(self, step: int, block: bytes) -> None:
        self._finals[step] = self._append(block)

    def block(self, index: int, skip: int = 0, size: int | None = None) -> bytes:
        """Returns a block, or `size` of its bytes after the first `skip`."""
        offset = self._blocks[2 * index] + skip
        return self._read(offset, self._blocks[2 * index + 1] if size is None else size)

    def final(self, step: int) -> bytes:
        return self._read(*self._finals[step])

    def seal(self, directory: Path) -> None:
        """Writes the file. It is a plain write: through a mapping, a full disk is a SIGBUS."""
        content = self._content()
        path = directory / f"{self.start:012d}-{zlib.crc32(content):08x}.seg"
        directory.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        self.path, self._data = path, None

    def set_mapped(self, mapped: bool) -> None:
        """Maps the sealed file, or lets go of its mapping, its pages and its descriptor."""
        if mapped and self._data is None and self.path:
            with self.path.open("rb") as file:
                self._data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        elif not mapped and isinstance(self._data, mmap.mmap):
            self._data.close()
            self._data = None

    def state_dict(self) -> dict[str, Any]:
        self.pinned = self.path is not None
        return {"start": self.start, "content": self.path or self._content()}

    @classmethod
    def restore(cls, start: int, content: Path | bytes) -> "Segment":
        """Rebuilds a segment from its `state_dict`. Raises Damaged if its file is not whole."""
        segment = cls(start)
        if isinstance(content, Path):
            segment.path, segment.pinned = content, True
            content = _verified_content(content)
        num_blocks, num_finals = np.frombuffer(content[-16:], "<i8").tolist()
        segment.size = len(content) - 8 * (2 * num_blocks + 3 * num_finals + 2)
        index = np.frombuffer(content[segment.size : -16], "<i8").tolist()
        segment._blocks = array("q", index[: 2 * num_blocks])
        finals = index[2 * num_blocks :]
        segment._finals = {
            finals[i]: (finals[i + 1], finals[i + 2]) for i in range(0, len(finals), 3)
        }
        segment._data = None if segment.path else bytearray(content[: segment.size])
        return segment

    def _append(self, block: bytes) -> tuple[int, int]:
        assert isinstance(self._data, bytearray), "a sealed segment never changes"
        self._data += block
        self.size += len(block)
        return self.size - len(block), len(block)

    def _content(self) -> bytes:
        assert isinstance(self._data, bytearray), "a sealed segment is in its file"
        finals = [number for step, span in self._finals.items() for number in (step, *span)]
        index = np.array([*self._blocks, *finals, self.num_blocks, len(self._finals)], "<i8")
        return b"".join([self._data, index.tobytes()])

    def _read(self, offset: int, size: int) -> Any:
        if self._data is not None:
            return self._data[offset : offset + size]  # A copy, so no view outlives a mapping.
        assert self.path is not None
        try:
            with self.path.open("rb", buffering=0) as file:
                file.seek(offset)
                data = file.read(size)
        except FileNotFoundError:
            raise Damaged(self.path, "is missing") from None
        if len(data) < size:
            raise Damaged(self.path, "is cut short")
        return data


def _verified_content(path: Path) -> bytes:
    name = _NAME.fullmatch(path.name)
    if not (name and path.is_file()):
        raise Damaged(path, "is missing")
    content = path.read_bytes()
    if zlib.crc32(content) != int(name[2], 16):
        raise Damaged(path, "fails its checksum")
    return content
