"""CVAT's XML: <image> elements that hold shapes or, for a video, <track> elements that hold a shape for each frame."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from facedetect.xml_tree import Node

from .annotation import Annotation, Ellipse
from .entries import IGNORE_FLAGS, Box, Entry, at, enclosing, flag, number, quoted, rectangle, rotated
from .image_finder import ImageFinder, usual_folders
from .landmarks import from_keypoints
from .text import read_xml

_SHAPES = ("box", "polygon", "ellipse", "mask")


def read(path: Path, images: Sequence[Path] = ()) -> Iterator[Entry]:
    """A project's images lie in a folder for each subset, and may have the same names as another's."""
    root, folders = read_xml(path, "annotations"), list(images or usual_folders(path))
    finder = functools.cache(lambda subset: ImageFinder([*(folder / subset for folder in folders), *folders]))
    frames: dict[tuple[str, int], list[Box]] = defaultdict(list)
    for node in root.children("image"):
        boxes = _boxes(node)
        with at(node.place):
            width, height = (number(name, node.get(name, "0")) for name in ("width", "height"))
            subset = node.get("subset", "")
            image = finder(subset).find(node.get("name", ""))
            yield Entry(node.place, image, boxes, (width, height), subset=subset, doubt=_doubt(node))
    for track in root.children("track"):
        for shape in track.children("*"):
            with at(shape.place):
                if shape.tag in _SHAPES and not flag("outside", shape.get("outside", "")):
                    frame = int(number("frame", shape.get("frame", "")))
                    frames[track.get("subset", ""), frame].append(_box(shape, track.get("label", "")))
    for (subset, frame), boxes in sorted(frames.items()):
        with at(boxes[0].place):
            yield Entry(boxes[0].place, finder(subset).find(f"frame_{frame:06}"), boxes, subset=subset)


def _boxes(image: Node) -> list[Box]:
    """Five points that are grouped with one shape are its landmarks."""
    shapes = [shape for shape in image.children("*") if shape.tag in _SHAPES]
    sizes = Counter(shape.get("group_id", "0") for shape in shapes)
    marks: dict[str, list[float]] = defaultdict(list)
    for node in image.children("points"):
        if (group := node.get("group_id", "0")) != "0" and sizes[group] == 1:
            with at(node.place):
                marks[group] += _points(node)
    boxes = []
    for shape in shapes:
        found = marks[shape.get("group_id", "0")]
        with at(shape.place):
            boxes.append(_box(shape, shape.get("label", "")).marked(from_keypoints(found) if len(found) == 10 else ()))
    return boxes


def _doubt(image: Node) -> str:
    """A line or a point that is grouped with no shape marks something without covering it."""
    groups = {shape.get("group_id") for shape in image if shape.tag in _SHAPES} - {None, "0"}
    for node in image.children("*"):
        if node.tag not in (*_SHAPES, "tag") and node.get("group_id") not in groups:
            return f"{node.place}: <{node.tag}> covers nothing; draw a box in its place"
    return ""


def _box(shape: Node, label: str) -> Box:
    attributes = {node.get("name", "").lower(): node.text or "" for node in shape.children("attribute")}
    ignore = any(flag(name, attributes.get(name, "")) for name in IGNORE_FLAGS)
    box = _bounds(shape)
    return Box(shape.place, rectangle(box.x, box.y, box.width, box.height, ignore), label)


def _bounds(shape: Node) -> Annotation:
    def numbers(*names: str) -> list[float]:
        return [number(name, shape.get(name, "")) for name in names]

    degrees = number("rotation", shape.get("rotation", "0"))
    if shape.tag == "box":
        return rotated(enclosing(numbers("xtl", "ytl", "xbr", "ybr")), degrees)
    if shape.tag == "ellipse":
        across, down, x, y = numbers("rx", "ry", "cx", "cy")
        return Ellipse.from_axes(across, down, math.radians(degrees), x, y)
    if shape.tag == "mask":
        x, y, width, height = numbers("left", "top", "width", "height")
        return Annotation(x, y, width, height)
    return enclosing(_points(shape))


def _points(node: Node) -> list[float]:
    pairs = [pair.split(",") for pair in node.get("points", "").split(";")]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"points is {quoted(node.get('points'))}; write x,y;x,y and so on")
    return [number("a coordinate", value) for pair in pairs for value in pair]
