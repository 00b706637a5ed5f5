"""Reading annotation files as text, lines or XML, within limits of size."""

import re
import stat
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from facedetect.errors import InputError, describe
from facedetect.face import FACE_LABEL
from facedetect.xml_tree import Node, parse_xml

from .annotation import Annotation
from .entries import Box, Entry, at, quoted

MAX_BYTES = 256 << 20
MAX_BYTES_A_SET = 1 << 30  # for the formats whose one file is often huge
MAX_BYTES_AN_IMAGE = 16 << 20  # for the formats that keep a file for each image
_HEAD_BYTES = 1 << 14
_BARE_AMPERSAND = re.compile(rb"&(?!(amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")


def read_bytes(path: Path, limit: int = MAX_BYTES, head: bool = False) -> bytes:
    """A whole file of at most `limit` bytes, or the `head` of any file."""
    try:
        with at(str(path)):
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise ValueError("not an ordinary file")
            if status.st_size > limit and not head:
                raise ValueError(f"larger than the limit of {limit >> 20:,} MB for this kind of file")
            with path.open("rb") as file:
                content = file.read(_HEAD_BYTES if head else status.st_size)
            if content.startswith(b"version https://git-lfs") and not head:
                raise ValueError("a Git LFS pointer, not the file itself; run git lfs pull")
            return content
    except OSError as error:
        raise InputError(describe(error)) from None


def as_typed(text: str) -> str:
    """Text that was read as ISO-8859-1, as its format asks, but which most programs write as UTF-8."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text


def read_head(path: Path) -> str:
    """Enough of the start of a file to tell its format by, even if it is in an encoding that will be refused."""
    head = read_bytes(path, head=True).decode("utf-8-sig", "ignore")
    return head.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


def read_lines(path: Path, limit: int = MAX_BYTES) -> Iterator[tuple[str, str]]:
    """The place and the stripped text of each line that is neither blank nor a comment."""
    for index, line in enumerate(read_text(path, limit).split("\n"), 1):
        if (text := line.strip()) and text[0] != "#":
            yield f"{path}, line {index}", text


def read_blocks(path: Path, read_row: Callable[[str], Annotation], find: Callable[[str], Path]) -> Iterator[Entry]:
    """The layout that FDDB and WIDER FACE share: an image's name, its number of faces, and a row for each."""
    lines = deque(read_lines(path))
    while lines:
        (place, name), boxes = lines.popleft(), []
        if not lines:
            raise InputError(f"{place}: the file ends before the number of faces in {quoted(name)}")
        count_place, count = lines.popleft()
        if not (count.isdecimal() and len(count) < 9):
            raise InputError(f"{count_place}: expected the number of faces in {quoted(name)}, not {quoted(count)}")
        if len(lines) < int(count):
            raise InputError(f"{count_place}: the file ends after {len(lines)} of these {count} faces")
        for row_place, row in (lines.popleft() for _ in range(int(count))):
            with at(row_place):
                boxes.append(Box(row_place, read_row(row), FACE_LABEL))
        if not boxes and lines and set(lines[0][1].split()) == {"0"}:  # WIDER's placeholder row
            lines.popleft()
        with at(place):
            yield Entry(place, find(name), boxes, lenient=True)


def read_xml(path: Path, root_tag: str, limit: int = MAX_BYTES, mend: Callable[[bytes], bytes] = bytes) -> Node:
    """dlib and many scripts write names into XML as they are, so a bare & is taken as text. `mend` may do more."""
    content = read_bytes(path, limit)
    if b"\0" not in content and b"<![CDATA[" not in content:
        content = mend(_BARE_AMPERSAND.sub(b"&amp;", content))
    root: Node = parse_xml(content, path)
    if root.tag != root_tag:
        raise InputError(f"{root.place}: expected <{root_tag}>, not {quoted(root.tag)}")
    return root
