"""Models: the shipped face model, and loading any other."""

import functools
import os
from pathlib import Path
from typing import Protocol

import numpy as np

from facedetect.planes import Planes

from .file_format import read_model

FACE_MODEL = Path(__file__).with_name("face.npz")


class Model(Protocol):
    """What a `Detector` runs. Models are immutable, picklable and safe to share between threads."""

    @property
    def colour(self) -> bool:
        """Whether it looks at colour. If not, the colour planes need not be decoded."""
        ...

    @property
    def has_landmarks(self) -> bool: ...

    @property
    def least_size(self) -> float:
        """The size in pixels under which it finds nothing, whatever the `min_size`."""
        ...

    def find(
        self,
        planes: Planes,
        threshold: float,
        min_size: int | None,
        max_size: int | None,
        threads: int | None,
        fast: bool = False,
    ) -> np.ndarray:
        """An array of `facedetect.boxes.DETECTION` records: best first, neither rounded nor clipped.

        `fast` gives up some faces for speed.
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


@functools.cache
def _face_model() -> Model:
    return read_model(FACE_MODEL)
