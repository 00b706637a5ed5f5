"""OpenCV's info.dat: a line for each image, with its path, the number of objects, and x, y, width, height of each."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from .entries import Box, Entry, at, number, quoted, rectangle
from .image_finder import ImageFinder, is_image_name, usual_folders
from .text import read_lines


def read(path: Path, images: Sequence[Path] = ()) -> Iterator[Entry]:
    finder = ImageFinder(images or usual_folders(path))
    for place, line in read_lines(path):
        with at(place):
            name, words = split_line(line)
            if not (words and words[0].isdecimal()):
                raise ValueError(f"expected an image, the number of objects and their boxes, not {quoted(line)}")
            if len(words) - 1 != 4 * (count := int(number("the count", words[0]))):
                raise ValueError(f"a count of {count} needs {4 * count} numbers after it, not {len(words) - 1}")
            boxes = []
            for start in range(1, len(words), 4):
                x, y, width, height = map(number, ("x", "y", "width", "height"), words[start : start + 4])
                boxes.append(Box(place, rectangle(x, y, width, height)))
            yield Entry(place, finder.find(name), boxes)


def split_line(line: str) -> tuple[str, list[str]]:
    """The path and the words after it. Unlike OpenCV's, a path may hold spaces: it ends with its extension."""
    ends = [word.end() for word in re.finditer(r"\S+", line) if is_image_name(word[0].strip('"'))]
    end = ends[-1] if ends else len(line.split()[0])
    return line[:end].strip('"'), line[end:].split()
