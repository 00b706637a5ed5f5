"""CSV: a row for each object, with the columns image, x, y, width and height, or image, xmin, ymin, xmax and ymax."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from facedetect.errors import InputError
from facedetect.face import LANDMARK_COLUMNS

from .annotation import Annotation
from .entries import Box, Entry, at, flag, number
from .image_finder import Finder, usual_folders
from .text import read_text

_BOX = ("x", "y", "width", "height")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_IGNORE = ("ignore", "difficult", "iscrowd")
_ALIASES = {  # each stands in where no column has the proper name
    "image": ("filename", "file_name", "file", "image_name", "image_path", "path"),
    "class": ("label", "class_name", "category"),
    "width": ("w",),
    "height": ("h",),
    **{name: (f"{name[0]}_{name[1:]}", f"{name[0]}{1 + index // 2}") for index, name in enumerate(_CORNERS)},
}


def read(path: Path, images: Sequence[Path] = ()) -> Iterator[Entry]:
    """Image paths start from the table's folder. A row with no box lists an empty photo."""
    finder, empty = Finder(images or usual_folders(path)), True
    for place, row in _rows(path):
        with at(place):
            columns = _BOX if row.keys() >= set(_BOX) else _CORNERS
            boxes = [Box(place, _annotation(row, columns), row.get("class", ""))] if any(map(row.get, columns)) else []
            # Beside corners, a width and a height may be the image's or the box's, so neither is read.
            yield Entry(place, finder.find(row["image"], row["image"].removeprefix("'")), boxes)
        empty = False
    if empty:
        raise InputError(f"{path}: the table has no rows")


def find_header(lines: Sequence[str]) -> tuple[int, str, list[str]] | None:
    """The index of the header, the delimiter that it shows the table to use, and the names of the columns."""
    for index, text in enumerate(lines[:20]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([text[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
            names = [cell.strip().lower() for cell in cells]
            for name, aliases in _ALIASES.items():
                if name not in names and (alias := next((alias for alias in aliases if alias in names), None)):
                    names = [name if other == alias else other for other in names]
            if "image" in names and (set(_BOX) <= set(names) or set(_CORNERS) <= set(names)):
                return index, delimiter, names
    return None


def _rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """The place of each row below the header, and its cells by column name."""
    lines = read_text(path).split("\n")
    if not (header := find_header(lines)):
        raise InputError(f"{path}: no header names the columns image, {', '.join(_BOX)}")
    start, delimiter, names = header
    single = ("image", *_BOX, *_CORNERS, *_IGNORE, "class", "nose_x", "photo")
    if repeated := [name for name in single if names.count(name) > 1]:
        raise InputError(f"{path}: two columns are named {repeated[0]}")
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            place, cells = f"{path}, line {start + 1 + reader.line_num}", [cell.strip() for cell in cells]
            if any(cells[len(names) :]):
                raise InputError(f"{place}: more values than the header has columns")
            if any(cells):
                yield place, dict(zip(names, cells + [""] * len(names), strict=False))
    except csv.Error as error:
        raise InputError(f"{path}, line {start + 1 + reader.line_num}: {error}") from None


def _annotation(row: dict[str, str], columns: Sequence[str]) -> Annotation:
    x, y, width, height = (number(name, row[name]) for name in columns)
    if columns == _CORNERS:
        width, height = width - x, height - y
    ignore = any(flag(name, row[name]) for name in _IGNORE if name in row)
    if min(width, height) < 0 or (min(width, height) == 0 and not ignore):
        raise ValueError(f"a box of {width:g} x {height:g} has no area")
    if 0 < max(width, height) < 1 and not ignore:
        raise ValueError(f"a box of {width:g} x {height:g} is under a pixel; write pixels, not fractions of the image")
    turn = (number("nose_x", row["nose_x"]) - x) / width - 0.5 if row.get("nose_x") and width else 0.0
    marked = all(row.get(name) for name in LANDMARK_COLUMNS)
    landmarks = tuple(number(name, row[name]) for name in LANDMARK_COLUMNS if marked)
    return Annotation(x, y, width, height, ignore, turn, row.get("photo", ""), landmarks)
