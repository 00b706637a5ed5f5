"""Reading a CSV table of boxes: a row for each object, with the columns image, x, y, width and height."""

import csv
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from facedetect.errors import InputError
from facedetect.face import LANDMARKS

_BOX = ("x", "y", "width", "height")
_LANDMARK_COLUMNS = tuple(f"{name}_{axis}" for name in LANDMARKS for axis in "xy")
_REQUIRED = ("image", *_BOX)
_DECIMAL_COMMA = re.compile(r",(?!\d{3}$)")  # 1,234 could be either a fraction or a thousand, and is refused
_FLAGS = {"": False, "0": False, "0.0": False, "false": False, "no": False}
_FLAGS |= {"1": True, "1.0": True, "true": True, "yes": True}


class Annotation(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    ignore: bool = False  # neither an example nor background
    turn: float = 0.0  # as in `View`
    photo: str = ""  # equal for objects cut from one photo; empty where the image is the photo
    landmarks: tuple[float, ...] = ()  # x and y of each of `LANDMARKS`, or nothing


def read_annotations(path: Path) -> dict[Path, list[Annotation]]:
    """The boxes of each image. Image paths start from the table's folder; a row with no box lists an empty photo."""
    images: dict[Path, list[Annotation]] = {}
    for line, row in _rows(path):
        try:
            if not row["image"]:
                raise ValueError("the image is blank")
            boxes = images.setdefault(path.parent / row["image"].replace("\\", "/"), [])
            if any(row[name] for name in _BOX):
                boxes.append(_annotation(row))
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    if not images:
        raise InputError(f"{path}: the table has no rows")
    return images


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row below the header, by column name. The header shows which delimiter the table uses."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        for start, text in enumerate(lines[:20]):
            for delimiter in ",;\t|":
                cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
                names = [cell.strip().lower() for cell in cells]
                if set(_REQUIRED) <= set(names):
                    yield from _body(path, lines, start + 1, delimiter, names)
                    return
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save the table as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None
    raise InputError(f"{path}: no header names the columns {', '.join(_REQUIRED)}")


def _body(
    path: Path, lines: list[str], start: int, delimiter: str, names: list[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    if repeated := [name for name in (*_REQUIRED, "ignore", "nose_x", "photo") if names.count(name) > 1]:
        raise InputError(f"{path}: two columns are named {repeated[0]}")
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        if any(cells[len(names) :]):
            raise InputError(f"{path}, line {start + reader.line_num}: more values than the header has columns")
        if any(cells):
            yield start + reader.line_num, dict(zip(names, cells + [""] * len(names), strict=False))


def _annotation(row: dict[str, str]) -> Annotation:
    x, y, width, height = (_number(row, name) for name in _BOX)
    ignore = _FLAGS.get(row.get("ignore", "").lower())
    if ignore is None:
        raise ValueError(f"ignore is {row['ignore']!r}; write 0 or 1")
    if min(width, height) < 0 or (min(width, height) == 0 and not ignore):
        raise ValueError(f"a box of {width:g} x {height:g} has no area")
    turn = (_number(row, "nose_x") - x) / width - 0.5 if row.get("nose_x") and width else 0.0
    marked = all(row.get(name) for name in _LANDMARK_COLUMNS)
    landmarks = tuple(_number(row, name) for name in _LANDMARK_COLUMNS if marked)
    return Annotation(x, y, width, height, ignore, turn, row.get("photo", ""), landmarks)


def _number(row: dict[str, str], name: str) -> float:
    try:
        value = float(_DECIMAL_COMMA.sub(".", row[name]))
    except ValueError:
        value = math.nan
    if not abs(value) < 1e7:
        raise ValueError(f"{name} is {row[name]!r}; write a number of pixels, such as 12.5")
    return value
