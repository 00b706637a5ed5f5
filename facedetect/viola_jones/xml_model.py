"""An OpenCV cascade as a model for `Detector` and the command line.

OpenCV's confidence is a box's neighbour count: how many accepted windows it merges. As a score, that is

    score = count / (count + 4)

so the default threshold of 0.5 keeps counts of 4 and more, as OpenCV's default minNeighbors=3 does.
"""

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from facedetect.boxes import Query, best_first, detections, sizes
from facedetect.errors import ModelError
from facedetect.planes import Planes

from .group_rectangles import merge
from .scan import Scanner
from .storage import MAX_FILE_BYTES
from .xml_cascade import XmlCascade
from .xml_format import parse_cascade

SCALE_FACTOR = 1.1
_FAST_SCALE_FACTOR = 1.2
_EVEN_COUNT = 4
MOST_NEIGHBOURS = 1000
"""The count that a score of 1 stands for."""


def count_to_score(count: Any) -> Any:
    return count / (count + _EVEN_COUNT)


def score_to_count(scores: np.ndarray) -> np.ndarray:
    """The largest count that scores no more than each of these."""
    return np.searchsorted(count_to_score(np.arange(1, MOST_NEIGHBOURS + 1)), scores, "right").astype(np.int32)


@dataclass(frozen=True, eq=False)
class XmlModel:
    cascade: XmlCascade
    label: str = "object"
    colour = has_landmarks = False

    def find(self, planes: Planes, query: Query) -> np.ndarray:
        """As `facedetect.models.Model.find`. The size of a box is the mean of its width and height."""
        threshold, min_size, max_size, threads, fast, _ = query
        sides = self.cascade.width, self.cascade.height
        smallest, largest = (
            tuple((size or 0) * 2 * side / sum(sides) for side in sides) for size in (min_size, max_size)
        )
        step = _FAST_SCALE_FACTOR if fast else SCALE_FACTOR
        boxes, counts, _ = merge(*self.scanner.scan(planes.grey, step, smallest, largest, threads), least_count=1)
        found = best_first(detections(boxes, count_to_score(counts)))
        # Where no size is within the limits, OpenCV searches the nearest one, however far off it is.
        size, slack = sizes(found["box"]), step**0.5
        within = (size * slack >= (min_size or 0)) & (size / slack <= (max_size or np.inf))
        return found[within & (found["score"] >= threshold)]

    @property
    def least_size(self) -> float:
        """That of the window: like OpenCV, this never enlarges the image."""
        return (self.cascade.width + self.cascade.height) / 2

    @functools.cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.cascade)

    def __reduce__(self) -> tuple[Any, ...]:
        return XmlModel, (self.cascade, self.label)  # the scanner suits this processor's vectors alone


def load_xml_model(path: str | os.PathLike[str]) -> XmlModel:
    """The cascade in one of OpenCV's files, or ModelError."""
    try:
        with open(path, "rb") as file:
            return parse_xml_model(file.read(MAX_FILE_BYTES + 1), Path(path).stem)
    except OSError as error:
        cause = error.strerror
        if isinstance(error, FileNotFoundError) and os.path.basename(path).startswith(("haarcascade", "lbpcascade")):
            cause = f"{cause}. OpenCV 5 ships no cascades: copy the file from OpenCV 4, or use the built-in face model"
    except ValueError as error:  # a ModelError, or a name that no file can have
        cause = str(error)
    raise ModelError(f"{os.fspath(path) or 'an empty path'}: {cause}")


@functools.lru_cache(8)
def parse_xml_model(content: bytes, label: str = "object") -> XmlModel:
    """Cached, for the many programs that load their cascade again for every image."""
    return XmlModel(parse_cascade(content), label)
