"""What every reader yields: images with their boxes, and the place where each was written."""

import contextlib
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from facedetect.errors import InputError

from .annotation import Annotation

Split = Literal["train", "val"]

_DECIMAL_COMMA = re.compile(r",(?!\d{3}$)")  # 1,234 could be either a fraction or a thousand, and is refused
_FLAGS = {"": False, "0": False, "0.0": False, "false": False, "no": False}
_FLAGS |= {"1": True, "1.0": True, "true": True, "yes": True}


class Box(NamedTuple):
    place: str  # the file and line, for messages
    annotation: Annotation
    label: str = ""
    number: str = ""  # the class's number, which selects it as its label does


class Entry(NamedTuple):
    """An image and some of its boxes. Several entries may name one image."""

    place: str
    image: Path
    boxes: list[Box]
    size: tuple[float, float] = (0, 0)  # the image's width and height, if the dataset states them
    units: Literal["displayed", "stored", "fractions"] = "displayed"  # pixels after or before EXIF rotation, or 0 to 1
    lenient: bool = False  # a box outside the image is ignored, not refused


@contextlib.contextmanager
def at(place: str) -> Iterator[None]:
    """Report a ValueError as a fault at `place`. An InputError already names its own."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None


def quoted(value: object) -> str:
    """A value from a file, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 200 else f"{text[:200]}..."


def number(name: str, text: str) -> float:
    try:
        value = float(_DECIMAL_COMMA.sub(".", text))
    except ValueError:
        value = math.nan
    if not abs(value) < 1e7:
        raise ValueError(f"{name} is {quoted(text)}; write a number, such as 12.5")
    return value


def flag(name: str, text: str) -> bool:
    value = _FLAGS.get(text.strip().lower())
    if value is None:
        raise ValueError(f"{name} is {quoted(text)}; write 0 or 1")
    return value


def rectangle(x: float, y: float, width: float, height: float, ignore: bool = False) -> Annotation:
    """A box of no area, which a stray click leaves in a labelling tool, is ignored."""
    if min(width, height) < 0:
        raise ValueError(f"a box of {width:g} x {height:g} has no area")
    return Annotation(x, y, width, height, ignore or min(width, height) == 0)
