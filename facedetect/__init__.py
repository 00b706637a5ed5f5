"""A Viola-Jones face detector.

>>> import facedetect
>>> faces = facedetect.detect("data/astronaut.jpg")
"""

import importlib
from typing import TYPE_CHECKING, Any

from facedetect.errors import ImageError, InputError, ModelError

if TYPE_CHECKING:
    from facedetect.detector import Detector, detect
    from facedetect.face import Face, Frame
    from facedetect.opencv.classifier import CascadeClassifier
    from facedetect.opencv.grouping import groupRectangles

__all__ = [
    "CascadeClassifier",
    "Detector",
    "Face",
    "Frame",
    "ImageError",
    "InputError",
    "ModelError",
    "detect",
    "groupRectangles",
]

# Imported on first use: Numba takes a third of a second to load, which `detect-faces --help` should not pay.
_MODULES = {
    "CascadeClassifier": "opencv.classifier",
    "Detector": "detector",
    "Face": "face",
    "Frame": "face",
    "detect": "detector",
    "groupRectangles": "opencv.grouping",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
