"""YOLO: a text file for each image, with a row of class, centre x, centre y, width, height in fractions of the image.

The files lie beside the images, or in a tree named labels that mirrors one named images. An image without one has no
objects. Longer rows add a confidence or keypoints to the box, or give the corners of an outline in its place.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from facedetect.errors import InputError
from facedetect.face import LANDMARKS, Frame
from facedetect.media.suffixes import suffix

from .entries import Box, Entry, Split, at, enclosing, number, quoted, rectangle
from .image_finder import IMAGE_FOLDERS, ImageFinder, absolute, files_of_images, is_image, twins, visible
from .image_lists import list_images, listed_images
from .landmarks import are_a_face, from_keypoints
from .text import MAX_BYTES_AN_IMAGE, read_head, read_lines
from .yolo_settings import CLASS_LIST, IMAGE_LIST, SETTINGS_SUFFIXES, Settings, nearby_settings, read_settings

_LABEL_FOLDERS = ("labels", "Labels", "annotations", "Annotations")
_SLACK = 0.5  # how far past the image a fraction may reach
_VISIBLE = 2


class _Row(NamedTuple):
    place: str
    kind: str  # the number of its class
    values: list[float]


def read(path: Path, split: Split, images: Sequence[Path] = ()) -> Iterator[Entry]:
    """`path` is a file of settings, a list of images, a folder of label files, or one label file."""
    is_settings = suffix(path) in SETTINGS_SUFFIXES and path.is_file()
    settings = read_settings(path) if is_settings else nearby_settings(path if path.is_dir() else path.parent)
    if isinstance(mirrored := settings.values.get("image_folder"), str):  # our own settings name it
        folder, is_whole = settings.path.parent, is_settings or path.name == IMAGE_LIST
        labels = sorted(folder.rglob("[!.]*.txt")) if is_whole else files_of_images(path, ".txt")
        labels = [file for file in labels if file != folder / CLASS_LIST]
        files = _files_by_name(labels, folder, images or [folder / mirrored])
    elif images and (path.is_dir() or has_rows(path)):
        files = _files_by_name(files_of_images(path, ".txt"), path if path.is_dir() else path.parent, images)
    elif images:
        raise InputError(f"{path}: this names its images itself; with --images, give the folder of the label files")
    elif is_settings:
        parts = [part / "images" if (part / "images").is_dir() else part for part in settings.part(split)]
        files = {image: label_file(image) for part in parts for image in list_images(part, must_exist=False)}
    else:
        files = {image: label_file(image) for image in _images(path)}
    if not any(files.values()):
        raise InputError(f"{path}: none of its images has a YOLO label file, beside it or in a folder named labels")
    rows = {file: [_row(*line) for line in read_lines(file, MAX_BYTES_AN_IMAGE)] for file in files.values() if file}
    outlines = _are_outlines([row for group in rows.values() for row in group if len(row.values) > 5], settings)
    n_images = Counter(files.values())
    for image, file in files.items():
        boxes = [_box(row, outlines, settings.names) for row in (rows[file] if file else [])]
        doubt = "" if n_images[file] == 1 else f"{file}: another picture has this label file too; rename one of them"
        doubt = doubt if file else "it has no YOLO label file; give it an empty one if it shows no face"
        yield Entry(str(file or path), image, boxes, units="fractions", doubt=doubt)


def format_yolo(frame: Frame, classes: Sequence[str], landmarks: bool) -> bytes:
    """With `landmarks`, the rows are Ultralytics' for poses, which allow no keypoint outside the image."""
    lines = []
    for face in frame.faces:
        pairs = [(face.x + face.width / 2, face.y + face.height / 2), (face.width, face.height)]
        words = [str(classes.index(face.label)), *(f"{x / frame.width:.6f} {y / frame.height:.6f}" for x, y in pairs)]
        for x, y in (face.landmarks or [(-1, -1)] * len(LANDMARKS)) if landmarks else ():
            is_inside = 0 <= x <= frame.width and 0 <= y <= frame.height
            words.append(f"{x / frame.width:.6f} {y / frame.height:.6f} {_VISIBLE}" if is_inside else "0 0 0")
        lines.append(" ".join(words) + "\n")
    return "".join(lines).encode()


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
    """Whether a list of images is YOLO's."""
    return any(map(has_rows, filter(None, map(label_file, listed_images(path, must_exist=False)))))


def _images(path: Path) -> list[Path]:
    is_folder = path.is_dir()
    if not is_folder and not has_rows(path):
        return list_images(path, must_exist=False)
    folder = path if is_folder else path.parent
    for place in filter(os.path.isdir, [*twins(folder, _LABEL_FOLDERS, IMAGE_FOLDERS), folder, folder.parent]):
        if images := [file for file in visible(place) if is_image(file) and (is_folder or file.stem == path.stem)]:
            return images
    raise InputError(f"{path}: no images go with these YOLO labels, beside them or in a folder named images")


def _files_by_name(files: Iterable[Path], folder: Path, images: Sequence[Path]) -> dict[Path, Path | None]:
    """The image of each label file, which has the place among `images` that the file has in `folder`.

    Any other images there may never have been looked at, so they cannot be taken to show no objects.
    """
    finder, found = ImageFinder(images), dict[Path, Path | None]()
    for file in files:
        with at(str(file)):
            image = finder.find(file.relative_to(folder).with_suffix("").as_posix())
        if os.path.isfile(image) or has_rows(file):
            found[image] = file
    return found


def _row(place: str, line: str) -> _Row:
    with at(place):
        kind, *values = [number("a value", word) for word in line.replace(",", ".").split()]
        if len(values) < 4 or kind < 0 or not kind.is_integer():
            raise ValueError(f"expected a class number, centre x, centre y, width and height, not {quoted(line)}")
        return _Row(place, str(int(kind)), values)


def _are_outlines(rows: Sequence[_Row], settings: Settings) -> bool:
    """Whether long rows are outlines, not boxes with keypoints. Only keypoints can be marked -1 or 2."""
    if not rows or settings.keypoints:
        return False
    lengths = {len(row.values) for row in rows}
    if len(lengths) > 1:
        return True
    marked = any(abs(value - 0.5) > 0.5 + _SLACK for row in rows for value in row.values[4:])
    if marked or min(lengths) % 2 or 2 * sum(_has_keypoints(row.values) for row in rows) > len(rows):
        return False
    if settings.keypoints is None and lengths != {8}:  # eight is a rotated box
        raise InputError(
            f"{rows[0].place}: this could be an outline or a box with keypoints; "
            "add a data.yaml, which has kpt_shape if they are keypoints"
        )
    return True


def _has_keypoints(values: list[float]) -> bool:
    """Whether a row makes sense as a box with points in it, and none as an outline. YOLOv5-face does not say.

    An outline's second corner, which would be the box's size, lies next to its first, which would be the centre.
    """
    x, y, width, height, *rest = values

    def is_near(point: tuple[float, float]) -> bool:
        return abs(point[0] - x) <= 0.6 * width and abs(point[1] - y) <= 0.6 * height

    points = [point for point in zip(rest[::2], rest[1::2], strict=True) if point != (0, 0)]
    is_face = len(points) == len(LANDMARKS) == len(rest) / 2 and are_a_face(rest)
    return all(map(is_near, points)) and (is_face or not is_near((width, height)))


def _box(row: _Row, outlines: bool, names: dict[str, str]) -> Box:
    with at(row.place):
        x, y, width, height, *rest = row.values
        if outlines and len(rest) > 1:
            if len(rest) % 2:
                raise ValueError("an outline needs an x and a y for each corner")
            box, rest = enclosing(row.values), []
        else:
            box = rectangle(x - width / 2, y - height / 2, width, height)
        if max(box.x, box.y, box.width - _SLACK, box.height - _SLACK) > 1 + _SLACK:
            raise ValueError("YOLO's coordinates are fractions of the image, from 0 to 1, not pixels")
        if names and row.kind not in names:
            raise ValueError(f"class {row.kind} is not among the {len(names)} that the dataset names, counting from 0")
        score = rest[0] if len(rest) == 1 else 1.0
        return Box(row.place, box, names.get(row.kind, row.kind), row.kind, score).marked(from_keypoints(rest))
