"""Pascal VOC: an XML file for each image. Corners count from 1, and the last pixel is part of the box.

The XML of MIT's LabelMe site has the same outer elements, with a <polygon> in place of the <bndbox>.
"""

import re
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path, PureWindowsPath

from facedetect.face import Frame
from facedetect.media.suffixes import suffix
from facedetect.xml_tree import Node

from .entries import Box, Entry, at, enclosing, flag, number, rectangle
from .image_finder import LABEL_FOLDERS, ImageFinder, existing, files_of_images, folders_of_pair
from .text import MAX_BYTES_AN_IMAGE, read_lines, read_xml

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read(path: Path, images: Sequence[Path] = ()) -> Iterator[Entry]:
    """`path` is one XML file, a folder of them, or a list in ImageSets."""
    is_list = suffix(path) != ".xml" and not path.is_dir()
    files = list(dict.fromkeys(_listed(path))) if is_list else files_of_images(path, ".xml")
    finders = {folder: ImageFinder(images or folders_of_pair(folder)) for folder in {file.parent for file in files}}
    for file in files:
        yield _entry(file, finders[file.parent])


def format_voc(frame: Frame, image: str) -> bytes:
    """`image` is the way to it from the XML file."""
    objects = "".join(
        f"  <object>\n    <name>{escape(face.label)}</name>\n    <pose>Unspecified</pose>\n"
        f"    <truncated>0</truncated>\n    <difficult>0</difficult>\n    <score>{face.score:.6f}</score>\n"
        f"    <bndbox><xmin>{face.x + 1}</xmin><ymin>{face.y + 1}</ymin>"
        f"<xmax>{face.x + face.width}</xmax><ymax>{face.y + face.height}</ymax></bndbox>\n  </object>\n"
        for face in frame.faces
    )
    return (
        f"<annotation>\n  <filename>{escape(image.rpartition('/')[2])}</filename>\n  <path>{escape(image)}</path>\n"
        f"  <size><width>{frame.width}</width><height>{frame.height}</height><depth>3</depth></size>\n"
        f"  <segmented>0</segmented>\n{objects}</annotation>\n"
    ).encode()


def _listed(path: Path) -> Iterator[Path]:
    root = next(folder.parent for folder in path.parents if folder.name == "ImageSets")
    finder = ImageFinder([root / name for name in LABEL_FOLDERS])
    for place, line in read_lines(path):
        with at(place):  # the list of one class adds whether each image shows it
            yield existing(finder.find(f"{line}.xml", re.sub(r"\s(-1|0|1)$", "", line).strip() + ".xml"), "file")


def _entry(file: Path, finder: ImageFinder) -> Entry:
    root = read_xml(file, "annotation", MAX_BYTES_AN_IMAGE)
    boxes = [_box(node) for node in root.children(".//object") if node.word("deleted") != "1"]
    with at(root.place):
        width = number("width", root.word("size/width") or root.word("imagesize/ncols") or "0")
        height = number("height", root.word("size/height") or root.word("imagesize/nrows") or "0")
        # An absolute <path> says where the image once was, and a copy of the dataset must not lead back there.
        name, path = PureWindowsPath(root.word("filename")).name, PureWindowsPath(root.word("path"))
        stated = path.as_posix() if name and path.name == name and not path.anchor else name
        return Entry(root.place, finder.find_pair(file, stated), boxes, (width, height))


def _box(node: Node) -> Box:
    with at(node.place):
        stated = node.word("difficult")
        difficult = stated.lower() != "unspecified" and flag("difficult", stated)
        corners = [point.word(axis) for point in node.children("polygon/pt") for axis in "xy"]
        corners = corners or [box.word(name) for box in node.children("segm/box") for name in _CORNERS]
        if node.children("bndbox"):
            left, top, right, bottom = (number(name, node.word(f"bndbox/{name}")) for name in _CORNERS)
            box = rectangle(left - 1, top - 1, right - left + 1, bottom - top + 1, difficult)
        elif corners:
            box = enclosing([number("a coordinate", value) for value in corners], difficult)
        else:
            raise ValueError("an <object> has neither VOC's <bndbox> nor LabelMe's <polygon>")
        return Box(node.place, box, node.word("name"), score=number("score", node.word("score") or "1"))
