"""A Viola-Jones face detector.

>>> import facedetect
>>> faces = facedetect.detect("data/astronaut.jpg")
"""

import importlib
from typing import TYPE_CHECKING, Any

from facedetect.errors import ImageError as ImageError
from facedetect.errors import InputError as InputError
from facedetect.errors import ModelError as ModelError
from facedetect.version import __version__ as __version__

if TYPE_CHECKING:
    from facedetect.detector import Detector as Detector
    from facedetect.detector import Tracker as Tracker
    from facedetect.detector import detect as detect
    from facedetect.editing import crop_faces as crop_faces
    from facedetect.editing import draw_faces as draw_faces
    from facedetect.editing import hide_faces as hide_faces
    from facedetect.editing import make_thumbnail as make_thumbnail
    from facedetect.editing import measure_sharpness as measure_sharpness
    from facedetect.face import Face as Face
    from facedetect.face import Frame as Frame
    from facedetect.opencv.cascade_classifier import CascadeClassifier as CascadeClassifier
    from facedetect.opencv.cv2_patch import patch_cv2 as patch_cv2
    from facedetect.training.run import train_cascade as train_cascade
    from facedetect.viola_jones.group_rectangles import groupRectangles as groupRectangles

# Imported on first use: `detect-faces --help` should not wait for NumPy, Pillow and LLVM.
_MODULES = {
    "detector": ("Detector", "Tracker", "detect"),
    "editing": ("crop_faces", "draw_faces", "hide_faces", "make_thumbnail", "measure_sharpness"),
    "face": ("Face", "Frame"),
    "opencv.cascade_classifier": ("CascadeClassifier",),
    "opencv.cv2_patch": ("patch_cv2",),
    "training.run": ("train_cascade",),
    "viola_jones.group_rectangles": ("groupRectangles",),
}
__all__ = ["ImageError", "InputError", "ModelError", "__version__"]
__all__ += [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return globals().setdefault(name, getattr(importlib.import_module(f"{__name__}.{module}"), name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
