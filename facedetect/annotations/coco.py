"""COCO: one JSON file that lists images, categories, and annotations with a bbox of x, y, width, height."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from facedetect.errors import InputError
from facedetect.face import LANDMARKS, Frame

from .entries import IGNORE_FLAGS, Box, Entry, at, flag, number, quoted, rectangle, rotated
from .image_finder import ImageFinder, usual_folders
from .json_records import Record, parse_json, records, stated_size, word
from .landmarks import from_keypoints
from .text import MAX_BYTES_A_SET, read_text

_VISIBLE = 2


def read(path: Path, images: Sequence[Path] = ()) -> Iterator[Entry]:
    document = _parse(path)
    categories = {}
    for place, record in records(path, document, "categories"):
        with at(place):
            categories[word(record, "id")] = word(record, "name"), record.get("keypoints")
    finder, entries = ImageFinder(images or _folders(path, document)), dict[str, Entry]()
    for place, record in records(path, document, "images"):
        with at(place):
            if (key := word(record, "id")) in entries:
                raise ValueError(f"another image has the id {quoted(key)}")
            entries[key] = Entry(place, finder.find(word(record, "file_name")), [], stated_size(record))
    for place, record in records(path, document, "annotations"):
        with at(place):
            if (key := word(record, "image_id")) not in entries:
                raise ValueError(f"no image has the id {quoted(key)}")
            entries[key].boxes.append(_box(place, record, categories))
    if document["annotations"] and all(map(_gives_corners, document["annotations"])):
        raise InputError(f"{path}: the areas show that each bbox is two corners; COCO's is [x, y, width, height]")
    yield from entries.values()


class CocoWriter:
    """Writes the annotations to `stream` as they come, and the images, of which less must be held, at the end."""

    def __init__(self, stream: IO[bytes], image_folder: str, landmarks: bool) -> None:
        self._stream, self._landmarks, self._n_annotations = stream, landmarks, 0
        self._sizes: dict[str, tuple[int, int]] = {}
        info = {"description": "Model-labelled by facedetect", "image_folder": image_folder}
        stream.write(b'{"info": %b, "licenses": [], "annotations": [' % json.dumps(info).encode())

    def add(self, name: str, frame: Frame, classes: Sequence[str]) -> None:
        if name in self._sizes:  # a photo that is given twice would have each of its faces twice
            return
        self._sizes[name] = frame.size
        for face in frame.faces:
            record: Record = {"image_id": len(self._sizes), "category_id": 1 + classes.index(face.label)}
            record |= {"bbox": face.box, "area": face.width * face.height, "iscrowd": 0, "segmentation": []}
            if self._landmarks:
                values = [value for x, y in face.landmarks or () for value in (round(x, 1), round(y, 1), _VISIBLE)]
                record |= {"keypoints": values or [0, 0, 0] * len(LANDMARKS), "num_keypoints": len(values) // 3}
            self._n_annotations += 1
            self._item(self._n_annotations, **record, score=round(face.score, 6))

    def finish(self, classes: Sequence[str]) -> None:
        points = {"keypoints": LANDMARKS, "skeleton": []} if self._landmarks else {}
        categories = [{"id": key, "name": name, "supercategory": name, **points} for key, name in enumerate(classes, 1)]
        self._stream.write(b'\n], "categories": %b, "images": [' % json.dumps(categories).encode())
        for key, (name, (width, height)) in enumerate(self._sizes.items(), 1):
            self._item(key, file_name=name, width=width, height=height)
        self._stream.write(b"\n]}\n")
        self._stream.flush()

    def _item(self, key: int, **fields: object) -> None:
        self._stream.write((b"\n" if key == 1 else b",\n") + json.dumps({"id": key, **fields}).encode())


def _parse(path: Path) -> Record:
    def trim(record: Record) -> Record:
        record.pop("segmentation", None)  # outlines are most of the file, and would take most of the memory
        return record

    document = parse_json(read_text(path, MAX_BYTES_A_SET), path, trim=trim)
    if not (isinstance(document, dict) and {"images", "annotations"} <= document.keys()):
        raise InputError(f'{path}: not a COCO dataset, which has lists of "images" and "annotations"')
    return document


def _folders(path: Path, document: Record) -> list[Path]:
    """annotations/instances_val2017.json goes with val2017 or images/val2017. Our own files name the folder."""
    stated = info.get("image_folder") if isinstance(info := document.get("info"), dict) else None
    ours = [path.parent / stated, Path(stated)] if isinstance(stated, str) else []
    parts = path.stem.partition("_")[2], path.stem.rpartition("_")[2], path.stem
    roots = [root / inner for root in path.parents[:3] for inner in ("images", "")]
    usual = [root / part for root in roots for part in parts if part]
    return [*ours, *usual, path.parent / "data", *usual_folders(path)]


def _box(place: str, record: Record, categories: dict[str, tuple[str, object]]) -> Box:
    values = record.get("bbox")
    if not (isinstance(values, list) and len(values) == 4):
        raise ValueError(f'"bbox" is {quoted(values)}; write [x, y, width, height]')
    x, y, width, height = map(number, ("x", "y", "width", "height"), map(str, values))
    if record.get("bbox_mode") == 0:  # Detectron's name for two corners
        width, height = width - x, height - y
    fields = record | (record["attributes"] if isinstance(record.get("attributes"), dict) else {})  # CVAT's
    ignore = any(flag(name, str(fields[name] or 0)) for name in IGNORE_FLAGS if name in fields)
    box = rotated(rectangle(x, y, width, height, ignore), number("rotation", word(fields, "rotation", "0")))
    key = word(record, "category_id", "")
    label, point_names = categories.get(key, (key, None))
    score = number("score", word(record, "score", "1"))
    return Box(place, box, label, key, score).marked(_landmarks(record.get("keypoints"), point_names))


def _landmarks(keypoints: object, names: object) -> tuple[float, ...]:
    if not (isinstance(keypoints, list) and len(keypoints) == 3 * len(LANDMARKS)):
        return ()
    if any(value is None or value != value for value in keypoints):  # null or NaN, for a point that is not marked
        return ()
    if isinstance(names, list) and len(names) == len(LANDMARKS) and all(name in names for name in LANDMARKS):
        keypoints = [keypoints[3 * names.index(name) + axis] for name in LANDMARKS for axis in range(3)]
    return from_keypoints([number("a keypoint", str(value)) for value in keypoints])


def _gives_corners(record: Record) -> bool:
    """Whether the stated area is that between (x, y) and (width, height), as a careless converter leaves it."""
    area, (left, top, right, bottom) = record.get("area"), (number("bbox", str(value)) for value in record["bbox"])
    if "bbox_mode" in record or not (isinstance(area, int | float) and 0 < area < 1e14):
        return False
    return left + top > 0 and right > left and math.isclose(area, (right - left) * (bottom - top), rel_tol=1e-4)
