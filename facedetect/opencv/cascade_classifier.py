"""`CascadeClassifier`, for programs written against OpenCV 4. Methods and arguments are spelled as they are there."""

import contextlib
import math
import os
import sys
from numbers import Real
from typing import Any

import numpy as np

from classifiers.runtime.threads import thread_count
from facedetect.boxes import Query
from facedetect.errors import ImageError, InputError, ModelError, whole_number
from facedetect.face import clipped_faces
from facedetect.media.grey import to_planes
from facedetect.models import FACE_MODEL, Model, load_model
from facedetect.planes import Planes
from facedetect.viola_jones.group_rectangles import Clusters, group
from facedetect.viola_jones.scales import Size
from facedetect.viola_jones.storage import from_file_node
from facedetect.viola_jones.xml_format import read_cascade
from facedetect.viola_jones.xml_model import (
    MOST_NEIGHBOURS,
    SCALE_FACTOR,
    XmlModel,
    count_to_score,
    parse_xml_model,
    score_to_count,
)

_MIN_NEIGHBORS = 3
_LEAST_WINDOW = 20  # of OpenCV's face cascades, so a smaller minSize was never more than a way to set no limit
_Path = str | bytes | os.PathLike[Any]


class CascadeClassifier:
    """Stands in for ``cv2.CascadeClassifier``, and finds the same boxes with the same file.

    A classifier can be pickled, and shared between threads.

    Parameters
    ----------
    filename : path, optional
        One of OpenCV's cascades, as XML, YAML or JSON and perhaps gzipped, or a model from `train-cascade`.
    threads : int, optional
        For each call. None means every core, or what ``cv2.setNumThreads`` allows.

    References
    ----------
    Viola and Jones, "Rapid object detection using a boosted cascade of simple features", CVPR 2001.

    Examples
    --------
    >>> import numpy as np
    >>> CascadeClassifier.faces().detectMultiScale(np.zeros((100, 100), np.uint8)).shape
    (0, 4)
    """

    def __init__(self, filename: _Path | None = None, *, threads: int | None = None) -> None:
        self.threads = None if threads is None else thread_count(threads)
        self._model: Model | None = None
        if filename is not None:
            self.load(filename)

    @classmethod
    def faces(cls, *, threads: int | None = None) -> "CascadeClassifier":
        """A classifier with facedetect's own face model, which needs no XML file."""
        return cls(FACE_MODEL, threads=threads)

    @classmethod
    def from_memory(cls, content: str | bytes, *, threads: int | None = None) -> "CascadeClassifier":
        """A classifier from what one of OpenCV's cascade files holds, in place of its name."""
        if not isinstance(content, str | bytes | bytearray | memoryview):
            raise ModelError(f"a cascade in memory is text or bytes, not {type(content).__name__}")
        classifier = cls(threads=threads)
        data = content.encode(errors="replace") if isinstance(content, str) else bytes(content)
        classifier._model = parse_xml_model(data)
        return classifier

    def load(self, filename: _Path) -> bool:
        """Take the model in a file and return True, or keep the present one and raise ModelError."""
        if not isinstance(filename, str | bytes | os.PathLike):
            raise ModelError(f"a cascade is named by its path, not by {type(filename).__name__}")
        self._model = load_model(None if filename == FACE_MODEL else os.fsdecode(filename))
        return True

    def read(self, node: Any) -> bool:
        """As `load`, from a ``cv2.FileNode`` such as ``cv2.FileStorage(...).getFirstTopLevelNode()``."""
        if not hasattr(node, "isMap"):
            raise ModelError(f"read takes a cv2.FileNode, not {type(node).__name__}; for text, use from_memory")
        self._model = XmlModel(read_cascade(from_file_node(node)))
        return True

    def empty(self) -> bool:
        """Whether no model is loaded."""
        return self._model is None

    def getOriginalWindowSize(self) -> tuple[int, int]:
        """The width and height of the smallest box that is searched for."""
        model = self._loaded()
        if isinstance(model, XmlModel):
            return model.cascade.width, model.cascade.height
        return round(model.least_size), round(model.least_size)

    def detectMultiScale(
        self,
        image: np.ndarray,
        scaleFactor: float | None = SCALE_FACTOR,
        minNeighbors: int | None = _MIN_NEIGHBORS,
        flags: int | None = 0,
        minSize: Any = None,
        maxSize: Any = None,
    ) -> np.ndarray:
        """Find the objects in an image.

        Parameters
        ----------
        image : uint8 array
            (H, W) for grey, or (H, W, C) for BGR or BGRA.
        scaleFactor : float
            The ratio of each size that is searched to the one before.
        minNeighbors : int
            A box needs more than this many windows. With 0, an OpenCV cascade returns every window.
        flags : int
            As in OpenCV 4, it does nothing.
        minSize, maxSize : (int, int) or None
            The least and the greatest width and height.

        Returns
        -------
        int32 array, shape (n, 4)
            Rows of x, y, width and height.

        Examples
        --------
        >>> import numpy as np, PIL.Image
        >>> bgr = np.asarray(PIL.Image.open("data/astronaut.jpg"))[:, :, ::-1]
        >>> CascadeClassifier.faces().detectMultiScale(bgr, minSize=(60, 60)).shape
        (1, 4)
        """
        return self._detect(image, scaleFactor, minNeighbors, flags, minSize, maxSize)[0].boxes

    def detectMultiScale2(
        self,
        image: np.ndarray,
        scaleFactor: float | None = SCALE_FACTOR,
        minNeighbors: int | None = _MIN_NEIGHBORS,
        flags: int | None = 0,
        minSize: Any = None,
        maxSize: Any = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The boxes of `detectMultiScale`, and how many windows each merges."""
        return self._detect(image, scaleFactor, minNeighbors, flags, minSize, maxSize)[0][:2]

    def detectMultiScale3(
        self,
        image: np.ndarray,
        scaleFactor: float | None = SCALE_FACTOR,
        minNeighbors: int | None = _MIN_NEIGHBORS,
        flags: int | None = 0,
        minSize: Any = None,
        maxSize: Any = None,
        outputRejectLevels: bool = False,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The boxes of `detectMultiScale`, how many stages each passed, and its best total in the last stage.

        The result is the same whatever `outputRejectLevels` is.
        """
        found, n_stages = self._detect(image, scaleFactor, minNeighbors, flags, minSize, maxSize)
        return found.boxes, np.full(len(found.boxes), n_stages, np.int32), found.weights

    def _loaded(self) -> Model:
        if self._model is None:
            raise ModelError("this CascadeClassifier is empty: give it a file, or use CascadeClassifier.faces()")
        return self._model

    def _detect(
        self, image: Any, scale_factor: Any, min_neighbors: Any, flags: Any, min_size: Any, max_size: Any
    ) -> tuple[Clusters, int]:
        """What was found, and the model's number of stages."""
        model, threads = self._loaded(), self.threads or _opencv_threads()
        scale_factor = SCALE_FACTOR if scale_factor is None else scale_factor
        if not isinstance(scale_factor, Real) or not 1 < float(scale_factor) < math.inf:
            raise InputError(f"scaleFactor must be a number greater than 1, not {scale_factor!r}")
        min_neighbors = whole_number("minNeighbors", _MIN_NEIGHBORS if min_neighbors is None else min_neighbors)
        whole_number("flags", 0 if flags is None else flags)  # or a size in its place would be ignored
        limits = _size("minSize", min_size), _size("maxSize", max_size)
        planes = _planes(image, model.colour, threads)
        if not isinstance(model, XmlModel):
            return _run_own_model(model, planes, min_neighbors, *limits, threads), 1
        found = group(*model.scanner.scan(planes.grey, float(scale_factor), *limits, threads), min_neighbors)
        corners, sizes = found.boxes[:, :2], found.boxes[:, 2:]
        np.minimum(sizes, planes.size - corners, out=sizes)  # the rounding of a level can push a box over the edge
        return found.take((sizes > 0).all(axis=1)), model.cascade.n_stages


def _run_own_model(
    model: Model, planes: Planes, min_neighbors: int, min_size: Size, max_size: Size, threads: int | None
) -> Clusters:
    """Scores stand in for neighbour counts, on the scale that gives XML cascades their scores."""
    threshold = count_to_score(min(max(min_neighbors, 0) + 1, MOST_NEIGHBOURS))
    least, most = (math.ceil(sum(size) / 2) for size in (min_size, max_size))
    limits = least if least >= _LEAST_WINDOW else None, most if min(max_size) > 0 else None
    query = Query(threshold, *limits, threads=threads)
    faces = clipped_faces(model.find(planes, query), *planes.size) if planes.grey.size else []
    boxes = np.array([face.box for face in faces], np.int32).reshape(-1, 4)
    scores = np.array([face.score for face in faces])
    return Clusters(boxes, score_to_count(scores), scores)


def _opencv_threads() -> int | None:
    """A program that has limited OpenCV's threads means to limit its detector's too."""
    allowed = getattr(sys.modules.get("cv2"), "getNumThreads", None)
    return min(max(allowed(), 1), thread_count(None)) if allowed else None


def _size(name: str, size: Any) -> Size:
    with contextlib.suppress(TypeError, ValueError):
        width, height = (0, 0) if size is None or len(size) == 0 else size
        if abs(width) < 1 << 31 and abs(height) < 1 << 31:
            return float(width), float(height)
    raise InputError(f"{name} must be a width and a height, such as (30, 30), not {size!r}")


def _planes(image: Any, colour: bool, threads: int | None) -> Planes:
    if image is None:
        raise ImageError("the image is None, which cv2.imread and VideoCapture.read give when they cannot read one")
    if type(image).__name__ == "UMat":
        image = image.get()
    if not isinstance(image, np.ndarray):
        raise ImageError(f"the image must be a NumPy array, not {type(image).__name__}")
    if image.dtype != np.uint8:
        raise ImageError(f"the image must be uint8, not {image.dtype}")
    if image.ndim < 2 or image.shape[2:] not in [(), (1,), (3,), (4,)]:
        raise ImageError(f"the image must be grey, BGR or BGRA, but its shape is {image.shape}")
    if image.ndim == 2 or image.shape[2] == 1 or not image.size:
        return Planes(image if image.ndim == 2 else image[:, :, 0])
    return to_planes(image[:, :, :3], colour, bgr=True, threads=threads)  # OpenCV ignores alpha
