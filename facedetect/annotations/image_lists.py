"""Images without boxes: a folder, or a list of paths such as OpenCV's bg.txt."""

import os
from collections.abc import Iterator
from pathlib import Path

from facedetect.errors import InputError

from .entries import at
from .image_finder import ImageFinder, existing, is_image, usual_folders
from .text import read_lines


def list_images(path: Path, must_exist: bool = True) -> list[Path]:
    """The image files in and below a folder, less hidden ones, or those that a text file lists. The order is fixed."""
    if os.path.isdir(path):
        shown = (file for file in path.rglob("*") if not any(part[0] == "." for part in file.relative_to(path).parts))
        images = sorted(filter(is_image, shown))
        if not images and os.path.isfile(path / "bg.txt"):
            return list_images(path / "bg.txt")
    elif is_image(path) and os.path.isfile(path):
        images = [path]
    else:
        images = list(dict.fromkeys(listed_images(path, must_exist)))
    if not images:
        raise InputError(f"{path}: no images in this {'folder' if path.is_dir() else 'list'}")
    return images


def listed_images(path: Path, must_exist: bool) -> Iterator[Path]:
    finder = ImageFinder(usual_folders(path))
    for place, line in read_lines(path):
        name = line.strip('"').replace("\\", "/")
        with at(place):
            image = finder.find(name, name.removeprefix("data/"))  # Darknet runs from above a folder named data
            yield existing(image) if must_exist else image
