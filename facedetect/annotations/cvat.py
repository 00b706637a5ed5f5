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
from .json_records import stated_size
from .landmarks import from_keypoints
from .text import read_xml

_SHAPES = ("box", "polygon", "ellipse", "mask")


def read(path: Path, images: Sequence[Path] = ()) -> Iterator[Entry]:
    """A project's images lie in a folder for each subset, and may have the same names as another's."""
    root, folders = read_xml(path, "annotations"), list(images or usual_folders(path))
    finder = functools.cache(lambda subset: ImageFinder([*(folder / subset for folder in folders), *folders]))
    for node in root.children("image"):
        with at(node.place):
            subset, nodes = node.get("subset", ""), node.children("*")
            image, size = finder(subset).find(node.get("name", "")), stated_size(node.attrib)
        yield Entry(node.place, image, _boxes(nodes), size, subset=subset, doubt=_doubt(nodes))
    frames: dict[tuple[str, int], list[Node]] = defaultdict(list)
    for track in root.children("track"):
        for node in track.children("*"):
            node.attrib = track.attrib | node.attrib  # its label, group and subset are the track's
            with at(node.place):
                if not flag("outside", node.get("outside", "")):
                    frames[node.get("subset", ""), int(number("frame", node.get("frame", "")))].append(node)
    for (subset, frame), nodes in sorted(frames.items()):
        if boxes := _boxes(nodes):
            with at(place := boxes[0].place):
                yield Entry(place, finder(subset).find(f"frame_{frame:06}"), boxes, subset=subset, doubt=_doubt(nodes))


def _boxes(nodes: list[Node]) -> list[Box]:
    """Five points that are grouped with one shape are its landmarks."""
    shapes, boxes = [node for node in nodes if node.tag in _SHAPES], []
    sizes = Counter(shape.get("group_id", "0") for shape in shapes)
    marks: dict[str, list[float]] = defaultdict(list)
    for node in nodes:
        if node.tag == "points" and (group := node.get("group_id", "0")) != "0" and sizes[group] == 1:
            with at(node.place):
                marks[group] += _points(node)
    for shape in shapes:
        attributes = {node.get("name", "").lower(): node.text or "" for node in shape.children("attribute")}
        with at(shape.place):
            ignore = any(flag(name, attributes.get(name, "")) for name in IGNORE_FLAGS)
            box = Box(shape.place, rectangle(*_bounds(shape)[:4], ignore), shape.get("label", ""))
        found = marks[shape.get("group_id", "0")]
        boxes.append(box.marked(from_keypoints(found) if len(found) == 10 else ()))
    return boxes


def _doubt(nodes: list[Node]) -> str:
    """A line or a point that is grouped with no shape marks something without covering it."""
    groups = {node.get("group_id") for node in nodes if node.tag in _SHAPES} - {None, "0"}
    strays = (node for node in nodes if node.tag not in (*_SHAPES, "tag") and node.get("group_id") not in groups)
    return next((f"{node.place}: <{node.tag}> covers nothing; draw a box in its place" for node in strays), "")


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
