"""LabelMe: a JSON file for each image, with shapes that each have a label and points.

Shapes with one `group_id` make one object: the pieces of an outline, or a box and its landmarks.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from facedetect.errors import InputError
from facedetect.face import LANDMARKS, Frame

from .entries import IGNORE_FLAGS, Box, Entry, at, enclosing, flag, number, quoted
from .image_finder import ImageFinder, files_of_images, folders_of_pair
from .json_records import Record, parse_json, points, records, stated_size, word
from .text import MAX_BYTES, read_text

_VERSION = "5.5.0"
_IGNORED_REGION, _BACKGROUND = "__ignore__", "_background_"  # labels with a meaning of their own
_OUTLINES = ("polygon", "mask")
_WITHOUT_AREA = ("point", "points", "line", "linestrip")


class _Shape(NamedTuple):
    place: str
    kind: str
    label: str
    points: list[float]
    ignore: bool
    score: float


def read(path: Path, images: Sequence[Path] = ()) -> Iterator[Entry]:
    """`path` is one JSON file, or a folder of them."""
    finder = ImageFinder(images or folders_of_pair(path if path.is_dir() else path.parent))
    for file in files_of_images(path, ".json"):
        document = parse_json(read_text(file, MAX_BYTES), file)  # it may hold a copy of the image
        if not (isinstance(document, dict) and "shapes" in document):
            if path.is_dir():
                continue
            raise InputError(f'{file}: not a LabelMe file, which has a list of "shapes"')
        groups = defaultdict(list)
        for place, record in records(file, document, "shapes"):
            with at(place):
                groups[word(record, "group_id", "")].append(_shape(place, record))
        boxes = [box for group, shapes in groups.items() for box in _boxes(shapes, bool(group))]
        with at(str(file)):
            image = finder.find_pair(file, word(document, "imagePath", ""))
            size = stated_size(document, ("imageWidth", "imageHeight"))
        strays = [shape for shapes in groups.values() for shape in shapes if _is_stray(shape)]
        doubt = f"{strays[0].place}: a {strays[0].kind} covers nothing; draw a box in its place" if strays else ""
        yield Entry(str(file), image, boxes, size, doubt=doubt)


def format_labelme(frame: Frame, image: str) -> bytes:
    """`image` is the way to it from the JSON file."""
    shapes: list[Record] = []
    for group, face in enumerate(frame.faces, 1):
        corners = [[face.x, face.y], [face.x + face.width, face.y + face.height]]
        shared: Record = {"group_id": group if face.landmarks else None, "flags": {}}
        score = round(face.score, 6)
        shapes.append({"label": face.label, "shape_type": "rectangle", "points": corners, "score": score, **shared})
        for name, (x, y) in zip(LANDMARKS, face.landmarks or (), strict=False):
            shapes.append({"label": name, "shape_type": "point", "points": [[round(x, 1), round(y, 1)]], **shared})
    picture = {"imagePath": image, "imageData": None, "imageHeight": frame.height, "imageWidth": frame.width}
    return json.dumps({"version": _VERSION, "flags": {}, "shapes": shapes, **picture}).encode() + b"\n"


def _shape(place: str, record: Record) -> _Shape:
    kind, corners = word(record, "shape_type", "polygon"), points(record, "points")
    if kind not in ("rectangle", "circle", "rotation", "oriented_rectangle", *_OUTLINES, *_WITHOUT_AREA):
        raise ValueError(f"the shape_type {quoted(kind)} is not one of LabelMe's")
    if not corners or (kind == "circle" and len(corners) != 4):
        raise ValueError(f"a {kind} cannot have {len(corners) // 2} points")
    if kind == "circle":  # its centre, and a point on it
        x, y, radius = *corners[:2], math.dist(corners[:2], corners[2:])
        corners = [x - radius, y - radius, x + radius, y + radius]
    flags = record | (record["flags"] if isinstance(record.get("flags"), dict) else {})
    ignore = any(flag(name, word(flags, name, "")) for name in IGNORE_FLAGS)
    if (label := word(record, "label")) == _IGNORED_REGION:
        label, ignore = "", True  # for every class
    return _Shape(place, kind, label, corners, ignore, number("score", word(record, "score", "1")))


def _is_stray(shape: _Shape) -> bool:
    """Whether it marks something without covering it. Deleting a face's box leaves its landmarks, which is no harm."""
    return shape.kind in _WITHOUT_AREA and shape.label not in LANDMARKS


def _boxes(shapes: list[_Shape], are_grouped: bool) -> list[Box]:
    """Rectangles are never joined: one that was copied in the editor keeps the group of the first."""
    objects: dict[str | int, list[_Shape]] = defaultdict(list)
    for index, shape in enumerate(shapes):
        if shape.kind not in _WITHOUT_AREA and shape.label != _BACKGROUND:
            objects[shape.label if are_grouped and shape.kind in _OUTLINES else index].append(shape)
    boxes = []
    for first, *others in objects.values():
        corners = [value for piece in (first, *others) for value in piece.points]
        boxes.append(Box(first.place, enclosing(corners, first.ignore), first.label, score=first.score))
    marks = [shape for name in LANDMARKS for shape in shapes if (shape.kind, shape.label) == ("point", name)]
    if len(boxes) == 1 and tuple(shape.label for shape in marks) == LANDMARKS:
        return [boxes[0].marked([value for shape in marks for value in shape.points[:2]])]
    return boxes
