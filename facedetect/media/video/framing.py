"""Telling whether a video file is whole.

FFmpeg skips what it cannot parse, and takes an early end for the real one, without a word. But every container is a
chain of records, each of which says where the next begins. If the chain breaks, something was lost.
"""

import io
import re
from collections.abc import Callable
from typing import IO

DAMAGED, CUT_SHORT = "damaged", "cut short"

SEGMENT, CLUSTER = 0x18538067, 0x1F43B675
_MATROSKA_ELEMENTS = {
    *(0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770, 0x1254C367),  # a segment's, but clusters
    *(0xE7, 0x5854, 0xA7, 0xAB, 0xA3, 0xA0, 0xAF),  # a cluster's
    *(0x1A45DFA3, 0xEC, 0xBF),  # the header, padding and checksums
}
_FOUR_LETTERS = re.compile(rb"[ -~]{4}")
_TO_THE_END = -1
_PACK_START = b"\0\0\1\xba"


class _File:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.length = stream.seek(0, io.SEEK_END)

    def read(self, position: int, size: int) -> bytes:
        self._stream.seek(min(position, self.length))
        return self._stream.read(size)

    def head(self, position: int) -> bytes:
        """The first bytes of a record, filled up if the file ends among them."""
        return self.read(position, 40).ljust(40, b"\xff")

    def number(self, position: int, size: int) -> int:
        """A little-endian one."""
        return int.from_bytes(self.read(position, size), "little")

    def follow(self, start: int, end: int, record_size: Callable[[bytes], int | None]) -> str | None:
        """Follow the chain to `end`. `record_size` is given each `head`, and returns None for nonsense."""
        if end > self.length:
            return CUT_SHORT
        while start < end:
            if not (size := record_size(self.head(start))):
                return DAMAGED
            start = end if size == _TO_THE_END else start + size
        return CUT_SHORT if start > self.length else None


def find_break(stream: IO[bytes], format_name: str) -> str | None:
    """`DAMAGED`, `CUT_SHORT` or None, for a file of the format that FFmpeg calls `format_name`."""
    check = _CHECKS.get(format_name.partition(",")[0])
    return check(_File(stream)) if check else None


def _matroska(file: _File) -> str | None:
    def record_size(head: bytes) -> int | None:
        name, header_size, size = _element(head)
        if name in (SEGMENT, CLUSTER):  # go inside
            return header_size
        return header_size + size if name in _MATROSKA_ELEMENTS else None

    start = record_size(file.head(0)) or 0
    name, header_size, size = _element(file.head(start))
    return file.follow(start, start + header_size + size if name == SEGMENT and size else file.length, record_size)


def _element(head: bytes) -> tuple[int, int, int]:
    """A Matroska element's id, and the sizes of its header and its content, which a live recording leaves at 0."""
    id_size = 9 - head[0].bit_length()  # leading zeros tell how long the id is, and then the size (RFC 8794)
    size_size = 9 - head[id_size].bit_length()
    unknown = (1 << 7 * size_size) - 1
    size = int.from_bytes(head[id_size : id_size + size_size]) & unknown
    return int.from_bytes(head[:id_size]), id_size + size_size, 0 if size == unknown else size


def _mp4(file: _File) -> str | None:
    """Only a file in fragments can lose frames here. Any other has one index, and may end in its maker's own data."""
    names = set()

    def box_size(head: bytes) -> int | None:
        names.add(head[4:8])
        size = int.from_bytes(head[:4])
        if size == 0 and _FOUR_LETTERS.match(head, 4):  # it runs to the end of the file
            return _TO_THE_END
        size = int.from_bytes(head[8:16]) if size == 1 else size
        return size if _FOUR_LETTERS.match(head, 4) and size >= 8 else None

    problem = file.follow(0, file.length, box_size)
    return problem if b"moof" in names else None


def _avi(file: _File) -> str | None:
    """The outer chunks, of which the last is the index. That in turn shows any loss among the frames."""

    def chunk_size(head: bytes) -> int | None:
        size = int.from_bytes(head[4:8], "little")
        return 8 + size + size % 2 if _FOUR_LETTERS.match(head) else None

    start, problem = 0, None
    while not problem and file.read(start, 4) == b"RIFF":  # a large file has several
        if (size := file.number(start + 4, 4)) == 0xFFFFFFFF:  # written to a pipe
            break
        # Some cameras are a few bytes out in their sizes.
        problem = CUT_SHORT if start + size > file.length else file.follow(start + 12, start + size, chunk_size)
        start += 8 + size + size % 2
    return problem


def _flv(file: _File) -> str | None:
    def tag_size(head: bytes) -> int | None:
        if head.startswith(b"FLV"):
            return int.from_bytes(head[5:9]) + 4
        is_tag = head[0] & 0x1F in (8, 9, 18)  # sound, picture or text
        return 11 + int.from_bytes(head[1:4]) + 4 if is_tag else None

    return file.follow(0, file.length, tag_size)


def _asf(file: _File) -> str | None:
    """Packets of one size, which begin alike if they have error correction, as nearly all do."""
    header = file.read(0, min(file.number(16, 8), 1 << 20))
    properties = header.find(bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365"))
    data_start, packet_size = file.number(16, 8), file.number(properties + 92, 4)
    if properties < 0 or file.number(properties + 88, 4) & 1:  # a broadcast, which states no length
        return None
    start, end = data_start + 50, data_start + file.number(data_start + 16, 8)
    if file.read(end, 16) == bytes(16):  # where the index should begin
        return DAMAGED
    if end <= file.length and 0 < file.number(start, 1) < 0x80:
        return None
    return file.follow(start, end, lambda head: packet_size if head[0] == 0x82 else None)


def _transport_stream(file: _File) -> str | None:
    """Packets of one size that begin with "G". Camcorders put 4 bytes before each, and broadcasts 16 after."""
    head = file.read(0, 6 * 204)
    starts = ((start, size) for size in (188, 192, 204) for start in range(size))
    found = next(((start, size) for start, size in starts if head[start::size].startswith(b"G" * 5)), None)
    if found is None:
        return DAMAGED if file.length >= 6 * 204 else None
    start, size = found
    for position in range(start, file.length, size << 12):
        if file.read(position, size << 12)[::size].strip(b"G"):
            return DAMAGED
    return CUT_SHORT if (file.length - start) % size not in (0, 188) else None


def _program_stream(file: _File) -> str | None:
    def packet_size(head: bytes) -> int | None:
        if head.startswith(bytes(3)):  # a Video CD pads with 20 zeros
            n_zeros = len(head) - len(rest := head.lstrip(b"\0"))
            return None if n_zeros > 32 else n_zeros - 2 * rest.startswith(b"\1")
        if not head.startswith(b"\0\0\1") or head[3] < 0xB9:
            return None
        if head.startswith(_PACK_START):
            return 14 + (head[13] & 7) if head[4] >> 6 == 1 else 12  # MPEG-2 or MPEG-1
        return 4 if head[3] == 0xB9 else 6 + int.from_bytes(head[4:6])

    head = file.read(0, 256)  # surveillance cameras put a header of their own first
    if head.startswith(b"RIFF"):  # a disc's sectors, with other data between the packs
        return None
    return file.follow(head.index(_PACK_START), file.length, packet_size) if _PACK_START in head else DAMAGED


def _motion_jpeg(file: _File) -> str | None:
    """The last picture to start must also end."""
    tail = file.read(max(0, file.length - (1 << 16)), 1 << 16)
    return None if tail.rfind(b"\xff\xd9") > tail.rfind(b"\xff\xd8") else CUT_SHORT


_CHECKS = {
    "mjpeg": _motion_jpeg,
    "jpeg_pipe": _motion_jpeg,
    "matroska": _matroska,
    "mov": _mp4,
    "avi": _avi,
    "flv": _flv,
    "asf": _asf,
    "mpegts": _transport_stream,
    "mpeg": _program_stream,
}
