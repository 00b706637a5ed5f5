"""Bringing boxes into the pixels of their image as displayed, and checking that they lie on it."""

import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from facedetect.annotations.annotation import Annotation
from facedetect.annotations.entries import Entry, at
from facedetect.errors import ImageError, InputError
from facedetect.media.image_reader import orientation, read_pages
from facedetect.media.source import codec_errors, open_source

_SIZE_SLACK = 2  # pixels by which a stated size may be off
_PNG_TAIL = 1 << 17
_PNG_METADATA = re.compile(rb"eXIf|Raw profile type exif|XML:com\.adobe\.xmp")


def place_boxes(entries: Iterable[Entry]) -> dict[Path, list[Annotation]]:
    images: dict[Path, list[Annotation]] = {}
    header = functools.cache(read_header)
    for entry in entries:
        annotations = images.setdefault(entry.image, [])
        if not entry.boxes:
            continue
        try:
            width, height, turn = header(entry.image)
        except ImageError as error:
            raise InputError(f"{entry.place}: {error}") from None
        with at(entry.place):
            turn = turn if _is_stored(entry, width, height, turn) else 1
        for place, box, *_ in entry.boxes:
            if entry.units == "fractions":
                box = Annotation(box.x * width, box.y * height, box.width * width, box.height * height, box.ignore)
            elif turn != 1:
                box = _displayed(box, width, height, turn)
            if not (box.ignore or (0 <= box.x + box.width / 2 <= width and 0 <= box.y + box.height / 2 <= height)):
                if not (entry.lenient or (-box.width < box.x < width and -box.height < box.y < height)):
                    raise InputError(
                        f"{place}: the box at ({box.x:g}, {box.y:g}) lies outside {entry.image} ({width} x {height})"
                    )
                box = box._replace(ignore=True)  # most of the object is out of view
            annotations.append(box)
    return images


def read_header(path: Path) -> tuple[int, int, int]:
    """An image's width and height as displayed, and its EXIF orientation, nearly always without decoding it."""
    with open_source(path) as source, codec_errors(source.name):
        page = next(read_pages(source))
        image = page.image
        if image.format == "PNG" and not image.info.keys() & {"exif", "Raw profile type exif", "xmp"}:
            # Metadata may follow the pixels, and Pillow decodes them all to look for it.
            source.stream.seek(max(0, source.stream.seek(0, os.SEEK_END) - _PNG_TAIL))
            if not _PNG_METADATA.search(source.stream.read()):
                return image.width, image.height, 1
        if image.format == "TIFF" and orientation(image) != 1:  # Pillow itself turns these as it decodes them
            page.decode()
        return (*_turned(image, turn := orientation(image)), turn)


def _turned(image: Image.Image, turn: int) -> tuple[int, int]:
    return (image.height, image.width) if turn >= 5 else image.size


def _is_stored(entry: Entry, width: int, height: int, turn: int) -> bool:
    """Whether the boxes were drawn before EXIF rotation. A stated size settles it, if turning changes the size."""
    if min(entry.size) <= 0:
        return entry.units == "stored"
    displayed, stored = (
        max(abs(entry.size[0] - across), abs(entry.size[1] - down)) <= _SIZE_SLACK
        for across, down in [(width, height), (height, width) if turn >= 5 else (width, height)]
    )
    if not (displayed or stored):
        raise ValueError(
            f"the boxes are for an image of {entry.size[0]:g} x {entry.size[1]:g}, but {entry.image} is "
            f"{width} x {height}; use the image that was labelled, or correct the size"
        )
    return entry.units == "stored" if displayed and stored else stored


def _displayed(box: Annotation, width: int, height: int, turn: int) -> Annotation:
    """As `facedetect.media.orientation.displayed` moves the pixels."""
    x, y, across, down = (box.y, box.x, box.height, box.width) if turn >= 5 else box[:4]
    x = width - x - across if turn in (2, 3, 6, 7) else x
    y = height - y - down if turn in (3, 4, 7, 8) else y
    return Annotation(x, y, across, down, box.ignore, photo=box.photo)
