"""Models: the shipped face models, and loading any other."""

import functools
import os
from pathlib import Path
from typing import Protocol

import numpy as np

from facedetect.boxes import Query
from facedetect.planes import Planes

from .file_format import read_model

FACE_MODEL = Path(__file__).with_name("face.npz")
STUMPS_MODEL = Path(__file__).with_name("stumps.npz")


class Model(Protocol):
    """What a `Detector` runs. Models are immutable, picklable and safe to share between threads."""

    @property
    def colour(self) -> bool:
        """Whether it looks at colour. If not, the colour planes need not be decoded."""

    @property
    def label(self) -> str:
        """The name of what it finds."""

    @property
    def has_landmarks(self) -> bool: ...

    @property
    def least_size(self) -> float:
        """The size in pixels under which it finds nothing, whatever the `min_size`."""

    def find(self, planes: Planes, query: Query) -> np.ndarray:
        """An array of `facedetect.boxes.DETECTION` records: best first, neither rounded nor clipped."""


def load_model(path: str | os.PathLike[str] | None) -> Model:
    """The face model for None or "face", that of stumps alone for "stumps"; else our .npz or an OpenCV cascade."""
    if path is None or path in ("face", "stumps"):
        return _shipped(STUMPS_MODEL if path == "stumps" else FACE_MODEL)
    if Path(path).suffix.lower() == ".npz":
        return read_model(path)
    from facedetect.viola_jones.xml_model import load_xml_model  # here, so that the usual start does not pay for it

    return load_xml_model(path)


@functools.cache
def _shipped(path: Path) -> Model:
    return read_model(path)
