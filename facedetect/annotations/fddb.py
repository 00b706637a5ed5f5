"""FDDB: for each image its name without .jpg, the number of faces, and a row for each face's ellipse.

A row is major radius, minor radius, angle, centre x, centre y, and a 1.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from .annotation import Ellipse
from .entries import Entry, number, quoted
from .image_finder import ImageFinder, usual_folders
from .text import read_blocks

_COLUMNS = ("the major radius", "the minor radius", "the angle", "x", "y")


def read(path: Path, images: Sequence[Path] = ()) -> Iterator[Entry]:
    finder = ImageFinder(images or [*(root / "originalPics" for root in path.parents[:3]), *usual_folders(path)])
    return read_blocks(path, _ellipse, lambda name: finder.find(f"{name}.jpg", name))


def _ellipse(row: str) -> Ellipse:
    if len(words := row.split()) not in (5, 6):
        raise ValueError(f"expected two radii, an angle, x and y, not {quoted(row)}")
    major, minor, angle, x, y = map(number, _COLUMNS, words)
    if abs(angle) > 2 * math.pi:
        raise ValueError(f"an ellipse's angle is in radians, not {angle:g}; this may be a list of detected boxes")
    if min(major, minor) < 0.5:
        raise ValueError(f"an ellipse with radii of {major:g} and {minor:g} has no area")
    return Ellipse.from_axes(major, minor, angle, x, y)
