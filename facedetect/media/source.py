"""Opening a path, bytes or a file as one seekable stream, and naming it in errors."""

import contextlib
import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from facedetect.errors import ImageError, describe

FileLike = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]

MAX_PIXELS = 250_000_000
_LFS_POINTER = b"version https://git-lfs"


class UnknownFormatError(ImageError):
    """The content is in no format that is read, as opposed to a damaged file in one that is."""


@dataclass(frozen=True)
class Source:
    """A seekable stream, and what to call it."""

    stream: IO[bytes]
    name: str

    def head(self, size: int) -> bytes:
        """The first bytes. The stream is left at its start."""
        self.stream.seek(0)
        head = self.stream.read(size)
        self.stream.seek(0)
        return head


def check_size(name: str, width: int, height: int) -> None:
    """Refuse a picture that is over the limit, before it is decoded."""
    if width * height > MAX_PIXELS:
        raise ImageError(f"{name}: {width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")


@contextlib.contextmanager
def codec_errors(name: str, failure: str = "cannot be decoded") -> Iterator[None]:
    """Report what a codec raises as an ImageError. On damaged files, codecs raise errors of every type."""
    try:
        yield
    except ImageError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or describe(error) or type(error).__name__
        raise ImageError(f"{name}: {failure}: {' '.join(cause.split())}") from error


@contextlib.contextmanager
def open_source(file: FileLike, name: str | None = None) -> Iterator[Source]:
    """`file` as a Source. A file object is read from its start, or from where it is if it is a pipe, and left open."""
    with contextlib.ExitStack() as stack:
        stream: IO[bytes]
        if isinstance(file, str | os.PathLike):
            name = name or os.fsdecode(file)
            try:
                stream = stack.enter_context(open(file, "rb"))
            except (OSError, ValueError) as error:
                raise ImageError(f"{name}: {getattr(error, 'strerror', error)}") from error
        elif isinstance(file, bytes | bytearray | memoryview):
            stream = io.BytesIO(file)
        elif isinstance(file, io.TextIOBase):
            raise ImageError(f"{getattr(file, 'name', 'the file')}: opened as text; open it with mode 'rb'")
        elif hasattr(file, "read"):
            stream = file
        else:
            raise ImageError(f"an image is a path, bytes, a file, a PIL image or an array, not {type(file).__name__}")
        name = name or str(getattr(stream, "name", "the data"))
        if not (hasattr(stream, "seekable") and stream.seekable()):
            stream = io.BytesIO(stream.read())
        source = Source(stream, name)
        if not source.head(1):
            raise UnknownFormatError(f"{name}: the file is empty")
        if source.head(len(_LFS_POINTER)) == _LFS_POINTER:
            raise ImageError(f"{name}: a Git LFS pointer, not the file itself; run git lfs pull")
        yield source
