"""dlib's XML, as its imglab tool writes it: <image file> elements that hold <box top left width height>."""

from collections.abc import Iterator
from pathlib import Path

from .entries import Box, Entry, at, flag, number, rectangle
from .finder import Finder, usual_folders
from .text import Node, parse_xml, read_text


def read(path: Path) -> Iterator[Entry]:
    # dlib declares ISO-8859-1 but copies the bytes of file names as they are. It also never applies EXIF rotation.
    root, finder = parse_xml(path, read_text(path), "dataset"), Finder(usual_folders(path))
    for node in root.children("images/image"):
        boxes = [_box(box) for box in node.children("box")]
        with at(node.place):
            width, height = (number(name, node.get(name, "0")) for name in ("width", "height"))
            yield Entry(node.place, finder.find(node.get("file", "")), boxes, (width, height), "stored")


def _box(node: Node) -> Box:
    with at(node.place):
        x, y, width, height = (number(name, node.get(name, "")) for name in ("left", "top", "width", "height"))
        ignore = any(flag(name, node.get(name, "")) for name in ("ignore", "difficult"))
        return Box(node.place, rectangle(x, y, width, height, ignore), node.word("label"))
