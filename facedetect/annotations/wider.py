"""WIDER FACE: for each image its name, the number of faces, and a row for each face.

A row is x, y, width, height, blur, expression, illumination, invalid, occlusion, pose.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from .annotation import Annotation
from .entries import Entry, flag, number, quoted, rectangle
from .image_finder import ImageFinder, usual_folders
from .text import read_blocks

_INVALID = 7


def read(path: Path, images: Sequence[Path] = ()) -> Iterator[Entry]:
    part = "WIDER_val" if re.search(r"(?<![a-z])val", path.name.lower()) else "WIDER_train"
    # Unpacking an archive into a folder of its own name doubles that name.
    official = [root / inner / part / "images" for root in path.parents[:3] for inner in ("", part)]
    finder = ImageFinder(images or [*(official if "wider" in path.name.lower() else ()), *usual_folders(path)])
    return read_blocks(path, _box, finder.find)


def _box(row: str) -> Annotation:
    if len(words := row.split()) not in (4, 10):
        raise ValueError(f"expected x, y, width, height and six attributes, not {quoted(row)}")
    x, y, width, height = map(number, ("x", "y", "width", "height"), words)
    invalid = len(words) > _INVALID and flag("invalid", words[_INVALID])
    # Nobody should have to mend a published benchmark, so a box without area is ignored whatever its sign.
    return rectangle(x, y, max(width, 0), max(height, 0), invalid)
