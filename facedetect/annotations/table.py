"""CSV: a row for each object, with the columns image, x, y, width and height, or image, xmin, ymin, xmax and ymax."""

import csv
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from facedetect.errors import InputError
from facedetect.face import FACE_LABEL, LANDMARK_COLUMNS
from facedetect.media.suffixes import VIDEO_FORMATS, suffix

from .annotation import Annotation
from .entries import IGNORE_FLAGS, ONLY_EVENTS, Box, Entry, at, enclosing, flag, number, rectangle, whole
from .image_finder import ImageFinder, existing, result_folders, usual_folders
from .text import read_head, read_text

_BOX = ("x", "y", "width", "height")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_QUADRILATERAL = ("xmin", "ymin", "xmax", "ymax", "x3", "y3", "x4", "y4")  # the first four are x1, y1, x2, y2
_RESULTS = {"score", "frame", "time", "id"}  # the columns that mark a table as that of detect-faces
_KNOWN = {"image", "class", *_BOX, *_QUADRILATERAL, *IGNORE_FLAGS, *LANDMARK_COLUMNS}
_ALIASES = {  # each stands in where no column has the proper name
    "image": ("filename", "file_name", "file", "image_name", "image_path", "path"),
    "class": ("label", "class_name", "category", "label_name", "category_name", "class_id", "category_id"),
    **{name: (f"{name[0]}_{name[1:]}", f"{name[0]}{1 + index // 2}") for index, name in enumerate(_CORNERS)},
}


def read(path: Path, images: Sequence[Path] = ()) -> Iterator[Entry]:
    """Image paths start from the table's folder. A row with no box lists an empty photo."""
    finder, found, added = None, set(), {}
    for place, row in _rows(path):
        with at(place):
            is_ours, name = row.keys() >= _RESULTS, row["image"].removeprefix("'")
            if is_ours and row.get("event") in ("appeared", "left"):
                raise ValueError(ONLY_EVENTS)
            finder = finder or ImageFinder(images or (result_folders(path, name) if is_ours else usual_folders(path)))
            columns = next(names for names in (_BOX, _QUADRILATERAL, _CORNERS) if row.keys() >= set(names))
            boxes = [_box(place, row, columns, is_ours)] if any(map(row.get, columns)) else []
            entry = Entry(place, finder.find(row["image"], name), boxes, _image_size(row, columns, boxes))
            if is_ours or suffix(name) in VIDEO_FORMATS:
                time = number("time", row["time"].replace(",", ".")) if row.get("time") else None
                entry = entry._replace(frame=whole("frame", row.get("frame", "")), time=time)
            if is_ours and boxes and not row["score"]:
                added[entry.image] = place
            else:
                found.add(entry.image)
            yield entry
    if any(map(os.path.isfile, [*found, *added])):
        for image in added.keys() - found:  # named only in rows that were typed: misspelt, rather than deleted
            with at(added[image]):
                existing(image)
    if finder is None:
        raise InputError(f"{path}: the table has no rows")


def is_results(path: Path) -> bool:
    """Whether detect-faces wrote it."""
    header = find_header(read_head(path).split("\n"))
    return header is not None and set(header[2]) >= _RESULTS


def find_header(lines: Sequence[str]) -> tuple[int, str, list[str]] | None:
    """The index of the header, the delimiter that it shows the table to use, and the names of the columns."""
    for index, text in enumerate(lines[:20]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([text[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
            names = ["_".join(cell.lower().replace("-", " ").split()) for cell in cells]
            for side in "width", "height":  # beside a w and an h, a width and a height are the image's
                if own := next((name for name in (f"box_{side}", f"bbox_{side}", side[0]) if name in names), None):
                    names = [{own: side, side: f"image_{side}"}.get(name, name) for name in names]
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
    single = ("image", *_BOX, *_CORNERS, *IGNORE_FLAGS, "class", "nose_x", "photo", "keep")
    if repeated := [name for name in single if names.count(name) > 1]:
        raise InputError(f"{path}: two columns are named {repeated[0]}")
    reader = csv.reader((line + "\n" for line in lines[start + 1 :]), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            place, cells = f"{path}, line {start + 1 + reader.line_num}", [cell.strip() for cell in cells]
            if any(cells[len(names) :]):
                raise InputError(f"{place}: more values than the header has columns")
            if any(cells):
                yield place, dict(zip(names, cells + [""] * len(names), strict=False))
    except csv.Error as error:
        raise InputError(f"{path}, line {start + 1 + reader.line_num}: {error}") from None


def _box(place: str, row: dict[str, str], columns: Sequence[str], is_ours: bool) -> Box:
    box = Box(place, _annotation(row, columns), row.get("class", ""), keep=row.get("keep", ""))
    if is_ours:
        label = row.get("class", FACE_LABEL).removeprefix("'")  # which keeps a spreadsheet from running it
        return box._replace(label=label, score=number("score", row["score"] or "1"), track=whole("id", row["id"]))
    others = () if "class" in row else tuple((name, cell) for name, cell in row.items() if name not in _KNOWN)
    return box._replace(cells=others)


def _annotation(row: dict[str, str], columns: Sequence[str]) -> Annotation:
    values = [number(name, row[name]) for name in columns]
    x, y, across, down = values[:4]
    width, height = (across, down) if columns == _BOX else (across - x, down - y)
    ignore = any(flag(name, row[name]) for name in IGNORE_FLAGS if name in row)
    box = enclosing(values, ignore) if columns == _QUADRILATERAL else rectangle(x, y, width, height, ignore)
    if 0 < max(box.width, box.height) < 1 and not box.ignore:
        raise ValueError(f"a box of {box.width:g} x {box.height:g} is under a pixel; write pixels, not fractions")
    marks = {name: number(name, row[name]) for name in LANDMARK_COLUMNS if row.get(name)}
    if set(marks.values()) == {-1} or (len(marks) > 1 and set(marks.values()) == {0}):  # the usual ways to say none
        marks = {}
    turn = (marks["nose_x"] - box.x) / box.width - 0.5 if "nose_x" in marks and box.width else 0.0
    landmarks = tuple(marks.values()) if len(marks) == len(LANDMARK_COLUMNS) else ()
    return box._replace(turn=turn, photo=row.get("photo", ""), landmarks=landmarks)


def _image_size(row: dict[str, str], columns: Sequence[str], boxes: list[Box]) -> tuple[float, float]:
    """Beside corners, a width and a height are the image's, unless they are those of the box."""
    names = ("image_width", "image_height") if columns == _BOX or "image_width" in row else ("width", "height")
    width, height = (number(name, row.get(name) or "0") for name in names)
    sizes = [(box.annotation.width, box.annotation.height) for box in boxes]
    return (0, 0) if any(abs(width - w) <= 1 and abs(height - h) <= 1 for w, h in sizes) else (width, height)
