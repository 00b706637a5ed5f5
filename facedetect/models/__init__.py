"""Models: the shipped face model, and loading any other."""

import functools
import os
from pathlib import Path
from typing import Protocol

import numpy as np

from facedetect.detection.model import MOST_ENLARGEMENT, CascadeModel

from .file_format import read_model

FACE_MODEL = Path(__file__).with_name("face.npz")


class Model(Protocol):
    """What a `Detector` runs. Models are immutable, picklable and safe to share between threads."""

    def find(
        self,
        grey: np.ndarray,
        threshold: float,
        min_size: int | None,
        max_size: int | None,
        threads: int | None,
        fast: bool = False,
    ) -> np.ndarray:
        """Rows of x, y, width, height and score for a 2-D uint8 image: best first, neither rounded nor clipped.

        A model with landmarks adds the x and y of each of `facedetect.face.LANDMARKS`. `fast` gives up some faces
        for speed.
        """
        ...


def load_model(path: str | os.PathLike[str] | None) -> Model:
    """The shipped face model for None, one of our own for a name that ends in .npz, or else an OpenCV cascade."""
    if path is None:
        return _face_model()
    if Path(path).suffix.lower() == ".npz":
        return read_model(path)
    from facedetect.viola_jones.xml_model import load_xml_model  # here, so that the usual start does not pay for it

    return load_xml_model(path)


def least_size(model: Model) -> float:
    """The size in pixels under which `model` finds nothing, whatever its `min_size`."""
    if isinstance(model, CascadeModel):
        return model.cascade.window.object_size / MOST_ENLARGEMENT
    return getattr(model, "least_size", 1)


@functools.cache
def _face_model() -> Model:
    return read_model(FACE_MODEL)
