"""Reading annotation files as text, lines or XML, within limits of size."""

import stat
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from facedetect.errors import InputError, describe

from .entries import at, quoted

MAX_BYTES = 256 << 20
MAX_BYTES_AN_IMAGE = 16 << 20  # for the formats that keep a file for each image
_HEAD_BYTES = 1 << 14

Line = tuple[str, str]  # its place and its text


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
                return file.read(_HEAD_BYTES if head else status.st_size)
    except OSError as error:
        raise InputError(describe(error)) from None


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


def read_lines(path: Path, limit: int = MAX_BYTES) -> Iterator[Line]:
    """The lines that are neither blank nor comments, stripped."""
    for index, line in enumerate(read_text(path, limit).split("\n"), 1):
        if (text := line.strip()) and text[0] != "#":
            yield f"{path}, line {index}", text


def read_blocks(path: Path) -> Iterator[tuple[Line, list[Line]]]:
    """Each name and its rows, in the layout that FDDB and WIDER FACE share: a name, a count, and that many rows."""
    lines = list(read_lines(path))
    index = 0
    while index < len(lines):
        (place, name), (count_place, count) = lines[index], lines[min(index + 1, len(lines) - 1)]
        if index + 1 == len(lines):
            raise InputError(f"{place}: the file ends before the number of faces in {quoted(name)}")
        if not (count.isdecimal() and len(count) < 9):
            raise InputError(f"{count_place}: expected the number of faces in {quoted(name)}, not {quoted(count)}")
        rows = lines[index + 2 : index + 2 + int(count)]
        if len(rows) < int(count):
            raise InputError(f"{count_place}: the file ends after {len(rows)} of these {count} faces")
        yield (place, name), rows
        index += 2 + len(rows)
        if not rows and index < len(lines) and set(lines[index][1].split()) == {"0"}:  # WIDER's placeholder row
            index += 1


class Node(Element):
    """An XML element that knows where it starts. Its tag and attribute names are in lower case."""

    place = ""

    def children(self, path: str) -> list["Node"]:
        return [child for child in self.iterfind(path) if isinstance(child, Node)]

    def word(self, path: str) -> str:
        return self.findtext(path, "").strip()


def read_xml(path: Path, root_tag: str, limit: int = MAX_BYTES) -> Node:
    content = read_bytes(path, limit)
    builder, parser = TreeBuilder(Node), expat.ParserCreate()
    body = content.lstrip()  # XML allows nothing before its declaration, but editors leave blank lines there
    skipped = content.count(b"\n", 0, len(content) - len(body))

    def place() -> str:
        return f"{path}, line {parser.CurrentLineNumber + skipped}"

    def start(tag: str, attributes: dict[str, str]) -> None:
        node = builder.start(tag.lower(), {name.lower(): value for name, value in attributes.items()})
        assert isinstance(node, Node)
        node.place = place()

    def doctype(name: str, system: str | None, public: str | None, has_definitions: bool) -> None:
        if has_definitions:
            raise InputError(f"{place()}: a DOCTYPE with definitions is refused, as they could expand without limit")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, lambda tag: builder.end(tag.lower())
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, doctype
    try:
        parser.Parse(body, True)
    except InputError:
        raise
    except expat.ExpatError as error:
        raise InputError(f"{place()}: not valid XML: {expat.ErrorString(error.code)}") from None
    except (LookupError, ValueError):
        raise InputError(f"{place()}: the declared encoding is not supported; save the file as UTF-8") from None
    root = builder.close()
    assert isinstance(root, Node)
    if root.tag != root_tag:
        raise InputError(f"{root.place}: expected <{root_tag}>, not {quoted(root.tag)}")
    return root
