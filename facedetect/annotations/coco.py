"""COCO: one JSON file that lists images, categories, and annotations with a bbox of x, y, width, height."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from facedetect.errors import InputError

from .entries import Box, Entry, at, flag, number, quoted, rectangle
from .image_finder import Finder, usual_folders
from .text import read_text

MAX_BYTES = 1 << 30


def read(path: Path, images: Sequence[Path] = ()) -> Iterator[Entry]:
    """Such a file is often one long line, so a place is the position in its list."""
    document = _parse(path)
    labels = {}
    for place, record in _records(path, document, "categories"):
        with at(place):
            labels[_word(record, "id")] = _word(record, "name")
    finder, entries = Finder(images or _folders(path)), dict[str, Entry]()
    for place, record in _records(path, document, "images"):
        with at(place):
            if (key := _word(record, "id")) in entries:
                raise ValueError(f"another image has the id {quoted(key)}")
            width, height = (number(name, str(record.get(name) or 0)) for name in ("width", "height"))
            entries[key] = Entry(place, finder.find(_word(record, "file_name")), [], (width, height))
    for place, record in _records(path, document, "annotations"):
        with at(place):
            if (key := _word(record, "image_id")) not in entries:
                raise ValueError(f"no image has the id {quoted(key)}")
            entries[key].boxes.append(_box(place, record, labels))
    yield from entries.values()


def _parse(path: Path) -> dict[str, Any]:
    def trim(record: dict[str, Any]) -> dict[str, Any]:
        record.pop("segmentation", None)  # outlines are most of the file, and would take most of the memory
        return record

    text = read_text(path, MAX_BYTES)
    try:
        document = json.loads(text, object_hook=trim)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: the JSON is nested too deeply, or holds too long a number") from None
    if not (isinstance(document, dict) and {"images", "annotations"} <= document.keys()):
        raise InputError(f'{path}: not a COCO dataset, which has lists of "images" and "annotations"')
    return document


def _folders(path: Path) -> list[Path]:
    """annotations/instances_val2017.json goes with val2017 or images/val2017."""
    parts = path.stem.partition("_")[2], path.stem.rpartition("_")[2], path.stem
    roots = [root / inner for root in path.parents[:3] for inner in ("images", "")]
    return [*(root / part for root in roots for part in parts if part), path.parent / "data", *usual_folders(path)]


def _records(path: Path, document: dict[str, Any], key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    records = document.get(key, [])
    if not isinstance(records, list):
        raise InputError(f'{path}: "{key}" is not a list')
    for index, record in enumerate(records):
        if not isinstance(record, dict):
            raise InputError(f"{path}, {key}[{index}]: not an object")
        yield f"{path}, {key}[{index}]", record


def _word(record: dict[str, Any], key: str) -> str:
    value = record.get(key)
    if not isinstance(value, str | int | float):
        raise ValueError(f'"{key}" is missing')
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _box(place: str, record: dict[str, Any], labels: dict[str, str]) -> Box:
    values = record.get("bbox")
    if not (isinstance(values, list) and len(values) == 4):
        raise ValueError(f'"bbox" is {quoted(values)}; write [x, y, width, height]')
    x, y, width, height = map(number, ("x", "y", "width", "height"), map(str, values))
    ignore = any(flag(name, str(record.get(name) or 0)) for name in ("iscrowd", "ignore"))
    category = _word(record, "category_id") if "category_id" in record else ""
    return Box(place, rectangle(x, y, width, height, ignore), labels.get(category, category), category)
