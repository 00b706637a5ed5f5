"""Pascal VOC: an XML file for each image. Corners count from 1, and the last pixel is part of the box."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath

from facedetect.errors import InputError
from facedetect.media.suffixes import suffix

from .entries import Box, Entry, at, flag, number, rectangle
from .image_finder import IMAGE_FOLDERS, Finder, twins, visible
from .text import MAX_BYTES_AN_IMAGE, Node, read_lines, read_xml

_XML_FOLDERS = ("Annotations", "annotation", "annots", "labels", "xml", "xmls")


def read(path: Path, images: Sequence[Path] = ()) -> Iterator[Entry]:
    """`path` is one XML file, a folder of them, or a list in ImageSets."""
    if path.is_dir():
        files = [file for file in visible(path) if suffix(file) == ".xml"]
    else:
        files = [path] if suffix(path) == ".xml" else list(dict.fromkeys(_listed(path)))
    finders = {folder: Finder(images or _folders(folder)) for folder in {file.parent for file in files}}
    described: dict[Path, Path] = {}
    for file in files:
        entry = _entry(file, finders[file.parent])
        if (other := described.setdefault(entry.image, file)) != file:
            raise InputError(f"{entry.place}: {other.name} also describes {entry.image}")
        yield entry


def _listed(path: Path) -> Iterator[Path]:
    root = next(folder.parent for folder in path.parents if folder.name == "ImageSets")
    finder = Finder([root / name for name in (*_XML_FOLDERS, "annotations")], "file")
    for place, line in read_lines(path):
        with at(place):  # the list of one class adds whether each image shows it
            yield finder.find(f"{line}.xml", re.sub(r"\s(-1|0|1)$", "", line).strip() + ".xml")


def _folders(folder: Path) -> list[Path]:
    beside = [root / name for root in (folder, folder.parent) for name in IMAGE_FOLDERS]
    return [folder, *twins(folder, _XML_FOLDERS, IMAGE_FOLDERS), *beside, folder.parent]


def _entry(file: Path, finder: Finder) -> Entry:
    root = read_xml(file, "annotation", MAX_BYTES_AN_IMAGE)
    boxes = [_box(node) for node in root.children("object")]
    with at(root.place):
        width, height = (number(name, root.word(f"size/{name}") or "0") for name in ("width", "height"))
        # Renaming a pair of files leaves the old name inside, so the XML file's own name counts for more.
        stated = PureWindowsPath(root.word("filename"))
        names = [stated.name, file.stem] if stated.stem == file.stem else [file.stem, stated.name]
        return Entry(root.place, finder.find(*names), boxes, (width, height))


def _box(node: Node) -> Box:
    with at(node.place):
        left, top, right, bottom = (
            number(name, node.word(f"bndbox/{name}")) for name in ("xmin", "ymin", "xmax", "ymax")
        )
        stated = node.word("difficult")
        difficult = stated.lower() != "unspecified" and flag("difficult", stated)
        box = rectangle(left - 1, top - 1, right - left + 1, bottom - top + 1, difficult)
        return Box(node.place, box, node.word("name"))
