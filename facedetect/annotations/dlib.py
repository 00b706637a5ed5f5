"""dlib's XML, as its imglab tool writes it: <image file> elements that hold <box top left width height>."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from facedetect.xml_tree import Node

from .entries import Box, Entry, at, flag, number, rectangle
from .image_finder import ImageFinder, usual_folders
from .text import as_typed, read_xml

_FILE = re.compile(rb"(?<=<image file=')[^<>\n]{1,1024}?(?='( \w+='|\s*/?>))")


def read(path: Path, images: Sequence[Path] = ()) -> Iterator[Entry]:
    """dlib never applies EXIF rotation, so the boxes are on the stored pixels. It declares ISO-8859-1 for any text."""
    root, finder = read_xml(path, "dataset", mend=_quoted_names), ImageFinder(images or usual_folders(path))
    for node in root.children("images/image"):
        boxes = [_box(box) for box in node.children("box")]
        with at(node.place):
            width, height = (number(name, node.get(name, "0")) for name in ("width", "height"))
            yield Entry(node.place, finder.find(as_typed(node.get("file", ""))), boxes, (width, height), "stored")


def _box(node: Node) -> Box:
    with at(node.place):
        x, y, width, height = (number(name, node.get(name, "")) for name in ("left", "top", "width", "height"))
        ignore = any(flag(name, node.get(name, "")) for name in ("ignore", "difficult"))
        return Box(node.place, rectangle(x, y, width, height, ignore), as_typed(node.word("label")))


def _quoted_names(content: bytes) -> bytes:
    """dlib escapes nothing, not even an apostrophe within the apostrophes round a file's name."""
    return _FILE.sub(lambda name: name[0].replace(b"'", b"&apos;"), content)
