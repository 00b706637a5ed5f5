"""YOLO: a text file for each image, with a row of class, centre x, centre y, width, height in fractions of the image.

The files lie beside the images, or in a tree named labels that mirrors one named images. An image without one has no
objects. Longer rows add a confidence or keypoints to the box, or give the corners of an outline in its place.
"""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from facedetect.errors import InputError
from facedetect.media.suffixes import suffix

from .entries import Box, Entry, Split, at, number, quoted, rectangle
from .image_finder import IMAGE_FOLDERS, Finder, absolute, is_image_name, twins, usual_folders, visible
from .image_lists import find_listed, list_images
from .text import MAX_BYTES_AN_IMAGE, read_head, read_lines
from .yolo_settings import SETTINGS_SUFFIXES, Settings, nearby_settings, read_settings

_LABEL_FOLDERS = ("labels", "Labels", "annotations", "Annotations")
_SLACK = 0.5  # how far past the image a fraction may reach

_Row = tuple[str, list[float]]


def read(path: Path, split: Split, folders: Sequence[Path] = ()) -> Iterator[Entry]:
    """`path` is a file of settings, a list of images, a folder of label files, or one label file."""
    if suffix(path) in SETTINGS_SUFFIXES and path.is_file():
        settings = read_settings(path)
        images = [image for part in settings.part(split) for image in _images_of_part(part)]
    else:
        images = [image for folder in folders for image in list_images(folder)] or _images(path)
        settings = nearby_settings(path if path.is_dir() else path.parent)
    files = {image: label_file(image) for image in images}
    if folders and path.is_dir():
        files = {image: next(filter(os.path.isfile, [path / f"{image.stem}.txt"]), None) for image in images}
    if not any(files.values()):
        raise InputError(f"{path}: none of its images has a YOLO label file, beside it or in a folder named labels")
    rows = {
        image: [_row(*line) for line in read_lines(file, MAX_BYTES_AN_IMAGE)] for image, file in files.items() if file
    }
    outlines = _are_outlines([row for group in rows.values() for row in group if len(row[1]) > 6], settings)
    for image, file in files.items():
        boxes = [_box(row, outlines, settings.names) for row in rows.get(image, [])]
        yield Entry(str(file or path), image, boxes, units="fractions")


def label_file(image: Path) -> Path | None:
    folder = absolute(image).parent
    places = [*twins(folder, IMAGE_FOLDERS, _LABEL_FOLDERS), folder, folder / "labels"]
    names = f"{image.stem}.txt", f"{image.stem}.TXT", f"{image.name}.txt"
    return next(filter(os.path.isfile, (place / name for place in places for name in names)), None)


def is_row(line: str) -> bool:
    words = line.replace(",", ".").split()
    try:
        return len(words) >= 5 and all(abs(float(word)) < 1e7 for word in words)
    except ValueError:
        return False


def has_rows(file: Path) -> bool:
    return is_row(next((line for line in read_head(file).split("\n") if line.strip()[:1] not in ("", "#")), ""))


def lists_labelled_images(path: Path) -> bool:
    """Whether a list of images is YOLO's. Its faults are left for whoever reads it."""
    finder = Finder(usual_folders(path))
    for _, line in read_lines(path):
        with contextlib.suppress(ValueError):
            if (file := label_file(find_listed(finder, line))) and has_rows(file):
                return True
    return False


def _images_of_part(part: Path) -> list[Path]:
    return list_images(part / "images" if (part / "images").is_dir() else part)


def _images(path: Path) -> list[Path]:
    is_folder = path.is_dir()
    if not is_folder and not has_rows(path):
        return list_images(path)
    folder = path if is_folder else path.parent
    for place in filter(os.path.isdir, [*twins(folder, _LABEL_FOLDERS, IMAGE_FOLDERS), folder, folder.parent]):
        if images := [file for file in visible(place) if is_image_name(file) and (is_folder or file.stem == path.stem)]:
            return images
    raise InputError(f"{path}: no images go with these YOLO labels, beside them or in a folder named images")


def _row(place: str, line: str) -> _Row:
    with at(place):
        values = [number("a value", word) for word in line.replace(",", ".").split()]
        if len(values) < 5 or values[0] < 0 or not values[0].is_integer():
            raise ValueError(f"expected a class number, centre x, centre y, width and height, not {quoted(line)}")
        return place, values


def _are_outlines(rows: Sequence[_Row], settings: Settings) -> bool:
    """Whether long rows are outlines, not boxes with keypoints. Only keypoints can be marked -1 or 2."""
    lengths = {len(values) for _, values in rows}
    marked = any(abs(value - 0.5) > 0.5 + _SLACK for _, values in rows for value in values[5:])
    if not rows or settings.keypoints or (len(lengths) == 1 and (marked or min(lengths) % 2 == 0)):
        return False
    if settings.keypoints is None and len(lengths) == 1 and lengths != {9}:  # nine is a rotated box
        raise InputError(
            f"{rows[0][0]}: this could be an outline or a box with keypoints; "
            "add a data.yaml, which has kpt_shape if they are keypoints"
        )
    return True


def _box(row: _Row, outlines: bool, names: dict[str, str]) -> Box:
    place, (kind, *values) = row
    with at(place):
        if outlines and len(values) > 5:
            if len(values) % 2:
                raise ValueError("an outline needs an x and a y for each corner")
            xs, ys = values[::2], values[1::2]
            box = rectangle(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))
        else:
            x, y, width, height = values[:4]
            box = rectangle(x - width / 2, y - height / 2, width, height)
        if max(box.x, box.y, box.width - _SLACK, box.height - _SLACK) > 1 + _SLACK:
            raise ValueError("YOLO's coordinates are fractions of the image, from 0 to 1, not pixels")
        index = str(int(kind))
        if names and index not in names:
            raise ValueError(f"class {index} is not among the {len(names)} that the dataset names, counting from 0")
        return Box(place, box, names.get(index, index), index)
