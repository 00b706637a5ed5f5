"""Giving OpenCV 5 back what it dropped, so that a program written for OpenCV 4 runs unedited."""

import contextlib
import dataclasses
import functools
import logging
import os
import re
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from facedetect.boxes import Query, detections, sizes
from facedetect.errors import InputError
from facedetect.models import Model, load_model
from facedetect.opencv import cascade_classifier
from facedetect.planes import Planes
from facedetect.viola_jones import group_rectangles
from facedetect.viola_jones.xml_model import XmlModel

_CONSTANTS = {"DO_CANNY_PRUNING": 1, "SCALE_IMAGE": 2, "FIND_BIGGEST_OBJECT": 4, "DO_ROUGH_SEARCH": 8}
_FACE_CASCADE = re.compile(r"(haar|lbp)cascade_(frontalface|profileface)(_(default|alt|alt2|alt_tree|improved))?\.xml")
_HOW_TO_GET = (
    'pip install --no-deps --target opencv4 "opencv-python-headless<5", and call patch_cv2("opencv4/cv2/data"); '
    "or install Debian's or Ubuntu's opencv-data"
)
_PREFIXES = (sys.prefix, "/usr/local", "/usr", "/opt/homebrew")
_SHARES = ("share/opencv4", "share/opencv", "Library/etc")  # the last is conda's on Windows
# OpenCV's squares against our boxes, in sizes of the box: the medians of its default and alt2 cascades on 230 faces.
_SQUARE_SIDE, _SQUARE_RISE = 1.08, 0.017

_log = logging.getLogger("facedetect")
_given_folders: list[Path] = []


def patch_cv2(cascades: str | os.PathLike[str] | None = None) -> None:
    """Add ``CascadeClassifier``, ``groupRectangles`` and the ``CASCADE_`` constants to ``cv2``, as OpenCV 4 had them.

    Call it before anything uses them. It changes no file, and does nothing where OpenCV has its own class and cascades.

    Parameters
    ----------
    cascades : path, optional
        A folder of OpenCV's cascade files, to serve as ``cv2.data.haarcascades``. Without it they are looked for where
        packages install them. If a face cascade is nowhere to be found, our face model stands in, and says so.

    Examples
    --------
    >>> import cv2, facedetect
    >>> facedetect.patch_cv2()
    >>> cv2.CascadeClassifier().empty(), cv2.CASCADE_SCALE_IMAGE
    (True, 2)
    """
    try:
        import cv2
    except ModuleNotFoundError:
        raise ImportError("patch_cv2 adds to OpenCV, which is not installed: pip install opencv-python") from None
    if cascades is not None:
        if not os.path.isdir(cascades):
            raise InputError(f"{cascades}: there is no such folder of cascades")
        _given_folders.insert(0, Path(cascades).absolute())
    if not hasattr(cv2, "data"):  # only the wheels have it
        data = sys.modules["cv2.data"] = vars(cv2)["data"] = types.ModuleType("cv2.data")
        vars(data)["haarcascades"] = os.path.join(os.path.dirname(cv2.__file__), "data", "")
    data = vars(cv2)["data"]
    has_cascades = _holds_cascades(Path(data.haarcascades))
    if hasattr(cv2, "CascadeClassifier") and (has_cascades or int(cv2.__version__.partition(".")[0]) < 5):
        return
    if cascades is not None or not has_cascades:  # programs also look at the files themselves
        folder = next(filter(_holds_cascades, _installed_folders()), data.haarcascades)
        vars(data)["haarcascades"] = os.path.join(folder, "")
    vars(cv2).update({f"CASCADE_{name}": value for name, value in _CONSTANTS.items()})
    vars(cv2).update(CascadeClassifier=CascadeClassifier, groupRectangles=groupRectangles)


class Boxes(np.ndarray):
    """Found boxes, for which ``boxes == ()`` is False. With a plain array that has been an error since NumPy 1.25."""

    def __eq__(self, other: object) -> Any:
        return False if self._is_nothing(other) else np.asarray(self) == other

    def __ne__(self, other: object) -> Any:
        return True if self._is_nothing(other) else np.asarray(self) != other

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is worked out from them is a plain array or number."""
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    @staticmethod
    def _is_nothing(other: object) -> bool:
        return isinstance(other, tuple | list) and not other


class CascadeClassifier(cascade_classifier.CascadeClassifier):
    """``cv2.CascadeClassifier`` with OpenCV's habits.

    It gives ``()`` when nothing is found, is empty after a file that is missing, and raises ``cv2.error``.
    """

    def load(self, filename: Any) -> bool:
        self._model = None
        with _as_opencv_errors():
            if not isinstance(filename, str | bytes | os.PathLike) or os.path.isfile(filename):
                return super().load(filename)
            path = Path(os.fsdecode(filename))
            if not _is_opencvs_own(path):
                _log.warning("facedetect: there is no file %s, so this CascadeClassifier is empty", path)
            elif found := _real_file(path.name):
                return super().load(found)
            elif _FACE_CASCADE.fullmatch(path.name):
                _say_once(f"OpenCV 5 has no face cascades, so our face model stands in. To get them: {_HOW_TO_GET}")
                self._model = _SquareFaces(load_model(None))
            else:
                _say_once(f"OpenCV 5 has no {path.name}, so this CascadeClassifier is empty. To get it: {_HOW_TO_GET}")
        return not self.empty()

    def read(self, node: Any) -> bool:
        self._model = None
        with contextlib.suppress(InputError):
            super().read(node)
        return not self.empty()

    def detectMultiScale(self, image: Any, *arguments: Any, **options: Any) -> Any:
        return self.detectMultiScale2(image, *arguments, **options)[0]

    def detectMultiScale2(self, image: Any, *arguments: Any, **options: Any) -> Any:
        return _or_nothing(*super().detectMultiScale2(image, *arguments, **options))

    def detectMultiScale3(self, image: Any, *arguments: Any, **options: Any) -> Any:
        return _or_nothing(*super().detectMultiScale3(image, *arguments, **options))

    def getFeatureType(self) -> int:
        """0 for Haar features, 1 for LBP."""
        return int(isinstance(model := self._loaded(), XmlModel) and model.cascade.is_lbp)

    def isOldFormatCascade(self) -> bool:
        """Never: as in OpenCV 4, a file in the old layout is converted as it is loaded."""
        self._loaded()
        return False

    def _loaded(self) -> Model:
        with _as_opencv_errors():
            return super()._loaded()

    def _detect(self, image: Any, *settings: Any, **named: Any) -> Any:
        with _as_opencv_errors():
            return super()._detect(np.zeros((0, 0), np.uint8) if image is None else image, *settings, **named)


def groupRectangles(rectList: Any, groupThreshold: int, eps: float = group_rectangles.EPS) -> tuple[Any, ...]:
    """``cv2.groupRectangles``, which gives two empty tuples when no box is left."""
    with _as_opencv_errors():
        return _or_nothing(*group_rectangles.groupRectangles(rectList, groupThreshold, eps))


@dataclasses.dataclass(frozen=True)
class _SquareFaces:
    """A face model that draws its boxes as OpenCV's face cascades do: square, and within the image."""

    model: Model
    label, has_landmarks = "face", False
    least_size = 24.0  # the window of OpenCV's default cascade

    @property
    def colour(self) -> bool:
        return self.model.colour

    def find(self, planes: Planes, query: Query) -> np.ndarray:
        """Unlike other models', these come smallest first. Programs take the last of OpenCV's for the biggest."""
        least, most = (size and max(round(size / _SQUARE_SIDE), 1) for size in (query.min_size, query.max_size))
        found = self.model.find(planes, query._replace(min_size=least, max_size=most))
        boxes, size = found["box"], sizes(found["box"])[:, None]
        sides = np.clip(np.rint(_SQUARE_SIDE * size), query.min_size or 1, min(query.max_size or np.inf, *planes.size))
        centres = boxes[:, :2] + boxes[:, 2:] / 2 - size * (0, _SQUARE_RISE)
        corners = np.clip(np.rint(centres - sides / 2), 0, planes.size - sides)
        return detections(np.hstack([corners, sides, sides]), found["score"])[sides.ravel().argsort(kind="stable")]


def _installed_folders() -> list[Path]:
    shares = [Path(prefix, share) for prefix in _PREFIXES for share in _SHARES]
    return [*_given_folders, *(share / kind for share in shares for kind in ("haarcascades", "lbpcascades"))]


def _holds_cascades(folder: Path) -> bool:
    return any(folder.glob("haarcascade_*.xml"))


def _is_opencvs_own(path: Path) -> bool:
    """Whether a program means a file that came with OpenCV 4, and not one of its own."""
    import cv2

    folders = vars(cv2)["data"].haarcascades, os.path.join(os.path.dirname(cv2.__file__), "data")
    return os.path.realpath(path.parent) in map(os.path.realpath, folders)


def _real_file(name: str) -> Path | None:
    folders = [*_installed_folders(), Path(), Path(sys.argv[0]).parent]
    return next(filter(os.path.isfile, (folder / name for folder in folders)), None)


@functools.cache
def _say_once(message: str) -> None:
    _log.warning("facedetect: %s", message)


def _or_nothing(boxes: np.ndarray, *others: np.ndarray) -> tuple[Any, ...]:
    return (boxes.view(Boxes), *others) if len(boxes) else ((),) * (1 + len(others))


@contextlib.contextmanager
def _as_opencv_errors() -> Iterator[None]:
    import cv2

    try:
        yield
    except InputError as cause:
        error = cv2.error(str(cause))
        error.msg = error.err = str(cause)
        raise error from None
